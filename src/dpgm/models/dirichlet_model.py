"""Topic models whose proportions have a Dirichlet prior, and their fit by EM."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.em import sizing
from dpgm.em.learner import Topics
from dpgm.em.priors import EmbeddedPrior
from dpgm.em.recipe import Recipe
from dpgm.models.options.topics import DirichletOptions
from dpgm.models.posteriors import Guided, LeaveOneOut
from dpgm.models.steered import Steered
from dpgm.models.topic_model import TopicModel
from dpgm.parallel import Workers, serial_blas
from dpgm.training import train

# A fit that another will take over need not settle as far.
_START_TOLERANCE = 0.01
_START_EPOCHS = 100


def document_prior(options: DirichletOptions, n_topics: int) -> float:
    return options.doc_topic_prior or min(0.1, 10 / n_topics)


def em_recipe(options: Any, n_topics: int, embeddings: Any) -> Recipe:
    """Translate `BackgroundOptions` and `EmbeddingOptions` for the learner."""
    # One topic is the whole corpus, and a background would only take a part of it at random.
    has_background = bool(options.background) and n_topics > 1
    return Recipe(
        n_topics=n_topics,
        document_prior=document_prior(options, n_topics),
        prior_follows_sizes=True,
        smoothing=options.smoothing,
        embedding_size=options.embedding_size,
        embeddings=embeddings,
        has_background=has_background,
        distinctness=options.distinctness if has_background else 0.0,
        left_out=1.2,
        damp_bursts=True,
    )


def embeddings_of(topics: Topics) -> tuple[np.ndarray, np.ndarray]:
    """Return the word and topic vectors of a fit by `em_recipe`."""
    assert isinstance(topics.word_prior, EmbeddedPrior)
    return topics.word_prior.word_vectors, topics.word_prior.topic_vectors


def first_topics(counts: csr_array, recipe: Recipe, random: np.random.Generator, n_jobs: int | None) -> Topics:
    """Run EM, unseen by callbacks, to give another method its start."""
    with serial_blas, Workers(n_jobs, shared=True) as workers:
        learner = sizing.choose_learner(counts, recipe, random, workers)
        train(learner, max_epochs=_START_EPOCHS, tolerance=_START_TOLERANCE)
        return learner.finish()


class DirichletModel(Steered, TopicModel):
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

    def _refitted(self, corpus: Corpus, earlier: Corpus) -> Self:
        # The embeddings' source is not asked again, so it no longer turns the guidance on.
        options = {"guidance": getattr(self, "guidance", None) or 1.0} if isinstance(self._posterior, Guided) else {}
        return self._continued(corpus, self._start_for(corpus, earlier), **options)

    def _fit_by_em(
        self, corpus: Corpus, n_topics: int, recipe_for: Callable[[int], Recipe], random: np.random.Generator
    ) -> Topics:
        plan = self._plan(corpus, n_topics)
        recipe = plan.apply(recipe_for(plan.n_topics))
        with serial_blas, Workers(self.n_jobs, shared=True) as workers:
            learner = sizing.choose_learner(corpus.counts, recipe, random, workers)
            record = self._train(learner, self.tol)
            topics = learner.finish()
        self._record(*record)
        self._keep_topics(corpus, topics.distributions, topics.tokens, recipe.n_topics)
        prior, self.n_repairs_ = topics.document_prior, learner.n_repairs
        self._posterior = LeaveOneOut(prior) if topics.guide is None else Guided(prior, topics.guide)
        self._keep_steering(plan, corpus, topics, random)
        return topics
