"""Figures of effects: shares by group, differences between groups, and shares along a number or a date."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dpgm.analysis.effects.summary import column_for, label
from dpgm.errors import InputError
from dpgm.report.figures import paper
from dpgm.report.figures.paper import COLOURS, FAINT, LINE, MARKERS, PAGE_HEIGHT, Brief

_MOST_CONTRASTS = 6  # for a variable
_MOST_GROUPS = 60
_SCALES = "Each panel has its own scale."


def effects(finding: Any, brief: Brief) -> Iterator[tuple[str, list[Figure]]]:
    summary = finding.summary
    for (what, variable, by), table in summary.frames.items():
        if what != "words" and set(table["topic"]) != set(brief.model.topic_numbers_):
            raise InputError("The topics have changed since these effects were estimated. Estimate them again.")
        is_group, name = summary.variables[variable] == "group", f"{summary.name}-{_name(variable)}"
        if what == "shares":
            caption = f"Expected share by {variable}{by and ' and ' + by}, with its {100 * summary.level:g}% interval"
            table = table.assign(value=table[column_for(variable)], by=table[column_for(by)].map(label) if by else "")
            pages = (_by_group if is_group else _along)(table, brief, caption)
            yield name + (by and f"-by-{_name(by)}"), list(pages)
        elif what == "contrasts" and (is_group or variable == (summary.settings["contrast"] or [None])[0]):
            contrasts = table.groupby(["value", "against"], sort=False, observed=True)
            for pair, rows in list(contrasts) if len(contrasts) <= _MOST_CONTRASTS else ():
                value, against = map(label, pair)
                pages = _differences(rows, f"{variable}: {value} minus {against}", brief, summary)
                yield f"{name}-{_name(value)}-{_name(against)}", list(pages)


def _along(table: pd.DataFrame, brief: Brief, caption: str) -> Iterator[Figure]:
    groups, x = table["by"].unique(), table["value"].to_numpy()

    def draw(axes: Axes, place: int) -> None:
        own = _of_topic(table, brief, place)
        for number, group in enumerate(groups):
            rows = own[own["by"] == group]
            paper.band(axes, rows["value"], rows["estimate"], rows["low"], rows["high"], number)
        axes.set_ylim(0, paper.reach(own["estimate"], own["high"]))
        if x.dtype.kind == "M":
            axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=5))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(dates))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=np.ptp(x) > 3))
            axes.ticklabel_format(axis="x", useOffset=False)

    return paper.panels(brief, (2.1, 1.18), draw, f"{caption}. {_SCALES}", legend=groups if len(groups) > 1 else ())


def _by_group(table: pd.DataFrame, brief: Brief, caption: str) -> Iterator[Figure]:
    table = table.assign(group=table["value"].map(label) + table["by"].map(lambda by: by and f", {by}"))
    groups = table["group"].unique().tolist()
    return (_many_groups if len(groups) > 3 else _few_groups)(table, groups, brief, caption)


def _few_groups(table: pd.DataFrame, groups: list[str], brief: Brief, caption: str) -> Iterator[Figure]:
    line, shown = 0.06 + 0.06 * len(groups), table[table["topic"].isin(brief.model.topic_numbers_[brief.places])]
    for page in paper.pages(brief.places, int((PAGE_HEIGHT - 0.9) / line)):
        with paper.listed(brief, page, line, margin=0.9) as axes:
            for number, group in enumerate(groups):
                own = table[table["group"] == group].set_index("topic").loc[brief.model.topic_numbers_[page]]
                _dots(axes, own, np.arange(len(page)) + 0.7 * ((number + 0.5) / len(groups) - 0.5), number)
            axes.set_xlim(0, paper.reach(shown["estimate"], shown["high"]))
            paper.as_percent(axes.xaxis)
            paper.add_legend(axes, groups, brief.width)
            axes.figure.supxlabel(paper.fitted(f"{caption}.", brief.width, 2), color=FAINT)
        yield paper.figure_of(axes)


def _many_groups(table: pd.DataFrame, groups: list[str], brief: Brief, caption: str) -> Iterator[Figure]:
    caption += f". {_SCALES}" + f" These are the first {_MOST_GROUPS} groups." * (len(groups) > _MOST_GROUPS)
    rows = np.arange(min(len(groups), _MOST_GROUPS))

    def draw(axes: Axes, place: int) -> None:
        own = _of_topic(table, brief, place).iloc[rows]
        _dots(axes, own, rows, 0)
        is_first = axes.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        axes.set_yticks(rows, [paper.fitted(group, 1.3) * is_first for group in own["group"]], size=7)
        axes.set(xlim=(0, paper.reach(own["estimate"], own["high"])), ylim=(len(rows) - 0.4, -0.6))
        axes.grid(axis="y")
        paper.as_percent(axes.xaxis, 3)

    return paper.panels(brief, (1.6, 0.11 * len(rows) + 0.6), draw, caption, margin=1.2)


def _dots(axes: Axes, table: pd.DataFrame, rows: np.ndarray, series: int) -> None:
    axes.hlines(rows, table["low"], table["high"], color=COLOURS[series], linewidth=0.9)
    style = {"color": COLOURS[series], "markersize": 3, "clip_on": False, "in_layout": False, "zorder": 3}
    axes.plot(table["estimate"], rows, MARKERS[series], **style)  # type: ignore[arg-type]


def _differences(table: pd.DataFrame, title: str, brief: Brief, summary: Any) -> Iterator[Figure]:
    level, allowance = (
        summary.level,
        " after correcting for the many topics" * (summary.settings["correction"] != "none"),
    )
    table = table.set_index("topic").loc[brief.model.topic_numbers_].reset_index()
    order = sorted(brief.places, key=lambda place: -np.nan_to_num(table["estimate"][place]))
    reach = paper.reach(table["estimate"][order].abs(), table.loc[order, ["low", "high"]].abs().max(axis=1), 4)
    for page in paper.pages(order, int(PAGE_HEIGHT / LINE) - 7):
        with paper.listed(brief, page, margin=1) as axes:
            own, rows = table.iloc[page], np.arange(len(page))
            is_clear = (own["p_corrected"] < 1 - level).to_numpy()
            axes.hlines(rows, own["low"], own["high"], color=np.where(is_clear, COLOURS[0], FAINT), linewidth=0.9)
            axes.plot(own["estimate"][is_clear], rows[is_clear], "o", color=COLOURS[0])
            axes.plot(own["estimate"][~is_clear], rows[~is_clear], "o", color=FAINT, markerfacecolor="white")
            axes.axvline(0, color=paper.INK, linewidth=0.6, zorder=1.9)
            axes.set(title=paper.fitted(title, 0.5 * brief.width, 2), xlabel="Difference in percentage points")
            axes.set_xlim(-reach, reach)
            paper.as_percent(axes.xaxis, sign="")
            caption = f"Lines: {100 * level:g}% intervals. Filled: significant{allowance}."
            axes.figure.supxlabel(paper.fitted(caption, brief.width, 2), color=FAINT)
        yield paper.figure_of(axes)


def _of_topic(table: pd.DataFrame, brief: Brief, place: int) -> pd.DataFrame:
    return table[table["topic"] == brief.model.topic_numbers_[place]]


def _name(text: str) -> str:
    """A part of a name for a file on any system."""
    return re.sub(r"\W+", "_", text.lower())[:20].strip("_") or "_"
