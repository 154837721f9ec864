"""Short documents that lend each other evidence, because they share an author or a thread."""

import numpy as np
from scipy.sparse import csr_array, vstack

from dpgm.embeddings import spectral
from dpgm.embeddings.spectral import Spectrum, unit_rows
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers

# The rest of a pool is worth up to this many tokens of a document's own. More would force unlike documents together.
_MOST_TOKENS = 8.0


class Pools:
    """Documents with the same label form a pool. One with a negative label stands alone."""

    def __init__(self, labels: np.ndarray) -> None:
        rows = np.arange(len(labels))
        self._labels = np.unique(np.where(labels < 0, -1 - rows, labels), return_inverse=True)[1]
        self._members = csr_array((np.ones(len(rows), np.float32), (self._labels, rows)))

    def decompose(self, counts: csr_array, rank: int, random: np.random.Generator, workers: Workers) -> Spectrum:
        """An SVD in which each pool stands beside its documents, and weighs as much as they do."""
        own, sizes = spectral.tf_idf(counts), self._members.sum(axis=1)
        pooled = spectral.tf_idf(as_kernel_input(self._members @ counts)) * np.sqrt(sizes)[:, None]
        both = as_kernel_input(vstack([own, pooled.tocsr()[sizes > 1]], format="csr"))
        return Spectrum(own, *spectral.directions(both, rank, random, workers))

    def blend(self, vectors: np.ndarray, counts: csr_array) -> np.ndarray:
        """Add to each document's unit vector those of the rest of its pool."""
        lengths = counts.sum(axis=1)[:, None]
        return unit_rows(lengths * vectors + self._lent(lengths * vectors, lengths))

    def pseudo_counts(self, document_counts: np.ndarray) -> np.ndarray:
        """What the rest of its pool adds to each document's prior."""
        return np.maximum(self._lent(document_counts, document_counts.sum(axis=1, keepdims=True)), 0)

    def _lent(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        others, tokens = ((self._members @ part)[self._labels] - part for part in (values, lengths))
        return others * (_MOST_TOKENS / (_MOST_TOKENS + tokens))
