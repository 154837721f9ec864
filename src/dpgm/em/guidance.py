"""A prior on each document's topics that leans towards those of the documents most like it.

During the fit a document's neighbours supply it. For new documents, a regression on their words' embeddings has
learned to stand in for the neighbours, so the model needs neither the fitted documents nor the embeddings' source.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.recipe import Recipe
from dpgm.embeddings.spectral import rarities, unit_rows
from dpgm.kernels.neighbours import largest
from dpgm.kernels.sparse import as_kernel_input, product
from dpgm.parallel import Workers, slices

# Neighbours are sought among so many documents at most, which keeps the time linear.
_MOST_CANDIDATES = 20_000
_BLOCK_ROWS = 256
# A new document's prior is worth these tokens, times the root of the documents' mean length.
_TOKENS_WHEN_NEW = 3.0
# In the fit, documents of this length get half the prior: on shorter ones it would drown the words.
_HALF_LENGTH = 50
_SHARPNESS = 2


class _Trust(NamedTuple):
    """How far some vectors are relied on. A topic's documents must outnumber the neighbours, in a small corpus too."""

    least_candidates: int
    neighbours: int
    documents_per_neighbour: int
    tokens_in_fit: float
    ridge: float


# The corpus's own vectors are the noisier, so they are averaged more widely.
_OWN, _FROM_OUTSIDE = _Trust(4000, 40, 2, 1.2, 4e-3), _Trust(_MOST_CANDIDATES, 15, 3, 2.0, 5e-4)


class Guide(NamedTuple):
    """Predicts a document's topics from the mean embedding of its words.

    `masses` has the tokens that the prediction is worth, followed by as many for a background as keep its share.
    """

    word_vectors: np.ndarray
    word_weights: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    masses: np.ndarray

    def pseudo_counts(self, counts: csr_array, workers: Workers) -> np.ndarray:
        """Documents x topics, and the background. A row depends on its document alone; one with no words gets 0."""
        means = _mean_vectors(counts, self.word_vectors, self.word_weights, workers)
        # BLAS would round a row differently beside other rows.
        guesses = np.einsum("dl,lk->dk", means, self.slopes) + self.intercepts
        in_background = np.tile(self.masses[1:], (len(means), 1))
        return np.hstack([self.masses[0] * _sharpened(guesses), in_background]) * means.any(axis=1, keepdims=True)


class Guidance:
    """Each document's neighbourhood: itself and those whose unit `vectors` are nearest."""

    def __init__(
        self,
        counts: csr_array,
        vectors: np.ndarray,
        recipe: Recipe,
        strength: float,
        random: np.random.Generator,
        workers: Workers,
    ) -> None:
        self.workers, n_documents = workers, len(vectors)
        length = float(counts.data.sum(dtype=np.float64)) / n_documents
        self._trust = trust = _OWN if recipe.embeddings is None else _FROM_OUTSIDE
        self._mass = strength * trust.tokens_in_fit * length**1.5 / (length + _HALF_LENGTH)
        self._new_mass = strength * _TOKENS_WHEN_NEW * length**0.5

        per_neighbour = trust.documents_per_neighbour * recipe.n_topics
        wanted = max(trust.least_candidates, trust.neighbours * per_neighbour)
        rows = np.sort(random.choice(n_documents, min(n_documents, wanted, _MOST_CANDIDATES), replace=False))
        candidates = np.ascontiguousarray(vectors[rows].T)
        size = 1 + min(trust.neighbours, len(rows) // per_neighbour)
        nearest = np.zeros((n_documents, size), np.int32)
        workers.map(lambda part: largest(vectors[part] @ candidates, nearest[part]), slices(n_documents, _BLOCK_ROWS))
        parts = np.full(nearest.size, 1 / size), rows[nearest.ravel()], np.arange(0, nearest.size + 1, size)
        self._means = as_kernel_input(csr_array(parts, shape=(n_documents, n_documents)))

    def pseudo_counts(self, document_counts: np.ndarray) -> np.ndarray:
        """What each document's neighbours add to its prior."""
        return self._mass * _sharpened(self._proportions(document_counts))

    def distil(
        self, counts: csr_array, document_counts: np.ndarray, word_vectors: np.ndarray, odds: np.ndarray
    ) -> Guide:
        """Fit a ridge regression from the documents' words to their neighbourhoods' proportions.

        `odds` has those of a background against the topics, or is empty.
        """
        word_weights = rarities(counts, power=1)
        inputs = _mean_vectors(counts, word_vectors, word_weights, self.workers)
        outputs, centre = self._proportions(document_counts), inputs.mean(axis=0)
        inputs -= centre
        penalised = inputs.T @ inputs + self._trust.ridge * len(inputs) * np.eye(inputs.shape[1])
        slopes = np.linalg.solve(penalised, inputs.T @ outputs).astype(np.float32)
        intercepts = outputs.mean(axis=0) - centre @ slopes
        return Guide(word_vectors, word_weights, slopes, intercepts, self._new_mass * np.append(1, odds))

    def _proportions(self, document_counts: np.ndarray) -> np.ndarray:
        return product(self._means, _normalised(document_counts), self.workers)


def _mean_vectors(counts: csr_array, vectors: np.ndarray, weights: np.ndarray, workers: Workers) -> np.ndarray:
    weighted = csr_array((np.log1p(counts.data) * weights[counts.indices], counts.indices, counts.indptr), counts.shape)
    return unit_rows(product(weighted, vectors, workers))


def _sharpened(proportions: np.ndarray) -> np.ndarray:
    """A mean over neighbours is flatter than any one of them."""
    return _normalised(np.maximum(proportions, 0) ** _SHARPNESS)


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-18)
