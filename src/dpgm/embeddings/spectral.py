"""Word and document vectors from a randomised SVD of the weighted counts (Halko, Martinsson and Tropp, 2011)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.kernels.sparse import product
from dpgm.parallel import Workers, slices

_MAX_DOCUMENTS = 40_000
_POWER_ITERATIONS = 2
_BLOCK_ROWS = 2048
# Word vectors lean on the leading directions, since the trailing ones mostly describe single documents.
_VALUE_POWER = 2.0
# For documents of so many different words: the power of a word's rarity, and the documents added to its holders. In
# short ones, common words would hide small topics, and the addition keeps the rarest from ruling instead.
_DISTINCT_WORDS, _RARITY_POWERS, _ADDED_HOLDERS = (35, 65), (1.8, 1.2), (12, 0)


class Spectrum(NamedTuple):
    """The leading right singular vectors (words x rank) of `weighted`, and its singular values."""

    weighted: csr_array
    basis: np.ndarray
    values: np.ndarray

    def leading(self, rank: int) -> "Spectrum":
        return Spectrum(self.weighted, self.basis[:, :rank], self.values[:rank])

    def word_vectors(self) -> np.ndarray:
        return unit_rows(self.basis * (self.values / self.values[0]) ** _VALUE_POWER)

    def document_vectors(self, size: int, workers: Workers) -> np.ndarray:
        return unit_rows(product(self.weighted, self.basis[:, :size], workers))


def decompose(counts: csr_array, rank: int, random: np.random.Generator, workers: Workers) -> Spectrum:
    """Find up to `rank` directions, from a sample of the documents if there are many. No document may be empty."""
    weighted = tf_idf(counts)
    return Spectrum(weighted, *directions(weighted, rank, random, workers))


def directions(
    weighted: csr_array, rank: int, random: np.random.Generator, workers: Workers, most: int = _MAX_DOCUMENTS
) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix's leading right singular vectors, and their values, from at `most` so many of its rows."""
    n_documents = weighted.shape[0]
    sample = weighted
    if n_documents > most:
        sample = weighted[np.sort(random.choice(n_documents, most, replace=False))]
    transposed = sample.T.tocsr()
    words = product(transposed, random.standard_normal((sample.shape[0], rank), np.float32), workers)
    for _ in range(_POWER_ITERATIONS):
        documents, _ = _left_singular(product(sample, words, workers), workers)
        words = product(transposed, documents, workers)
    return _left_singular(words, workers)


def document_weights(counts: csr_array) -> np.ndarray:
    """Count for less a document with under half the usual number of words, or one-liners would claim most topics."""
    n_distinct = np.diff(counts.indptr)
    return np.minimum(2 * n_distinct / n_distinct.mean(), 1).astype(np.float32)


def rarities(counts: csr_array, power: float, added: float = 0) -> np.ndarray:
    """Each word's inverse document frequency, to some power, as if `added` more documents held every word."""
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    # The 2 keeps some weight for a word that is in every document, as all are in a few long ones.
    return (np.log((counts.shape[0] + added + 2) / (holders + added + 1)) ** power).astype(np.float32)


def tf_idf(counts: csr_array) -> csr_array:
    """Weight log counts by the words' rarity, and scale each document so that its squared length is its weight."""
    n_distinct = counts.nnz / counts.shape[0]
    power, added = (float(np.interp(n_distinct, _DISTINCT_WORDS, ends)) for ends in (_RARITY_POWERS, _ADDED_HOLDERS))
    data = np.log1p(counts.data) * rarities(counts, power, added)[counts.indices]
    lengths = np.sqrt(np.add.reduceat(data * data, counts.indptr[:-1]))
    lengths /= np.sqrt(document_weights(counts))
    data /= np.repeat(np.maximum(lengths, 1e-18), np.diff(counts.indptr))
    weighted = counts.copy()
    weighted.data = data
    return weighted


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each row to length one. Rows of zeros stay as they are."""
    return matrix / np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), 1e-18)[:, None]


def _left_singular(tall: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """A tall matrix's left singular vectors and values, from its Gram matrix, less those lost in rounding."""
    blocks = list(slices(len(tall), _BLOCK_ROWS))
    gram = np.sum(workers.map(lambda rows: tall[rows].T @ tall[rows], blocks), axis=0, dtype=np.float64)
    squares, rotation = np.linalg.eigh(gram)
    kept = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1]
    values = np.sqrt(squares[kept])
    whitening = (rotation[:, kept] / values).astype(np.float32)
    return np.vstack(workers.map(lambda rows: tall[rows] @ whitening, blocks)), values.astype(np.float32)
