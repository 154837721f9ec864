"""Text files of numbers: those set off by spaces, and large ones, which are read without an object for each cell."""

import re
from itertools import islice

from dpgm.data.sources import delimited
from dpgm.data.sources.content import Content
from dpgm.data.sources.grid import SAMPLE_ROWS, is_value
from dpgm.data.sources.job import Job
from dpgm.data.sources.table import Table, strings

_LARGE_BYTES = 1_000_000
_NOT_SPACED = re.compile(r'[\t,;|"]')


def with_tabs(content: Content) -> Content:
    """Put tabs between numbers that are set off by spaces, as NumPy and MATLAB write them."""
    sample = [line.strip() for line in islice(content.open(), 1, 30) if line.strip() and line[0] != "#"]
    cells, widths = " ".join(sample).split(), {len(line.split()) for line in sample}
    is_spaced = len(widths) == 1 and min(widths) > 1 and not any(map(_NOT_SPACED.search, sample))
    if not is_spaced or 2 * sum(map(is_value, cells)) <= len(cells) or content.job.options.delimiter:
        return content
    # A comment at the top names the columns, if it has a word for each.
    rows = ((line.removeprefix("#").split(), line[0] == "#", number) for number, line in enumerate(content.open()))
    lines = (
        "\t".join(row) for row, is_comment, number in rows if not is_comment or (not number and len(row) in widths)
    )
    tabbed = Content(content.name, "\n".join([*lines, ""]).encode(), content.job)
    tabbed.encoding = "utf-8-sig"
    return tabbed


def read_even(content: Content) -> Table | None:
    """Read a large table of numbers that has a whole row on each line, or return None if it is anything else.

    The general reader is shown the first lines and the last. It settles the layout, and must find nothing to mend.
    """
    import pandas as pd
    import pyarrow as pa
    from pyarrow import csv

    if len(content.data) < _LARGE_BYTES or content.encoding != "utf-8-sig":
        return None
    data = content.data.rstrip(b"\r\n")
    lines = [line.encode() for line in islice(content.open(), SAMPLE_ROWS)]
    lines.append(data[data.rfind(b"\n") + 1 :])
    sample = Content(content.name, b"".join(lines), Job(content.job.options))
    delimiter = delimited.find_delimiter(sample)
    if not delimiter or b"\n" not in data or any(line.count(b'"') % 2 for line in lines):
        return None
    expected = delimited.read_delimited(sample, delimiter)
    n_header = len(lines) - len(expected)
    is_numbers = 2 * sum(is_value(cells[-1]) for cells in expected.columns.values() if cells) > len(expected.columns)
    if sample.job.warnings or not is_numbers or n_header > 1 or (n_header and data.count(lines[0].strip()) > 1):
        return None
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=list(expected.columns), skip_rows=n_header, block_size=1 << 24),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(column_types=dict.fromkeys(expected.columns, pa.string())),
        )
    except pa.ArrowException:
        return None
    columns = {name: pd.Series(table[name], dtype=pd.ArrowDtype(pa.string())) for name in expected.columns}
    is_whole = table.num_rows + n_header == data.count(b"\n") + 1
    has_empty_row = b"\n" + delimiter.encode() * (len(columns) - 1) in data
    agrees = all(strings(cells[:3]) == expected.columns[name][:3] for name, cells in columns.items())
    return Table(content.name, columns) if is_whole and agrees and not has_empty_row else None
