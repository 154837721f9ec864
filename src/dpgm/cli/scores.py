"""Scores, each printed with its units and what it means."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from dpgm.cli import display


def print_scores(
    scores: Mapping[str, Any], meanings: Mapping[str, tuple[str, str]], remarks: Iterable[str] = ()
) -> None:
    """Print those `scores` that have `meanings`: a format, and words that may quote other scores in braces."""
    shown = [name for name in meanings if name in scores]
    for name in shown:
        form, meaning = meanings[name]
        if math.isnan(scores[name]):
            print(f"{name:{max(map(len, shown))}} {'-':>9}  too little to tell from")
        else:
            print(f"{name:{max(map(len, shown))}} {scores[name]:9{form}}  {meaning.format(**scores)}")
    for remark in remarks:
        print(remark)


def flattery(held_out: bool, number: int, noun: str = "row") -> list[str]:
    """The remark on scores of the data that were fitted."""
    these = display.counted(number, noun)
    remark = f"The model was fitted on these {these}, so they flatter it. Name held-out ones for fair scores."
    return [] if held_out else [remark]
