"""Topic models whose proportions have a Dirichlet prior, and their fit by EM."""

from typing import Self

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.em import sizing
from dpgm.em.learner import Topics
from dpgm.em.recipe import Recipe
from dpgm.models.static.static_model import StaticModel
from dpgm.models.topics.posteriors import Guided, LeaveOneOut
from dpgm.models.topics.recipes import GUIDANCE_OF_SHORT
from dpgm.models.topics.steered import Plan, Steered
from dpgm.parallel import Workers, serial_blas


class DirichletModel(Steered, StaticModel):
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
        options = {}
        if hasattr(self, "guidance"):
            # It stays as it was, though the documents' length may change and the embeddings' source is not asked again.
            usual = GUIDANCE_OF_SHORT if getattr(self, "_source_name", None) is None else 1.0
            options["guidance"] = (self.guidance or usual) if isinstance(self._posterior, Guided) else 0.0
        return self._continued(corpus, self._start_for(corpus, earlier), **options)

    def _fit_by_em(self, corpus: Corpus, plan: Plan, recipe: Recipe, random: np.random.Generator) -> Topics:
        with serial_blas, Workers(self.n_jobs, shared=True) as workers:
            learner = sizing.choose_learner(corpus.counts, plan.apply(recipe), random, workers)
            record = self._train(learner, self.tol)
            topics = learner.finish()
        self._record(*record)
        self._keep_topics(corpus, topics.distributions, topics.tokens, recipe.n_topics)
        prior, self.n_repairs_ = topics.document_prior, learner.n_repairs
        self._posterior = LeaveOneOut(prior) if topics.guide is None else Guided(prior, topics.guide)
        self._keep_steering(plan, corpus, topics, random)
        return topics
