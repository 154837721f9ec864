"""Each topic's share of the text over time, with its band."""

from typing import Any

import numpy as np

from dpgm.report.axis import Axis
from dpgm.report.text import percent

LEVEL = 0.9
# Over all topics.
_POINTS_IN_CHARTS = 80_000
_POINTS_IN_OVERVIEW = 16_000
_SCALE = 10_000


class Shares:
    """The shares (periods on the axis x topics), and the ends of their intervals."""

    def __init__(self, model: Any, axis: Axis) -> None:
        self.axis, self._numbers = axis, model.topic_numbers_
        self.middle, self.low, self.high = (
            np.asarray(values, np.float64)[axis.periods] for values in (model.shares_, *model.share_intervals(LEVEL))
        )
        self.n_topics = self.middle.shape[1]
        self.peaks = self.middle.argmax(axis=0)
        # Where one level line fits inside the whole band, the peak may be chance.
        self.changes = self.low.max(axis=0) > self.high.min(axis=0)

    def series(self) -> list[dict[str, Any]]:
        """Return what the script draws for each topic, in hundredths of a percent."""
        series = []
        for topic in range(self.n_topics):
            kept = self._outline(topic, _POINTS_IN_CHARTS // self.n_topics)
            values = {name: getattr(self, name)[kept, topic] for name in ("middle", "low", "high")}
            series.append(
                {name: np.rint(_SCALE * part).astype(int).tolist() for name, part in values.items()}
                | {"periods": None if len(kept) == len(self.axis) else kept.tolist()}
                | {"peak": int(self.peaks[topic]), "changes": bool(self.changes[topic])}
            )
        return series

    def overview(self) -> dict[int, dict[str, str]]:
        """Return each topic's small chart as paths in a box of 1000 by 100, in the order of the peaks."""
        charts = {}
        for topic in np.lexsort((self.peaks, ~self.changes)).tolist():
            kept, peak = self._outline(topic, min(240, _POINTS_IN_OVERVIEW // self.n_topics)), self.peaks[topic]
            highest = self.middle[peak, topic]
            # One period's wide band must not flatten the rest.
            top = min(self.high[:, topic].max(), 1.5 * highest) or 1
            middle, low, high = (
                _points(10 * self.axis.x[kept], 100 - 96 * np.minimum(part[kept, topic] / top, 1.04))
                for part in (self.middle, self.low, self.high)
            )
            charts[int(self._numbers[topic])] = {
                "line": "M" + " ".join(middle),
                "band": "M" + " ".join(high + low[::-1]),
                "summary": f"peak {percent(highest)} in {self.axis.labels[peak]}"
                if self.changes[topic]
                else f"no clear change, up to {percent(highest)}",
            }
        return charts

    def _outline(self, topic: int, most: int) -> np.ndarray:
        """Choose about `most` periods, keeping the highest and lowest of each run, so that no spike is lost."""
        if len(self.axis) <= most:
            return np.arange(len(self.axis))
        bins = (self.axis.x * (most // 2) / 100).astype(int)
        order = np.lexsort((-self.middle[:, topic], bins))
        starts = np.flatnonzero(np.diff(bins, prepend=-1))
        return np.unique([0, *order[starts], *order[starts - 1], len(bins) - 1])


def _points(x: np.ndarray, y: np.ndarray) -> list[str]:
    """Join coordinates, and carry the first and last height level to the edges."""
    return [f"{a:.0f} {b:.0f}" for a, b in zip([0, *x.tolist(), 1000], [y[0], *y.tolist(), y[-1]], strict=True)]
