"""The section on effects: differences between groups, the groups' own words, and shares along a number or a date."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from dpgm.analysis.effects.summary import Summary, column_for, label
from dpgm.errors import InputError
from dpgm.report.axis import Axis
from dpgm.report.findings import Section
from dpgm.report.text import clip, percent
from dpgm.report.topics import Topics

# A comparison shows its clear differences, or at least so many, and the others fold away.
_LEAST_ROWS, _MOST_ROWS = 8, 30
_MOST_GROUPS, _ROWS_A_GROUP = 30, 6
_WORDS, _LEAST_Z = 6, 2.0
_MOST_POINTS = 30_000
_HUES = (2, 7, 11, 4, 8, 0, 6, 10)


def section(finding: Any, topics: Topics, excerpts: bool) -> Section:
    summary: Summary = finding.summary
    if any(not set(frame["topic"]) <= set(topics.numbers) for frame in summary.frames.values()):
        raise InputError("The topics have changed since these effects were estimated. Estimate them again.")
    parts = [_Variable(summary, name, excerpts).part() for name in summary.variables]
    context = {"summary": summary, "parts": parts, "level": f"{100 * summary.level:g}%"}
    title = summary.settings["name"].capitalize() if summary.settings["name"] else "Effects"
    return Section("effects", title, context, styles=["effects"])


class _Variable:
    def __init__(self, summary: Summary, name: str, excerpts: bool) -> None:
        self.summary, self.name, self.excerpts, self.column = summary, name, excerpts, column_for(name)
        self.shares, self.contrasts = summary.shares(name), summary.contrasts(name)
        self.contrasts["is_clear"] = self.contrasts["p_corrected"] < 1 - summary.level

    def part(self) -> dict[str, Any]:
        known = self.contrasts.dropna(subset="estimate")
        is_range = self.summary.variables[self.name] != "group" and self.shares[self.column].nunique() > 2
        splits = [by for kind, name, by in self.summary.frames if (kind, name) == ("shares", self.name) and by]
        is_chosen = (self.summary.settings["contrast"] or [None])[0] == self.name
        is_pair = self.contrasts["value"].nunique() == 1
        return {
            "name": clip(self.name, 80),
            "is_open": known.empty,
            "pair": self._pair(known) if is_pair and len(known) and (is_chosen or not is_range) else None,
            "groups": None if is_pair else self._groups(known),
            "words": self._words() if ("words", self.name, "") in self.summary.frames else None,
            "curves": [self._curves(by) for by in splits or [""]] if is_range else [],
        }

    def _label(self, value: Any, variable: str | None = None) -> str:
        """A group's name is a cell of the user's table, and may be a person's."""
        groups = list(self.summary.facts["groups"].get(variable or self.name, ()))
        return clip(label(value), 60) if self.excerpts or value not in groups else f"group {groups.index(value) + 1}"

    def _pair(self, frame: pd.DataFrame) -> dict[str, Any]:
        sides = frame["value"].iloc[0], frame["against"].iloc[0]
        shares = [self.shares[self.shares[self.column] == side].set_index("topic")["estimate"] for side in sides]
        n_clear = int(frame["is_clear"].sum())
        first = frame.nsmallest(int(np.clip(n_clear, _LEAST_ROWS, _MOST_ROWS)), "p").index
        reach = _reach(frame)
        rows, rest = (_rows(part, reach, shares) for part in (frame.loc[first], frame.drop(first)))
        return {"sides": [self._label(side) for side in sides], "n_clear": n_clear, "rows": rows, "rest": rest}

    def _groups(self, frame: pd.DataFrame) -> dict[str, Any]:
        sizes, clear = self.summary.facts["groups"][self.name], frame[frame["is_clear"]]
        largest, reach = set(sorted(sizes, key=sizes.get, reverse=True)[:_MOST_GROUPS]), _reach(clear)
        listed = []
        for group in (group for group in sizes if group in largest):
            own = clear[clear["value"] == group]
            shares = self.shares[self.shares[self.column] == group].set_index("topic")["estimate"]
            rows = _rows(own.loc[own["estimate"].abs().nlargest(_ROWS_A_GROUP).index], reach, [shares])
            listed.append({"name": self._label(group), "documents": sizes[group], "n_clear": len(own), "rows": rows})
        return {"listed": listed, "n_more": len(sizes) - len(listed)}

    def _words(self) -> dict[str, Any]:
        """The words that each group leans to, in the topics where that is clearest."""
        frame = self.summary.words(self.name)
        frame = frame.assign(is_clear=frame["p_corrected"] < 1 - self.summary.level)[frame["z"] >= _LEAST_Z]
        # Among many groups, some word always leans by chance.
        if frame[self.column].nunique() > 2:
            frame = frame[frame.groupby(["topic", self.column])["is_clear"].transform("any")]
        ranks = frame.groupby("topic").agg(n_clear=("is_clear", "sum"), z=("z", "max"))
        n_clear = int(np.count_nonzero(ranks["n_clear"]))
        topics = ranks.nlargest(int(np.clip(n_clear, _LEAST_ROWS + 1, _MOST_ROWS)), ["n_clear", "z"]).index
        listed = {
            topic: [
                (self._label(group), list(zip(own["word"].map(clip), own["is_clear"], strict=True))[:_WORDS])
                for group, own in frame[frame["topic"] == topic].groupby(self.column, sort=False)
            ]
            for topic in topics
        }
        return {"topics": listed, "n_clear": n_clear}

    def _curves(self, by: str) -> dict[str, Any] | None:
        frame = self.summary.shares(self.name, by=by).dropna(subset="estimate")
        if frame[self.column].nunique() < 2:
            return None
        axis = _axis(values := np.unique(frame[self.column]))
        frame["x"] = 10 * axis.x[np.searchsorted(values, frame[self.column].to_numpy())]
        frame["group"], groups = pd.factorize(frame[column_for(by)]) if by else (0, [])
        # A topic changes clearly where one level line cannot fit inside a band.
        ends = frame.groupby(["topic", "group"]).agg(low=("low", "max"), high=("high", "min"))
        changes = (ends["low"] - ends["high"]).groupby("topic").max().sort_values(ascending=False, kind="stable")
        shown = changes.index[: max(1, _MOST_POINTS * len(changes) // (3 * len(frame)))]
        return {
            "by": clip(by, 80),
            "legend": [(self._label(group, by), hue) for group, hue in zip(groups, _HUES, strict=False)],
            "ticks": axis.ticks(30),
            "charts": {topic: _chart(frame[frame["topic"] == topic], bool(by)) for topic in shown},
            "n_more": len(changes) - len(shown),
        }


def _reach(frame: pd.DataFrame) -> float:
    """Half the width of a chart of differences. A few very wide intervals must not squeeze the rest."""
    ends, sizes = frame[["low", "high"]].abs().to_numpy(), frame["estimate"].abs().to_numpy()
    return float(min(ends.max(initial=0), 2.5 * sizes.max(initial=0))) or 1.0


def _rows(frame: pd.DataFrame, reach: float, shares: list[pd.Series]) -> list[dict[str, Any]]:
    def points(difference: float) -> str:
        return f"{100 * difference:+.{1 if reach > 0.02 else 2}f}".replace("-", "−")

    return [
        {
            "topic": row.topic,
            "is_clear": row.is_clear,
            "shares": ["" if np.isnan(share := own.get(row.topic, np.nan)) else percent(share) for own in shares],
            "difference": points(row.estimate),
            "interval": f"{points(row.low)} to {points(row.high)}",
            "x": np.clip(50 + 48 * np.array([row.low, row.estimate, row.high]) / reach, 0, 100).round(1).tolist(),
        }
        for row in frame.sort_values("estimate", ascending=False).itertuples()
    ]


def _axis(values: np.ndarray) -> Axis:
    """The page's axis of time serves any rising numbers."""
    places = values.astype("datetime64[s]").astype(np.int64) if values.dtype.kind == "M" else values
    ones, labels = np.ones(len(values), int), [label(value) for value in values]
    parts = {"period_counts_": ones, "period_is_stray_": ones == 0, "period_labels_": labels}
    return Axis(SimpleNamespace(periods_=values, period_positions_=places, **parts))


def _chart(frame: pd.DataFrame, has_groups: bool) -> dict[str, Any]:
    """One topic's curves, as paths in a box of 1000 by 100."""
    top = min(frame["high"].max(), 1.5 * frame["estimate"].max()) or 1

    def path(x: Any, shares: Any) -> str:
        heights = 100 - 96 * np.minimum(np.asarray(shares) / top, 1.04)
        return "M" + " ".join(f"{a:.0f} {b:.0f}" for a, b in zip(x, heights, strict=True))

    curves = [
        {
            "hue": _HUES[group] if has_groups else None,
            "line": path(own["x"], own["estimate"]),
            "band": path([*own["x"], *own["x"][::-1]], [*own["high"], *own["low"][::-1]]),
        }
        for group, own in frame.groupby("group")
    ]
    return {"curves": curves, "range": f"{percent(frame['estimate'].min())} to {percent(frame['estimate'].max())}"}
