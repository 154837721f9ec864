"""Excel and OpenDocument workbooks."""

import io
import re
import struct
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

from dpgm.data.sources import limits
from dpgm.data.sources.columns import count_words
from dpgm.data.sources.content import Content, damaged, read_member
from dpgm.data.sources.grid import Row, filled, grid_table, is_value
from dpgm.data.sources.job import as_list, listing
from dpgm.data.sources.table import Table, as_string, name_key, stack
from dpgm.data.sources.zeros import shown_in_xls, with_shown_zeros
from dpgm.errors import InputError

_GROWTH = 15
_SHEET = re.compile(r"content\.xml|xl/worksheets/[^/]+\.(xml|bin)")
_XLSX_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>/]*+><[^/]')
_XLS_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00(..\0\0..[\0\1]\0.\0.[\0\1])\0\0", re.S)  # rows, then columns
# A record's kind and size, each in bytes of seven bits. Kind 0 opens a row, and kinds 2 to 11 are cells with values.
_XLSB_RECORD = re.compile(rb"([\x80-\xff]?.)([\x80-\xff]{0,3}.)", re.S)
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(?![\w-])([^<>]*+)>")
_ODS_REPEATS = re.compile(rb"-repeated=.(\d{1,18})")


def read_workbook(content: Content) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content.whole(_GROWTH, "Save it as CSV, which is read in parts.")
    most_cells = max(limits.SHEET_CELLS, limits.SHEET_CELLS_PER_BYTE * len(content.data))
    archive = content.open_zip() if content.starts_with(b"PK") else None
    names = filter(_SHEET.fullmatch, archive.namelist()) if archive else ()
    parts = {name: read_member(archive, name, content.name) for name in names if archive}
    if sum(_spans(parts) if archive else _xls_spans(content.data)) > most_cells:
        raise _vast_sheet(content)
    job, sheets, margins = content.job, {}, {}
    data = (archive and with_shown_zeros(archive, parts, content.name)) or content.data
    del parts
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        for name in _named_sheets(book.sheet_names, visible, content) or visible:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.height * sheet.width > most_cells:
                raise _vast_sheet(content)
            cells, margins[name] = sheet.iter_rows() if sheet.height else (), sheet.start[1] if sheet.start else 0
            sheets[name] = [list(map(_sheet_cell, row)) if row.count("") < len(row) else [] for row in cells]
    except BaseException as error:
        # Some damage makes calamine panic, which is no Exception and has no class to import.
        if not isinstance(error, CalamineError | OSError) and type(error).__name__ != "PanicException":
            raise
        if "limit exceeded" in str(error):  # calamine's own, which is higher
            raise _vast_sheet(content) from None
        raise damaged(content.name, error) from error
    if not archive:
        _show_zeros(sheets, margins, content)
    if len(sheets) > 1 and not job.options.sheet:
        sheets = _main_sheet(sheets, content)
    tables = []
    for name, rows in sheets.items():
        tables.append(grid_table([row if any(row) else [] for row in rows], content.name, job))
        tables[-1].name = name if len(sheets) > 1 else content.name
    return stack(tables, content.name, job, origin="sheet")


def _show_zeros(sheets: dict[str, list[Row]], margins: dict[str, int], content: Content) -> None:
    """`margins` are the empty columns at the left, which calamine leaves out."""
    try:
        for (name, row, column), shown in shown_in_xls(content.data, list(sheets)).items():
            sheets[name][row][column - margins[name]] = shown
    except Exception:  # xlrd raises errors of every kind
        content.job.note(content.name, "its number formats cannot be read, so an id such as 007 may lack its zeros.")


def _spans(parts: dict[str, bytes]) -> Iterator[int]:
    """Count each sheet's cells out to its farthest value, since calamine sets memory aside for them all."""
    for name, xml in parts.items():
        if name == "content.xml":
            yield from _ods_spans(xml)
        elif name.endswith(".bin"):
            yield _xlsb_span(xml)
        elif cells := _XLSX_FILLED_CELL.findall(xml):
            last = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
            width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))
            yield width * int(cells[-1][1])


def _xlsb_span(data: bytes) -> int:
    at = row = height = width = 0
    while record := _XLSB_RECORD.match(data, at):
        kind, place = record[1][0], int.from_bytes(data[record.end() : record.end() + 4], "little")
        if kind == 0:
            row = place
        elif 2 <= kind <= 11:
            height, width = max(height, row + 1), max(width, place + 1)
        at = record.end() + sum((byte & 127) << 7 * power for power, byte in enumerate(record[2]))
    return height * width


def _xls_spans(data: bytes) -> Iterator[int]:
    for record in _XLS_DIMENSIONS.findall(data):
        top, bottom, left, right = struct.unpack("<IIHH", record)
        yield max(0, bottom - top) * max(0, right - left)


def _ods_spans(xml: bytes) -> Iterator[int]:
    row = column = height = width = 0
    for tag, attributes in map(re.Match.groups, _ODS_TAG.finditer(xml)):
        repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
        if tag == b"table":
            yield height * width
            row = height = width = 0
        elif tag == b"table-row":
            row, column = row + repeats, 0
        else:
            column += repeats
            if b"value" in attributes or b"formula" in attributes:
                height, width = row, max(width, column)
    yield height * width


def _vast_sheet(content: Content) -> limits.LimitError:
    return limits.LimitError(
        f"{content.name} spans more than the limit of {limits.SHEET_CELLS:,} cells (and "
        f"{limits.SHEET_CELLS_PER_BYTE} for each byte of the file). Clear any stray cell far away, or save it as CSV."
    )


def _sheet_cell(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return as_string(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)


def _named_sheets(names: list[str], visible: list[str], content: Content) -> list[str]:
    choices = {"all": visible, **{str(number): [name] for number, name in enumerate(names, 1)}}
    choices.update({name_key(name): [name] for name in names})
    chosen = []
    for wanted in as_list(content.job.options.sheet):
        if name_key(wanted) not in choices:
            raise InputError(f"{content.name} has no sheet {wanted!r}. Give --sheet one of: {listing(names, 30)}.")
        chosen += choices[name_key(wanted)]
    return chosen


def _main_sheet(sheets: dict[str, list[Row]], content: Content) -> dict[str, list[Row]]:
    """Keep the sheet with clearly the most words, or numbers if those are wanted: the others hold notes or totals."""
    words = {}
    for name, rows in sheets.items():
        step = len(rows) // 500 + 1
        cells = [cell for row in rows[::step] for cell in row]
        words[name] = step * (count_words(cells) + (sum(map(is_value, cells)) if content.job.wants_numbers else 0))
    main = max(words, key=words.__getitem__)
    # One under the same names, such as another year's, holds records however few they are.
    heads = {name: next((row for row in rows if filled(row) > 1), name) for name, rows in sheets.items()}
    rivals = [name for name in words if 2 * words[name] > words[main] or heads[name] == heads[main]]
    if len(rivals) > 1:
        raise InputError(
            f"{content.name} has more than one sheet of {'data' if content.job.wants_numbers else 'text'}: "
            f"{listing(rivals, 30)}. "
            "Choose with --sheet, or give --sheet all."
        )
    if others := [name for name in sheets if name != main and sheets[name]]:
        content.job.warnings.append(
            f"{content.name}: the sheet {main} was read, and {listing(others)} left out. Choose with --sheet."
        )
    return {main: sheets[main]}
