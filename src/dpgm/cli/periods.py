"""What the commands print of a dynamic model's periods."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, Any

from dpgm.cli.display import Narrator, printable, row_noun

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus

Rows = list[dict[str, Any]]

_MOST_LISTED = 60
_WIDTH = 100


def announce(corpus: Corpus, period: Any, narrator: Narrator) -> None:
    """List the periods that a fit will use, with the documents in each."""
    import numpy as np

    from dpgm.data.periods import Periods
    from dpgm.data.sources.job import listing

    periods, index = Periods.of(corpus.times, period)
    counts = np.bincount(index[(index >= 0) & (np.diff(corpus.counts.indptr) > 0)], minlength=len(periods))
    entries = [f"{label}: {count:,}".replace(" ", "\0") for label, count in zip(periods.labels, counts, strict=True)]
    if (n_unlisted := len(entries) - _MOST_LISTED) > 0:
        middle = slice(_MOST_LISTED // 2, -_MOST_LISTED // 2)
        sizes = f"{counts[middle].min():,} to {counts[middle].max():,}"
        entries[middle] = [f"({n_unlisted:,} more with {sizes}, all in timeline.csv)"]
    unit = "documents" if corpus.parents is None else "passages"
    empty = f", {n_empty:,} of them empty" if (n_empty := np.count_nonzero(counts == 0)) else ""
    narrator.say(f"Periods ({len(periods):,}{empty}), with their {unit}; by {periods.unit}, which --period changes:")
    for line in textwrap.wrap(", ".join(entries), _WIDTH, break_on_hyphens=False):
        narrator.say("  " + line.replace("\0", " "))
    if strays := np.array(periods.labels)[periods.strays].tolist():
        narrator.warn(f"A few dates lie far from all others, and the charts leave them out: {listing(strays)}.")
    if np.count_nonzero(counts) == 1:
        narrator.warn("All the dated documents fall in one period, so nothing can change. Check --time and --period.")


def scores(model: Any, corpus: Corpus, reference: Corpus | None) -> Rows:
    return model.evaluate_periods(corpus, reference=reference).assign(period=model.period_labels_).to_dict("records")


def print_scores(model: Any, rows: Rows) -> None:
    width = _period_width(model)
    print(f"{'Period':{width}}  {row_noun(model).capitalize() + 's':>9}  Perplexity  Coherence  Diversity  Quality")
    for row in rows:
        perplexity = "-" if math.isnan(row["perplexity"]) else f"{row['perplexity']:.1f}"
        words = "{coherence:9.3f}  {diversity:9.3f}  {quality:7.3f}".format(**row)
        print(f"{row['period']:{width}}  {row['documents']:9,}  {perplexity:>10}  {words}")
    print("\nOver all periods:")


def history(model: Any, topic: int, n_words: int) -> Rows:
    """Return one topic's share, interval and words in each period."""
    timeline = model.timeline(n_words)
    rows = timeline[timeline["topic"] == topic].drop(columns=["topic", "name"]).assign(period=model.period_labels_)
    return [row | {"words": row["words"].split(", ")} for row in rows.to_dict("records")]


def print_history(model: Any, topic: int, rows: Rows) -> None:
    """Print a line for each period. The words are given only where they differ from those above."""
    above, lines = None, []
    for row in rows:
        words, above = "" if row["words"] == above else printable(", ".join(row["words"])), row["words"]
        lines.append("{documents:9,} {share:6.1%}  {low:5.1%} to {high:5.1%}  ".format(**row) + words)
    _print_by_period(model, topic, f"{row_noun(model).capitalize() + 's':>9}  Share    90% interval  Words", lines)


def changes(model: Any, topic: int, n_words: int) -> dict[str, Rows]:
    """Return the words that rose and fell most in a topic, the greatest change first."""
    rows = model.changing_words(topic, n_words).to_dict("records")
    return {
        "rose": [row for row in rows if row["change"] > 0],
        "fell": [row for row in rows[::-1] if row["change"] < 0],
    }


def print_changes(found: dict[str, Rows], indent: str = "") -> None:
    for direction in ("rose", "fell"):
        words = printable(", ".join(row["word"] for row in found[direction]))
        print(f"{indent}{direction.capitalize()}: {words or '(none)'}")


def print_trajectories(model: Any, topic: int, trajectories: dict[str, list[float]]) -> None:
    lines = [
        f"{share:13.1%}" + "".join(f"  {values[place]:{max(8, len(word))}.3%}" for word, values in trajectories.items())
        for place, share in enumerate(_shares(model, topic))
    ]
    _print_by_period(model, topic, "Topic's share" + "".join(f"  {printable(word):>8}" for word in trajectories), lines)


def _print_by_period(model: Any, topic: int, heading: str, lines: list[str]) -> None:
    """Print a topic's line for each period, and mark the periods that say little about its words."""
    width, is_thin = _period_width(model), _shares(model, topic) * model.period_counts_ < 1
    print(f"{'Period':{width}}   {heading}")
    for label, line, mark in zip(model.period_labels_, lines, is_thin, strict=True):
        print(f"{label:{width}} {'*' if mark else ' '} {line}".rstrip())
    if is_thin.any():
        print(f"* The topic has less than one {row_noun(model)}'s worth of text: other periods shape its words.")


def _shares(model: Any, topic: int) -> Any:
    return model.shares_[:, model.topic_numbers_.tolist().index(topic)]


def _period_width(model: Any) -> int:
    return max(len("Period"), *map(len, model.period_labels_))
