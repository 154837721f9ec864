"""Figures of the model itself: the topics' words, shares, timelines and tree."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpgm.analysis.tidy import tidy_words
from dpgm.analysis.tree import topic_tree
from dpgm.report.axis import Axis
from dpgm.report.figures import paper
from dpgm.report.figures.paper import COLOURS, FAINT, LINE, PAGE_HEIGHT, Brief
from dpgm.report.shares import LEVEL
from dpgm.report.text import percent

_TICK_LETTERS_IN_AN_INCH = 13


def words(brief: Brief) -> Iterator[Figure]:
    table = tidy_words(brief.model, brief.n_words).groupby("topic")

    def draw(axes: Axes, place: int) -> None:
        own = table.get_group(brief.model.topic_numbers_[place])
        lengths = own["probability"] / own["probability"].max()
        axes.barh(own["rank"], 0.75 * lengths, 0.86, color=COLOURS[0], alpha=0.2, linewidth=0)
        for rank, word, probability in zip(own["rank"], own["word"], own["probability"], strict=True):
            axes.text(0.02, rank, paper.fitted(word, 1.2), va="center_baseline", size=7.5, in_layout=False)
            axes.text(0.96, rank, f"{probability:.1%}", va="center_baseline", ha="right", size=6.5, color=FAINT)
        axes.set(xlim=(0, 1), ylim=(len(own) + 0.8, 0.5))
        axes.set_axis_off()

    size = 1.55, 0.125 * min(brief.n_words, brief.model.n_features_in_) + 0.4
    return paper.panels(brief, size, draw, "Each word’s probability in its topic. Bars are scaled within a topic.")


def shares(brief: Brief) -> Iterator[Figure]:
    sizes = brief.model.topic_shares_
    for page in paper.pages(sorted(brief.places, key=lambda place: -sizes[place]), int(PAGE_HEIGHT / LINE) - 4):
        with paper.listed(brief, page) as axes:
            bars = axes.barh(range(len(page)), sizes[page], 0.7, color=COLOURS[0])
            axes.bar_label(bars, list(map(percent, sizes[page])), padding=2, size=6.5, color=FAINT)
            axes.set(xlim=(0, 1.12 * sizes[brief.places].max()), xlabel="Share of the text")
            axes.grid(False)
            paper.as_percent(axes.xaxis)
        yield paper.figure_of(axes)


def timeline(brief: Brief) -> Iterator[Figure]:
    model = brief.model
    if not hasattr(model, "shares_") or len(axis := Axis(model)) < 2:
        return iter(())
    series = [values[axis.periods] for values in (model.shares_, *model.share_intervals(LEVEL))]
    gaps, size = axis.gaps(), (2.1, 1.18)
    panel_width = brief.width / paper.count_columns(brief, size[0])
    ticks = axis.ticks(int(_TICK_LETTERS_IN_AN_INCH * panel_width))

    def draw(axes: Axes, place: int) -> None:
        paper.band(axes, axis.x, *(values[:, place] for values in series))
        axes.set_ylim(0, paper.reach(series[0][:, place], series[2][:, place]))
        for start, width in gaps:
            axes.axvspan(start, start + width, color="#eeeeee", linewidth=0, zorder=2.2)
        axes.set_xticks([x for x, _ in ticks], [label for _, label in ticks])

    caption = f"Each topic’s share of the text, with its {LEVEL:.0%} interval."
    caption += " The panels have their own scales." * (len(brief.places) > 1) + " Grey: no documents." * bool(gaps)
    return paper.panels(brief, size, draw, caption)


def tree(brief: Brief) -> Iterator[Figure]:
    """It cannot be cut into pages, so it grows as tall as it must."""
    if brief.model.n_components_ < 3:
        return
    found = topic_tree(brief.model)
    leaves, families = found.leaves(found.root), [node for node in found.families() if found.branch(node)]
    families.sort(key=lambda node: leaves.index(found.leaves(node)[0]))
    colours = {leaf: COLOURS[n % len(COLOURS)] for n, node in enumerate(families) for leaf in found.leaves(node)}
    family_of = {leaf: node for node in families for leaf in found.leaves(node)}
    points = {leaf: (1.0, float(row)) for row, leaf in enumerate(leaves)}
    with paper.listed(brief, leaves) as axes:
        for node, branch in enumerate(found.branches, len(leaves)):
            (x_first, y_first), (x_second, y_second) = (points[child] for child in branch.children)
            x, first, last = branch.similarity, branch.leaves[0], branch.leaves[-1]
            is_within = family_of.get(first, -1) == family_of.get(last)
            corners = [x_first, x, x, x_second], [y_first, y_first, y_second, y_second]
            axes.plot(*corners, color=colours[first] if is_within else "#999999", linewidth=0.9)
            points[node] = x, (y_first + y_second) / 2
        closest = np.max([branch.similarity for branch in found.branches])
        axes.set(xlim=(min(1, 1.1 * closest + 0.02), -0.01), xlabel="Similarity of the topics’ words")
        axes.grid(False)
    yield paper.figure_of(axes)
