"""Long columns that are read a piece at a time. A short one is a plain list, and what is here takes either."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpgm.data import spool
from dpgm.data.text.stream import balanced_slices
from dpgm.parallel import slices

# The name of the one column in the pieces of `Strings`.
CELL = "cell"
_BYTES_OF_A_STRING, _LEAST_ROWS = 60, 10
# Up to this many row numbers are a list.
_NUMBERS_AT_ONCE = 200_000


def to_arrow(texts: Iterable[str]) -> pa.Array:
    """Convert strings, lone surrogates included, without leaving a UTF-8 copy cached on each."""
    return pa.array([text.encode(errors="replace") for text in texts], pa.large_binary()).view(pa.large_string())


class Pieces:
    """The rows of some Arrow tables, one under another. Each of the `readers` fetches one, of a length in `sizes`."""

    def __init__(self, readers: Sequence[Callable[[], pa.Table]], sizes: Sequence[int]) -> None:
        self.readers, self.sizes, self._starts = readers, sizes, np.cumsum([0, *sizes])
        self.rows: np.ndarray | None = None
        self._read = lru_cache(1)(lambda piece: readers[piece]())

    def __len__(self) -> int:
        return int(self._starts[-1]) if self.rows is None else len(self.rows)

    def take(self, rows: np.ndarray) -> Self:
        """Select rows, and read none."""
        taken = object.__new__(type(self))
        vars(taken).update(vars(self), rows=rows if self.rows is None else self.rows[rows])
        return taken

    def table(self, span: slice = slice(None)) -> pa.Table:
        if self.rows is None and span == slice(None):
            return pa.concat_tables(self.tables())
        rows = np.arange(*span.indices(len(self))) if self.rows is None else self.rows[span]
        if not len(rows):
            return self._read(0).slice(0, 0)
        order = np.argsort(rows, kind="stable")
        owners = np.searchsorted(self._starts, rows[order], side="right") - 1
        pieces, firsts = np.unique(owners, return_index=True)
        groups = zip(pieces.tolist(), np.split(rows[order], firsts[1:]), strict=True)
        table = pa.concat_tables(_some(self._read(piece), own - self._starts[piece]) for piece, own in groups)
        return table if (np.diff(rows) >= 0).all() else table.take(np.argsort(order))

    def tables(self) -> Iterator[pa.Table]:
        """Yield all rows in order, about a piece at a time."""
        if self.rows is None:
            return (read() for read in self.readers)
        return map(self.table, slices(len(self), 8 * (1 + int(self._starts[-1]) // len(self.sizes))))


def _some(table: pa.Table, places: np.ndarray) -> pa.Table:
    return table.slice(places[0], len(places)) if (np.diff(places) == 1).all() else table.take(places)


class Strings(Pieces, Sequence[str]):
    """A sequence of strings that are not all in memory. A slice of it is a list."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _listed(self.table(index))
        row = range(len(self))[index]
        return self[row : row + 1][0]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(_listed, self.tables()))

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        for row, cell in islice(enumerate(self), start, stop):
            if cell == value:
                return row
        raise ValueError(f"{value!r} is not among the strings.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Strings) and len(self) == len(other) and all(map(str.__eq__, self, other))

    __hash__ = None  # type: ignore[assignment]

    def __add__(self, other: Sequence[str]) -> Sequence[str]:
        return joined([self, other])

    def __radd__(self, other: Sequence[str]) -> Sequence[str]:
        return joined([other, self])

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<{len(self):,} strings, read when they are used>"


def _listed(table: pa.Table) -> list[str]:
    return list(table.column(0).to_numpy().tolist())


class Frame(Pieces):
    """A table whose `columns` have these names, and that is not all in memory."""

    def __init__(self, readers: Sequence[Callable[[], pa.Table]], sizes: Sequence[int], columns: Iterable[Any]) -> None:
        super().__init__(readers, sizes)
        self.columns = list(columns)

    def to_pandas(self, *, as_stored: bool = True) -> Any:
        """With `as_stored`, a column's type does not depend on whether these rows have gaps."""
        import pandas as pd

        def kept(kind: pa.DataType) -> Any:
            return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None

        return self.table().to_pandas(types_mapper=kept if as_stored else None).set_axis(self.columns, axis=1)

    def extended(self, rows: Any) -> "Frame":
        """Append a data frame whose first columns are these. Raise an `ArrowException` if their types do not agree."""
        places = list(map(str, range(rows.shape[1])))
        added = pa.table([pa.array(cells, from_pandas=True) for _, cells in rows.items()], places)
        own = self.table(slice(0)).rename_columns(places[: len(self.columns)])
        schema = pa.unify_schemas([own.schema, added.schema], promote_options="permissive")

        def widened(span: slice) -> pa.Table:
            columns = self.table(span).columns
            columns += [pa.nulls(span.stop - span.start)] * (len(places) - len(columns))
            return pa.table(columns, places).cast(schema)

        parts = list(slices(len(self), max(*self.sizes, 1)))
        readers = [*(partial(widened, span) for span in parts), partial(pa.table, added.cast(schema))]
        return Frame(readers, [*(span.stop - span.start for span in parts), len(added)], rows.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return copy, (self.to_pandas(),)


def rows_of(table: Any, rows: np.ndarray) -> Any:
    """Select rows of a `Frame` or a data frame."""
    if isinstance(table, Frame):
        return table.take(rows)
    # To pick from a column in several pieces, Arrow first joins them all.
    first, last = (rows.min(), rows.max()) if len(rows) else (0, -1)
    return table.iloc[first : last + 1].iloc[rows - first]


class Cells:
    """Gathers a column: as a list, unless the spool fills up."""

    def __init__(self) -> None:
        self._spool, self.length = spool.current(), 0
        self._readers: list[Callable[[], pa.Table]] = []
        self._sizes: list[int] = []
        self._waiting: list[str] = []
        self._weight = 0

    def extend(self, cells: Sequence[str], *, is_counted: bool = False) -> None:
        """`is_counted` says that the spool knows of these cells already."""
        self.length += len(cells)
        # The few rows of a small file join others, since each piece has its own weight in memory.
        if isinstance(cells, Strings) and cells.rows is None and len(cells) >= _LEAST_ROWS:
            self._pack()
            self._readers += cells.readers
            self._sizes += cells.sizes
            return
        for batch in batches(cells):
            self._waiting += batch
            if self._spool.folder:
                weight = sum(map(len, batch)) + _BYTES_OF_A_STRING * len(batch)
                self._weight += weight
                if self._spool.spills(0 if is_counted else weight) and self._weight >= spool.PIECE:
                    self._pack()

    def repeat(self, cell: str, n_times: int) -> None:
        for span in slices(n_times, _NUMBERS_AT_ONCE):
            self.extend([cell] * (span.stop - span.start))

    def finish(self) -> Sequence[str]:
        if not (self._readers or (self._waiting and self._spool.is_full)):
            return self._waiting
        self._pack()
        return Strings(self._readers, self._sizes)

    def _pack(self) -> None:
        for span in spans(self._waiting) if self._waiting else ():
            batch = self._spool.keep_batch(pa.record_batch([to_arrow(self._waiting[span])], [CELL]))
            self._readers.append(partial(pa.Table.from_batches, [batch]))
            self._sizes.append(len(batch))
        self._waiting, self._weight = [], 0


class Columns:
    """Gathers a table from batches of rows. Where a batch lacks a column, its cells are empty."""

    def __init__(self, on_padding: Callable[[int], object] = lambda count: None) -> None:
        self._columns: dict[Any, Cells] = {}
        self._on_padding, self.length = on_padding, 0

    def add(self, batch: Mapping[Any, Sequence[str]], length: int) -> None:
        for name, cells in batch.items():
            self._padded(name).extend(cells)
        self.length += length

    def finish(self) -> dict[Any, Sequence[str]]:
        return {name: self._padded(name).finish() for name in self._columns}

    def _padded(self, name: Any) -> Cells:
        column = self._columns[name] = self._columns.get(name) or Cells()
        self._on_padding(self.length - column.length)
        column.repeat("", self.length - column.length)
        return column


def batches(cells: Sequence[str]) -> Iterator[list[str]]:
    return map(_listed, cells.tables()) if isinstance(cells, Strings) else iter([_as_list(cells)])


def _as_list(cells: Sequence[str]) -> list[str]:
    return cells if isinstance(cells, list) else list(cells)


def gathered(parts: Iterable[Sequence[str]]) -> Sequence[str]:
    """Put new strings end to end."""
    cells = Cells()
    for part in parts:
        cells.extend(part)
    return cells.finish()


def joined(parts: Iterable[Sequence[str]]) -> Sequence[str]:
    """Put columns end to end."""
    cells = Cells()
    for part in parts:
        cells.extend(part, is_counted=True)
    return cells.finish()


def mapped(function: Callable[[str], str], cells: Sequence[str]) -> Sequence[str]:
    """Apply a function to each cell. A piece that it leaves as it was is not stored again."""
    if not isinstance(cells, Strings) or cells.rows is not None:
        return joined(list(map(function, batch)) for batch in batches(cells))
    return gathered(
        Strings([read], [len(old)]) if (new := list(map(function, old))) == old else new
        for read, old in zip(cells.readers, batches(cells), strict=True)
    )


def taken(cells: Sequence[str], rows: np.ndarray) -> Sequence[str]:
    return cells.take(rows) if isinstance(cells, Strings) else [cells[row] for row in rows.tolist()]


def numbers(first: int, count: int) -> Sequence[str]:
    """Return `count` whole numbers in a row, as strings."""
    if count <= _NUMBERS_AT_ONCE:
        return list(map(str, range(first, first + count)))

    def read(span: slice) -> pa.Table:
        return pa.table([pa.array(first + np.arange(span.start, span.stop)).cast(pa.large_string())], [CELL])

    parts = list(slices(count, _NUMBERS_AT_ONCE))
    return Strings([partial(read, span) for span in parts], [span.stop - span.start for span in parts])


def lengths(cells: Sequence[str]) -> np.ndarray:
    if not isinstance(cells, Strings) or not len(cells):
        return np.fromiter(map(len, cells), np.int64, len(cells))
    return np.concatenate([pc.utf8_length(table.column(0)).to_numpy() for table in cells.tables()], dtype=np.int64)


def spans(*columns: Sequence[str], pieces: float = 1) -> list[slice]:
    """Cover the rows of some columns with one or more slices that each hold about so many `pieces`."""
    ends = np.cumsum(sum(lengths(cells) + _BYTES_OF_A_STRING for cells in columns))
    return balanced_slices(ends, int(pieces * spool.PIECE))


def repeats(cells: Iterable[str]) -> np.ndarray:
    """Return the hash of each cell that equals an earlier one. Among millions, two share a hash by one in millions."""
    hashes = np.sort(np.fromiter(map(hash, cells), np.int64))
    return hashes[1:][hashes[1:] == hashes[:-1]]


def as_series(cells: Any) -> Any:
    """Return what pandas takes as a column, without copying a long one."""
    import pandas as pd

    if not isinstance(cells, Strings):
        return cells
    chunks = [chunk for table in cells.tables() for chunk in table.column(0).chunks]
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks, pa.large_string())))
