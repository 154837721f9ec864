"""Topic models whose proportions have a Dirichlet prior, and their fit by EM."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.em.learner import TopicLearner, Topics
from dpgm.em.recipe import Recipe
from dpgm.models.options.topics import DirichletOptions
from dpgm.models.posteriors import LeaveOneOut
from dpgm.models.topic_model import TopicModel
from dpgm.parallel import Workers, serial_blas
from dpgm.training import train

# A fit that another will take over need not settle as far.
_START_TOLERANCE = 0.01
_START_EPOCHS = 100


def document_prior(options: DirichletOptions, n_topics: int) -> float:
    return options.doc_topic_prior or min(0.1, 10 / n_topics)


def first_topics(counts: csr_array, recipe: Recipe, random: np.random.Generator, n_jobs: int | None) -> Topics:
    """Run EM, unseen by callbacks, to give another method its start."""
    with serial_blas, Workers(n_jobs) as workers:
        learner = TopicLearner(counts, recipe, random, workers)
        train(learner, max_epochs=_START_EPOCHS, tolerance=_START_TOLERANCE)
        return learner.finish()


class DirichletModel(TopicModel):
    """A model with `DirichletOptions`.

    Attributes
    ----------
    doc_topic_prior_
        The pseudo-count of each topic in a document, followed by the background's. None after an amortized fit.
    """

    tol: float

    @property
    def doc_topic_prior_(self) -> np.ndarray | None:
        return getattr(self._posterior, "prior", None)

    def _fit_by_em(self, corpus: Corpus, recipe: Recipe, random: np.random.Generator) -> Topics:
        with serial_blas, Workers(self.n_jobs) as workers:
            learner = TopicLearner(corpus.counts, recipe, random, workers)
            record = self._train(learner, self.tol)
            topics = learner.finish()
        self._record(*record)
        self._keep_topics(corpus, topics.distributions, topics.tokens, recipe.n_topics)
        self._posterior, self.n_repairs_ = LeaveOneOut(topics.document_prior), learner.n_repairs
        return topics
