"""The dynamic embedded topic model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.data.periods import Periods
from dpgm.em import sampling, sizing
from dpgm.em.dynamic.learner import Dating, DynamicLearner, Freedom, Whole
from dpgm.em.dynamic.steps import period_priors
from dpgm.em.dynamic.topics import DriftingTopics
from dpgm.em.dynamic.tracing import EraTopics, trace_shares
from dpgm.em.inference import posterior_counts
from dpgm.em.pilot import with_seeded_subjects
from dpgm.em.prevalence import tilted
from dpgm.em.priors import EmbeddedPrior
from dpgm.errors import InputError
from dpgm.models.dynamic.dynamic_amortized import AmortizedDynamics, EncodedDynamics
from dpgm.models.dynamic.dynamic_model import DynamicTopicModel, dated
from dpgm.models.options.dynamic import DynamicETMOptions
from dpgm.models.topics.embedded import Embedded
from dpgm.models.topics.recipes import em_recipe
from dpgm.models.topics.steered import Steered
from dpgm.models.topics.updating import widened
from dpgm.parallel import Workers, serial_blas
from dpgm.training import train

# A learned prior on a document's topics is worth at most this share of its tokens, and this many.
_PRIOR_SHARE, _PRIOR_TOKENS = 0.3, 15.0
# A second start is kept if it predicts better by this many nats a token. Less may come from joining a topic that ends
# to an unrelated one that begins.
_CLEAR_GAIN, _SECOND_EPOCHS = 0.03, 100


class Dynamics(Protocol):
    """What a way of fitting leaves behind. The methods serve those of the same names in `DynamicTopicModel`."""

    def era_distributions(self, era: int) -> np.ndarray: ...

    def topic_path(self, topic: int) -> np.ndarray: ...

    def weights(
        self, counts: csr_array, index: np.ndarray, distributions: np.ndarray, n_jobs: int | None
    ) -> np.ndarray: ...

    def state(self) -> dict[str, Any]: ...


@dataclass(eq=False)
class _ByEM:
    """`priors` holds a document's pseudo-counts in each period, and in a last row those of an undated one."""

    topics: DriftingTopics
    priors: np.ndarray

    def era_distributions(self, era: int) -> np.ndarray:
        return self.topics.in_era(era)

    def topic_path(self, topic: int) -> np.ndarray:
        return self.topics.path(topic)

    def weights(
        self, counts: csr_array, index: np.ndarray, distributions: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        return posterior_counts(counts, distributions, self.priors[index], n_jobs)

    def state(self) -> dict[str, Any]:
        return self.topics.state() | {"document_priors": self.priors}


class DynamicETM(Steered, AmortizedDynamics, Embedded, DynamicTopicModel, DynamicETMOptions):
    """Embedded topics whose shares and words change over time.

    >>> model = DynamicETM(n_components=20).fit(texts, times=years)
    >>> model.timeline(), model.top_words(10, period=1990), model.changing_words(0)

    `DynamicETMOptions` and its bases describe the options, and `DynamicTopicModel` the methods.

    Attributes
    ----------
    word_embeddings_, topic_embeddings_
        Words x dimensions (rho), and topics x dimensions (alpha) over all time.
    """

    _dynamics: Dynamics

    def _fit(
        self, corpus: Corpus, n_topics: int, periods: Periods, index: np.ndarray, random: np.random.Generator
    ) -> None:
        fit = self._fit_amortized if self.inference == "amortized" else self._fit_by_em
        fit(corpus, n_topics, periods, index, random)

    def _fit_by_em(
        self, corpus: Corpus, n_topics: int, periods: Periods, index: np.ndarray, random: np.random.Generator
    ) -> None:
        plan = self._plan(corpus, n_topics, index)
        n_topics, recipe = plan.n_topics, plan.apply(em_recipe(self, plan.n_topics, self._embed(corpus, random)))
        assert corpus.times is not None
        dating = Dating(index, corpus.times, corpus.parents, periods.positions)
        counts, whole = corpus.counts, None
        sizing.require_memory(counts, n_topics, sizing.DYNAMIC_BYTES)
        if sampling.is_large(counts, n_topics):
            whole = Whole(counts, dating, plan.steering)
            rows = sampling.sample_rows(counts, n_topics, random, plan.steering.pools, most=True)
            rows = with_seeded_subjects(counts, rows, recipe)
            counts, dating, recipe = counts[rows], dating.of_rows(rows), recipe.of_rows(rows)
        length = counts.sum() / counts.shape[0]
        most_prior = self.doc_topic_prior or min(_PRIOR_SHARE * length, _PRIOR_TOKENS) / n_topics
        freedom = Freedom(self.drift, most_prior, self.max_epochs / 2 if self.max_epochs else Freedom().static_epochs)
        with serial_blas, Workers(self.n_jobs, shared=True) as workers:
            begin = partial(DynamicLearner, counts, dating, recipe, freedom, workers=workers)
            learner = begin(random)
            learner.whole = whole
            self._record(*self._train(learner, self.tol))
            if self.converged_ and learner.suits_second_start():
                learner = self._better(learner, begin, random.spawn(1)[0])
                learner.whole = whole
            self.period_eras_, self.n_repairs_, fit = learner.eras, learner.n_repairs, learner.finish_dynamic()
            del learner
        distributions, tokens, prior, word_prior = fit.means[:4]
        topics = EraTopics(distributions, n_topics, self.period_eras_, fit.tokens, fit.drifting.in_era)
        sources = _sources(corpus.parents, plan.steering.pools)
        self._trend = trace_shares(corpus.counts, index, periods.positions, sources, topics, self.n_jobs)
        self._keep_topics(corpus, distributions, tokens, n_topics)

        priors = np.tile(prior, (len(periods) + 1, 1))
        priors[:-1, :n_topics] = period_priors(self.shares_, prior[:n_topics].mean())
        self._dynamics, self.objective_ = _ByEM(fit.drifting, priors), "leave-one-out"
        assert isinstance(word_prior, EmbeddedPrior)
        self.word_embeddings_, self.topic_embeddings_ = word_prior.word_vectors, word_prior.topic_vectors
        self._keep_steering(plan, corpus, fit.means, random)

    def _for_update(self, corpus: Corpus, times: Any) -> Corpus:
        if times is None and corpus.times is None:
            raise InputError(
                "A dynamic model needs the times of the new documents and of the earlier ones. "
                "Give times= and earlier_times=, or corpora that have times."
            )
        corpus = dated(corpus, times)
        corpus.times = self._periods.comparable(corpus.times)
        return corpus

    def _refitted(self, corpus: Corpus, earlier: Corpus) -> Self:
        assert isinstance(self._dynamics, _ByEM)
        periods = self._periods.extended(corpus.times, has_gaps=self.period is None)
        eras = self.period_eras_[self._periods.index(periods.values)]
        start = replace(
            self._start_for(corpus, earlier),
            in_period=lambda period: widened(self._era_distributions(eras[period]), corpus.shape[1]),
            mean_prior=float(self._dynamics.priors[-1, : self._n_fitted].mean()),
        )
        return self._continued(corpus, start, period=periods)

    def _better(
        self, first: DynamicLearner, begin: Callable[..., DynamicLearner], random: np.random.Generator
    ) -> DynamicLearner:
        """Fit again from the earliest documents, in case the first fit made topics of the eras. Keep the better."""
        second = begin(random)
        second.start_from_earliest(random)
        history = train(second, max_epochs=self.max_epochs or _SECOND_EPOCHS, tolerance=self.tol)
        if history[-1].objective - self.history_[-1] < _CLEAR_GAIN:
            return first
        self._record([epoch.objective for epoch in history], history[-1].converged)
        return second

    def _era_distributions(self, era: int) -> np.ndarray:
        return self._dynamics.era_distributions(era)

    def _topic_path(self, topic: int) -> np.ndarray:
        return self._dynamics.topic_path(topic)

    def _weights(
        self, counts: csr_array, index: np.ndarray, distributions: np.ndarray, tilts: np.ndarray | None = None
    ) -> np.ndarray:
        if tilts is not None and isinstance(self._dynamics, _ByEM):
            return posterior_counts(counts, distributions, tilted(self._dynamics.priors[index], tilts), self.n_jobs)
        return self._dynamics.weights(counts, index, distributions, self.n_jobs)

    def _state(self) -> dict[str, Any]:
        return super()._state() | self._dynamics.state() | {"n_repairs": self.n_repairs_}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self.n_repairs_ = int(state["n_repairs"])
        if "topic_walks" in state:
            self._dynamics = EncodedDynamics.restore(state, self.period_eras_, *self._distributions.shape)
            return
        shape, priors = self._distributions.shape, state["document_priors"]
        self._dynamics = _ByEM(DriftingTopics.restore(state, self.period_eras_[-1] + 1, shape), priors)
        if priors.shape != (len(self._periods) + 1, shape[0]) or not (np.isfinite(priors).all() and priors.min() > 0):
            raise ValueError("The documents' priors do not fit the topics.")


def _sources(parents: np.ndarray | None, pools: np.ndarray | None) -> np.ndarray | None:
    """Documents that have lent each other evidence are one source of it, as the passages of a text are."""
    if pools is None:
        return parents
    return np.where(pools < 0, pools.max() + 1 + (np.arange(len(pools)) if parents is None else parents), pools)
