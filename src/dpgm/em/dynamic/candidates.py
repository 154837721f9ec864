"""The ways in which a topic's share may move, from not at all to freely."""

import numpy as np

from dpgm.em.dynamic.smoother import Smoothed, smooth

_DIFFUSE = 1e3
# The prior chances of flat, rough, straight and curved trends.
_CHANCES = (0.1, 0.75, 0.05, 0.1)
# The variances of a period's own departure from the trend, in units of a usual period's noise, and their chances.
_SPIKES = {0.0: 0.7, 0.6: 0.15, 3.0: 0.15}


class Candidates:
    """Priors for a series that is seen with `precisions` at `positions`, and their `odds`.

    Rough trends are random walks, and curved ones have a slope that walks. All variances scale with the noise.
    """

    def __init__(self, precisions: np.ndarray, positions: np.ndarray, *, has_spikes: bool) -> None:
        is_seen = precisions > 0
        span = max(np.ptp(positions[is_seen]), 1)
        n_steps = np.clip(span / np.median(np.diff(positions)), 1, 1e4) if len(positions) > 1 else 1
        # From the least change that the data could show to one that needs no smoothing.
        least, reach = 10 / precisions.sum(), 1e3 * n_steps**2
        rough, straight, curved = (
            least * np.geomspace(1, top, round(np.log(top) / np.log(ratio)))[:, None]
            for top, ratio in [(reach, 3), (1e6, 6), (reach * min(n_steps, 30) ** 2, 6)]
        )
        families = [np.zeros((1, 3)), rough * [1 / span, 0, 0], straight * [0, span**-2, 0]]
        families.append(curved * [0, span**-2, span**-3])
        odds = [np.full(len(family), chance / len(family)) for family, chance in zip(families, _CHANCES, strict=True)]
        spikes = _SPIKES if has_spikes else {0.0: 1.0}

        self.odds = np.outer(list(spikes.values()), np.concatenate(odds)).ravel()
        self._walks = np.tile(np.vstack(families), (len(spikes), 1)).T
        self._spikes = np.repeat(list(spikes), len(self.odds) // len(spikes))[:, None] / np.median(precisions[is_seen])
        self._kept = 1 / (1 + self._spikes * precisions)
        self._precisions, self._positions = precisions * self._kept, positions
        self._log_determinant = -np.log(self._kept).sum(axis=1)

    def smooth(self, values: np.ndarray) -> Smoothed:
        """Return the posterior of trend plus departure under each candidate."""
        step, slope, slope_step = self._walks
        fits = smooth(
            values, self._precisions, self._positions, step, start=_DIFFUSE, slope=slope, slope_step=slope_step
        )
        return Smoothed(
            values + self._kept * (fits.means - values),
            self._kept * (self._kept * fits.variances + self._spikes),
            fits.squares,
            fits.log_determinant + self._log_determinant,
        )
