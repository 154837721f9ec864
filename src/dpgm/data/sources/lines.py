"""Text files with a record a line or a paragraph, and MALLET's lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, islice, pairwise

import numpy as np

from dpgm.data import lazy
from dpgm.data.sources.content import Content
from dpgm.data.sources.table import Table, tidy

MALLET_COLUMNS = ("id", "label", "text")
_SAMPLE_LINES = 2000


def read_text(content: Content) -> Table:
    """Read a text file that is not a table."""
    sample = [line.strip() for line in islice(content.open(), _SAMPLE_LINES)]
    if _is_mallet(sample):
        return read_mallet(content)
    if not _is_wrapped(sample):
        return read_lines(content)
    content.job.warnings.append(
        f"{content.name} has wrapped lines, so each paragraph is a document. For one a line, give --format lines."
    )
    runs = groupby(map(tidy, content.lines()), bool)
    return Table(content.name, {"text": _column(("\n".join(lines) for is_filled, lines in runs if is_filled), content)})


def _column(cells: Iterable[str], content: Content) -> Sequence[str]:
    return lazy.gathered(map(list, content.batches(cells)))


def _is_mallet(lines: list[str]) -> bool:
    """Do the lines start with a code that never repeats, and then a label that does, set off by spaces?"""
    rows = [line.split(None, 2) for line in lines if line]
    if len(rows) < 3 or not all(len(row) > 1 and re.search(r"\d|[/_]", row[0]) for row in rows):
        return False
    labels = Counter(row[1] for row in rows)
    return len({row[0] for row in rows}) == len(rows) and 3 * list(labels.values()).count(1) <= len(labels)


def _is_wrapped(lines: list[str]) -> bool:
    """As in a book: lines run to a margin and break off in mid-sentence, and sentences end before empty lines."""
    inner = [line for line, following in pairwise(lines) if line and following]
    last = [line for line, following in pairwise(lines) if line and not following]
    if not inner or 50 * len(last) < len(inner):
        return False
    margin = sorted(map(len, inner))[len(inner) * 9 // 10]
    stop = re.compile(r"[.!?:]\W{0,3}$")
    broken = sum(len(line) > 0.75 * margin and not stop.search(line) for line in inner)
    return 40 < margin < 130 and 2 * broken > len(inner) and 2 * len(list(filter(stop.search, last))) > len(last)


def read_mallet(content: Content) -> Table:
    columns = lazy.Columns()
    for lines in content.batches(filter(str.strip, content.lines())):
        rows = [[*line.split("\t" if line.count("\t") > 1 else None, 2), "", ""] for line in lines]
        columns.add({name: [tidy(row[i]) for row in rows] for i, name in enumerate(MALLET_COLUMNS)}, len(rows))
    return Table(content.name, columns.finish(), "text")


def read_lines(content: Content) -> Table:
    """Read a document a line. An empty line keeps its row, unless empty lines are how the file spaces its text."""
    lines = _column(map(tidy, content.lines()), content)
    filled = np.flatnonzero(lazy.lengths(lines))
    n_lines = int(filled.max(initial=-1)) + 1
    rows = filled if 3 * (n_lines - len(filled)) >= n_lines > 3 else np.arange(n_lines)
    return Table(content.name, {"text": lines if len(rows) == len(lines) else lazy.taken(lines, rows)})
