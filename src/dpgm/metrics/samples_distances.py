"""Distances between two sets of feature vectors. Both are read in blocks, so they may be mapped from disk."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dpgm.errors import InputError, require_count
from dpgm.metrics.samples_modes import as_array
from dpgm.parallel import slices

_BLOCK = 1024
# Squared distances come from products, so equal ones can differ by this share of the points' squared lengths.
_ROUNDING = 1e-12


class PrecisionRecall(NamedTuple):
    """The share of the samples that lie among the real rows, and of the real rows that lie among the samples."""

    precision: float
    recall: float


def frechet_distance(a: Any, b: Any) -> float:
    """Return |m_a - m_b|^2 + tr(C_a + C_b - 2 (C_a C_b)^(1/2)) for the rows' means and covariances.

    As is usual, this is the squared distance. It is biased upward on few rows, so compare it only at equal sizes.
    """
    (mean_a, root_a), (mean_b, root_b) = map(_moments, _paired(a, b, least_rows=2))
    # With C = R'R, the trace of the root is the sum of these singular values, however singular either C is.
    shared = np.linalg.svd(root_a @ root_b.T, compute_uv=False).sum()
    spreads = np.vdot(root_a, root_a) + np.vdot(root_b, root_b)
    return max(0.0, float(np.square(mean_a - mean_b).sum() + spreads - 2 * shared))


def precision_recall(real: Any, generated: Any, k: int = 3) -> PrecisionRecall:
    """Return the precision and recall of Kynkäänniemi et al. (2019).

    A point lies among a set if it is no farther from some member than that member's `k`-th nearest neighbour is.
    Neither reaches 1 even for true samples, and both depend on the sizes. The time grows with their product.
    """
    require_count(k, "k")
    real, generated = _paired(real, generated, least_rows=k + 1)
    centre = _mean(real)
    real_radii, generated_radii = (_squared_radii(points, centre, k) for points in (real, generated))
    is_recalled, is_precise = np.zeros(len(real), bool), np.zeros(len(generated), bool)
    for rows, columns, distances, slack in _squared_distances(real, generated, centre):
        distances -= slack
        is_precise[columns] |= (distances <= real_radii[rows, None]).any(axis=0)
        is_recalled[rows] |= (distances <= generated_radii[columns]).any(axis=1)
    return PrecisionRecall(float(is_precise.mean()), float(is_recalled.mean()))


def _paired(a: Any, b: Any, least_rows: int) -> tuple[np.ndarray, np.ndarray]:
    a, b = as_array(a), as_array(b)
    for points in (a, b):
        if points.dtype.kind not in "biuf" or not points.ndim or len(points) < least_rows or not points.size:
            raise InputError(f"Each set needs at least {least_rows} rows of numbers.")
        if not np.isfinite([points.min(), points.max()]).all():
            raise InputError("The features hold a missing or infinite value (NaN or inf).")
    if a[0].size != b[0].size:
        raise InputError(f"One set's rows have {a[0].size:,} features, and the other's {b[0].size:,}.")
    return a, b


def _centred(points: np.ndarray, centre: Any) -> Iterator[tuple[slice, np.ndarray]]:
    for rows in slices(len(points), _BLOCK):
        yield rows, points[rows].reshape(-1, points[0].size).astype(np.float64) - centre


def _mean(points: np.ndarray) -> np.ndarray:
    return np.asarray(sum(block.sum(axis=0) for _, block in _centred(points, 0.0))) / len(points)


def _moments(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean, and R with R'R the covariance. R has as many rows as the fewer of points and features."""
    mean = _mean(points)
    blocks = (block for _, block in _centred(points, mean))
    if len(points) <= len(mean):
        return mean, np.vstack(list(blocks)) / np.sqrt(len(points) - 1)
    variances, axes = np.linalg.eigh(sum(block.T @ block for block in blocks) / (len(points) - 1))
    return mean, (axes * np.sqrt(variances.clip(0))).T


def _squared_distances(
    a: np.ndarray, b: np.ndarray, centre: np.ndarray
) -> Iterator[tuple[slice, slice, np.ndarray, np.ndarray]]:
    """Yield each block's rows in `a` and in `b`, its distances, and how far rounding may have moved them."""
    for rows, left in _centred(a, centre):
        for columns, right in _centred(b, centre):
            lengths = np.einsum("ij,ij->i", left, left)[:, None] + np.einsum("ij,ij->i", right, right)
            yield rows, columns, lengths - 2 * (left @ right.T), _ROUNDING * lengths


def _squared_radii(points: np.ndarray, centre: np.ndarray, k: int) -> np.ndarray:
    # Each point is its own nearest.
    nearest = np.full((len(points), k + 1), np.inf)
    for rows, _, distances, _ in _squared_distances(points, points, centre):
        nearest[rows] = np.partition(np.hstack([nearest[rows], distances]), k, axis=1)[:, : k + 1]
    return np.asarray(nearest[:, k].clip(0))
