"""Numbers as people type them. What one cell leaves open, its column settles, or else its table."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpgm.data.sources.columns import MISSING
from dpgm.data.sources.table import strings
from dpgm.errors import InputError

_MISSING = pa.array(sorted(MISSING | {"?", "-", "--", ".", "None", "n.a.", "missing"}))
_SPACES = " \u00a0\u202f"
_SAMPLE_CELLS = 1000


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{_SPACES}'’]\d{{3}})+"
    return rf"^[-+]?(({grouped}|\d+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}


class _Readings(NamedTuple):
    """A column's cells with each decimal mark, NaN where one is no number; and the marks that some cell needs."""

    point: np.ndarray
    comma: np.ndarray
    marks: frozenset[str]
    is_numbers: bool


class Numbers:
    """The numbers in a table's columns. `decimal` is "point", "comma", or None to find out."""

    def __init__(self, columns: Mapping[str, Any], decimal: str | None) -> None:
        self._columns, self._decimal = columns, decimal
        self._readings = {name: _read(cells, decimal) for name, cells in columns.items()}
        self.names = [name for name, readings in self._readings.items() if readings.is_numbers]
        self._marks = frozenset().union(*(self._readings[name].marks for name in self.names))

    def __getitem__(self, name: str) -> np.ndarray:
        """Return a column's numbers, with NaN for each cell that holds none."""
        point, comma, marks, _ = self._readings[name]
        if self._decimal or point is comma:
            return comma if self._decimal == "comma" else point
        marks = marks or self._marks
        is_open = np.isfinite(point) & np.isfinite(comma) & (point != comma) & (len(marks) != 1)
        # With no sign of either mark, a point is the usual one. A comma may be anything.
        for row in np.flatnonzero(is_open).tolist():
            if "," in (cell := self.cell(name, row)) or marks:
                raise InputError(
                    f"In the column {name}, {cell} may be {point[row]:g} or {comma[row]:g}. "
                    "Give --decimal point or --decimal comma."
                )
        first, second = (comma, point) if marks == {"comma"} else (point, comma)
        return np.where(np.isnan(first), second, first)

    def cell(self, name: str, row: int) -> str:
        return strings(self._columns[name][row : row + 1])[0]


def _read(cells: Any, decimal: str | None) -> _Readings:
    if getattr(cells, "dtype", np.dtype(object)).kind in "biuf":
        values = cells.to_numpy(float, na_value=np.nan)
        return _Readings(values, values, frozenset(), not np.isnan(values).all())
    is_arrow = str(getattr(cells, "dtype", "")) == "string[pyarrow]"
    texts = pa.array(cells if is_arrow else strings(cells), pa.string()).fill_null("")
    # Most columns are plain, and one quick cast reads them.
    with suppress(pa.ArrowInvalid):
        values = pc.cast(texts, pa.float64()).to_numpy()
        if not pc.any(pc.match_substring(texts, ".")).as_py():
            return _Readings(values, values, frozenset(), not np.isnan(values).all())
        needs_point = np.isfinite(values[:_SAMPLE_CELLS]) & np.isnan(_with_mark(texts[:_SAMPLE_CELLS], "comma"))
        if needs_point.any() and decimal != "comma":
            return _Readings(values, values, frozenset({"point"}), True)
    texts = pc.utf8_trim_whitespace(texts)
    n_filled = len(texts) - pc.sum(pc.is_in(texts, _MISSING)).as_py()
    scale = np.where(pc.ends_with(texts, "%").to_numpy(zero_copy_only=False), 100, 1)
    for old, new in (("−", "-"), (rf"[{_SPACES}]*[$€£¥%][{_SPACES}]*", ""), ("(?i)^true$", "1"), ("(?i)^false$", "0")):
        texts = pc.replace_substring_regex(texts, old, new)
    point, comma = (_with_mark(texts, mark) / scale for mark in ("point", "comma"))
    has_point, has_comma = np.isfinite(point), np.isfinite(comma)
    needed = {"point": has_point & ~has_comma, "comma": has_comma & ~has_point}
    marks = frozenset(mark for mark, rows in needed.items() if rows.any())
    return _Readings(point, comma, marks, 2 * np.count_nonzero(has_point | has_comma) > n_filled)


def _with_mark(texts: Any, mark: str) -> np.ndarray:
    numbers = pc.if_else(pc.match_substring_regex(texts, _PATTERNS[mark]), texts, "nan")
    numbers = pc.replace_substring_regex(numbers, rf"^\+|[{',' if mark == 'point' else '.'}{_SPACES}'’]", "")
    return np.asarray(pc.cast(pc.replace_substring(numbers, ",", "."), pa.float64()))
