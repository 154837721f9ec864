"""Named columns of equal length: what every format but ready-made counts is read into."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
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


def stack(tables: Iterable[Table], name: str, job: Job, *, origin: str) -> Table:
    """Put tables end to end, matching columns by name. A new column `origin` says where each row is from."""
    tables = iter(tables)
    if len(firsts := list(islice(tables, 2))) == 1:
        return firsts[0]
    spellings: dict[str, str] = {}
    joined: dict[str, _Joined] = defaultdict(_Joined)
    problems, origins, n_cells = {}, lazy.Cells(), 0
    roles: dict[str, set[Any]] = {"text": set(), "id": set(), "is_plain": set()}
    for table in chain(firsts, tables):
        matched = distinct_names(spellings.setdefault(name_key(column), column) for column in table.columns)
        columns, start = [joined[column] for column in matched], origins.length
        job.expansion.add_cells((start + len(table)) * len(joined) - n_cells, name)
        n_cells = (start + len(table)) * len(joined)
        for column, cells in zip(columns, table.columns.values(), strict=True):
            column.add(start, cells)
        problems.update({start + row: problem for row, problem in table.problems.items()})
        origins.repeat(tidy(table.name), len(table))
        for role, seen in roles.items():
            seen.add(getattr(table, role))
    whole = {column: parts.finish(origins.length) for column, parts in joined.items()}
    whole[distinct_names([*whole, origin])[-1]] = origins.finish()
    shared = {role: seen.pop() for role, seen in roles.items() if len(seen) == 1}
    return Table(name, whole, problems=problems, **shared)


class _Joined:
    """The parts of a column, each with its first row. Types last only if all rows share one."""

    def __init__(self) -> None:
        self._typed: list[tuple[int, Any]] = []
        self._plain = lazy.Cells()

    def add(self, start: int, cells: Any) -> None:
        self._typed.append((start, cells))
        if not hasattr(cells, "dtype"):
            self._give_up_types()

    def finish(self, length: int) -> Any:
        parts = [cells for _, cells in self._typed]
        if len({str(cells.dtype) for cells in parts}) == 1 and sum(map(len, parts)) == length:
            import pandas as pd

            return pd.concat(parts, ignore_index=True)
        self._give_up_types()
        self._plain.repeat("", length - self._plain.length)
        return self._plain.finish()

    def _give_up_types(self) -> None:
        for start, cells in self._typed:
            self._plain.repeat("", start - self._plain.length)
            self._plain.extend(strings(cells), is_counted=True)
        self._typed = []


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
