"""Latent Dirichlet allocation."""

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.em import sizing
from dpgm.em.recipe import Recipe
from dpgm.em.variational import CoordinateAscent, Priors, Schedule, StochasticAscent
from dpgm.models.options.topics import LDAOptions
from dpgm.models.static.dirichlet_model import DirichletModel
from dpgm.models.topics.posteriors import MeanField
from dpgm.models.topics.recipes import first_topics, lda_recipe
from dpgm.parallel import Workers, serial_blas

_LOCAL_STEPS = {"cavi": 5, "svi": 30}
_BATCH_SIZES = (64, 1000)
_LEAST_BATCHES = 10
_EPOCHS = (3, 100)
# SVI's steps shrink quickly, and it has done most of what it can after this many.
_STOCHASTIC_STEPS = 200


class LDA(DirichletModel, LDAOptions):
    """The textbook model (Blei, Ng and Jordan, 2003): symmetric Dirichlet priors, no embeddings, no background.

    >>> model = LDA(n_components=20).fit(texts)

    `TopicOptions` and `LDAOptions` describe the options, and `NamedTopics` and `StaticModel` the attributes.
    """

    def _fit(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> None:
        if self.inference == "em":
            plan = self._plan(corpus, n_topics)
            self._fit_by_em(corpus, plan, lda_recipe(self, plan.n_topics), random)
        else:
            self._fit_variationally(corpus, lda_recipe(self, n_topics), random)

    def _fit_variationally(self, corpus: Corpus, recipe: Recipe, random: np.random.Generator) -> None:
        counts, n_topics = corpus.counts, recipe.n_topics
        if self.inference == "cavi":
            sizing.require_memory_for_documents(counts, n_topics)
        priors = Priors(np.full(n_topics, float(recipe.document_prior)), float(recipe.word_prior))
        start = priors.word + self._first_word_counts(corpus, recipe, random)
        with serial_blas, Workers(self.n_jobs, shared=True) as workers:
            common = counts, start, priors, self.local_steps or _LOCAL_STEPS[self.inference], workers
            if self.inference == "cavi":
                learner = CoordinateAscent(*common)
                self._record(*self._train(learner, self.tol))
            else:
                n_rows = np.count_nonzero(np.diff(counts.indptr))
                size = int(self.batch_size or np.clip(n_rows // _LEAST_BATCHES, *_BATCH_SIZES))
                n_epochs = int(self.max_epochs or np.clip(round(_STOCHASTIC_STEPS / -(-n_rows // size)), *_EPOCHS))
                schedule = Schedule(size, n_epochs, self.learning_offset, self.learning_decay)
                learner = StochasticAscent(*common, schedule, random)
                self._record(*self._train(learner, 1, n_epochs))

        tokens = np.maximum(learner.concentrations - priors.word, 0).sum(axis=0) + 1e-12
        order = np.argsort(-tokens, kind="stable")
        concentrations = np.ascontiguousarray(learner.concentrations.T[order])
        totals = concentrations.sum(axis=1)
        self._keep_topics(corpus, concentrations / totals[:, None], tokens[order], n_topics)
        self._posterior, self.n_repairs_ = MeanField(priors.document, totals), 0

    def _first_word_counts(self, corpus: Corpus, recipe: Recipe, random: np.random.Generator) -> np.ndarray:
        if self.start == "random":
            # The usual start (Hoffman, Blei and Bach, 2010): about one count of every word.
            return random.gamma(100, 0.01, (corpus.shape[1], recipe.n_topics))
        topics = first_topics(corpus.counts, recipe, random, self.n_jobs)
        return topics.distributions.T * topics.tokens
