"""Named columns of equal length: what every format but ready-made counts is read into."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dpgm.data import lazy
from dpgm.data.sources.job import Job
from dpgm.parallel import slices

_CELLS_AT_ONCE = 4096
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Table:
    name: str
    columns: dict[str, Any]  # sequences of tidy strings; or pandas Series, where the source has types
    text: str | None = None  # set where the format says which column this is
    id: str | None = None
    is_plain: bool = False  # its markup is already gone, so what looks like a tag is text
    problems: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.length = len(next(iter(self.columns.values()), ()))

    def __len__(self) -> int:
        return self.length


def tidy(cell: str) -> str:
    """Remove what depends on how a cell was saved: padding, the kind of line end and the form of its accents."""
    cell = cell.strip().strip("\0")
    if "\r" in cell:
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    if cell.isascii():
        return cell
    try:
        cell.encode()
    except UnicodeEncodeError:  # half an emoji, as in a truncated tweet, could not be stored
        cell = _SURROGATE.sub("\ufffd", cell)
    return unicodedata.normalize("NFC", cell)


def name_key(name: str) -> str:
    """Reduce a column's name to what matters in matching it."""
    return "_".join(tidy(name).casefold().replace("_", " ").split())


def distinct_names(names: Iterable[object]) -> list[str]:
    """Name blank columns by their number, and tell repeated names apart."""
    taken: dict[str, None] = {}
    for number, given in enumerate(names, 1):
        name = " ".join(tidy(str(given)).split()) or f"column{number}"
        while name in taken:
            name = f"{name}_{number}"
        taken[name] = None
    return list(taken)


def are_unnamed(names: Iterable[str]) -> bool:
    """Did we give these columns all their names, for want of a header?"""
    return all(re.fullmatch(r"column\d+|source|file|sheet", name) for name in names)


def stack(tables: Sequence[Table], name: str, job: Job, *, origin: str) -> Table:
    """Put tables end to end, matching columns by name. A new column `origin` says where each row is from."""
    if len(tables) == 1:
        return tables[0]
    spellings: dict[str, str] = {}
    pieces: dict[str, list[tuple[int, Any]]] = {}
    problems, origins = {}, lazy.Cells()
    for table in tables:
        matched = [spellings.setdefault(name_key(column), column) for column in table.columns]
        for column, cells in zip(distinct_names(matched), table.columns.values(), strict=True):
            pieces.setdefault(column, []).append((origins.length, cells))
        problems.update({origins.length + row: problem for row, problem in table.problems.items()})
        origins.repeat(tidy(table.name), len(table))
    job.expansion.add_cells(origins.length * len(pieces), name)
    columns = {column: _joined(parts, origins.length) for column, parts in pieces.items()}
    columns[distinct_names([*columns, origin])[-1]] = origins.finish()
    stacked = Table(name, columns, problems=problems)
    for role in ("text", "id", "is_plain"):
        if len({getattr(table, role) for table in tables}) == 1:
            setattr(stacked, role, getattr(tables[0], role))
    return stacked


def _joined(parts: list[tuple[int, Any]], length: int) -> Any:
    """Join the parts of a column, each with its first row. Types last only if all rows share one."""
    types = {str(getattr(cells, "dtype", "")) for _, cells in parts}
    if len(types) == 1 and types != {""} and sum(len(cells) for _, cells in parts) == length:
        import pandas as pd

        return pd.concat([cells for _, cells in parts], ignore_index=True)
    column = lazy.Cells()
    for start, cells in parts:
        column.repeat("", start - column.length)
        column.extend(strings(cells), is_counted=True)
    column.repeat("", length - column.length)
    return column.finish()


def strings(cells: Any) -> Any:
    """Return a column as a sequence of strings, with "" for a missing value."""
    if isinstance(cells, list | lazy.Strings):
        return cells
    return lazy.gathered(_as_strings(cells.iloc[rows]) for rows in slices(len(cells), _CELLS_AT_ONCE))


def _as_strings(cells: Any) -> list[str]:
    if cells.dtype.kind == "M":  # far quicker than making an object of each date
        cells = cells.astype("string")
    return ["" if missing else as_string(cell) for cell, missing in zip(cells.tolist(), cells.isna(), strict=True)]


def as_string(cell: Any) -> str:
    """Write a typed cell as its owner would: 12 rather than 12.0, and a list of words as a text."""
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e21:
        return str(int(cell))
    if isinstance(cell, bytes):
        return tidy(cell.decode(errors="replace"))
    if isinstance(cell, list | tuple) or (isinstance(cell, Iterable) and hasattr(cell, "tolist")):
        return " ".join(map(as_string, cell))
    return "" if cell is None else str(cell)
