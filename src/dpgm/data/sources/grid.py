"""From rows of cells, as a delimited file or a sheet holds them, to a table: where its header is, if it has one."""

import re
from collections.abc import Iterable
from itertools import chain, compress, islice, pairwise, zip_longest
from statistics import median_high

from dpgm.data import lazy
from dpgm.data.sources.columns import COMMON_NAMES, MISSING
from dpgm.data.sources.job import Job, as_list, listing
from dpgm.data.sources.table import Table, distinct_names, name_key, tidy

Row = list[str]

# A number, a date or a code such as doc12.
_VALUE = re.compile(r"[-+#]?\.?\d[\d\s.,:/TZ+-]*([eE][-+]?\d+)?|[^\s\d]{1,12}\d[\d_.-]*")
_CODE = re.compile(r"(?=.{0,80}\d)[\w-]{6,80}", re.A)  # such as a UUID
_PREAMBLE_ROWS = 30
SAMPLE_ROWS = 200


def is_value(cell: str) -> bool:
    return len(cell) < 40 and bool(_VALUE.fullmatch(cell.strip()))


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def find_header(rows: list[Row], job: Job) -> tuple[int | None, int]:
    """Return the index of the row of column names, if there is one, and the weight of the evidence for it.

    Only a title or notes may stand above it: rows emptier than the table's, or set off by an empty row.
    """
    rows = rows[:SAMPLE_ROWS]
    sizes = [filled(row) for row in rows]
    if job.options.header is False or not any(sizes):
        return None, 0
    usual = median_high(size for size in sizes if size)
    first_full = next(index for index, size in enumerate(sizes) if size >= usual)
    asked = {name_key(name) for name in as_list(job.options.text) + as_list(job.options.time) + as_list(job.options.id)}
    known = COMMON_NAMES | {name for name in asked if not name.isdecimal()}
    evidence = {}
    for index, row in enumerate(rows[:_PREAMBLE_ROWS]):
        is_set_off = index > first_full and not sizes[index - 1] and sum(name_key(cell) in known for cell in row[:500])
        is_title = sizes[index] == 1 < usual and row[0].strip() and name_key(row[0]) not in known
        if sizes[index] and not is_title and (index <= first_full or is_set_off):
            below = zip_longest(*(cells[:500] for cells in rows[index + 1 : index + 51]), fillvalue="")
            evidence[index] = sum(
                _evidence(name.strip(), [cell.strip() for cell in cells or () if cell.strip() not in MISSING], known)
                for name, cells in zip_longest(row[:500], below, fillvalue="")
            )
    if (first := [cell for cell in rows[0] if cell]) and first == list(map(str, range(len(first)))):  # from pandas
        evidence[0] = 5
    best = max(evidence, key=lambda index: (evidence[index], sizes[index]), default=first_full)
    if evidence.get(best, 0) > 0:
        return best, evidence[best]
    return (first_full if job.options.header else None), 0


def _evidence(name: str, cells: list[str], known: frozenset[str]) -> int:
    """Weigh whether `name` names the cells below it (positive) or is one of them (negative)."""
    if name in MISSING:
        return 0
    key = name_key(name[:200])
    if key in known:
        return 0 if cells.count(name) > 1 else 5
    if not cells:
        return 0
    if 2 * sum(map(is_value, cells)) > len(cells):
        same_kind = is_value(name) and any(cell[0].isalpha() == name[0].isalpha() for cell in cells)
        return -3 if same_kind else 0 if any(map(str.isdigit, name)) and " " in name else 3
    if len(cells) > 2 and not any(map(str.isdigit, name)) and all(map(_CODE.fullmatch, cells)):
        return 2
    if name in cells or len(name) > 300:
        return -3
    if name.endswith((".", "!", "。")):
        return -1
    if re.fullmatch(r"[^.!?]+\?", name) and not any(cell.endswith("?") for cell in cells):  # a survey's question
        return 1
    is_short = len(name.split()) <= 3 and 2 * len(name) < median_high(map(len, cells))
    return int(is_short or (name.isascii() and name.isidentifier() and all(" " in cell for cell in cells)))


def first_record(rows: list[Row], header: int | None) -> int:
    """Return the index of the row after the header; without one, after the lines of a title."""
    if header is not None:
        return header + 1
    start = next((index for index, row in enumerate(rows[:_PREAMBLE_ROWS]) if filled(row) > 1), 0)
    is_title = all(not row or " " in row[0].strip() for row in rows[:start])
    return start if start and is_title and len(rows[start - 1]) <= 1 else 0


def grid_table(rows: list[Row], name: str, job: Job, later: Iterable[list[Row]] = ()) -> Table:
    """Make a table of the records among the rows, without the empty rows and the empty unnamed columns.

    The `later` batches of rows are taken to be laid out like the first.
    """
    header, evidence = find_header(rows, job)
    start = first_record(rows, header)
    names = [] if header is None else rows[header]
    if names and evidence < 3 and job.options.header is None:
        job.warnings.append(
            f"{name}: the row {listing(names)} was taken for column names. If it is a record, give --no-header."
        )
    # An empty cell alone on its line was written on purpose, in quotes: it is a record of a one-column table.
    keep_empty = len(names) <= 1 and all(len(row) <= 1 for row in rows)

    def records(batch: Iterable[Row]) -> list[Row]:
        return [row for row in batch if any(row) or (row and keep_empty)]

    first = records(islice(rows, start, None))
    if first and not names and job.options.header is None and not any(map(is_value, first[0])):
        job.warnings.append(f"{name}: the first row was read as a record. If it names the columns, give --header.")
    extras = [row for row in rows[: start - bool(names)] if row] + _remove_rest_of_header(first, names)
    columns, guarded = lazy.Columns(lambda count: job.expansion.add_cells(count, name)), set()
    for body, following in pairwise(chain([first], filter(None, map(records, later)), [[]])):
        extras += _remove_extras(body, names, is_last=not following)
        width = max(map(len, [names, *body]))
        job.expansion.add_cells(width * len(body) - sum(map(len, body)), name)
        batch = {}
        for index in range(width):
            cells = [tidy(row[index]) if index < len(row) else "" for row in body]
            if body is first and any(cell.startswith('="') for cell in cells[:SAMPLE_ROWS]):
                guarded.add(index)  # how exports keep Excel from dropping zeros
            batch[index] = [re.sub(r'^="([^"]*)"$', r"\1", cell) for cell in cells] if index in guarded else cells
        columns.add(batch, len(body))
    if extras:
        shown = listing((f'"{" ".join(row).strip()}"' for row in extras), 3)
        job.warnings.append(f"{name}: rows that are not records were left out: {shown}.")
    found = columns.finish()
    names = names + [""] * (len(found) - len(names))
    named = zip(names, distinct_names(names), found.values(), strict=True)
    return Table(name, {column: cells for given, column, cells in named if given.strip() or any(cells)})


def _continues_header(row: Row, names: Row) -> bool:
    """Is this a row of units, or the second header of a workbook from Qualtrics or a file from SurveyMonkey?"""
    return (
        all(re.fullmatch(r"-?|\(.{1,15}\)|\[.{1,15}\]", cell.strip()) for cell in row)
        or (names[0], row[0]) in (("StartDate", "Start Date"), ("V1", "ResponseID"))
        or (not row[0] and "Open-Ended Response" in row)
    )


def _remove_rest_of_header(body: list[Row], names: Row) -> list[Row]:
    if len(names) <= 1 or not body:
        return []
    is_qualtrics = len(body) > 1 and body[1][0].startswith('{"ImportId"')
    return [body.pop(0) for _ in range(2 if is_qualtrics else _continues_header(body[0], names))]


def _remove_extras(body: list[Row], names: Row, *, is_last: bool) -> list[Row]:
    """Remove and return the header's repeats where files were joined, and a last row of totals."""
    extras: list[Row] = []
    if len(names) > 1:
        # A repeat may begin with a byte-order mark, which also keeps its first cell's quotes from being read.
        repeats = [row[1:] == names[1:] and row[0].strip('\ufeff"') == names[0] for row in body]
        extras += compress(body, repeats)
        body[:] = [row for row, is_repeat in zip(body, repeats, strict=True) if not is_repeat]
    label, *sums = [cell.strip() for row in body[-1:] for cell in row if cell.strip()] or [""]
    if is_last and sums and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", label) and all(map(is_value, sums)):
        extras.append(body.pop())
    return extras
