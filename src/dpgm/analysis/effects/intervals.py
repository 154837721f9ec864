"""From estimates and their variances to intervals and tests."""

from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from dpgm.analysis.effects.regression import Estimates

Correction = Literal["fdr", "holm", "none"]


def with_doubts(found: Estimates, doubts: np.ndarray) -> Estimates:
    """Add the variance that comes of not knowing the topics exactly."""
    total = found.variances + np.square(doubts @ found.values.T).sum(axis=0).T
    with np.errstate(all="ignore"):
        gain = np.nan_to_num(total / found.variances, nan=1.0).clip(1, 1e6)
    return Estimates(found.values, total, found.freedom * gain**2)


def share_columns(found: Estimates, level: float) -> dict[str, np.ndarray]:
    """Shares that sum to 1, with intervals like Wilson's: a share's variance grows with its distance from 0 and 1."""
    shares = np.maximum(found.values, 0)
    shares /= shares.sum(axis=1, keepdims=True)
    reach = _reach(found, level)
    # The ends m solve (share - m)^2 = ratio * (m * (1 - m) + reach). The last term is noise that a share of 0 has too.
    ratio = reach**2 / (shares * (1 - shares) + reach + 1e-300)
    middle = (shares + ratio / 2) / (1 + ratio)
    half = np.sqrt(np.maximum(middle**2 - (shares**2 - ratio * reach) / (1 + ratio), 0))
    return {"estimate": shares, "low": np.clip(middle - half, 0, shares), "high": np.clip(middle + half, shares, 1)}


def contrast_columns(found: Estimates, level: float, correction: Correction) -> dict[str, np.ndarray]:
    """Differences and their tests. All of them together are one family for the correction."""
    errors, reach = np.sqrt(found.variances), _reach(found, level)
    p = 2 * stdtr(found.freedom, -np.abs(found.values) / np.maximum(errors, 1e-6))
    ends = {"estimate": found.values, "low": found.values - reach, "high": found.values + reach}
    bounded = {name: np.clip(values, -1, 1) for name, values in ends.items()}
    return bounded | {"error": errors, "p": p, "p_corrected": corrected(p, correction)}


def corrected(p: np.ndarray, correction: Correction) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values, or Holm's. NaN is no test."""
    order = np.argsort(p, axis=None)[: np.count_nonzero(~np.isnan(p))]
    result, rising, ranks = p.copy(), p.flat[order], np.arange(1, len(order) + 1)
    if correction == "fdr":
        result.flat[order] = np.minimum.accumulate((rising * len(order) / ranks)[::-1])[::-1]
    elif correction == "holm":
        result.flat[order] = np.maximum.accumulate(rising * ranks[::-1])
    return np.minimum(result, 1)


def _reach(found: Estimates, level: float) -> np.ndarray:
    return stdtrit(found.freedom, (1 + level) / 2) * np.sqrt(found.variances)
