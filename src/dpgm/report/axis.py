"""The axis of time that the page's charts share: where periods lie, its ticks, its gaps, and its round stretches."""

from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any

import numpy as np

from dpgm.report.text import clip

_STEPS_IN_A_YEAR = [("D", 1), ("D", 2), ("D", 7), ("D", 14), ("M", 1), ("M", 2), ("M", 3), ("M", 6)]
# NumPy counts from Thursday 1 January 1970, but weeks start on Mondays and decades at the year 0.
_ORIGINS = {"D": 3, "M": 0, "Y": 1970}
_NARROWEST_GAP = 1.0  # percent of the axis
_MOST_GAPS = 12
_MOST_BARS = 400


class Axis:
    """Places in percent of the width, by elapsed time. Only periods that have documents are on it, and no strays.

    Attributes
    ----------
    periods
        The model's number of each period on the axis.
    x, labels, counts
        Their places, names and numbers of documents.
    strays
        The names of the periods that are too far away to draw.
    """

    def __init__(self, model: Any) -> None:
        self.periods = np.flatnonzero(model.period_counts_ * ~model.period_is_stray_)
        self.strays = np.array(model.period_labels_)[model.period_is_stray_ & (model.period_counts_ > 0)].tolist()
        self.labels = [clip(model.period_labels_[period]) for period in self.periods]
        self.counts = np.asarray(model.period_counts_)[self.periods].astype(int)
        self._values = np.asarray(model.periods_)[self.periods]
        positions = np.asarray(model.period_positions_, np.float64)[self.periods]
        elapsed = (positions - positions[0]) / (np.ptp(positions) or 1)
        usual_step = np.quantile(np.diff(elapsed), 0.5, method="lower") if len(elapsed) > 1 else 1
        self._step = 100 * usual_step / (1 + usual_step)
        self.x = self._step / 2 + (100 - self._step) * elapsed

    def __len__(self) -> int:
        return len(self.periods)

    def gaps(self) -> list[tuple[float, float]]:
        """Return the start and width of each unusually long time without documents."""
        usual, steps = max(self._step, 0.5), np.diff(self.x)
        # Many gaps are the rhythm of the documents, like the months between yearly sessions.
        while (is_gap := steps - usual >= max(_NARROWEST_GAP, usual / 2)).sum() > _MOST_GAPS:
            usual = steps[is_gap].min()
        starts, widths = self.x[:-1] + usual / 2, steps - usual
        return list(zip(starts[is_gap].round(2).tolist(), widths[is_gap].round(2).tolist(), strict=True))

    def bars(self) -> str:
        """Return the numbers of documents as a path in a box of 100 by 100. Of bars that would merge, the tallest."""
        by_height = np.argsort(-self.counts, kind="stable")
        _, tallest = np.unique((self.x[by_height] * _MOST_BARS / 100).astype(int), return_index=True)
        shown, width = by_height[tallest], min(max(0.8 * self._step, 100 / _MOST_BARS), 8)
        heights = np.maximum(100 * self.counts[shown] / self.counts.max(), 3)
        return "".join(
            f"M{x - width / 2:.2f} 100v-{height:.0f}h{width:.2f}V100z"
            for x, height in zip(self.x[shown], heights, strict=True)
        )

    def ticks(self, room: int) -> list[tuple[float, str]]:
        """Return the places and labels of round times, as many as fit into a line of `room` characters."""
        if np.diff(self.x).min(initial=100) * room / 100 >= max(map(len, self.labels)) + 2:
            return list(zip(self.x.round(2).tolist(), self.labels, strict=True))
        for unit, step in self._divisions():
            first, last = _measure(self._values[[0, -1]], unit) // step
            if last - first > room:
                continue
            times = _unmeasure(step * np.arange(first, last + 1), unit)
            times = times[times >= self._values[0]]
            labels = [str(time) if unit else f"{time:.15g}" for time in times]
            if sum(len(label) + 2 for label in labels) <= room:
                break
        places = np.interp(_measure(times, unit and "s"), _measure(self._values, unit and "s"), self.x)
        ticks = list(zip(places.round(2).tolist(), labels, strict=True))
        # A label may stand out past an end by a quarter of its length.
        inside = [(x, label) for x, label in ticks if min(x, 100 - x) >= 25 * len(label) / room]
        return inside if len(inside) > 1 else ticks

    def stretches(self, most: int) -> list[range]:
        """Cut the axis into at most `most` (two or more) runs of periods, such as decades."""
        stretches, divisions = runs(self.periods), self._divisions()
        while len(stretches) > most:
            unit, step = next(divisions)
            stretches = runs(_measure(self._values, unit) // step)
        return stretches

    def _divisions(self) -> Iterator[tuple[str, float]]:
        """Yield ever longer round steps, with their unit of the calendar if the periods are dates."""
        is_calendar = self._values.dtype.kind == "M"
        if is_calendar:
            yield from _STEPS_IN_A_YEAR
        finest = 0 if is_calendar else int(np.floor(np.log10(np.diff(self._values).min())))
        for power in count(finest):
            for factor in (1, 2, 2.5, 5) if power > 0 else (1, 2, 5):
                yield "Y" if is_calendar else "", factor * 10.0**power


def runs(keys: np.ndarray) -> list[range]:
    """Return the runs of equal values in a sorted array."""
    starts = np.unique(keys, return_index=True)[1].tolist()
    return [range(start, stop) for start, stop in pairwise([*starts, len(keys)])]


def _measure(values: np.ndarray, unit: str) -> np.ndarray:
    return values.astype(f"datetime64[{unit}]").astype(np.int64) + _ORIGINS.get(unit, 0) if unit else values


def _unmeasure(numbers: np.ndarray, unit: str) -> np.ndarray:
    return (numbers.astype(np.int64) - _ORIGINS[unit]).astype(f"datetime64[{unit}]") if unit else numbers
