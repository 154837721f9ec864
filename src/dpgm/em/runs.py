"""The E-step for a run of documents that keep no state."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.words import TopicWords
from dpgm.kernels import lanes
from dpgm.kernels.active import expect_active

# A document is read among this many topics, or twice as many if documents are long.
_ACTIVE, _LONG = 32, 400


class Reading(NamedTuple):
    """The first four are arguments of `scatter`. Then come each topic's tokens, and each count's log-likelihood."""

    indptr: np.ndarray
    indices: np.ndarray
    active: np.ndarray
    shares: np.ndarray
    sizes: np.ndarray
    log_likelihoods: np.ndarray


def read(corpus: csr_array, rows: slice, words: TopicWords, sizes: np.ndarray) -> Reading:
    """Read some documents by the topics' `words`, under the prior that their `sizes` give."""
    pointers, (prior, odds) = corpus.indptr[rows.start : rows.stop + 1], words.prior_and_odds(sizes)
    entries, indptr = slice(pointers[0], pointers[-1]), (pointers - pointers[0]).astype(np.int32)
    indices, counts = np.array(corpus.indices[entries], np.int32), np.array(corpus.data[entries], np.float32)
    is_long = words.census.n_tokens > _LONG * words.census.n_documents
    n_active = min(_ACTIVE * (1 + is_long), prior.shape[1])
    active, shares = np.zeros((len(indptr) - 1, n_active), np.int32), lanes.zeros(len(counts), n_active)
    likelihoods, found = np.empty_like(counts), np.zeros(prior.shape[1])
    topics = words.weights, words.floors, words.scales, prior, words.n_topics, odds
    habits = np.float32(words.left_out), words.recipe.damp_bursts
    expect_active(indptr, indices, counts, *topics, *habits, active, shares, likelihoods, found)
    return Reading(indptr, indices, active, shares, found, counts * np.log(likelihoods))
