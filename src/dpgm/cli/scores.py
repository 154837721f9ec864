"""Scores, each printed with its units and what it means."""

import math
from collections.abc import Iterable, Mapping
from typing import Any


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
