"""A corpus's other columns as groups, numbers or dates, whether they were read as text or with types."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from dpgm.data.corpus import Corpus
from dpgm.data.dates import parse_times
from dpgm.data.formula import find_column
from dpgm.data.numeric.cells import Numbers
from dpgm.data.periods import as_times
from dpgm.data.sources.columns import MISSING
from dpgm.data.sources.job import listing
from dpgm.data.sources.table import as_string, strings, tidy
from dpgm.errors import InputError

# "quantity" is a number or a date, and "label" a group for which "NA" is a name like any other.
Wish = Literal["any", "quantity", "group", "label"]

# A column of numbers with some words among them, such as 1, 2, 3+, holds groups if it has at most so many values.
_FEW_VALUES = 12
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def column_names(corpus: Corpus) -> list[str]:
    """The columns that a formula may name. Times that came with no column of their own go by "time"."""
    names = [tidy(str(name)) for name in corpus.metadata.columns]
    if corpus.times is not None and (time := _time_name(corpus)) not in names:
        names.append(time)
    return names if corpus.columns.get("id") in (None, *names) else [*names, corpus.columns["id"]]


def read_column(corpus: Corpus, name: str, wish: Wish = "any") -> pd.Series:
    """Return a column as a categorical, as float64 or as datetime64[s]. What cannot be read is missing."""
    name = find_column(name, column_names(corpus))
    is_time = corpus.times is not None and name == corpus.columns.get("time")
    return read_cells(pd.Series(as_times(corpus.times)) if is_time else _cells(corpus, name), name, wish)


def read_cells(cells: pd.Series, name: str, wish: Wish = "any") -> pd.Series:
    """The same for any cells. Each distinct value is read once."""
    is_group = wish in ("group", "label")
    if cells.dtype.kind == "M" and not is_group:
        return pd.Series(as_times(cells))
    if cells.dtype.kind in "iuf" and not is_group:
        return _finite(cells.to_numpy(float, na_value=np.nan))
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes, distinct, is_group = cells.cat.codes.to_numpy(), cells.cat.categories, is_group or wish == "any"
    else:
        try:
            codes, distinct = pd.factorize(cells)
        except TypeError as error:
            raise InputError(f"The column {name} holds lists or records. Give it one value a document.") from error
    missing = {""} if wish == "label" else MISSING
    texts = ["" if text in missing else text for text in strings(pd.Series(distinct))] + [""]
    if not is_group and (quantities := _quantities(texts, name, is_needed=wish == "quantity")) is not None:
        return quantities.take(codes).reset_index(drop=True)
    levels = [text for text in dict.fromkeys(texts) if text]
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        levels.sort(key=_natural_order)
    return pd.Series(pd.Categorical.from_codes(pd.Index(levels, dtype=object).get_indexer(texts)[codes], levels))


def calendar_part(values: pd.Series, part: str, name: str) -> pd.Series:
    """Return the year as a number, or the decade, quarter, month or weekday as a group."""
    is_date = values.dtype.kind == "M"
    if part in ("year", "decade"):
        years = values.dt.year.astype(float) if is_date else values
        decades = (years // 10 * 10).astype("category")
        return years if part == "year" else decades.cat.rename_categories(lambda first: f"{first:.0f}s")
    if not is_date:
        raise InputError(f"{part}({name}) needs dates, such as 2024-01-31, but that column holds numbers.")
    numbers, levels = {
        "quarter": (values.dt.quarter - 1, ["Q1", "Q2", "Q3", "Q4"]),
        "month": (values.dt.month - 1, _MONTHS),
        "weekday": (values.dt.day_of_week, _WEEKDAYS),
    }[part]
    return pd.Series(pd.Categorical.from_codes(numbers.fillna(-1).astype(int), levels))


def refuse_missing(corpus: Corpus, name: str, is_missing: np.ndarray, remedy: str = "") -> None:
    """Name the rows that lack a value. A document with no words needs none."""
    rows = np.flatnonzero(is_missing & (np.diff(corpus.counts.indptr) > 0))
    if not len(rows):
        return
    records, firsts = np.unique(rows if corpus.parents is None else corpus.parents[rows], return_index=True)
    cells = strings(_cells(corpus, find_column(name, column_names(corpus))).iloc[rows[firsts[:6]]])

    def describe(record: int, row: int, cell: str) -> str:
        details = [f"id {corpus.ids[row]}"] * (corpus.ids[row] != str(record + 1)) + [repr(cell[:20])] * bool(cell)
        return f"{record + 1} ({', '.join(details)})" if details else str(record + 1)

    shown = listing(map(describe, records[:6], rows[firsts[:6]], cells), 6)
    more = f" and {len(records) - 6:,} more" if len(records) > 6 else ""
    group = next((f" If {cell} names a group, write C({name})." for cell in cells if cell == "NA"), "")
    raise InputError(
        f"The column {name} has no usable value in row{'s' if len(records) > 1 else ''} {shown}{more}, "
        f"counting documents from 1.\n{remedy or 'Fill them in, or leave those documents out.'}{group}"
    )


def level_of(value: Any, levels: Iterable[str], name: str) -> str:
    """Return the group that a user means: as it is written, or else in any case."""
    levels, text = list(levels), as_string(value.item() if isinstance(value, np.number) else value)
    found = [text] if text in levels else [level for level in levels if level.casefold() == text.casefold()]
    if len(found) != 1:
        raise InputError(f"{name} has no group {text[:80]!r}. Its groups are: {listing(levels, 30)}.")
    return found[0]


def _time_name(corpus: Corpus) -> str:
    return str(corpus.columns.get("time") or "time")


def _cells(corpus: Corpus, name: str) -> pd.Series:
    names = [tidy(str(column)) for column in corpus.metadata.columns]
    if name in names:
        return corpus.metadata.iloc[:, names.index(name)]
    return pd.Series(as_times(corpus.times) if name == _time_name(corpus) else corpus.ids)


def _quantities(texts: list[str], name: str, *, is_needed: bool) -> pd.Series | None:
    """Read distinct cells as numbers or dates, or return None if they name groups."""
    n_filled = sum(map(bool, texts))
    if not n_filled:
        return _finite(np.full(len(texts), np.nan)) if is_needed else None
    if 2 * sum(any(map(str.isdigit, text)) for text in texts) > n_filled:
        try:
            numbers = Numbers({name: texts}, None)
            values = _finite(numbers[name]) if numbers.names else None
        except InputError as error:
            raise InputError(f"{str(error).partition('. Give')[0]}. Write its numbers without commas.") from error
        values = _dates(texts, name, is_needed) if values is None else values
        if values is not None and (is_needed or values.count() == n_filled or n_filled > _FEW_VALUES):
            return values
    if is_needed:
        raise InputError(f"The column {name} must hold numbers or dates here, not {listing(filter(None, texts), 3)}.")
    return None


def _dates(texts: list[str], name: str, is_needed: bool) -> pd.Series | None:
    def read(style: str | None) -> np.ndarray | None:
        try:
            return parse_times(texts, name, style)[0]
        except InputError:
            return None

    if (times := read(None)) is None and read("day-first") is not None:
        raise InputError(
            f"The column {name} does not settle the order of day and month. Write its dates as 2024-01-31, "
            "or make it the time column, with --time and --dates."
        )
    # A name such as "Wave 2019" can be read as a year, but is not one unless a number is called for.
    return pd.Series(times) if times is not None and (times.dtype.kind == "M" or is_needed) else None


def _finite(values: np.ndarray) -> pd.Series:
    return pd.Series(np.where(np.isfinite(values), values, np.nan))


def _natural_order(level: str) -> tuple[float, str, str]:
    try:
        return float(np.nan_to_num(float(level), nan=np.inf)), "", level
    except ValueError:
        return np.inf, level.casefold(), level
