"""Two flat views of the rows' latents."""

import numpy as np

from dpgm.analysis.layout import embed
from dpgm.analysis.words import TINY
from dpgm.parallel import serial_blas

_NEIGHBOURS = 12


def principal_plane(latents: np.ndarray, *, of_first: int | None = None) -> tuple[np.ndarray, float]:
    """Project latents (N, two or more) on their two main directions, or on those `of_first` so many.

    Also return the share of the variance that is kept.
    """
    centred = np.asarray(latents, np.float64) - np.mean(latents[:of_first], axis=0)
    with serial_blas:
        _, lengths, axes = np.linalg.svd(np.vstack([centred[:of_first], 0 * centred[0]]), full_matrices=False)
        points = centred @ axes[:2].T
    return points, float((lengths[:2] ** 2).sum() / max((lengths**2).sum(), TINY))


def neighbour_map(latents: np.ndarray) -> np.ndarray:
    """Return points (N, 2) by t-SNE, on which a row lies near its nearest rows. Time grows as N squared."""
    centred = np.asarray(latents, np.float64) - np.mean(latents, axis=0)
    with serial_blas:
        distances = (centred**2).sum(axis=1) - 2 * centred @ centred.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : min(4 * _NEIGHBOURS, len(centred) - 1)]
    weights = np.zeros(distances.shape, np.float32)
    np.put_along_axis(weights, nearest, np.exp(-np.arange(nearest.shape[1]) / _NEIGHBOURS), axis=1)
    points = embed((weights + weights.T) / (2 * weights.sum()), steps=250)
    return np.column_stack([points.real, points.imag]).astype(np.float64)
