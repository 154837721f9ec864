"""The section that compares numbers of topics."""

from typing import Any

import numpy as np

from dpgm.analysis.sweep import Sweep
from dpgm.report.findings import Section
from dpgm.report.topics import Topics

_FORMATS = {"perplexity": ",.0f", "quality": ".3f", "stability": ".2f"}
# In percent of a chart: its margin, and the least distance between two labels.
_MARGIN, _LABEL_GAP = 5, 9


def section(finding: Sweep, topics: Topics, excerpts: bool) -> Section:
    table = finding.table
    places = dict(zip(table["topics"].tolist(), _spread(np.log(table["topics"].to_numpy())), strict=True))
    labelled: list[int] = []
    for size in [finding.suggested, min(places), max(places), *places]:
        if all(abs(places[size] - places[other]) >= _LABEL_GAP for other in labelled):
            labelled.append(size)
    low, high = (places[size] for size in finding.range)
    context = {
        "sweep": finding,
        "rows": table.to_dict("records"),
        "charts": {name: _chart(places, table[name].to_numpy(), style) for name, style in _FORMATS.items()},
        "labels": [(places[size], size) for size in sorted(labelled)],
        "band": None if finding.reason == "no topics" else (round(low - 2, 1), round(high - low + 4, 1)),
    }
    return Section("sweep", "How many?", context, styles=["refits"], is_a_check=True)


def _chart(places: dict[int, float], values: np.ndarray, style: str) -> dict[str, Any]:
    heights, texts = _spread(-values), [format(value, style) for value in values]
    return {
        "points": list(zip(places.values(), heights, places, texts, strict=True)),
        "levels": {heights[place]: texts[place] for place in (values.argmin(), values.argmax())},
    }


def _spread(values: np.ndarray) -> list[float]:
    """Place values between a chart's margins, in percent."""
    fractions = (values - values.min()) / np.ptp(values) if np.ptp(values) else np.full(len(values), 0.5)
    return [round(float(_MARGIN + (100 - 2 * _MARGIN) * fraction), 1) for fraction in fractions]
