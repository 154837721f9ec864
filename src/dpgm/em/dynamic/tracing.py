"""From a fitted model and all its documents to each topic's share of each period."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.dynamic.eras import find_sources, sum_by
from dpgm.em.dynamic.shares import Shares, estimate_shares
from dpgm.em.scores.calibration import calibrate
from dpgm.em.scores.unmixing import unmixing
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers, serial_blas, slices, thread_count

# Beyond so many sources x topics, neighbouring sources are added together.
MOST_CELLS = 12_000_000
_BLOCK_ROWS = 8192
# Each thread holds several copies of an era's topics. Together they work on at most so many topics x words.
_WORDS_AT_ONCE = 30_000_000


class EraTopics(NamedTuple):
    """The rows of `means`, and of what `in_era` returns, are `n_topics` topics and then any background.

    `eras` has each period's era, and `tokens` is eras x rows.
    """

    means: np.ndarray
    n_topics: int
    eras: np.ndarray
    tokens: np.ndarray
    in_era: Callable[[int], np.ndarray]


def trace_shares(
    counts: csr_array,
    periods: np.ndarray,
    positions: np.ndarray,
    parents: np.ndarray | None,
    topics: EraTopics,
    n_jobs: int | None,
) -> Shares:
    """Score the documents by the topics of their eras, and smooth the scores as `estimate_shares` does."""
    n_topics, overall = topics.n_topics, topics.tokens.sum(axis=0) + 1e-9
    overall /= overall.sum()
    rows = np.flatnonzero((periods >= 0) & (np.diff(counts.indptr) > 0))
    groups, group_periods = _groups(rows, periods, parents, n_topics)
    rows, groups = rows[np.argsort(groups, kind="stable")], np.sort(groups)
    row_eras, scores = topics.eras[periods[rows]], np.zeros((len(group_periods), n_topics), np.float32)

    def score(era: int) -> None:
        weights = _weights(topics.in_era(era), topics.tokens[era] + overall, n_topics)
        places = np.flatnonzero(row_eras == era)
        for block in slices(len(places), _BLOCK_ROWS):
            own, found = groups[places[block]], as_kernel_input(counts[rows[places[block]]]) @ weights
            scores[own[0] : own[-1] + 1] += sum_by(own - own[0], own[-1] - own[0] + 1, found)

    n_threads = min(thread_count(n_jobs), 1 + _WORDS_AT_ONCE // topics.means.size)
    with serial_blas, Workers(n_threads, shared=True) as workers:
        eras = np.unique(row_eras)
        jobs = [None, *eras[workers.team.share(len(eras))]]
        calibration = workers.map(
            lambda era: calibrate(counts, topics.means, overall, n_topics, periods) if era is None else score(era), jobs
        )[0]
        workers.team.sum(scores)
        if calibration is None:
            return estimate_shares(scores, group_periods, positions)
        corrected = scores @ calibration.correction.T.astype(np.float32)
        return estimate_shares(corrected, group_periods, positions).doubted(calibration.doubts)


def _groups(
    rows: np.ndarray, periods: np.ndarray, parents: np.ndarray | None, n_topics: int
) -> tuple[np.ndarray, np.ndarray]:
    """Like `find_sources`, but with few enough to hold their scores."""
    sources, source_periods = find_sources(rows, periods, parents)
    places = np.arange(len(source_periods)) - np.searchsorted(source_periods, source_periods)
    is_first = places % (1 + len(places) * n_topics // MOST_CELLS) == 0
    return (is_first.cumsum() - 1)[sources], source_periods[is_first]


def _weights(distributions: np.ndarray, tokens: np.ndarray, n_topics: int) -> np.ndarray:
    """Words x topics. Every word's weights have the same sum, so that a document counts by its length."""
    sizes = (tokens / tokens.sum()).astype(np.float32)
    weights, topical = unmixing(distributions, sizes)[:n_topics], sizes[:n_topics].sum()
    weights += np.outer(sizes[:n_topics] / topical, topical - weights.sum(axis=0))
    return np.ascontiguousarray(weights.T)
