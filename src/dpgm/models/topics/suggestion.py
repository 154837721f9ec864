"""From fits at several numbers of topics to the numbers that the documents support."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from dpgm.metrics.recurrence import STABLE

# Prediction has levelled off where it has this much of its best gain, if fits this many times larger do no better.
_LEVEL, _BEYOND = 0.975, 1.25
# That marks a true number of topics only at a bend: half as many topics must lose the first share of the gain if
# the topics are stable, and else the second.
_BEND, _SHARP_BEND = 0.12, 0.3
# Numbers with this much of the best merit, or of the second best, are about as good.
NEARLY_BEST, _NEARLY_SECOND = 0.85, 0.9
# With no bend to say otherwise: fewer topics than this say little, and a topic needs this many documents.
_LEAST_USEFUL, _DOCUMENTS_A_TOPIC = 5, 25
# In nats a token. A smaller gain over one topic may be chance.
LEAST_GAIN = 0.01

Reason = Literal["levels off", "trade-off", "no topics"]


class Point(NamedTuple):
    """A number of topics, its gain in held-out log-likelihood a token over one topic, and its mean stability."""

    n_topics: int
    gain: float
    stability: float

    @property
    def merit(self) -> float:
        """The part of the gain that another sample of documents would give by the same topics."""
        return max(self.gain, 0) * self.stability


class Suggestion(NamedTuple):
    best: int
    low: int
    high: int
    reason: Reason


def suggest(points: Sequence[Point], n_documents: int) -> Suggestion:
    """Take the number at which prediction stops improving or, if it never does, weigh prediction against stability."""
    points = sorted(points)
    sizes, gains, merits = np.array([(point.n_topics, point.gain, point.merit) for point in points]).T
    if gains.max() < LEAST_GAIN or not merits.any():
        least = points[0].n_topics
        return Suggestion(least, least, least, "no topics")

    knee = int(np.argmax(gains >= _LEVEL * gains.max()))
    bend = _BEND if points[knee].stability >= STABLE else _SHARP_BEND
    if sizes[-1] >= _BEYOND * sizes[knee] and gain_at(sizes[knee] / 2, points) <= (1 - bend) * gains[knee]:
        best = max(knee, int(merits.argmax()))
        is_good = (merits >= NEARLY_BEST * merits[best]) & (gains >= NEARLY_BEST * gains[best])
        return Suggestion(int(sizes[best]), int(sizes[is_good].min()), int(sizes[is_good].max()), "levels off")

    is_useful = (sizes >= _LEAST_USEFUL) & (sizes <= max(_LEAST_USEFUL, n_documents / _DOCUMENTS_A_TOPIC))
    if (merits * is_useful).any():
        merits = merits * is_useful
    # The top of the curve is flat and noisy, so its middle is steadier than its highest point.
    heights, logs = np.maximum(merits - NEARLY_BEST * merits.max(), 0), np.log(sizes)
    middle = np.average(logs, weights=heights * (np.gradient(logs) if len(logs) > 1 else 1))
    good = sizes[heights > 0].astype(int).tolist()
    # One lucky fit must not crowd its neighbours out of the range.
    runner_up = np.sort(merits)[-2:][0] or merits.max()
    span = sizes[(heights > 0) | (merits >= _NEARLY_SECOND * runner_up)].astype(int).tolist()
    return Suggestion(min(good, key=lambda size: abs(np.log(size) - middle)), span[0], span[-1], "trade-off")


def gain_at(n_topics: float, points: Sequence[Point]) -> float:
    """Interpolate between points that are in order."""
    sizes, gains, _ = zip(*points, strict=True)
    return float(np.interp(np.log(n_topics), np.log([1, *sizes]), [0, *gains]))
