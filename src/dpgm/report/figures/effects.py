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

from dpgm.errors import InputError
from dpgm.report.figures import paper
from dpgm.report.figures.paper import COLOURS, FAINT, LINE, MARKERS, PAGE_HEIGHT, Brief

_MOST_CONTRASTS = 6  # for a variable
_MOST_GROUPS = 60


def effects(finding: Any, brief: Brief) -> Iterator[tuple[str, list[Figure]]]:
    stem, interval = getattr(finding, "name", "effects"), f"{100 * finding.level:g}% interval"
    for variable, kind in finding.variables.items():
        table = finding.shares(variable)
        if set(table["topic"]) != set(brief.model.topic_numbers_):
            raise InputError("The topics have changed since these effects were estimated. Estimate them again.")
        draw = _by_group if kind == "group" else _along
        yield _name(stem, variable), list(draw(table, variable, brief, interval))
        if kind == "group":
            contrasts = finding.contrasts(variable).groupby(["value", "against"], sort=False, observed=True)
            for (value, against), rows in list(contrasts) if len(contrasts) <= _MOST_CONTRASTS else ():
                title = f"{variable}: {value} less {against}"
                yield _name(stem, variable, value, against), list(_differences(rows, title, brief, finding.level))


def _along(table: pd.DataFrame, variable: str, brief: Brief, interval: str) -> Iterator[Figure]:
    def draw(axes: Axes, place: int) -> None:
        own = _of_topic(table, brief, place)
        x = own.iloc[:, 2].to_numpy()
        paper.band(axes, x, *own[["estimate", "low", "high"]].to_numpy().T)
        if x.dtype.kind == "M":
            axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=5))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(dates))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=np.ptp(x) > 3))
            axes.ticklabel_format(axis="x", useOffset=False)

    return paper.panels(brief, (2.1, 1.18), draw, f"Each topic’s expected share by {variable}, with its {interval}.")


def _by_group(table: pd.DataFrame, variable: str, brief: Brief, interval: str) -> Iterator[Figure]:
    groups = table.iloc[:, 2].unique()[:_MOST_GROUPS]
    if len(groups) > 3:
        return _many_groups(table, variable, brief, interval, groups)
    return _few_groups(table, variable, brief, interval, groups)


def _few_groups(table: pd.DataFrame, variable: str, brief: Brief, interval: str, groups: Any) -> Iterator[Figure]:
    line = 0.06 + 0.06 * len(groups)
    for page in paper.pages(brief.places, int((PAGE_HEIGHT - 0.9) / line)):
        with paper.listed(brief, page, line, margin=0.9) as axes:
            handles = []
            for number, group in enumerate(groups):
                own = table[table.iloc[:, 2] == group].set_index("topic").loc[brief.model.topic_numbers_[page]]
                rows = np.arange(len(page)) + 0.7 * ((number + 0.5) / len(groups) - 0.5)
                axes.hlines(rows, own["low"], own["high"], color=COLOURS[number], linewidth=0.9)
                handles += axes.plot(own["estimate"], rows, MARKERS[number], color=COLOURS[number], markersize=3)
            axes.set(xlim=(0, 1.03 * table["high"].max()), xlabel=f"Expected share, with its {interval}")
            paper.as_percent(axes.xaxis)
            names = [paper.fitted(group, brief.width / 4) for group in groups]
            title = paper.fitted(variable, brief.width / 2)
            axes.figure.legend(handles, names, title=title, loc="outside upper right", ncols=len(groups))
        yield axes.figure


def _many_groups(table: pd.DataFrame, variable: str, brief: Brief, interval: str, groups: Any) -> Iterator[Figure]:
    def draw(axes: Axes, place: int) -> None:
        own, rows = _of_topic(table, brief, place).iloc[: len(groups)], np.arange(len(groups))
        axes.hlines(rows, own["low"], own["high"], color=COLOURS[0], linewidth=0.9)
        axes.plot(own["estimate"], rows, "o", color=COLOURS[0], markersize=3)
        axes.set_yticks(rows, [paper.fitted(group, 0.9) for group in groups], size=6.5)
        axes.set(xlim=(0, None), ylim=(len(groups) - 0.4, -0.6))
        paper.as_percent(axes.xaxis, 3)

    cut = f" These are the first {_MOST_GROUPS} groups." * (table.iloc[:, 2].nunique() > _MOST_GROUPS)
    caption = f"Each topic’s expected share by {variable}, with its {interval}.{cut}"
    return paper.panels(brief, (2.1, 0.11 * len(groups) + 0.55), draw, caption)


def _differences(table: pd.DataFrame, title: str, brief: Brief, level: float) -> Iterator[Figure]:
    table = table.set_index("topic").loc[brief.model.topic_numbers_].reset_index()
    order = sorted(brief.places, key=lambda place: -table["estimate"][place])
    reach = 1.05 * table.loc[order, ["low", "high"]].abs().max(axis=None)
    for page in paper.pages(order, int(PAGE_HEIGHT / LINE) - 7):
        with paper.listed(brief, page, margin=1) as axes:
            own, rows = table.iloc[page], np.arange(len(page))
            is_clear = (own["p_corrected"] < 1 - level).to_numpy()
            axes.hlines(rows, own["low"], own["high"], color=np.where(is_clear, COLOURS[0], FAINT), linewidth=0.9)
            axes.plot(own["estimate"][is_clear], rows[is_clear], "o", color=COLOURS[0])
            axes.plot(own["estimate"][~is_clear], rows[~is_clear], "o", color=FAINT, markerfacecolor="white")
            axes.axvline(0, color=paper.INK, linewidth=0.6, zorder=1.9)
            axes.set(title=paper.fitted(title, 0.5 * brief.width, 2), xlabel="Difference in percentage points")
            axes.set_xlim((-reach, reach) if reach > 0 else None)
            paper.as_percent(axes.xaxis, sign="")
            caption = f"Lines: {100 * level:g}% intervals. Filled: significant after correcting for the many topics."
            axes.figure.supxlabel(paper.fitted(caption, brief.width, 2), color=FAINT)
        yield axes.figure


def _of_topic(table: pd.DataFrame, brief: Brief, place: int) -> pd.DataFrame:
    return table[table["topic"] == brief.model.topic_numbers_[place]]


def _name(*parts: Any) -> str:
    """A name for a file on any system."""
    return "-".join(re.sub(r"\W+", "_", str(part).lower())[:20].strip("_") or "_" for part in parts)
