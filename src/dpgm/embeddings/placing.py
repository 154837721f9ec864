"""Placing a word that a model has never seen among its topics."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from dpgm.embeddings.blending import predict
from dpgm.embeddings.spectral import unit_rows

_BALANCING_ROUNDS = 30
# In a context, words that are commoner than this count for less (Arora, Liang and Ma, 2017).
_COMMON = 1e-3
# A mean of many words lies along the very directions that part the topics. At full length it would be too sure.
_CONTEXT_LENGTH = 0.6


def from_source(new: np.ndarray, known: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Carry a source's `new` vectors into a model's space, in which its `known` ones have these `embeddings`."""
    is_shared = known.any(axis=1) & embeddings.any(axis=1)
    if known.shape == embeddings.shape and np.allclose(known[is_shared], embeddings[is_shared]):
        return new
    guesses = predict(unit_rows(known[is_shared]), embeddings[is_shared], unit_rows(new))
    return _of_usual_length(guesses, embeddings) * new.any(axis=1, keepdims=True)


def from_contexts(uses: csr_array, known: csr_array, embeddings: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Give each new word the mean of the words that it was found with.

    `uses` is documents x new words, and `known` the same documents x the words that have `embeddings`.
    """
    # A long text says no more of a word than a short one.
    contexts = uses.T @ (known / np.maximum(known.sum(axis=1), 1)[:, None])
    weights = _COMMON / (_COMMON + frequencies)
    centred = embeddings - np.average(embeddings, axis=0, weights=weights * frequencies)
    return _CONTEXT_LENGTH * _of_usual_length(contexts @ (weights[:, None] * centred), embeddings)


def topic_shares(
    vectors: np.ndarray, embeddings: np.ndarray, topic_vectors: np.ndarray, frequencies: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return p(topic | word) for words with these `vectors`; NaN for a vector of zeros.

    It is a softmax of the products with `topic_vectors`, plus an offset for each topic. The offsets are those with
    which the known words, at their `frequencies`, give the topics their `shares`.
    """
    odds, factors = softmax((embeddings @ topic_vectors.T).astype(np.float64), axis=1), np.ones(len(shares))
    for _ in range(_BALANCING_ROUNDS):
        factors = (shares + 1e-12) / ((frequencies / (odds @ factors)) @ odds + 1e-30)
    placed = softmax(vectors @ topic_vectors.T + np.log(factors), axis=1)
    return np.where(vectors.any(axis=1, keepdims=True), placed, np.nan)


def _of_usual_length(vectors: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """A mean or a regression shrinks towards the centre."""
    return unit_rows(vectors) * np.linalg.norm(embeddings, axis=1).mean()
