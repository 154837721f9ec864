"""The course of a dynamic fit by EM: static topics first, and then rounds in which they may change."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.dynamic.eras import choose_cells, choose_eras, era_positions, sum_by
from dpgm.em.dynamic.steps import DatedSteps
from dpgm.em.dynamic.topics import DriftingTopics
from dpgm.em.dynamic.trends import fit_trends
from dpgm.em.dynamic.walk import MOST_LOGIT, fit_walk, match_margins
from dpgm.em.learner import TopicLearner, Topics
from dpgm.em.priors import EmbeddedPrior
from dpgm.em.recipe import Recipe
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers
from dpgm.training import Step

_ROUNDS = 2
_ROUND_EPOCHS = 3
_MOST_DIRECTIONS = 128
# Distinct topics cost prediction, so a static fit of short documents holds back. What time gains, in nats per token,
# pays for that to be made up.
_MOST_DISTINCTNESS, _FULL_GAIN = 1.35, 0.06
_LEAST_TREND = 0.02


class Dating(NamedTuple):
    """Each document's period, or -1, and the text that it is from, if that is known; and each period's time."""

    periods: np.ndarray
    parents: np.ndarray | None
    positions: np.ndarray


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
    step_variances
        The variance in one period of each topic's walk.
    tokens, priors
        Documents x topics, and eras x topics: the last pass's counts, and the pseudo-counts that it used.
    """

    means: Topics
    drifting: DriftingTopics
    step_variances: np.ndarray
    tokens: np.ndarray
    priors: np.ndarray


class DynamicLearner(TopicLearner):
    """Starting every era from the same settled topics is what lets a topic keep its identity through time.

    Time comes in once the static fit has settled, or has used its epochs.
    """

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
        self._n_documents = counts.shape[0]
        self._rows = np.flatnonzero(np.diff(counts.indptr))
        periods, parents = dating.periods[self._rows], None if dating.parents is None else dating.parents[self._rows]
        tokens = np.bincount(periods + 1, self.counts.sum(axis=1), len(dating.positions) + 1)[1:]
        self.eras = choose_eras(dating.positions, tokens)
        self._positions = era_positions(self.eras, dating.positions, tokens)
        self._cells, self._cell_eras = choose_cells(self.eras, periods, parents)
        self._rounds_left = _ROUNDS
        self._dated: DatedSteps | None = None

    def step(self) -> Step:
        if self.epoch >= self._static_epochs:
            self._bring_in_time()
        if self._dated and self._rounds_left and self._age % _ROUND_EPOCHS == 1:
            self._fit_changes(self._dated)
        return super().step()

    def revise(self) -> bool:
        if self._dated is None and not super().revise():
            self._bring_in_time()
        return self._rounds_left > 0

    def finish_dynamic(self) -> DynamicTopics:
        steps = self._bring_in_time()
        means = self.finish()
        self._fit_changes(steps)
        n_topics, n_rows = steps.n_topics, len(means.tokens)
        sizes = steps.document_counts[:, :n_topics].sum(axis=0, dtype=np.float64)
        order = np.append(np.argsort(-sizes, kind="stable"), np.arange(n_topics, n_rows))

        trends = np.log(self._trends, out=self._trends)
        has_trend = np.ptp(trends, axis=0) > _LEAST_TREND
        base = np.maximum(means.distributions, 1e-20).astype(np.float32)
        drifting = DriftingTopics(
            word_embeddings=self._word_vectors,
            base=base,
            offsets=self._offsets[:, order] @ self._directions.T,
            centres=base @ self._word_vectors,
            pair_topics=np.argsort(order)[steps.pair_topics[has_trend]].astype(np.int32),
            pair_words=steps.pair_words[has_trend].astype(np.int32),
            trends=trends[:, has_trend].astype(np.float16),
        )
        drifting.match(base.copy(), steps.era_tokens()[:, order], self.workers)
        tokens = np.zeros((self._n_documents, n_topics), np.float32)
        tokens[self._rows] = steps.document_counts[:, order[:n_topics]]
        priors = steps.priors[:, order[:n_topics]]
        means.document_prior[:n_topics] *= steps.mean_prior / self.recipe.document_prior
        return DynamicTopics(means, drifting, self._variances[order], tokens, priors)

    @property
    def _word_vectors(self) -> np.ndarray:
        assert isinstance(self._word_prior, EmbeddedPrior)
        return self._word_prior.word_vectors

    def _bring_in_time(self) -> DatedSteps:
        if self._dated is not None:
            return self._dated
        self._merge_spare_topics()
        order, static = np.argsort(self._cells, kind="stable"), self._steps
        del self._steps, self._document_vectors
        if (np.diff(order) < 0).any():
            self.counts, self._rows = as_kernel_input(self.counts[order]), self._rows[order]
            static.document_counts[:] = static.document_counts[order]
        arrays, pseudo_counts = (static.document_counts, static.word_counts), static.pseudo_counts
        del static
        self._steps = self._dated = DatedSteps(self.counts, *arrays, self.recipe.n_topics, self.recipe, self.workers)
        self._dated.pseudo_counts = pseudo_counts
        self._dated.follow(self._cells[order], self._cell_eras, len(self._positions), self._most_prior)
        # Leaving out more than the token helps topics to form, but blurs those of short texts and inflates trends.
        self._dated.left_out = min(self._dated.left_out, 1)
        self._age = 0
        # A step costs the cube of the embeddings' size, so topics walk in the directions where words differ most.
        scaled = self._word_vectors * np.sqrt(self._frequencies / self._frequencies.sum(), dtype=np.float32)[:, None]
        self._directions = np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, -_MOST_DIRECTIONS:]
        return self._dated

    def _fit_changes(self, steps: DatedSteps) -> None:
        """The M-step for time. It starts afresh from the counts: first each topic's walk, then what that leaves."""
        n_rows, n_eras, cell_eras = steps.n_topics + self.recipe.has_background, len(self._positions), self._cell_eras
        vectors = self._word_vectors @ self._directions
        edges = np.searchsorted(steps.pair_topics, np.arange(n_rows + 1))
        self._offsets = np.zeros((n_eras, n_rows, vectors.shape[1]), np.float32)
        self._variances = np.zeros(n_rows)
        expected, sizes = np.empty_like(steps.pair_counts), np.empty((n_rows, len(cell_eras)), np.float32)

        def walk(topic: int) -> None:
            pairs = slice(edges[topic], edges[topic + 1])
            counts, own = steps.pair_counts[:, pairs] + np.float32(1e-9), vectors[steps.pair_words[pairs]]
            sizes[topic], totals = counts.sum(axis=1), counts.sum(axis=0)
            offsets, self._variances[topic] = fit_walk(counts, cell_eras, self._positions, own, self._drift)
            self._offsets[:, topic] = offsets
            logits = offsets @ (own - totals @ own / max(totals.sum(), 1e-20)).T
            steps.factors[:, pairs] = np.exp(np.clip(logits, -MOST_LOGIT, MOST_LOGIT))
            expected[:, pairs] = match_margins(steps.factors[cell_eras, pairs] * totals, sizes[topic], totals)

        def centre(topic: int) -> None:
            pairs = slice(edges[topic], edges[topic + 1])
            totals, by_era = expected[:, pairs].sum(axis=0), sum_by(cell_eras, n_eras, sizes[topic]) + 1e-9
            fitted = match_margins(steps.factors[:, pairs] * self._trends[:, pairs] * totals, by_era, totals)
            steps.factors[:, pairs] = fitted / np.outer(by_era / by_era.sum(), totals)

        self.workers.map(walk, range(n_rows))
        still = (sizes / (sizes.sum(axis=1, keepdims=True) + 1e-20)).T[:, steps.pair_topics] * expected.sum(axis=0)
        self._trends, gain = fit_trends(
            steps.pair_counts, still, expected, cell_eras, self._positions, self._drift, self.workers
        )
        self.workers.map(centre, range(n_rows))
        self._rounds_left -= 1
        most = _MOST_DISTINCTNESS * self.recipe.distinctness
        steps.distinctness = max(steps.distinctness, most * min(1, gain / _FULL_GAIN))
