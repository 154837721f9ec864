"""The posterior of Gaussian random walks that are seen through noise, in time linear in their length."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dpgm.kernels.walks import smooth_walks


class Smoothed(NamedTuple):
    """Each walk's posterior at each time, and how well its prior fits.

    Up to a constant, a walk's log evidence is -(squares + log_determinant) / 2.
    """

    means: np.ndarray
    variances: np.ndarray
    squares: np.ndarray
    log_determinant: np.ndarray


def smooth(
    values: ArrayLike,
    precisions: ArrayLike,
    positions: np.ndarray,
    step: ArrayLike,
    *,
    start: ArrayLike = 1.0,
    slope: ArrayLike = 0.0,
    slope_step: ArrayLike = 0.0,
) -> Smoothed:
    """Smooth walks whose `values` (..., times) are seen with Gaussian noise. A precision of 0 is a missing value.

    A walk starts from N(0, `start`), and its variance grows by `step` in each unit of `positions`. It may also have a
    slope, which starts from N(0, `slope`) and walks by `slope_step`. The variances broadcast over the leading axes.
    """
    priors = np.stack(np.broadcast_arrays(start, slope, step, slope_step), axis=-1)
    leading = np.broadcast_shapes(np.shape(values)[:-1], np.shape(precisions)[:-1], priors.shape[:-1])

    def rows(array: ArrayLike, width: int) -> np.ndarray:
        return np.array(np.broadcast_to(array, (*leading, width)), np.float64, order="C").reshape(-1, width)

    n_times = len(positions)
    seen, elapsed = rows(values, n_times), np.diff(positions, prepend=positions[0]).astype(np.float64)
    means, variances, fits = np.empty_like(seen), np.empty_like(seen), np.empty((len(seen), 2))
    smooth_walks(seen, rows(precisions, n_times), elapsed, rows(priors, 4), means, variances, fits)
    shape = (*leading, n_times)
    return Smoothed(means.reshape(shape), variances.reshape(shape), *fits.T.reshape(2, *leading))
