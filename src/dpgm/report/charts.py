"""The geometry of the maps of topics and words, and of the fit's curves."""

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpgm.analysis import joint_maps, relevant_words, topic_map
from dpgm.report.topics import Topics

_HUES = 12  # the classes hue-0 to hue-11 in page.css
_GAP = 3
_MAPPED_WORDS = 20
_LINE_HEIGHT = 1.15


def bubble_map(topics: Topics) -> dict[str, Any]:
    """Return the map's frame and its bubbles by number. A bubble's area is its topic's share."""
    area = min(25_000 + 1900 * len(topics), 200_000)  # the sum of the squared radii
    radii = np.maximum(np.sqrt(area * topics.shares), 11)
    centres = topic_map(topics.similarity, radii + _GAP, aspect=np.clip(100 / len(topics), 1, 2))
    low, high = (centres - radii[:, None]).min(axis=0) - _GAP, (centres + radii[:, None]).max(axis=0) + _GAP
    # Colour follows the direction from the centre, so that neighbours look alike in the list too.
    hues = np.rint(np.arctan2(2 * centres[:, 1], centres[:, 0]) / (2 * np.pi) * _HUES + 2).astype(int) % _HUES
    bubbles = [
        {"x": x, "y": y, "radius": radius, "hue": hue, "label": _label(topic, _lines(name), radius)}
        for topic, (x, y), radius, hue, name in zip(
            topics.numbers, (centres - low).round(1), radii.round(1), hues, topics.names, strict=True
        )
    ]
    width, height = np.ceil(high - low).astype(int)
    return {"width": width, "height": height, "bubbles": topics.by_number(bubbles)}


def _lines(name: str) -> list[str]:
    """A name made of words has one to a line, and one that a user wrote is wrapped."""
    return name.split(", ")[:3] if ", " in name else textwrap.wrap(name, 14, max_lines=3, placeholder="…")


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


def word_maps(topics: Topics) -> list[dict[str, Any]]:
    """Return each topic's joint map, with places in thousandths. A word belongs to the topic that has most of it."""
    model = topics.model
    vectors = getattr(model, "word_embeddings_", None)
    words = relevant_words(model.mean_components_, topics.frequencies, _MAPPED_WORDS)
    maps = []
    for near in joint_maps(
        model.mean_components_, np.sqrt(model.mean_components_.T) if vectors is None else vectors, words
    ):
        owners = model.mean_components_[np.ix_(near.topics, near.words)].argmax(axis=0)
        maps.append(
            {
                "topics": topics.numbers[near.topics].tolist(),
                "words": topics.spell(near.words),
                "owners": owners.tolist(),
                "points": np.rint(1000 * np.vstack([near.topic_points, near.word_points])).astype(int).tolist(),
            }
        )
    return topics.by_number(maps)


def curves(*histories: Sequence[float]) -> dict[str, Any] | None:
    """Return values by pass as lines of points in one 100 by 100 box, or None if there is no curve to draw."""
    series = [np.array(history, np.float64) for history in histories]
    series = [values[np.isfinite(values)] for values in series]
    if len(series[0]) < 2:
        return None
    low, high = np.concatenate(series).min(), np.concatenate(series).max()
    lines = []
    for values in series:
        points = zip(np.linspace(0, 100, len(values)), 100 * (high - values) / (high - low or 1), strict=True)
        lines.append(" ".join(f"{x:.1f},{y:.1f}" for x, y in points))
    return {"lines": lines, "low": low, "high": high}


def unit_bars(variances: np.ndarray) -> dict[str, Any]:
    """Return the latents' variances, largest first, as percentages of a logarithmic scale with the threshold on it."""
    from dpgm.inference.collapse import ACTIVE_VARIANCE

    powers = np.log10(np.maximum(np.sort(variances)[::-1] / ACTIVE_VARIANCE, 1e-30))
    span = 2 + max(2, powers[0])
    heights = np.maximum(100 * (powers + 2) / span, 1).round(1).tolist()
    return {"heights": heights, "threshold": round(200 / span, 1), "n_active": int((powers >= 0).sum())}
