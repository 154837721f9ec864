"""The dated documents in order of time, as the variational fits of dynamic models see them."""

from collections.abc import Callable
from itertools import pairwise, starmap

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.dynamic.eras import choose_eras, era_positions
from dpgm.em.dynamic.smoother import smooth
from dpgm.kernels.sparse import as_kernel_input, sampled_product

_BULK = (0.05, 0.95)
_EVIDENCE_PAIRS = 3000
# The candidates for the variance that a word's logit gains over the whole span.
_TOTAL_VARIANCES = np.geomspace(1e-3, 100, 26)
# Static topics hand the words that drift into them to other topics, which hides about half of the variance.
_HIDDEN_FACTOR = 2.0


class TimeSlices:
    """A slice is an era that has documents. Empty eras are integrated out, which lengthens a walk's step over them.

    Attributes
    ----------
    eras, numbers
        Each period's era, and its slice if it has documents.
    rows, counts
        The dated documents that have words, in order of time: their rows in the corpus, and their counts.
    ranges, positions
        Each slice's part of those, and its time in periods.
    span
        The time that the documents cover, a few strays aside.
    """

    def __init__(self, counts: csr_array, index: np.ndarray, positions: np.ndarray) -> None:
        rows = np.flatnonzero((index >= 0) & (np.diff(counts.indptr) > 0))
        self.rows = rows[np.argsort(index[rows], kind="stable")]
        self.counts, periods = as_kernel_input(counts[self.rows]), index[self.rows]
        tokens = np.bincount(periods, self.counts.sum(axis=1), len(positions))
        self.eras = choose_eras(positions, tokens)
        self._era_positions = era_positions(self.eras, positions, tokens)
        filled, firsts = np.unique(self.eras[periods], return_index=True)
        self.numbers = np.searchsorted(filled, self.eras)
        self.ranges = list(starmap(slice, pairwise([*firsts.tolist(), len(rows)])))
        self.positions = self._era_positions[filled]
        bulk = np.ptp(np.quantile(positions[periods], _BULK)) / np.ptp(_BULK)
        self.span = max(float(min(bulk or np.inf, np.ptp(self.positions))), 1.0)

    def __len__(self) -> int:
        return len(self.ranges)

    def step_variances(self, step: float, first: float = 1.0) -> np.ndarray:
        """Return the variance of each step of a walk that gains `step` in a period, after that of its `first` value."""
        return np.append(first, step * np.diff(self.positions))

    def in_eras(self, values: np.ndarray) -> np.ndarray:
        """From a walk's means in the slices to those in all eras. They run straight across a gap."""
        places = np.interp(self._era_positions, self.positions, np.arange(len(self)))
        result = np.empty((len(places), *values.shape[1:]), values.dtype)
        for era, place in enumerate(places.tolist()):
            result[era] = (1 - place % 1) * values[int(place)] + place % 1 * values[int(np.ceil(place))]
        return result

    def means(self, values: np.ndarray) -> np.ndarray:
        """Average a row for each document within the slices."""
        return np.array([values[rows].mean(axis=0) for rows in self.ranges])

    def assign(self, weights: np.ndarray, topics_in: Callable[[int], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return each slice's expected tokens in each topic, and the topics averaged by those.

        `weights` are proportional to the documents' shares, and `topics_in` gives a slice's topics.
        """
        tokens, sums = np.empty((len(self), weights.shape[1])), np.zeros((weights.shape[1], self.counts.shape[1]))
        for number, rows in enumerate(self.ranges):
            topics = topics_in(number)
            found = weights[rows] * (token_ratios(self.counts[rows], weights[rows], topics) @ topics.T)
            tokens[number] = found.sum(axis=0, dtype=np.float64) + 1e-9
            sums += tokens[number, :, None] * topics
        return tokens, sums / sums.sum(axis=1, keepdims=True)


def token_ratios(counts: csr_array, weights: np.ndarray, topics: np.ndarray) -> csr_array:
    """Divide each count by its probability under the document's `weights` of the `topics`."""
    ratios = counts.data / (sampled_product(counts, weights, topics.T) + np.float32(1e-30))
    return csr_array((ratios, counts.indices, counts.indptr), shape=counts.shape)


def choose_step_variance(slices: TimeSlices, weights: np.ndarray, topics: np.ndarray) -> float:
    """Return the variance that a word's logit in a topic gains in a period, judged from static `topics`.

    The candidate with the highest evidence on the commonest pairs of a topic and a word wins. Words come in bursts,
    which is no change over time, so the counts may scatter more than Poisson's do, by a factor that is fitted too.
    """
    sizes = (weights / weights.sum(axis=1, keepdims=True)).T @ slices.counts.sum(axis=1)
    order = np.argsort(-(sizes[:, None] * topics), axis=None, kind="stable")[:_EVIDENCE_PAIRS]
    pairs = np.unravel_index(order, topics.shape)
    observed, expected = np.empty((2, len(order), len(slices)))
    for number, rows in enumerate(slices.ranges):
        counts = (token_ratios(slices.counts[rows], weights[rows], topics).T @ weights[rows]).T * topics
        observed[:, number], expected[:, number] = counts[pairs], counts.sum(axis=1)[pairs[0]] + 1e-12
    expected *= (observed.sum(axis=1, keepdims=True) + 1e-12) / expected.sum(axis=1, keepdims=True)

    n_free, misfits = len(order) * max(len(slices) - 1, 1), []
    for total in _TOTAL_VARIANCES:
        fit = smooth(observed / expected - 1, expected, slices.positions, total / slices.span, start=1e3)
        dispersion = max(fit.squares.sum() / n_free, 1)
        misfits.append(fit.squares.sum() / dispersion + n_free * np.log(dispersion) + fit.log_determinant.sum())
    return float(_HIDDEN_FACTOR * _TOTAL_VARIANCES[np.argmin(misfits)] / slices.span)
