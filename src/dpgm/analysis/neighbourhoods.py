"""Words and topics together, as points of the embedding space, flattened around one topic at a time."""

from typing import NamedTuple

import numpy as np

from dpgm.embeddings.spectral import unit_rows
from dpgm.metrics import top_columns
from dpgm.parallel import serial_blas


class Neighbourhood(NamedTuple):
    """A topic and those nearest to it, their words, and a point of the unit square for each topic and each word."""

    topics: np.ndarray
    words: np.ndarray
    topic_points: np.ndarray
    word_points: np.ndarray


def joint_maps(
    topics: np.ndarray, word_vectors: np.ndarray, words: np.ndarray, *, n_neighbours: int = 4
) -> list[Neighbourhood]:
    """Map each topic with its nearest topics and their words, so that what is near in the embedding stays near.

    A topic lies at the mean of its `words`' vectors, weighted by their probabilities. Distances are those of
    directions, and are flattened by stress majorisation that favours the short ones. No random numbers are drawn.

    Parameters
    ----------
    topics : (K, V) array
    word_vectors : (V, L) array
    words : (K, M) array
        The numbers of each topic's words, best first. A neighbour brings the first half of its own.
    n_neighbours : int
    """
    used, places = np.unique(words, return_inverse=True)
    places = places.reshape(words.shape)
    vectors = unit_rows(np.asarray(word_vectors[used], np.float64))
    # What all words have in common says nothing of which are near.
    vectors = unit_rows(vectors - vectors.mean(axis=0))
    centres = unit_rows(np.einsum("km,kml->kl", np.take_along_axis(topics, words, axis=1), vectors[places]))
    maps = []
    with serial_blas:
        closeness = (centres @ centres.T).round(6) + np.eye(len(centres))
        for near in top_columns(closeness, n_neighbours + 1):
            listed = np.concatenate([places[near[0]], places[near[1:], : (words.shape[1] + 1) // 2].T.ravel()])
            listed = listed[np.sort(np.unique(listed, return_index=True)[1])]
            points = _flatten(np.vstack([centres[near], vectors[listed]]))
            maps.append(Neighbourhood(near, used[listed], points[: len(near)], points[len(near) :]))
    return maps


def _flatten(directions: np.ndarray, steps: int = 25) -> np.ndarray:
    """Place points in the unit square, starting from their principal plane. Points are complex numbers here."""
    cosines = directions @ directions.T
    distances = np.maximum(1 - cosines, 0.05)
    values, axes = np.linalg.eigh(cosines - cosines.mean(axis=0) - cosines.mean(axis=1)[:, None] + cosines.mean())
    plane = axes[:, -2:] * np.sqrt(np.abs(values[-2:])) * np.where(axes[0, -2:] > 0, -1, 1)
    points = (plane[:, 1] + 1j * plane[:, 0]).astype(np.complex64)
    weights = distances**-3.0 * (1 - np.eye(len(points)))
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    reach = (weights * distances).astype(np.float32)
    for _ in range(steps):
        pushes = reach / (np.abs(points[:, None] - points) + 1e-6)
        points = (weights - pushes) @ points + pushes.sum(axis=1) * points
    plane = np.column_stack([points.real, points.imag]).astype(np.float64)
    return 0.5 + (plane - (plane.max(axis=0) + plane.min(axis=0)) / 2) / np.maximum(np.ptp(plane, axis=0), 1e-3)
