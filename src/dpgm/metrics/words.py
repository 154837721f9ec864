"""Scores of the topics' lists of top words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dpgm.parallel import balanced_rows, slices

WordLists = np.ndarray | Sequence[Sequence[Any]]

COHERENCE_WORDS = 10
DIVERSITY_WORDS = 25
_ENTRIES_AT_ONCE, _LEAST_COST, _PAIRS_AT_ONCE = 8_000_000, 50, 256


def top_columns(weights: np.ndarray, n: int) -> np.ndarray:
    """Return the columns of each row's `n` largest weights, largest first. Ties go to the earlier column."""
    n = min(n, weights.shape[1])
    thresholds = np.partition(weights, -n, axis=1)[:, -n]
    candidates = [np.flatnonzero(row >= least) for row, least in zip(weights, thresholds, strict=True)]
    return np.array(
        [found[np.argsort(-row[found], kind="stable")[:n]] for row, found in zip(weights, candidates, strict=True)]
    )


def coherence(top_words: WordLists, counts: Any) -> np.ndarray:
    """Return each topic's mean NPMI over the pairs of its words, given as columns of the reference `counts`.

    Probabilities are shares of the reference documents, with no window and no smoothing. A pair that never
    meets scores -1, and a pair that is in every document 1. A column of -1 stands for a word that the reference
    lacks. A list of one word scores 0.
    """
    lists = [np.asarray(words, np.intp) for words in top_words]
    pairs = [words[np.array(np.triu_indices(len(words), 1))] for words in lists]
    # A dynamic model's lists share most of their pairs, so each pair is counted once.
    distinct, places = np.unique(np.hstack(pairs), axis=1, return_inverse=True)
    first, second, joint = _document_shares(distinct, csr_array(counts))
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.select([joint == 0, joint == 1], [-1, 1], np.log(joint / (first * second)) / -np.log(joint))
    sizes = np.array([len(its.T) for its in pairs])
    return np.bincount(np.repeat(np.arange(len(lists)), sizes), npmi[places.ravel()], len(lists)) / sizes.clip(1)


def _document_shares(pairs: np.ndarray, counts: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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


def diversity(top_words: WordLists) -> float:
    """Return the share of distinct words among all the lists."""
    words = [word for topic in top_words for word in topic]
    return len(set(words)) / len(words)


def quality(top_words: WordLists, counts: Any, shares: np.ndarray | None = None) -> float:
    """Return the coherence of the top 10 words, averaged by `shares` if given, times the diversity of the top 25."""
    scores = coherence([words[:COHERENCE_WORDS] for words in top_words], counts)
    return float(np.average(scores, weights=shares)) * diversity([words[:DIVERSITY_WORDS] for words in top_words])
