"""Scores of the topics' lists of top words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dpgm.kernels.occurrence import document_shares
from dpgm.kernels.occurrence import top_columns as top_columns

WordLists = np.ndarray | Sequence[Sequence[Any]]

COHERENCE_WORDS = 10
DIVERSITY_WORDS = 25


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
    first, second, joint = document_shares(distinct, csr_array(counts))
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.select([joint == 0, joint == 1], [-1, 1], np.log(joint / (first * second)) / -np.log(joint))
    sizes = np.array([len(its.T) for its in pairs])
    return np.bincount(np.repeat(np.arange(len(lists)), sizes), npmi[places.ravel()], len(lists)) / sizes.clip(1)


def diversity(top_words: WordLists) -> float:
    """Return the share of distinct words among all the lists."""
    words = [word for topic in top_words for word in topic]
    return len(set(words)) / len(words)


def quality(top_words: WordLists, counts: Any, shares: np.ndarray | None = None) -> float:
    """Return the coherence of the top 10 words, averaged by `shares` if given, times the diversity of the top 25."""
    scores = coherence([words[:COHERENCE_WORDS] for words in top_words], counts)
    return float(np.average(scores, weights=shares)) * diversity([words[:DIVERSITY_WORDS] for words in top_words])
