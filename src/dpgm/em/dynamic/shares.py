"""The trend in each topic's share, and how sure it is, from the documents' tokens in the topics.

Shares are smoothed as angles, arcsin(sqrt(share)), on which scale their noise does not depend on their size.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from dpgm.em.dynamic.candidates import Candidates
from dpgm.em.dynamic.eras import find_sources, runs, sum_by

_LINEARISATIONS = 4
_RUNS = 4
# The dispersion that is assumed where the data say nothing of it, and the degrees of freedom that it is worth.
_USUAL_DISPERSION, _USUAL_FREEDOM = 0.1, 0.5
# The candidates' first odds are worth this many topics.
_FIRST_ODDS = 2.0
_SPIKE_FREEDOM = 30
_FIRST_SHRINKAGE = 20


class Shares(NamedTuple):
    """Each topic's share in each period (periods x topics), and the standard error of its angle."""

    means: np.ndarray
    errors: np.ndarray

    def intervals(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        angles, reach = _angle(self.means), ndtri((1 + level) / 2) * self.errors
        low, high = (np.sin(np.clip(angles + side, 0, np.pi / 2)) ** 2 for side in (-reach, reach))
        return np.minimum(low, self.means), np.maximum(high, self.means)

    def doubted(self, doubts: np.ndarray) -> "Shares":
        """Allow for the topics not being known exactly, as the `doubts` of a `Calibration` describe."""
        shifts = self.means @ doubts.mT
        reach = np.linalg.norm(shifts - self.means * shifts.sum(axis=2, keepdims=True), axis=0)
        spread = (_angle(self.means + reach) - _angle(self.means - reach)) / 2
        return Shares(self.means, np.hypot(self.errors, spread))


class _Spread(NamedTuple):
    """A source's variance in each topic's share, over share * (1 - share), and the estimate's degrees of freedom."""

    dispersion: np.ndarray
    freedom: float

    def of(self, topic: int) -> "_Spread":
        return _Spread(self.dispersion[topic], self.freedom)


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
    least = least._replace(dispersion=least.dispersion * _clustering(observed, precisions, least, most))
    return _smooth_shares(observed, precisions, positions, least, most)


def _clustering(observed: np.ndarray, precisions: np.ndarray, least: _Spread, most: _Spread) -> float:
    """The factor by which sources are noisier than independent ones, as a typical topic shows it.

    Runs also differ if the rows are sorted by subject, but then successive periods are no further apart for it.
    """
    seen, dispersions = precisions > 0, most.dispersion
    if seen.sum() > 1:
        noises = 1 / precisions[seen][1:] + 1 / precisions[seen][:-1]
        dispersions = np.minimum(dispersions, (1 / noises) @ np.diff(_angle(observed[seen]), axis=0) ** 2 / len(noises))
    return max(1.0, float(np.median(dispersions / (least.dispersion + 1e-12))))


def _smooth_shares(
    observed: np.ndarray, precisions: np.ndarray, positions: np.ndarray, least: _Spread, most: _Spread
) -> Shares:
    """Average each topic's trend over walks of many kinds and speeds, by their evidence."""
    # Only where periods have several sources can a period's own departure from the trend be told from theirs.
    walks = Candidates(precisions, positions, has_spikes=least.freedom >= _SPIKE_FREEDOM)
    overall = np.average(observed, axis=0, weights=precisions)
    angles = _angle((precisions * observed.T + _FIRST_SHRINKAGE * overall[:, None]) / (precisions + _FIRST_SHRINKAGE))
    variances = np.full(angles.shape, 1 / precisions.sum())
    weights, freedom = np.zeros((len(angles), len(walks.odds))), int(np.count_nonzero(precisions)) - 1
    for _, topic in product(range(_LINEARISATIONS), range(len(angles))):
        # The angle of a noisy share is biased, and so would be their mean. Its tangent at the trend is not.
        shares = np.sin(angles[topic]) ** 2
        gradient = 2 * np.sqrt(shares * (1 - shares) + variances[topic] + 1e-12)
        values = angles[topic] + (observed[:, topic] - shares) / gradient
        fits = walks.smooth(values)
        dispersion, misfit = _dispersion(fits.squares, freedom, least.of(topic), most.of(topic))
        # The topics of one corpus tend to move alike, so the walks that suit the others are likelier.
        odds = _FIRST_ODDS * walks.odds + np.delete(weights, topic, axis=0).sum(axis=0)
        weights[topic] = softmax(np.log(odds) - (misfit + fits.log_determinant) / 2)
        mean = weights[topic] @ fits.means
        variances[topic] = weights[topic] @ (dispersion[:, None] * fits.variances + (fits.means - mean) ** 2)
        angles[topic] = np.clip(mean, 0, np.pi / 2)
    means = np.maximum(np.sin(angles.T) ** 2, 1e-9)
    return Shares(means / means.sum(axis=1, keepdims=True), np.sqrt(variances.T))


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
