"""The Kalman filter and smoother of a random walk with a slope that walks too."""

import numpy as np

from dpgm.kernels.compiling import kernel


@kernel
def smooth_walks(
    values: np.ndarray,
    precisions: np.ndarray,
    elapsed: np.ndarray,
    priors: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    fits: np.ndarray,
) -> None:
    """Fill `means` and `variances` of the level, for each row of `values` (series x times).

    A row of `priors` holds the variances of the first level, of the first slope, and of their steps in unit time.
    A row of `fits` gets the sum of the squared standardised innovations, and that of the logs of their variances in
    units of the noise's. The backward pass is that of de Jong (1989), which inverts no matrix.
    """
    n_times = values.shape[1]
    covariances, weights, errors = np.empty(n_times), np.empty(n_times), np.empty(n_times)
    for series in range(len(values)):
        level_step, slope_step = priors[series, 2], priors[series, 3]
        level = slope = p01 = squares = logs = 0.0
        p00, p11 = priors[series, 0], priors[series, 1]
        for t in range(n_times):
            gap = elapsed[t]
            level += gap * slope
            p00 += gap * (2 * p01 + gap * p11 + level_step + slope_step * gap * gap / 3)
            p01 += gap * (p11 + slope_step * gap / 2)
            p11 += gap * slope_step
            means[series, t], variances[series, t], covariances[t] = level, p00, p01

            kept = 1 / (1 + precisions[series, t] * p00)
            weight, error = precisions[series, t] * kept, values[series, t] - level
            weights[t], errors[t] = weight, error
            squares += weight * error * error
            logs -= np.log(kept)
            level += p00 * weight * error
            slope += p01 * weight * error
            p00, p01, p11 = p00 * kept, p01 * kept, p11 - p01 * p01 * weight
        fits[series, 0], fits[series, 1] = squares, logs

        r0 = r1 = n00 = n01 = n11 = 0.0
        for t in range(n_times - 1, -1, -1):
            p00, p01, weight = variances[series, t], covariances[t], weights[t]
            kept, gain = 1 / (1 + precisions[series, t] * p00), p01 * weight
            r0 = weight * errors[t] + kept * r0 - gain * r1
            n00, n01 = weight + kept * (kept * n00 - 2 * gain * n01) + gain * gain * n11, kept * n01 - gain * n11
            means[series, t] += p00 * r0 + p01 * r1
            variances[series, t] = max(p00 - p00 * (p00 * n00 + 2 * p01 * n01) - p01 * p01 * n11, 0.0)
            gap = elapsed[t]
            r1 += gap * r0
            n01, n11 = n01 + gap * n00, n11 + gap * (2 * n01 + gap * n00)
