"""Text files with a record a line or a paragraph, and MALLET's lines."""

import re
from collections import Counter
from itertools import groupby, islice, pairwise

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
    runs = groupby(map(tidy, content.open()), bool)
    return Table(content.name, {"text": ["\n".join(lines) for is_filled, lines in runs if is_filled]})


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
    lines = filter(str.strip, content.open())
    rows = [[*line.split("\t" if line.count("\t") > 1 else None, 2), "", ""] for line in lines]
    return Table(content.name, {name: [tidy(row[i]) for row in rows] for i, name in enumerate(MALLET_COLUMNS)}, "text")


def read_lines(content: Content) -> Table:
    """Read a document a line. An empty line keeps its row, unless empty lines are how the file spaces its text."""
    lines = [tidy(line) for line in content.open()]
    while lines and not lines[-1]:
        lines.pop()
    if 3 * lines.count("") >= len(lines) > 3:
        lines = [line for line in lines if line]
    return Table(content.name, {"text": lines})
