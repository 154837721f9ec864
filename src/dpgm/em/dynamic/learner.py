"""The course of a dynamic fit by EM: static topics first, and then rounds in which they may change."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from dpgm.em.dynamic.chain import follow_topics
from dpgm.em.dynamic.changes import Changes, fit_changes
from dpgm.em.dynamic.eras import choose_cells, choose_eras, era_positions
from dpgm.em.dynamic.steps import DatedSteps
from dpgm.em.dynamic.topics import DriftingTopics
from dpgm.em.dynamic.whole import WholeSteps
from dpgm.em.learner import TopicLearner, Topics, largest_first
from dpgm.em.priors import EmbeddedPrior
from dpgm.em.recipe import Recipe, Steering
from dpgm.em.runs import Reader
from dpgm.em.start import first_counts
from dpgm.em.words import Census
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers
from dpgm.training import Step

_ROUNDS = 2
_ROUND_EPOCHS = 3
# Distinct topics cost prediction, so a static fit of short documents holds back. What time gains, in nats per token,
# pays for that to be made up.
_MOST_DISTINCTNESS, _FULL_GAIN = 1.35, 0.06
# A model does not keep that gain. It is about this share of how far the eras' topics are from their means.
_GAIN_OF_DIVERGENCE = 0.6
# A fit ends before its topics are as distinct as they have earned. This share of the gain keeps them as they are.
_STEADY_SHARE = 0.55
_LEAST_TREND = 0.02
# Left static for longer, topics that change much would part into early and late ones.
_FOLLOWED_STATIC_EPOCHS = 3
# Topics count as split by time beyond the first number; or beyond the second in a fit of at most so many counts x
# topics, which takes about a second.
_LIKELY_SPLIT, _POSSIBLE_SPLIT, _SMALL_WORK = 0.8, 0.2, 1e7
# A second start can win clearly only if they have this share of the tokens, and there are so many documents a topic.
_LEAST_SPLIT_SHARE, _LEAST_DOCUMENTS = 0.08, 20
# The passes over all of a large corpus, before the last one that `finish` makes.
_WHOLE_PASSES = 2
# For the time left: the usual epochs with time, and the work of one in static epochs, with its part of the rounds.
_DATED_EPOCHS, _DATED_WORK = 10, 3


class Dating(NamedTuple):
    """Each document's period, or -1, its exact time and, if that is known, its text; and each period's time."""

    periods: np.ndarray
    times: np.ndarray
    parents: np.ndarray | None
    positions: np.ndarray

    def of_rows(self, rows: np.ndarray) -> "Dating":
        parents = None if self.parents is None else self.parents[rows]
        return Dating(self.periods[rows], self.times[rows], parents, self.positions)


class Whole(NamedTuple):
    """A large corpus, of which the learner was given a sample."""

    counts: csr_array
    dating: Dating
    steering: Steering


class Freedom(NamedTuple):
    """A factor on the speed of change, the most that a document's prior may rise to, and the most static epochs."""

    drift: float = 1.0
    most_prior: float = 0.0
    static_epochs: float = 100


class DynamicTopics(NamedTuple):
    """A finished fit, largest topic first.

    Attributes
    ----------
    means
        The topics over all time.
    tokens
        Eras x topics, and the background: the last pass's counts.
    """

    means: Topics
    drifting: DriftingTopics
    tokens: np.ndarray


class DynamicLearner(TopicLearner):
    """Starting every era from the same settled topics is what lets a topic keep its identity through time.

    Time comes in once the static fit has settled, or has used its epochs. Given the `whole` of which its
    documents are a sample, it ends with some passes over that.
    """

    LASTING = (*TopicLearner.LASTING, "_rounds_left", "_passes_left")
    whole: Whole | None = None

    def __init__(
        self,
        counts: csr_array,
        dating: Dating,
        recipe: Recipe,
        freedom: Freedom,
        random: np.random.Generator,
        workers: Workers,
    ) -> None:
        super().__init__(counts, recipe, random, workers)
        self._drift, self._most_prior, self._static_epochs = freedom
        dating = dating.of_rows(np.flatnonzero(np.diff(counts.indptr)))
        periods = dating.periods
        tokens = np.bincount(periods + 1, self.counts.sum(axis=1), len(dating.positions) + 1)[1:]
        self.eras = choose_eras(dating.positions, tokens)
        self._positions = era_positions(self.eras, dating.positions, tokens)
        self._cells, self._cell_eras = choose_cells(self.eras, periods, dating.times, dating.parents)
        self._periods, self._rounds_left = periods, _ROUNDS
        self._dated: DatedSteps | None = None
        self._passes_left = _WHOLE_PASSES
        if recipe.start.in_period is not None:
            self._take_over(recipe.start.in_period)

    def start_from_earliest(self, random: np.random.Generator) -> None:
        """Replace the first clusters, which may follow the eras, with topics that are followed through time."""
        n_topics = self.recipe.n_topics
        labels = follow_topics(
            self.counts, self._periods, replace(self.recipe, steering=self._steering), random, self.workers
        )
        self._word_prior.select(np.arange(n_topics))
        self._begin(*first_counts(self.counts, labels, n_topics, self.recipe.has_background), n_topics)
        self._static_epochs = min(self._static_epochs, _FOLLOWED_STATIC_EPOCHS)

    def suits_second_start(self) -> bool:
        """Whether a fit that has settled may have made topics of the eras, and was free to make others."""
        steps, n_topics, dated = self._dated, self.recipe.n_topics, self._periods[self._periods >= 0]
        if steps is None or isinstance(steps, WholeSteps) or self.recipe.start.topics is not None or self.n_kept:
            return False
        if not (self._drift and n_topics > 1 and len(dated) >= _LEAST_DOCUMENTS * n_topics):
            return False
        least = _POSSIBLE_SPLIT if self.counts.nnz * n_topics <= _SMALL_WORK else _LIKELY_SPLIT
        return steps.share_split_by_time(least) > _LEAST_SPLIT_SHARE

    def step(self) -> Step:
        if isinstance(self._dated, WholeSteps):
            return self._step_on_whole(self._dated)
        if self.epoch >= self._static_epochs:
            self._bring_in_time()
        if self._dated and self._rounds_left and self._age % _ROUND_EPOCHS == 1:
            self._fit_changes(self._dated)
            self._rounds_left -= 1
        return super().step()

    def revise(self) -> bool:
        if self._dated is None and not super().revise():
            self._bring_in_time()
        if self._rounds_left or self.whole is None or isinstance(self._dated, WholeSteps) or self.suits_second_start():
            return self._rounds_left > 0
        self._widen(self.whole)
        return True

    def outlook(self, n_left: float) -> tuple[float, float]:
        """Add the stages that are still to come, whose epochs are slower."""
        n_static, n_dated, n_dated_done = n_left, float(_DATED_EPOCHS), 0
        if isinstance(self._dated, WholeSteps):
            n_static, n_dated, n_dated_done = 0, 0, min(_DATED_EPOCHS, self.epoch)
        elif self._dated is not None:
            n_static, n_dated, n_dated_done = 0, max(n_left, n_dated - self._age if self._rounds_left else 0), self._age
        n_whole, n_whole_done = (self._passes_left, _WHOLE_PASSES - self._passes_left) if self.whole else (0, 0)
        whole_work = _DATED_WORK * self.whole.counts.nnz / self.counts.nnz if self.whole else 0
        done = self.epoch + (_DATED_WORK - 1) * n_dated_done + whole_work * n_whole_done
        coming, n_coming = n_static + _DATED_WORK * n_dated + whole_work * n_whole, max(n_static + n_dated + n_whole, 1)
        return n_coming, (coming / n_coming) / (done / (self.epoch + n_whole_done))

    def finish_dynamic(self) -> DynamicTopics:
        steps = self._bring_in_time() if self.whole is None else self._widen(self.whole)
        while self.whole is not None and self._passes_left:
            self.step()
        means = self.finish()
        changes = self._fit_changes(steps)
        n_topics, n_rows = steps.n_topics, len(means.tokens)
        order = np.append(largest_first(steps.sizes(np.float64)[:n_topics], self.n_kept), np.arange(n_topics, n_rows))

        trends = np.log(changes.trends)
        has_trend = np.ptp(trends, axis=0) > _LEAST_TREND
        base = np.maximum(means.distributions, 1e-20).astype(np.float32)
        drifting = DriftingTopics(
            word_embeddings=self._word_vectors,
            base=base,
            offsets=changes.offsets[:, order],
            centres=base @ self._word_vectors,
            pair_topics=np.argsort(order)[steps.pair_topics[has_trend]].astype(np.int32),
            pair_words=steps.pair_words[has_trend].astype(np.int32),
            trends=trends[:, has_trend].astype(np.float16),
        )
        tokens = steps.era_tokens()[:, order]
        drifting.match(base.copy(), tokens, self.workers)
        means.document_prior[:n_topics] *= steps.mean_prior / self.recipe.document_prior
        return DynamicTopics(means, drifting, tokens)

    def reshape(self, saved: dict[str, Any]) -> None:
        super().reshape(saved)
        if "factors" in saved["_steps"]:
            self._bring_in_time()
        if "_era_tokens" in saved["_steps"] and self.whole is not None:
            self._widen(self.whole)

    @property
    def _word_vectors(self) -> np.ndarray:
        assert self.word_vectors is not None
        return self.word_vectors

    def _bring_in_time(self) -> DatedSteps:
        if self._dated is not None:
            return self._dated
        self._merge_spare_topics()
        order, static = np.argsort(self._cells, kind="stable"), self._steps
        del self._steps, self._document_vectors
        self._guidance, self._steering = None, self._steering.of_rows(order)
        if (np.diff(order) < 0).any():
            self.counts = as_kernel_input(self.counts[order])
            static.document_counts[:] = static.document_counts[order]
        arrays, pseudo_counts = (static.document_counts, static.word_counts), static.pseudo_counts
        del static
        self._dated = DatedSteps(self.counts, *arrays, self.recipe.n_topics, self._census, self.recipe, self.workers)
        self._steps = self._dated
        self._dated.pseudo_counts = pseudo_counts
        self._dated.follow(self._cells[order], self._cell_eras, len(self._positions), self._most_prior)
        # Leaving out more than the token helps topics to form, but blurs those of short texts and inflates trends.
        self._dated.left_out = min(self._dated.left_out, 1)
        self._age = 0
        return self._dated

    def _widen(self, whole: Whole) -> WholeSteps:
        if isinstance(sample := self._bring_in_time(), WholeSteps):
            return sample
        counts, (periods, times, parents, _), steering = whole
        cells, cell_eras = choose_cells(self.eras, periods, times, parents)
        self._reader = Reader(counts, Census.of(counts), steering, self.workers, cells)
        self._steps = self._dated = steps = WholeSteps(sample, self._reader, cells, cell_eras)
        self._rounds_left = 0
        return steps

    def _step_on_whole(self, steps: WholeSteps) -> Step:
        """The first pass reads by the sample's topics as they are."""
        if self._passes_left < _WHOLE_PASSES:
            self._update_word_prior()
        self._update_document_priors()
        steps.maximize()
        step = steps.expect(momentum=0)
        self._fit_changes(steps)
        self._passes_left, self._age = self._passes_left - 1, 0
        return step._replace(change=float(self._passes_left > 0))

    def _update_word_prior(self) -> None:
        if isinstance(self._dated, WholeSteps) and isinstance(self._word_prior, EmbeddedPrior):
            self._frequencies = self._dated.census.frequencies
            self._word_prior.mass = self._dated.census.prior_mass(self.recipe)
        super()._update_word_prior()

    def _update_document_priors(self) -> None:
        if isinstance(self._dated, WholeSteps):
            self._reader.slopes = self._slopes
        else:
            super()._update_document_priors()

    def _take_over(self, in_period: Callable[[int], np.ndarray]) -> None:
        """Go on from an earlier dynamic fit, whose topics have already changed as far as its documents asked."""
        steps, start = self._bring_in_time(), self.recipe.start
        self._rounds_left, steps.mean_prior = 0, max(steps.mean_prior, start.mean_prior)
        pairs = steps.pair_topics, steps.pair_words
        assert start.topics is not None
        means = (start.topics if start.background is None else np.vstack([start.topics, start.background]))[pairs]
        for era, factors in enumerate(steps.factors):
            periods = np.flatnonzero(self.eras == era)
            np.divide(in_period(periods[len(periods) // 2])[pairs], means, out=factors, where=means > 0)
        sizes, counts = steps.era_tokens().sum(axis=1), steps.word_counts[steps.pair_words, steps.pair_topics]
        divergences = xlogy(steps.factors, steps.factors) - steps.factors + 1
        gain = _GAIN_OF_DIVERGENCE * float(sizes @ divergences @ counts / (sizes.sum() * counts.sum() + 1))
        self._earn(steps, _STEADY_SHARE * min(gain, _FULL_GAIN))

    def _fit_changes(self, steps: DatedSteps) -> Changes:
        changes = fit_changes(steps, self._word_vectors, self._positions, self._drift)
        steps.factors = changes.factors
        self._earn(steps, changes.gain)
        return changes

    def _earn(self, steps: DatedSteps, gain: float) -> None:
        earned = _MOST_DISTINCTNESS * self.recipe.distinctness * min(1, gain / _FULL_GAIN)
        steps.distinctness = max(steps.distinctness, earned)
