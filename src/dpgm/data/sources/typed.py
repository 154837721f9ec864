"""Sources whose cells have types: workbooks, Parquet, and pandas, Polars and Arrow tables."""

import io
import re
from datetime import datetime, time
from typing import Any

from dpgm.data.sources import limits
from dpgm.data.sources.columns import count_words
from dpgm.data.sources.content import Content, damaged
from dpgm.data.sources.grid import Row, grid_table
from dpgm.data.sources.job import as_list, listing
from dpgm.data.sources.table import Table, as_string, distinct_names, name_key, stack
from dpgm.errors import InputError

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>/]*+><[^/]')


def read_workbook(content: Content) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if content.data.startswith(b"PK"):
        _check_spans(content)
    job, sheets = content.job, {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content.data))
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        for name in _named_sheets(book.sheet_names, visible, content) or visible:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.height * sheet.width > limits.SHEET_CELLS:
                raise _vast_sheet(content)
            cells = sheet.iter_rows() if sheet.height else ()
            sheets[name] = [list(map(_sheet_cell, row)) if row.count("") < len(row) else [] for row in cells]
    except CalamineError as error:
        if "limit exceeded" in str(error):  # calamine's own, which is higher
            raise _vast_sheet(content) from None
        raise damaged(content.name, error) from error
    if len(sheets) > 1 and not job.options.sheet:
        sheets = _main_sheet(sheets, content)
    tables = []
    for name, rows in sheets.items():
        tables.append(grid_table([row if any(row) else [] for row in rows], content.name, job))
        tables[-1].name = name if len(sheets) > 1 else content.name
    return stack(tables, content.name, job, origin="sheet")


def _check_spans(content: Content) -> None:
    """Measure each Excel sheet first: calamine sets memory aside for every cell out to the farthest value."""
    archive = content.open_zip()
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            try:
                cells = _FILLED_CELL.findall(archive.read(name))
            except Exception as error:  # each method of compression has errors of its own
                raise damaged(content.name, error) from error
            last = max((letters for letters, _ in cells), key=lambda letters: (len(letters), letters), default=b"")
            width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))
            if cells and width * int(cells[-1][1]) > limits.SHEET_CELLS:
                raise _vast_sheet(content)


def _vast_sheet(content: Content) -> limits.LimitError:
    return limits.LimitError(
        f"{content.name} has a sheet that spans more than the limit of {limits.SHEET_CELLS:,} cells. "
        "Clear any stray cell far from the table, or save it as CSV."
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
    """Keep the sheet with clearly the most words: the others hold notes or totals."""
    words = {}
    for name, rows in sheets.items():
        step = len(rows) // 500 + 1
        words[name] = step * count_words(cell for row in rows[::step] for cell in row)
    main = max(words, key=words.__getitem__)
    if len(rivals := [name for name in words if 2 * words[name] > words[main]]) > 1:
        raise InputError(
            f"{content.name} has more than one sheet of text: {listing(rivals, 30)}. "
            "Choose with --sheet, or give --sheet all."
        )
    if others := [name for name in sheets if name != main and sheets[name]]:
        content.job.warnings.append(
            f"{content.name}: the sheet {main} was read, and {listing(others)} left out. Choose with --sheet."
        )
    return {main: sheets[main]}


def read_parquet(content: Content) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        file, batches = ParquetFile(pa.BufferReader(content.data)), []
        content.job.expansion.add_cells(file.metadata.num_rows, content.name)
        for batch in file.iter_batches(batch_size=1024):
            content.job.expansion.add(batch.nbytes, content.name)
            batch.validate(full=True)
            batches.append(batch)
        return read_frame(pa.Table.from_batches(batches, file.schema_arrow), content.name)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(content.name, error) from error


def read_frame(frame: Any, name: str) -> Table:
    """Read a pandas table or series, or anything that offers Arrow's stream interface, as Polars does."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame | pd.Series):
        frame = _from_arrow(frame)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame(frame.name or "text")
    names = list(frame.columns)
    columns = [frame.iloc[:, index].reset_index(drop=True) for index in range(len(names))]
    # An index of bare row positions says nothing, but one with a name or labels identifies the rows.
    index = frame.index
    has_labels = any(index.names) or not pd.api.types.is_integer_dtype(index)
    if has_labels:
        names += [level or "index" for level in index.names]
        columns += [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]
    names = distinct_names(names)
    id = names[-1] if has_labels and index.nlevels == 1 and index.is_unique else None
    return Table(name, dict(zip(names, columns, strict=True)), id=id)


def _from_arrow(source: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give paths or tables; for strings, use Corpus.from_texts."
        )
    table = pa.table(source) if hasattr(source, "schema") else pa.table({"text": pa.chunked_array(source)})
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    # Without these, whole numbers with a gap become floats, and long ids lose their last digits.
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.int32(): pd.Int32Dtype()}
    return table.to_pandas(types_mapper=whole.get)
