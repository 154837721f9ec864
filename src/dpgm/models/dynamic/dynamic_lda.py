"""Dynamic latent Dirichlet allocation."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from dpgm.data.corpus import Corpus
from dpgm.data.periods import Periods
from dpgm.em import sizing
from dpgm.em.dynamic.steps import period_priors
from dpgm.em.inference import posterior_counts
from dpgm.em.kalman import KalmanLearner, Walk, static_logits
from dpgm.em.logistic_normal import first_posteriors, posterior_means
from dpgm.em.time_slices import TimeSlices
from dpgm.errors import InputError
from dpgm.models.dynamic.sliced_model import SlicedModel, with_undated
from dpgm.models.options.dynamic import DynamicLDAOptions
from dpgm.models.topics.network_model import Habits, distributions
from dpgm.models.topics.posteriors import checked
from dpgm.models.topics.recipes import document_prior, first_topics, lda_recipe
from dpgm.parallel import Workers, serial_blas

# Eras x topics x words. Either fit then needs about 3 GB.
MOST_LOGITS = {"kalman": 250_000_000, "reparameterized": 100_000_000}
_HABITS = Habits((), n_steps=1500, model_factor=0.1, learning_rate=0.05, batch_sizes=(16, 1000), epochs=(10, 120))
_RUNS_IN_A_BATCH = 2

# Takes numbers proportional to the documents' shares, the logits in each slice, and the documents' prior there.
Keep = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


class DynamicLDA(SlicedModel, DynamicLDAOptions):
    """Topics in which every word's logit takes a random walk of its own (Blei and Lafferty, 2006).

    >>> model = DynamicLDA(n_components=20).fit(texts, times=years)

    It holds a number for each word, topic and era, where `DynamicETM` does not. `DynamicLDAOptions` and its bases
    describe the options, and `DynamicTopicModel` the methods.
    """

    def _fit(
        self, corpus: Corpus, n_topics: int, periods: Periods, index: np.ndarray, random: np.random.Generator
    ) -> None:
        sizing.require_memory_for_documents(corpus.counts, n_topics)
        slices = TimeSlices(corpus.counts, index, periods.positions)
        self._check_size(slices.eras[-1] + 1, n_topics, corpus.shape[1])
        with serial_blas:
            keep = partial(self._keep, corpus, periods, index, slices)
            if self.inference == "kalman":
                self._fit_by_smoothing(slices, *self._start(corpus, slices, n_topics, random), keep)
            else:
                with self._torch(random):
                    self._fit_by_gradients(corpus, slices, *self._start(corpus, slices, n_topics, random), keep)

    def _check_size(self, *shape: int) -> None:
        if (size := int(np.prod(shape, dtype=float))) > (most := MOST_LOGITS[self.inference]):
            raise InputError(
                f"Dynamic LDA would hold {size:,} numbers ({shape[0]} eras x {shape[1]:,} topics x {shape[2]:,} "
                f"words), and this fit's limit is {most:,}.\n"
                "Use --model dynamic-etm, which has no such limit, or fewer --topics or words, or a longer --period."
            )

    def _start(
        self, corpus: Corpus, slices: TimeSlices, n_topics: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, Walk]:
        """Return the logits of static LDA's topics, each document's tokens in them, and the logits' prior."""
        static = first_topics(corpus.counts, lda_recipe(self, n_topics), random, self.n_jobs)
        tokens, variance = self._first_tokens(slices, static.distributions)
        logits = static_logits(static.distributions * static.tokens[:, None], self.first_variance)
        self.topic_variance_ = variance
        return logits, tokens, Walk(self.first_variance, variance)

    def _fit_by_smoothing(
        self, slices: TimeSlices, logits: np.ndarray, tokens: np.ndarray, walk: Walk, keep: Keep
    ) -> None:
        # A slice's prior follows its first shares. It counts the overall ones as worth some documents of each topic.
        sizes = np.array([[rows.stop - rows.start] for rows in slices.ranges])
        pooled = sizes * slices.means(tokens) + 10 * len(logits) * tokens.mean(axis=0) + 1e-12
        priors = period_priors(pooled / pooled.sum(axis=1, keepdims=True), document_prior(self, len(logits)))
        with Workers(self.n_jobs) as workers:
            learner = KalmanLearner(slices, logits, walk, priors, tokens + priors.repeat(sizes[:, 0], axis=0), workers)
            self._record(*self._train(learner, self.tol))
        weights, logits = learner.documents, learner.logits
        del learner
        keep(weights, logits, priors)

    def _fit_by_gradients(
        self, corpus: Corpus, slices: TimeSlices, logits: np.ndarray, tokens: np.ndarray, walk: Walk, keep: Keep
    ) -> None:
        from dpgm.neural.topics.dynamic_batches import DatedDocuments
        from dpgm.neural.topics.dynamic_logits import DocumentPosteriors, DynamicLogits, LogitWalks
        from dpgm.neural.topics.dynamic_walks import CorrelatedWalks

        means, scales = first_posteriors(tokens, np.zeros(len(logits)))
        sizes = np.array([rows.stop - rows.start for rows in slices.ranges])
        network = DynamicLogits(
            DocumentPosteriors(means, scales),
            CorrelatedWalks(slices.means(means), sizes, self._trend_steps(slices)),
            LogitWalks(logits, slices.step_variances(walk.step, walk.first)),
        )

        def keep_network() -> None:
            weights = softmax(network.documents.table[:, 0].numpy(), axis=1)
            keep(weights, np.array(list(network.topics.means())), network.trend.means().numpy())

        self._fit_network(corpus, network, _HABITS, keep_network, DatedDocuments(slices, _RUNS_IN_A_BATCH))

    def _keep(
        self,
        corpus: Corpus,
        periods: Periods,
        index: np.ndarray,
        slices: TimeSlices,
        weights: np.ndarray,
        logits: np.ndarray,
        priors: np.ndarray,
    ) -> None:
        order = self._keep_slices(corpus, periods, index, slices, weights, lambda number: distributions(logits[number]))
        self._logits = logits.mean(axis=0)[order]
        self._changes = np.empty((slices.eras[-1] + 1, *self._logits.shape), np.float16)
        for place, topic in enumerate(order):
            self._changes[:, place] = slices.in_eras(logits[:, topic] - self._logits[place])
        self._priors, self._is_dirichlet = with_undated(slices, priors[:, order]), self.inference == "kalman"

    def _era_distributions(self, era: int) -> np.ndarray:
        return distributions(self._logits + self._changes[era])

    def _topic_path(self, topic: int) -> np.ndarray:
        return distributions(self._logits[topic] + self._changes[:, topic])

    def _weights(
        self, counts: csr_array, index: np.ndarray, distributions: np.ndarray, tilts: np.ndarray | None = None
    ) -> np.ndarray:
        prior = self._priors[-1 if index[0] < 0 else self.period_eras_[index[0]]]
        if self._is_dirichlet:
            return posterior_counts(counts, distributions, prior.astype(float), self.n_jobs)
        with Workers(self.n_jobs) as workers:
            return softmax(posterior_means(counts, distributions, prior, workers).astype(float), axis=1)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "topic_logits": self._logits,
            "topic_changes": self._changes,
            "document_priors" if self._is_dirichlet else "trend": self._priors,
            "topic_variance": self.topic_variance_,
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        n_eras, shape, self._is_dirichlet = self.period_eras_[-1] + 1, self._distributions.shape, "trend" not in state
        self._logits = checked(state["topic_logits"], *shape)
        self._changes = checked(state["topic_changes"], n_eras, *shape)
        name, least = ("document_priors", 1e-30) if self._is_dirichlet else ("trend", -np.inf)
        self._priors = checked(state[name], n_eras + 1, shape[0], least=least)
        self.topic_variance_, self.n_repairs_ = float(state["topic_variance"]), 0
