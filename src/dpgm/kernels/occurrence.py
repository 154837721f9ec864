"""A topic's leading words, and how often words meet in a document."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.parallel import balanced_rows, slices

_ENTRIES_AT_ONCE, _LEAST_COST, _PAIRS_AT_ONCE = 8_000_000, 50, 256


def top_columns(weights: np.ndarray, n: int) -> np.ndarray:
    """Return the columns of each row's `n` largest weights, largest first. Ties go to the earlier column."""
    n = min(n, weights.shape[1])
    thresholds = np.partition(weights, -n, axis=1)[:, -n]
    candidates = [np.flatnonzero(row >= least) for row, least in zip(weights, thresholds, strict=True)]
    return np.array(
        [found[np.argsort(-row[found], kind="stable")[:n]] for row, found in zip(weights, candidates, strict=True)]
    )


def document_shares(pairs: np.ndarray, counts: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shares of the documents that hold the first word of each pair of columns, the second, and both."""
    columns, places = np.unique(pairs, return_inverse=True)
    places, alone, joint = places.reshape(pairs.shape), np.zeros(len(columns)), np.zeros(pairs.shape[1])
    costs = np.append(0, np.maximum(np.diff(counts.indptr), _LEAST_COST).cumsum(dtype=np.int64))
    for span in balanced_rows(costs, 1 + int(costs[-1]) // _ENTRIES_AT_ONCE):
        block = counts if span.stop - span.start == counts.shape[0] else counts[span]
        rows, found = (block[:, columns.clip(0)] > 0).nonzero()
        bits = np.zeros((len(columns), -(-block.shape[0] // 64)), np.uint64)
        np.bitwise_or.at(bits, (found, rows // 64), np.uint64(1) << (rows % 64).astype(np.uint64))
        bits[columns < 0] = 0
        alone += np.bitwise_count(bits).sum(axis=1)
        for some in slices(len(joint), _PAIRS_AT_ONCE):
            joint[some] += np.bitwise_count(bits[places[0, some]] & bits[places[1, some]]).sum(axis=1)
    return alone[places[0]] / counts.shape[0], alone[places[1]] / counts.shape[0], joint / counts.shape[0]
