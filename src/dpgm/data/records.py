"""What was read from the user's files, before any word is counted, and the options that steer the reading."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_array

Format = Literal["csv", "json", "workbook", "parquet", "lines", "mallet", "document", "uci", "ldac", "mm"]
NO_TIME = "none"
DateStyle = Literal["day-first", "month-first", "year-first", "spreadsheet", "unix", "numbers"]


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    """How to read the input. Whatever is left out is found from the content.

    Parameters
    ----------
    text
        The column that holds the text, by name or by number from 1. Several are joined.
    id
        The column that identifies a record. By default a column such as "id", else file names or row numbers.
    time
        The column that holds each record's date, year or period; or "none".
    dates
        How to read the time column, where its values allow more than one reading.
    sheet
        The workbook's sheet, by name or by number from 1. Several are read in turn, and "all" reads every one.
    format
        The input's format. "lines" is a document a line, and "document" is a document a file.
    delimiter
        The character between the cells of a table, or "tab".
    header
        Whether a table has a row of column names.
    encoding
        The character encoding, such as "cp1252".
    vocabulary_file
        For ready-made counts: a file with one word a line, in the order of the columns.
    """

    text: str | list[str] | None = None
    id: str | None = None
    time: str | None = None
    dates: DateStyle | None = None
    sheet: str | list[str] | None = None
    format: Format | None = None
    delimiter: str | None = None
    header: bool | None = None
    encoding: str | None = None
    vocabulary_file: Path | None = None


@dataclass(frozen=True, kw_only=True)
class NumberOptions:
    """How to read arrays, tables of numbers and images.

    Parameters
    ----------
    array
        The array to read from an .npz file. By default the only one, or the one named for training or testing.
    labels
        The column, array or .npy file whose values colour the report. They are not fitted. By default a column such
        as "label", or the images' folders.
    columns
        The columns to fit, by name or by number from 1. By default all that hold numbers, but the id and the labels.
    ignore
        Columns of numbers to leave out of the fit.
    decimal
        The decimal mark, where a number such as 1,250 allows two readings.
    skip_incomplete
        Leave out rows in which a number is missing. They keep their place in the results.
    image_size
        The size that images are brought to, such as 32 or 96x64 (width x height). By default their commonest size,
        shrunk to at most 64. For an array or a table: read each row as an image of this size.
    """

    array: str | None = None
    labels: str | None = None
    columns: list[str] | None = None
    ignore: list[str] | None = None
    decimal: Literal["point", "comma"] | None = None
    skip_incomplete: bool = False
    image_size: str | None = None


@dataclass
class Records:
    """One row per input record, in input order.

    Attributes
    ----------
    texts
        Decoded, in composed form (NFC) and without markup; "" for a missing one. None for ready-made counts.
    ids
        As typed: the id column, else file names, else row numbers from 1.
    metadata
        Every column but the text and the id. Cells from text formats and workbooks are strings, "" where empty.
    times
        Only with the `time` option: datetime64[s] in UTC with NaT, or float64 with NaN for whole numbers.
    counts, vocabulary
        Ready-made counts, and their words if a vocabulary file was found.
    columns
        The names chosen: {"text": [...], "id": name or None, "time": name or None}.
    files
        Every file that was read.
    problems
        Row number from 0 -> a status such as "unreadable".
    warnings
        Plain sentences for the account of what was read.
    """

    texts: Sequence[str] | None
    ids: Sequence[str]
    metadata: pd.DataFrame
    times: np.ndarray | None = None
    counts: csr_array | None = None
    vocabulary: list[str] | None = None
    columns: dict[str, Any] = field(default_factory=lambda: {"text": [], "id": None, "time": None})
    files: Any = field(default_factory=list)
    problems: dict[int, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)
