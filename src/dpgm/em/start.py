"""First topics: clusters of documents, less the words that are spread evenly over them; or topics that are given."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.recipe import Start
from dpgm.embeddings.spectral import unit_rows
from dpgm.kernels import lanes
from dpgm.parallel import Workers, slices

_SEEDING_SAMPLE = 4000
_SEED_CANDIDATES = 4
_CLUSTERING_SAMPLE, _SAMPLE_PER_CLUSTER = 40_000, 200
_ROUNDS = 10
_BLOCK_ROWS = 2048
_EVENNESS_POWER = 3.5
# A given topic gets this share of the corpus's words, so that it can take up those that it lacks.
_OPENNESS = 1e-3


def cluster(
    vectors: np.ndarray,
    weights: np.ndarray,
    n_clusters: int,
    random: np.random.Generator,
    workers: Workers,
    leanings: np.ndarray | None = None,
) -> np.ndarray:
    """Label unit vectors by weighted spherical k-means. A cluster may end up empty.

    `leanings` are added to the vectors' cosines with the first clusters, which start where those are largest.
    """
    bonuses = np.zeros((len(vectors), 0), np.float32) if leanings is None else leanings

    def sample(size: int) -> np.ndarray | slice:
        return slice(None) if len(vectors) <= size else random.choice(len(vectors), size, replace=False)

    def nearest(points: np.ndarray, added: np.ndarray) -> np.ndarray:
        labels = np.empty(len(points), np.intp)

        def label(rows: slice) -> None:
            cosines = points[rows] @ centres.T
            cosines[:, : added.shape[1]] += added[rows]
            labels[rows] = cosines.argmax(axis=1)

        workers.fill(label, list(slices(len(points), _BLOCK_ROWS)), labels)
        return labels

    rows = sample(max(_SEEDING_SAMPLE, 10 * n_clusters))
    centres = _centres(vectors[rows], weights[rows], unit_rows(np.square(bonuses).T @ vectors), n_clusters, random)
    rows = sample(max(_CLUSTERING_SAMPLE, _SAMPLE_PER_CLUSTER * n_clusters))
    points = vectors[rows]
    weighted = points * weights[rows, None]
    for _ in range(_ROUNDS):
        centres = unit_rows(_membership(nearest(points, bonuses[rows]), n_clusters) @ weighted)
    return nearest(vectors, bonuses)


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


def given_topics(start: Start, frequencies: np.ndarray, has_background: bool, n_topics: int) -> np.ndarray:
    """Return the share of all tokens that each word has in each of `n_topics` given topics, and in the background.

    Topics that the start lacks are empty.
    """
    assert start.topics is not None
    overall, n_given = frequencies / frequencies.sum(), len(start.topics)
    shares = np.ones(n_given) if start.shares is None else np.maximum(start.shares, 1e-6 * np.sum(start.shares))

    def opened(rows: np.ndarray) -> np.ndarray:
        return (rows / np.maximum(rows.sum(axis=-1, keepdims=True), 1e-30) + _OPENNESS * overall) / (1 + _OPENNESS)

    joint = np.zeros((n_topics + has_background, len(overall)), np.float32)
    joint[:n_given] = opened(start.topics) * (shares / shares.sum())[:, None]
    if has_background:
        joint *= 1 - start.background_share
        joint[-1] = start.background_share * opened(overall if start.background is None else start.background)
    return joint.T


def spread_counts(counts: csr_array, frequencies: np.ndarray, joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `first_counts`, for the topics of `given_topics`. No document leans to any topic yet."""
    by_word = joint * (frequencies / np.maximum(joint.sum(axis=1), 1e-30)).astype(np.float32)[:, None]
    return lanes.padded(np.outer(counts.sum(axis=1), joint.sum(axis=0))), lanes.padded(by_word)


def _centres(
    points: np.ndarray, weights: np.ndarray, given: np.ndarray, n_clusters: int, random: np.random.Generator
) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007): of a few far points, keep the one that helps most."""
    chosen = list(given) or [points[int(random.integers(len(points)))]]
    distances = np.maximum(1 - np.max([points @ centre for centre in chosen], axis=0), 0)
    while len(chosen) < n_clusters:
        cumulative = np.cumsum(weights * distances, dtype=np.float64)
        candidates = np.searchsorted(cumulative, random.random(_SEED_CANDIDATES) * cumulative[-1])
        outcomes = np.clip(1 - points @ points[candidates].T, 0, distances[:, None])
        best = (weights @ outcomes).argmin()
        distances = outcomes[:, best]
        chosen.append(points[candidates[best]])
    return np.array(chosen)


def _membership(labels: np.ndarray, n_clusters: int) -> csr_array:
    ones = np.ones(len(labels), np.float32)
    return csr_array((ones, (labels, np.arange(len(labels)))), shape=(n_clusters, len(labels)))
