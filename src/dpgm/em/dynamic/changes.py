"""The M-step for time. It starts afresh from the counts: first each topic's walk, then the trends that this leaves."""

from typing import NamedTuple

import numpy as np

from dpgm.em.dynamic.eras import sum_by
from dpgm.em.dynamic.steps import DatedSteps
from dpgm.em.dynamic.trends import fit_trends
from dpgm.em.dynamic.walk import MOST_LOGIT, fit_walk, match_margins

_MOST_DIRECTIONS = 128
_TINY = np.float32(1e-9)


class Changes(NamedTuple):
    """How the topics differ from their means.

    Attributes
    ----------
    offsets
        Eras x topics x dimensions: each topic's walk.
    trends, factors
        Eras x pairs: a word's own factor, and its whole factor, with the walk's.
    gain
        How much better a left-out cell is predicted for knowing its time, in nats per token.
    """

    offsets: np.ndarray
    trends: np.ndarray
    factors: np.ndarray
    gain: float


def fit_changes(steps: DatedSteps, word_vectors: np.ndarray, positions: np.ndarray, drift: float) -> Changes:
    """Fit the topics and the background to the pairs' counts in the last pass. `positions` holds the eras' times."""
    n_rows, cell_eras = steps.n_topics + steps.recipe.has_background, steps.cell_eras
    counts, edges = steps.pair_counts + _TINY, np.searchsorted(steps.pair_topics, np.arange(n_rows + 1))
    directions = _widest_directions(word_vectors, steps.word_counts.sum(axis=1))
    vectors, totals = word_vectors @ directions, counts.sum(axis=0)
    offsets = np.empty((len(positions), n_rows, word_vectors.shape[1]), np.float32)
    factors, still, expected = np.empty_like(steps.factors), np.empty_like(counts), np.empty_like(counts)

    def walk(topic: int) -> None:
        pairs = slice(edges[topic], edges[topic + 1])
        sizes, own = counts[:, pairs].sum(axis=1), vectors[steps.pair_words[pairs]]
        mean = totals[pairs] / totals[pairs].sum()
        path = fit_walk(counts[:, pairs], cell_eras, positions, own, drift)
        offsets[:, topic], still[:, pairs] = path @ directions.T, np.outer(sizes, mean)
        factors[:, pairs] = np.exp(np.clip(path @ (own - mean @ own).T, -MOST_LOGIT, MOST_LOGIT))
        expected[:, pairs] = match_margins(factors[cell_eras, pairs] * mean, sizes, totals[pairs])

    def centre(topic: int) -> None:
        pairs = slice(edges[topic], edges[topic + 1])
        sizes = sum_by(cell_eras, len(positions), counts[:, pairs].sum(axis=1)) + _TINY
        fitted = match_margins(factors[:, pairs] * trends[:, pairs] * totals[pairs], sizes, totals[pairs])
        factors[:, pairs] = fitted / np.outer(sizes / sizes.sum(), totals[pairs])

    steps.workers.map(walk, range(n_rows))
    trends, gain = fit_trends(counts, still, expected, cell_eras, positions, drift, steps.workers)
    steps.workers.map(centre, range(n_rows))
    return Changes(offsets, trends, factors, gain)


def _widest_directions(word_vectors: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """A topic's step costs the cube of its dimensions, so it walks only in those where the words differ most."""
    scaled = word_vectors * np.sqrt(frequencies / frequencies.sum())[:, None]
    return np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, -_MOST_DIRECTIONS:]
