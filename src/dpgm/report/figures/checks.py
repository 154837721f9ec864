"""Figures of how far to trust the topics: the sweep over their number, and their stability."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from dpgm.errors import InputError
from dpgm.metrics.recurrence import STABLE, UNSTABLE
from dpgm.report.figures import paper
from dpgm.report.figures.paper import COLOURS, FAINT, LINE, PAGE_HEIGHT, Brief

_SCORES = {
    "perplexity": "Perplexity (lower is better)",
    "quality": "Quality of the words",
    "stability": "Stability",
}


def sweep(finding: Any, brief: Brief) -> Iterator[tuple[str, list[Figure]]]:
    table, is_wide = finding.table, brief.width >= 5
    sizes, is_suggested = table["topics"].to_numpy(), table["suggested"].any()
    # As many of the numbers as have room on a logarithmic axis.
    ticks = sizes[:1].tolist()
    for size in sizes:
        ticks += [size] * int(np.log(size / ticks[-1]) > np.log(sizes[-1] / sizes[0]) / 8)
    with paper.sheet(brief.width, 2.2 if is_wide else 5) as figure:
        for axes, score in zip(figure.subplots(*((1, 3) if is_wide else (3, 1))), _SCORES, strict=True):
            axes.plot(sizes, table[score], "o-", color=COLOURS[0])
            axes.set(title=_SCORES[score], xscale="log", xlabel="Topics")
            axes.set_xticks(ticks, list(map(str, ticks)))
            axes.xaxis.set_minor_locator(NullLocator())
            if is_suggested:
                axes.axvspan(*finding.range, color=COLOURS[0], alpha=0.12, linewidth=0)
                axes.axvline(finding.suggested, color=FAINT, linewidth=0.7, linestyle="--")
        axes.set_ylim(0, 1.03)
        if is_suggested:
            caption = f"Dashed: the suggested {finding.suggested}."
            figure.supxlabel(caption + " Shaded: about as good." * (finding.range[0] < finding.range[1]), color=FAINT)
    yield "sweep", [figure]


def stability(finding: Any, brief: Brief) -> Iterator[tuple[str, list[Figure]]]:
    if not np.array_equal(finding.numbers, brief.model.topic_numbers_):
        raise InputError("The topics have changed since their stability was measured. Measure it again.")
    table, drawn = finding.table(brief.model), []
    scores, seeds = table["stability"].to_numpy(), table["seeds"].to_numpy()
    for page in paper.pages(sorted(brief.places, key=lambda place: -scores[place]), int(PAGE_HEIGHT / LINE) - 6):
        with paper.listed(brief, page, margin=0.9) as axes:
            rows = np.arange(len(page))
            axes.plot(scores[page], rows, "o", color=COLOURS[0], label="Other documents", clip_on=False, zorder=3)
            if np.isfinite(seeds).any():
                axes.plot(seeds[page], rows, "s", color=FAINT, fillstyle="none", label="Another seed", clip_on=False)
            for limit in (UNSTABLE, STABLE):
                axes.axvline(limit, color=FAINT, linewidth=0.7, linestyle="--")
            axes.set(xlim=(0, 1), xlabel="How fully the topic comes back")
            axes.set_xticks([0, UNSTABLE, STABLE, 1], ["0", f"{UNSTABLE:g}", f"{STABLE:g}\nstable →", "1"])
            axes.grid(False, axis="x")
            axes.grid(axis="y")
            axes.figure.legend(loc="outside upper right", ncols=2)
        drawn.append(paper.figure_of(axes))
    yield "stability", drawn
