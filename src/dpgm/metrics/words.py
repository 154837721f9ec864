"""Scores of the topics' lists of top words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

WordLists = np.ndarray | Sequence[Sequence[Any]]

COHERENCE_WORDS = 10
DIVERSITY_WORDS = 25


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
    columns = np.unique(np.concatenate(lists).clip(0))
    presence = (csr_array(counts)[:, columns] > 0).astype(np.float64).tocsc()
    scores = np.zeros(len(lists))
    for topic, words in enumerate(lists):
        present = presence[:, np.searchsorted(columns, words)]
        shares = (present.T @ present).toarray() * np.outer(words >= 0, words >= 0) / presence.shape[0]
        first, second = np.triu_indices(len(words), 1)
        joint = shares[first, second]
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(joint / (shares[first, first] * shares[second, second])) / -np.log(joint)
        scores[topic] = np.select([joint == 0, joint == 1], [-1, 1], npmi).sum() / max(len(joint), 1)
    return scores


def diversity(top_words: WordLists) -> float:
    """Return the share of distinct words among all the lists."""
    words = [word for topic in top_words for word in topic]
    return len(set(words)) / len(words)


def quality(top_words: WordLists, counts: Any, shares: np.ndarray | None = None) -> float:
    """Return the coherence of the top 10 words, averaged by `shares` if given, times the diversity of the top 25."""
    scores = coherence([words[:COHERENCE_WORDS] for words in top_words], counts)
    return float(np.average(scores, weights=shares)) * diversity([words[:DIVERSITY_WORDS] for words in top_words])
