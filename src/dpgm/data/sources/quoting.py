"""From the lines of a delimited file to its rows: by the CSV standard, unless its quotes make sense only as text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from dpgm.data.sources import limits
from dpgm.data.sources.content import Content
from dpgm.data.sources.grid import Row, is_value
from dpgm.errors import InputError

Numbered = tuple[int, Row]  # a row with the number of its first line


class _ShortLineError(Exception):
    """Some line is no whole row."""


class _Parse:
    """One way to read a file, which has been tried to its end. A large file is parsed again for each later use."""

    def __init__(self, parse: Callable[[], Iterator[Numbered]], content: Content) -> None:
        self._parse, self._kept = parse, None if content.is_mapped else list(parse())
        rows = iter(self)
        self.first_of_several_lines = next((line for line, row in rows if any("\n" in cell for cell in row)), None)
        for _ in rows if self._kept is None else ():
            pass

    def __iter__(self) -> Iterator[Numbered]:
        return self._parse() if self._kept is None else iter(self._kept)


def reader(lines: Iterable[str], delimiter: str, *, strict: bool = True, escape: str | None = None) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_CHARACTERS))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict, escapechar=escape)


def parse(content: Content, delimiter: str) -> Iterable[Numbered]:
    try:
        rows = _Parse(partial(_quoted, content, delimiter), content)
    except limits.LimitError:
        raise
    except InputError:
        if any('\\"' in line for line in content.open()):
            with suppress(InputError):
                return _Parse(partial(_quoted, content, delimiter, escape="\\"), content)
        if not (by_line := _by_line(content, delimiter)):
            raise
        if delimiter != "\t":  # files with tabs seldom use quotes at all
            content.job.warnings.append(f"{content.name} has stray quotes, so each line was read as one row.")
        return by_line
    # Two stray quotes can be valid CSV and swallow the rows between them. Then every line is a whole row.
    line = rows.first_of_several_lines
    if line is None or not (by_line := _by_line(content, delimiter)):
        return rows
    width = Counter(len(row) for _, row in rows if row).most_common(1)[0][0]
    if width == 1 or not all(len(row) >= width and row[0] for _, row in islice(by_line, line - 1, None) if row):
        return rows
    if delimiter == "\t":
        content.job.warnings.append(f"{content.name}, line {line:,}: a quote that stays open was read as text.")
        return by_line
    if all(is_value(row[0]) for _, row in islice(by_line, line, None) if row):
        content.job.warnings.append(
            f"{content.name}, line {line:,}: a quoted cell runs over lines that look like rows. "
            "If they are, remove the stray quote."
        )
    return rows


def _quoted(content: Content, delimiter: str, escape: str | None = None) -> Iterator[Numbered]:
    rows, line = reader(content.lines(), delimiter, escape=escape), 1
    has_empty_cells = cache(lambda: bool(re.search(rb'"\0?"', content.buffer)))  # or else [""] is a line of spaces
    try:
        for row in rows:
            yield line, row if row != [""] or has_empty_cells() else []
            line = rows.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.long_document(f"{content.name}, line {line:,},") from None
        raise InputError(
            f"{content.name}, line {line:,}: a cell opens with a quote that does not close at its end, so the rows "
            'cannot be told apart. Put the whole cell in quotes, and write each quote within it as "".'
        ) from None


def _by_line(content: Content, delimiter: str) -> _Parse | None:
    """Take each line for a row, with stray quotes as text. Return nothing if some line is then short of cells."""
    end = re.escape(delimiter)
    cell = re.compile(rf'{end}(?: *+"((?>[^"]|"")*+)"(?={end}|$)|([^{end}]*))')

    def rows() -> Iterator[Numbered]:
        width = 0
        for number, line in enumerate(content.lines(), 1):
            try:
                row = next(reader([line], delimiter)) if line.strip() else []
            except csv.Error:
                found = cell.findall(delimiter + line.rstrip("\n"))
                row = [quoted.replace('""', '"') or bare for quoted, bare in found]
            if row and len(row) < width:
                raise _ShortLineError
            width = width or (len(row) if len(row) > 1 else 0)
            yield number, row

    try:
        return _Parse(rows, content)
    except _ShortLineError:
        return None
