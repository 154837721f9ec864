"""Topic models whose proportions have a Dirichlet prior, and their fit by EM."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.em.inference import posterior_counts
from dpgm.em.learner import TopicLearner, Topics
from dpgm.em.recipe import Recipe
from dpgm.models.named_topics import MOST_EPOCHS
from dpgm.models.options.topics import DirichletOptions
from dpgm.models.topic_model import TopicModel
from dpgm.parallel import Workers, serial_blas
from dpgm.training import train

# A fit that another will take over need not settle as far.
_START_TOLERANCE = 0.01


def document_prior(options: DirichletOptions, n_topics: int) -> float:
    return options.doc_topic_prior or min(0.1, 10 / n_topics)


def first_topics(counts: csr_array, recipe: Recipe, random: np.random.Generator, n_jobs: int | None) -> Topics:
    """Run EM, unseen by callbacks, to give another method its start."""
    with serial_blas, Workers(n_jobs) as workers:
        learner = TopicLearner(counts, recipe, random, workers)
        train(learner, max_epochs=MOST_EPOCHS, tolerance=_START_TOLERANCE)
        return learner.finish()


class DirichletModel(TopicModel):
    """A model with `DirichletOptions`.

    Attributes
    ----------
    doc_topic_prior_
        The pseudo-count of each topic in a document, followed by the background's.
    """

    tol: float

    def _fit(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> None:
        recipe = self._recipe(corpus, n_topics, random)
        with serial_blas, Workers(self.n_jobs) as workers:
            learner = TopicLearner(corpus.counts, recipe, random, workers)
            record = self._train(learner, self.tol)
            topics = learner.finish()
        self._record(*record)
        self._keep(topics)
        self._keep_topics(corpus, topics.distributions, topics.tokens, n_topics)
        self.doc_topic_prior_, self.n_repairs_ = topics.document_prior, learner.n_repairs
        self.objective_ = "leave-one-out"

    @abstractmethod
    def _recipe(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> Recipe:
        """Translate the options for the learner."""

    def _keep(self, topics: Topics) -> None:
        """Take from a finished fit what only this kind of model has."""

    def _weights(self, counts: csr_array) -> np.ndarray:
        return posterior_counts(counts, self._distributions, self.doc_topic_prior_, self.n_jobs)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"document_prior": self.doc_topic_prior_, "n_repairs": self.n_repairs_}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        prior = self.doc_topic_prior_ = state["document_prior"]
        self.n_repairs_, self.objective_ = int(state["n_repairs"]), "leave-one-out"
        if prior.shape != self._shares.shape or not (np.isfinite(prior).all() and prior.min() >= 0):
            raise ValueError("The documents' prior does not fit the topics.")
