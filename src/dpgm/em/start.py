"""First topics: clusters of documents, less the words that are spread evenly over them."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.embeddings.spectral import unit_rows
from dpgm.kernels import lanes
from dpgm.parallel import Workers, slices

_SEEDING_SAMPLE = 4000
_SEED_CANDIDATES = 4
_CLUSTERING_SAMPLE = 40_000
_ROUNDS = 10
_BLOCK_ROWS = 2048
_EVENNESS_POWER = 3.5


def cluster(
    vectors: np.ndarray, weights: np.ndarray, n_clusters: int, random: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Label unit vectors by weighted spherical k-means. A cluster may end up empty."""

    def sample(size: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(None) if len(vectors) <= size else random.choice(len(vectors), size, replace=False)
        return vectors[rows], weights[rows]

    def nearest(points: np.ndarray) -> np.ndarray:
        blocks = slices(len(points), _BLOCK_ROWS)
        return np.concatenate(workers.map(lambda rows: (points[rows] @ centres.T).argmax(axis=1), blocks))

    centres = _seeds(*sample(max(_SEEDING_SAMPLE, 10 * n_clusters)), n_clusters, random)
    points, point_weights = sample(_CLUSTERING_SAMPLE)
    weighted = points * point_weights[:, None]
    for _ in range(_ROUNDS):
        centres = unit_rows(_membership(nearest(points), n_clusters) @ weighted)
    return nearest(vectors)


def first_counts(
    counts: csr_array, labels: np.ndarray, n_topics: int, has_background: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Give each document's words to its cluster, but for a common part that goes to the background, the last column.

    Returns the counts of each document and of each word in the topics, laid out for the kernels.
    """
    by_word = (_membership(labels, n_topics) @ counts).toarray().T
    frequencies = by_word.sum(axis=1)
    sizes = by_word.sum(axis=0) / frequencies.sum()
    evenness = np.minimum(by_word / np.maximum(frequencies, 1e-18)[:, None], sizes).sum(axis=1)
    common = np.minimum(evenness**_EVENNESS_POWER, 0.99)

    word_counts = lanes.zeros(counts.shape[1], n_topics + has_background)
    document_counts = lanes.zeros(counts.shape[0], n_topics + has_background)
    word_counts[:, :n_topics] = by_word * (1 - common)[:, None]
    document_counts[np.arange(len(labels)), labels] = counts @ (1 - common)
    if has_background:
        word_counts[:, n_topics] = frequencies * common
        document_counts[:, n_topics] = counts @ common
    else:
        document_counts[:, :n_topics] += np.outer(counts @ common, sizes)
    return document_counts, word_counts


def _seeds(points: np.ndarray, weights: np.ndarray, n_clusters: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007): of a few far points, keep the one that helps most."""
    chosen = [int(random.integers(len(points)))]
    distances = np.maximum(1 - points @ points[chosen[0]], 0)
    for _ in range(n_clusters - 1):
        cumulative = np.cumsum(weights * distances, dtype=np.float64)
        candidates = np.searchsorted(cumulative, random.random(_SEED_CANDIDATES) * cumulative[-1])
        outcomes = np.clip(1 - points @ points[candidates].T, 0, distances[:, None])
        best = (weights @ outcomes).argmin()
        distances = outcomes[:, best]
        chosen.append(candidates[best])
    return points[chosen]


def _membership(labels: np.ndarray, n_clusters: int) -> csr_array:
    ones = np.ones(len(labels), np.float32)
    return csr_array((ones, (labels, np.arange(len(labels)))), shape=(n_clusters, len(labels)))
