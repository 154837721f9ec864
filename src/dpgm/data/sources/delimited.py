"""CSV and its kin. No row is dropped, merged or shifted in silence."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from dpgm.data import lazy
from dpgm.data.sources.columns import COMMON_NAMES, TEXT_NAMES, are_codes, count_words
from dpgm.data.sources.content import Content, gather
from dpgm.data.sources.grid import SAMPLE_ROWS, Row, filled, find_header, first_record, grid_table, is_value
from dpgm.data.sources.job import Job, listing
from dpgm.data.sources.lines import MALLET_COLUMNS
from dpgm.data.sources.quoting import parse, reader
from dpgm.data.sources.table import Table, name_key
from dpgm.errors import InputError

_DELIMITERS = "\t;,|"  # the first wins a tie: a file with decimal commas splits evenly at those too
_SAMPLE_CHARACTERS = 10_000_000
_DECLARATION = re.compile(r'"?sep=([^"\n])"?\n')  # a first line for Excel


def find_delimiter(content: Content) -> str | None:
    """Return the delimiter that makes the best table, or None if the lines are not split into cells."""
    if given := content.job.options.delimiter:
        given = "\t" if given in ("tab", "\\t") else given
        if len(given) != 1 or given in '"\r\n':
            raise InputError(f"--delimiter must be one character or 'tab', not {given!r}.")
        return given
    sample = _first_rows(content)
    if declared := _DECLARATION.match(sample):
        return declared[1]
    if re.match(r'"[\w.]+"( "[\w.]+")+\n', sample):  # the header of R's write.table
        return " "
    scores = {delimiter: _score(sample, delimiter, content) for delimiter in _DELIMITERS if delimiter in sample}
    return max((delimiter for delimiter in scores if scores[delimiter]), key=scores.__getitem__, default=None)


def _first_rows(content: Content) -> str:
    """Return the start of the text, up to a line end outside quotes: a cell may hold a whole book."""
    lines, rows, quotes, size = [], 0, 0, 0
    for line in content.open():
        lines.append(line[:_SAMPLE_CHARACTERS])
        quotes, size = quotes + line.count('"'), size + len(line)
        rows += quotes % 2 == 0
        if size > _SAMPLE_CHARACTERS or (quotes % 2 == 0 and rows >= (SAMPLE_ROWS if size < 500_000 else 10)):
            break
    return "".join(lines)


def _score(sample: str, delimiter: str, content: Content) -> float:
    """Rate a delimiter by how evenly it splits the rows, and by the header it reveals. Zero rules it out."""
    quoted = list(islice(reader(io.StringIO(sample), delimiter, strict=False), SAMPLE_ROWS))
    header, evidence = find_header(quoted, content.job)
    if header is not None and evidence >= 3:
        names, evenness = quoted[header], _evenness(quoted[header:])
        if len(names) > 1 and (evenness > 0.9 or (evidence >= 5 and count_words(names) <= 2 * len(names))):
            return 1 + evenness + min(evidence, 50) / 100
        if len(names) == 1 and evidence >= 5 and _evenness(quoted[header + 1 :]) < 1:
            return 0
    split = [line.split(delimiter) for line in sample.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]]
    evenness = max(_evenness(quoted), _evenness(split) if delimiter == "\t" and _evenness(quoted) else 0)
    if delimiter == "\t":  # prose has tabs only as indents
        return evenness if evenness > 0.5 and any(row[0].strip() for row in split if len(row) > 1) else 0
    # In prose, a comma has words before it and a space after it. One within quotes says nothing.
    spaced = islice(csv.reader(io.StringIO(sample), delimiter=delimiter), SAMPLE_ROWS)
    cut = [row for row in spaced if len(row) > 1]
    is_prose = 2 * sum(row[1][:1] == " " and not is_value(row[0]) for row in cut) > len(cut)
    if evenness <= 0.7 or (is_prose and evidence < 2 and f'"{delimiter} "' not in sample):
        return 0
    # A wrong delimiter leaves the true one's quotes inside its cells.
    return evenness - (0.02 if any(cell.count('"') % 2 for row in quoted for cell in row) else 0.01)


def _evenness(rows: list[Row]) -> float:
    """Return the share of rows that have the commonest number of cells, above one."""
    widths = Counter(len(row) for row in rows if filled(row))
    return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)


def read_delimited(content: Content, delimiter: str | None) -> Table:
    """Read a table; without a delimiter, one of a single column."""
    job, batches = content.job, map(_apart, content.batches(parse(content, delimiter or "\x1f")))
    lines, rows = next(batches)
    if _DECLARATION.match(content.head()):
        rows[0] = []
    header, _ = find_header(rows, job)
    mender = _Mender(rows, lines, header, delimiter, content)
    n_warnings = len(job.warnings)
    table = grid_table(rows, content.name, job, (mender.mend(*batch) for batch in batches))
    job.warnings[n_warnings:n_warnings] = mender.warnings()
    may_be_mallet = header is None and delimiter == "\t" and len(table.columns) == 3
    if may_be_mallet and are_codes(next(iter(table.columns.values()))) and _ends_with_text(rows, 3):
        return Table(content.name, dict(zip(MALLET_COLUMNS, table.columns.values(), strict=True)))
    return table


def _apart(batch: Iterable[tuple[int, Row]]) -> tuple[list[int], list[Row]]:
    numbered = list(batch)
    return [line for line, _ in numbered], [
        row if any(map(str.strip, row)) or row == [""] else [] for _, row in numbered
    ]


class _Mender:
    """Mends the rows that have too many cells, where that is safe, and notes those with too few.

    The first batch of rows, which it mends at once, shows what is usual.
    """

    def __init__(
        self, rows: list[Row], lines: list[int], header: int | None, delimiter: str | None, content: Content
    ) -> None:
        self._name, self._delimiter, self._long, self._short = content.name, delimiter, array("q"), array("q")
        start = first_record(rows, header)
        body = [row for row in islice(rows, start, None) if row] if delimiter else []
        widths = Counter(map(len, body))
        commonest = widths.most_common(1)[0][0] if widths else 0
        width = commonest if header is None else len(rows[header])
        if header is not None and set(widths) == {width + 1} and _has_row_names(body, delimiter, content):
            rows[header].insert(0, "")
            width += 1
        self._width, self._usual, self._may_be_pushed = width, max(width, commonest), False
        self._sample, self._is_bare = rows[start : start + SAMPLE_ROWS], header is None and delimiter == "\t"
        self.mend(lines[start:], rows[start:])

    def mend(self, lines: list[int], rows: list[Row]) -> list[Row]:
        width = self._width
        if not (self._delimiter and width):
            return rows
        # An empty cell too many is a stray delimiter, unless it may be the last column's own, pushed along.
        self._may_be_pushed = self._may_be_pushed or any(len(row) == width and not row[-1] for row in rows)
        uneven = [(line, row) for line, row in zip(lines, rows, strict=True) if row and len(row) != width]
        long = [
            (line, row)
            for line, row in uneven
            if any(map(str.strip, row[width:])) or (self._may_be_pushed and len(row) > self._usual and row[width - 1])
        ]
        ends_with_text = bool(long) and _ends_with_text(self._sample, width)
        for line, row in long:
            if not (ends_with_text and (self._is_bare or all(map(is_value, row[: width - 1])))):
                raise InputError(
                    f"{self._name}, line {line:,}, has {len(row)} cells where the table has {width} columns. "
                    f"Put quotes around any cell that holds {self._delimiter!r}."
                )
            row[width - 1 :] = [f"{self._delimiter} ".join(row[width - 1 :])]
        self._long.extend(line for line, _ in long)
        self._short.extend(line for line, row in uneven if len(row) < width)
        return rows

    def warnings(self) -> Iterator[str]:
        if self._long:
            yield (
                f"{self._name}: an unquoted {self._delimiter!r} was kept as part of the last column on line "
                f"{listing(self._long)}."
            )
        if self._short:
            yield (
                f"{self._name}: fewer than {self._width} cells on line {listing(self._short)}; the last ones were "
                "left empty. A text that runs over several lines needs quotes around it."
            )


def _has_row_names(body: list[Row], delimiter: str | None, content: Content) -> bool:
    """R's write.table starts each row with its name, and gives that column no header."""
    is_unique = len({row[0] for row in body}) == len(body)
    return is_unique and any(row[-1] for row in body) and (delimiter == "\t" or content.head(1) == '"')


def _ends_with_text(rows: list[Row], width: int) -> bool:
    sample = rows[:SAMPLE_ROWS]
    before = count_words(cell for row in sample for cell in row[: width - 1])
    return count_words(cell for row in sample for cell in row[width - 1 :]) > before


def has_header(content: Content) -> bool:
    """Is the first line a name such as "text", and so the header of a one-column table?"""
    return name_key(content.head().partition("\n")[0].strip('"')) in TEXT_NAMES


def is_table(content: Content) -> bool:
    """Is the text plainly a table: even rows under a header such as "id;year;text", or tabs on every line?"""
    lines = [line for line in content.head(100_000).split("\n")[:-1] if line.strip()]
    for delimiter in _DELIMITERS if lines else ():
        has_names = any(name_key(name.strip(' "')) in COMMON_NAMES for name in lines[0].split(delimiter))
        if has_names and f"{delimiter} " not in lines[0]:
            rows = list(reader(lines, delimiter, strict=False))
            if len(rows) > 1 and len(rows[0]) > 1 and _evenness(rows) > 0.7:
                return True
    return len(lines) > 1 and all("\t" in line.lstrip() for line in lines)


def split_column(table: Table, job: Job) -> Table:
    """Split a table that lies in one column, as when a spreadsheet opened it with the wrong delimiter."""
    if len(table.columns) != 1 or job.options.delimiter:
        return table
    ((name, cells),) = table.columns.items()
    header = [] if name == "column1" else [name]
    if not re.search("[,;|]", next(chain(header, cells), "")):
        return table
    content = gather(
        ("\n".join([*lines, ""]).encode() for lines in chain([header], lazy.batches(cells))), table.name, job
    )
    content.encoding = "utf-8"
    return read_delimited(content, find_delimiter(content)) if is_table(content) else table
