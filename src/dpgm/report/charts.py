"""The geometry of the page's two drawings: the map of the topics and the curve of the fit."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpgm.analysis import topic_map
from dpgm.report.topics import Topics

_HUES = 12  # the classes hue-0 to hue-11 in page.css
_GAP = 3
_LINE_HEIGHT = 1.15


def bubble_map(topics: Topics) -> dict[str, Any]:
    """Return the map's frame and its bubbles in order of number. A bubble's area is its topic's share."""
    area = min(25_000 + 1900 * len(topics), 200_000)  # the sum of the squared radii
    radii = np.maximum(np.sqrt(area * topics.shares), 11)
    centres = topic_map(topics.similarity, radii + _GAP, aspect=np.clip(100 / len(topics), 1, 2))
    low, high = (centres - radii[:, None]).min(axis=0) - _GAP, (centres + radii[:, None]).max(axis=0) + _GAP
    # Colour follows the direction from the centre, so that neighbours look alike in the list too.
    hues = np.rint(np.arctan2(2 * centres[:, 1], centres[:, 0]) / (2 * np.pi) * _HUES + 2).astype(int) % _HUES
    bubbles = [
        {"x": x, "y": y, "radius": radius, "hue": hue, "label": _label(topic, name.split(", ")[:3], radius)}
        for topic, ((x, y), radius, hue, name) in enumerate(
            zip((centres - low).round(1), radii.round(1), hues, topics.names, strict=True)
        )
    ]
    width, height = np.ceil(high - low).astype(int)
    return {"width": width, "height": height, "bubbles": bubbles}


def _label(topic: int, words: list[str], radius: float) -> dict[str, Any]:
    """Fit the topic's number and as many words of its name as stay legible into a circle, one to a line."""
    for count in range(len(words), -1, -1):
        lines = [str(topic), *words[:count]]
        offsets = _LINE_HEIGHT * (np.arange(len(lines)) - count / 2)
        corners = np.hypot([_width(line) / 2 for line in lines], np.abs(offsets) + 0.4)
        size = min(0.96 * radius / corners.max(), 11 + radius / 14)
        if size >= (11 if count > 1 else 8.5):
            break
    return {"size": round(size, 1), "lines": list(zip(lines, (size * offsets).round(1), strict=True))}


def _width(text: str) -> float:
    """Estimate a text's width in ems."""
    return sum(1 if unicodedata.east_asian_width(c) == "W" else 0.85 if c in "mw" else 0.54 for c in text)


def fit_curve(history: Sequence[float]) -> dict[str, Any] | None:
    """Return the log-likelihood by pass as points in a 100 by 100 box, or None if there is no curve to draw."""
    values = np.array(history, np.float64)
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return None
    heights = 100 * (values.max() - values) / (np.ptp(values) or 1)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(np.linspace(0, 100, len(values)), heights, strict=True))
    return {"points": points, "low": values.min(), "high": values.max()}
