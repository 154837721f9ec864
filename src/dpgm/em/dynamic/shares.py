"""The trend in each topic's share, and how sure it is, from the documents' tokens in the topics.

Shares are smoothed as angles, arcsin(sqrt(share)), on which scale their noise does not depend on their size.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from dpgm.em.dynamic.eras import find_sources, runs, sum_by
from dpgm.em.dynamic.smoother import smooth

_LINEARISATIONS = 4
_RUNS = 4
_DIFFUSE = 1e3
# The dispersion that is assumed where the data say nothing of it, and the degrees of freedom that it is worth.
_USUAL_DISPERSION, _USUAL_FREEDOM = 0.1, 0.5
_FLAT_PRIOR = 0.5


class Shares(NamedTuple):
    """Each topic's share in each period (periods x topics), and the standard error of its angle."""

    means: np.ndarray
    errors: np.ndarray

    def intervals(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        angles, reach = _angle(self.means), ndtri((1 + level) / 2) * self.errors
        low, high = (np.sin(np.clip(angles + side, 0, np.pi / 2)) ** 2 for side in (-reach, reach))
        return np.minimum(low, self.means), np.maximum(high, self.means)


class _Spread(NamedTuple):
    """A source's variance in each topic's share, over share * (1 - share), and the estimate's degrees of freedom."""

    dispersion: np.ndarray
    freedom: float


def estimate_shares(
    tokens: np.ndarray, periods: np.ndarray, positions: np.ndarray, parents: np.ndarray | None = None
) -> Shares:
    """Smooth the shares of `tokens` (documents x topics) through time.

    `periods` indexes `positions`, or is -1. Documents with one of `parents` count as one source of evidence.
    """
    n_periods, n_topics = len(positions), tokens.shape[1]
    if n_topics == 1:
        return Shares(np.ones((n_periods, 1)), np.zeros((n_periods, 1)))
    rows = np.flatnonzero((periods >= 0) & (tokens.sum(axis=1) > 0))
    sources, periods = find_sources(rows, periods, parents)
    tokens = sum_by(sources, len(periods), tokens, rows)
    observed, concentration, least = _pool(tokens, periods, n_periods)

    # Neighbouring rows often come from one source, even if nobody says so. Runs of rows then differ more than rows do.
    by_run = sum_by(periods * _RUNS + runs(periods, _RUNS), n_periods * _RUNS, tokens)
    most = _pool(by_run, np.arange(len(by_run)) // _RUNS, n_periods, concentration)[2]

    precisions = np.divide(4, concentration, out=np.zeros(n_periods), where=concentration > 0)
    walks = _candidate_walks(precisions, positions)
    means, errors = np.empty_like(observed), np.empty_like(observed)
    for topic in range(n_topics):
        spreads = [_Spread(spread.dispersion[topic], spread.freedom) for spread in (least, most)]
        means[:, topic], errors[:, topic] = _trend(observed[:, topic], precisions, positions, walks, *spreads)
    return Shares(means / means.sum(axis=1, keepdims=True), errors)


def _angle(shares: np.ndarray) -> np.ndarray:
    return np.arcsin(np.sqrt(np.clip(shares, 0, 1)))


def _pool(
    tokens: np.ndarray, periods: np.ndarray, n_periods: int, scale: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, _Spread]:
    """Each period's shares, its sum of squared weights of sources, and how the sources vary about those shares.

    A period's shares have the variance dispersion * share * (1 - share) * `scale`, by default that sum of squares.
    """
    lengths = tokens.sum(axis=1, dtype=np.float64)
    totals = np.maximum(np.bincount(periods, lengths, n_periods), 1e-300)
    shares = sum_by(periods, n_periods, tokens) / totals[:, None]
    weights = lengths / totals[periods]
    second, third = (np.bincount(periods, weights**power, n_periods) for power in (2, 3))
    deviations = shares.astype(tokens.dtype)[periods]
    deviations *= lengths.astype(tokens.dtype)[:, None]
    deviations -= tokens
    squares = sum_by(periods, n_periods, np.square(deviations, out=deviations))

    mixed = np.flatnonzero((second > 0) & (second < 1 - 1e-4))
    freedom = 1 / second[mixed] - 1
    variances = squares[mixed] * (second[mixed] / ((second - 2 * third + second**2) * totals**2)[mixed])[:, None]
    observed = freedom @ (variances / (second if scale is None else scale)[mixed, None])
    binomial = freedom @ (np.maximum(shares * (1 - shares), 0)[mixed] + variances)
    return shares, second, _Spread(observed / (binomial + 1e-12), float(freedom.sum()))


def _candidate_walks(precisions: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Rows of step, slope and slope step, in units of the dispersion, and prior odds: flat, rough, straight, curved."""
    span = max(np.ptp(positions[precisions > 0]), 1)
    n_steps = span / np.median(np.diff(positions)) if len(positions) > 1 else 1
    # The least change that the data could show, and the factor from there to changes that need no smoothing.
    unit, reach = 10 / precisions.sum(), 1e3 * min(n_steps, 1e6) ** 2
    rough, straight, curved = (
        unit * np.geomspace(1, top, round(np.log(top) / np.log(ratio)))[:, None]
        for top, ratio in [(reach, 3), (1e6, 5), (reach * min(n_steps, 30) ** 2, 5)]
    )
    families = [rough * [1 / span, 0, 0], straight * [0, span**-2, 0], curved * [0, span**-2, span**-3]]
    odds = [[_FLAT_PRIOR], *(np.full(len(family), (1 - _FLAT_PRIOR) / 3 / len(family)) for family in families)]
    return np.column_stack([np.vstack([np.zeros(3), *families]), np.concatenate(odds)])


def _trend(
    observed: np.ndarray,
    precisions: np.ndarray,
    positions: np.ndarray,
    walks: np.ndarray,
    least: _Spread,
    most: _Spread,
) -> tuple[np.ndarray, np.ndarray]:
    """One topic's shares and the errors of their angles, averaged over the `walks` by their evidence."""
    overall = np.average(observed, weights=precisions)
    angles = _angle((precisions * observed + 20 * overall) / (precisions + 20))
    variances = np.full(len(angles), 1 / precisions.sum())
    step, slope, slope_step, odds = walks.T
    for _ in range(_LINEARISATIONS):
        # The angle of a noisy share is biased, and so would be their mean. Its tangent at the trend is not.
        shares = np.sin(angles) ** 2
        values = angles + (observed - shares) / (2 * np.sqrt(shares * (1 - shares) + variances + 1e-12))
        fits = smooth(values, precisions, positions, step, start=_DIFFUSE, slope=slope, slope_step=slope_step)
        dispersion, misfit = _dispersion(fits.squares, np.count_nonzero(precisions) - 1, least, most)
        weights = softmax(np.log(odds) - (misfit + fits.log_determinant) / 2)
        angles = weights @ fits.means
        variances = weights @ (dispersion[:, None] * fits.variances + (fits.means - angles) ** 2)
        angles = np.clip(angles, 0, np.pi / 2)
    return np.maximum(np.sin(angles) ** 2, 1e-9), np.sqrt(variances)


def _dispersion(squares: np.ndarray, freedom: int, least: _Spread, most: _Spread) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest dispersion under each walk, and -2 times its log-likelihood.

    The scatter about the trend decides, held between what single sources and what runs of them show.
    """
    scatter, upper = squares / max(freedom, 1), np.maximum(most.dispersion, least.dispersion)
    within = np.clip(scatter, least.dispersion, upper)
    held = np.select([scatter < within, scatter > within], [least.freedom, most.freedom], 0.0)
    if not freedom:
        within, held = np.full(len(squares), upper), np.full(len(squares), most.freedom)
    squares = squares + _USUAL_FREEDOM * _USUAL_DISPERSION
    dispersion = (squares + held * within) / (freedom + _USUAL_FREEDOM + held)
    ratio = np.maximum(within, 1e-12) / dispersion
    misfit = squares / dispersion + (freedom + _USUAL_FREEDOM) * np.log(dispersion) + held * (ratio - np.log(ratio) - 1)
    return dispersion, misfit
