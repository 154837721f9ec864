"""A map on which similar topics lie together. Points of the plane are complex numbers here."""

import numpy as np

from dpgm.analysis.words import TINY
from dpgm.parallel import serial_blas, slices

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def topic_similarity(topics: np.ndarray) -> np.ndarray:
    """Return the overlap (K, K) of word distributions (K, V): 1 for the same, 0 for no word in common.

    This is the Bhattacharyya coefficient, the sum over words of sqrt(p q).
    """
    overlap = np.zeros((len(topics), len(topics)))
    # One thread is quicker on a product this small, and keeps its last bits, which the map magnifies, the same.
    with serial_blas:
        for words in slices(topics.shape[1], 4096):
            roots = np.sqrt(topics[:, words], dtype=np.float64)
            overlap += roots @ roots.T
    return overlap.round(5)


def topic_map(similarity: np.ndarray, radii: np.ndarray, *, aspect: float = 1.0) -> np.ndarray:
    """Place a circle for each topic, near its most similar topics and overlapping none.

    Parameters
    ----------
    similarity : (K, K) array
        From `topic_similarity`.
    radii : (K,) array
    aspect : float
        The width over the height to aim for.

    Returns
    -------
    Centres (K, 2) around the origin, in the units of `radii`. No random numbers are drawn.
    """
    if len(radii) == 1:
        return np.zeros((1, 2))
    points = embed(_affinities(similarity))
    points = points - points.mean()
    points = points * np.exp(-0.5j * np.angle((points**2).sum()))  # the long axis lies flat
    # Evenly spread over an ellipse, the circles would cover about two thirds of it.
    spread = 0.6 * np.sqrt((radii**2).sum())
    x, y = (axis / max(axis.std(), 0.2 * points.std()) for axis in (points.real, points.imag))
    points = _separate(spread * (x * np.sqrt(aspect) + 1j * y / np.sqrt(aspect)), radii)
    return np.column_stack([points.real, points.imag])


def _affinities(similarity: np.ndarray) -> np.ndarray:
    """Weigh each topic's neighbours by rank, so that a topic unlike any other still has some."""
    others = np.where(np.eye(len(similarity), dtype=bool), -np.inf, similarity)
    ranks = np.argsort(np.argsort(-others, axis=1, kind="stable"), axis=1)
    weights = np.maximum(others, 0) ** 2 * 0.7**ranks + TINY
    weights /= weights.sum(axis=1, keepdims=True)
    return (weights + weights.T) / (2 * len(weights))


def embed(affinities: np.ndarray, steps: int = 300) -> np.ndarray:
    """Run exact t-SNE from a spiral: for a few hundred points, this is quicker than importing a library's."""
    order = np.arange(len(affinities))
    points = 0.01 * np.sqrt(order + 0.5) * np.exp(1j * _GOLDEN_ANGLE * order)
    points = np.column_stack([points.real, points.imag]).astype(affinities.dtype)
    velocity = np.zeros_like(points)
    with serial_blas:
        for exaggeration in np.maximum(np.linspace(4, -2, steps), 1).tolist():
            squares = (points**2).sum(axis=1, keepdims=True)
            ones = np.ones_like(squares)
            closeness = 1 / (np.hstack([squares + 1, ones, -2 * points]) @ np.hstack([ones, squares, points]).T)
            moments = np.hstack([ones, points])
            pull = exaggeration * ((affinities * closeness) @ moments)
            pull -= (closeness * closeness) @ moments / (closeness.sum() - len(points))
            velocity = 0.8 * velocity - 0.25 * len(points) * (pull[:, :1] * points - pull[:, 1:])
            points = points + velocity
    return points[:, 0] + 1j * points[:, 1]


def _separate(targets: np.ndarray, radii: np.ndarray, steps: int = 200) -> np.ndarray:
    """Push overlapping circles apart, against a fading pull towards their targets."""
    first, second = np.triu_indices(len(radii), 1)
    contact = radii[first] + radii[second]
    # The nudge parts circles whose targets coincide.
    points = targets + 0.01 * radii * np.exp(1j * _GOLDEN_ANGLE * np.arange(len(radii)))
    for pull in np.maximum(np.linspace(0.1, -0.1, steps), 0):
        points = points + pull * (targets - points)
        offsets = points[first] - points[second]
        distances = np.maximum(np.abs(offsets), TINY)
        close = np.flatnonzero(distances < contact)
        pushes = 0.5 * offsets[close] * (contact[close] / distances[close] - 1)
        np.add.at(points, first[close], pushes)
        np.subtract.at(points, second[close], pushes)
    return points * max(1, (contact / np.abs(points[first] - points[second])).max())
