"""Which columns of a table are fitted, and which name or label its rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dpgm.data.account import Account
from dpgm.data.dataset import Dataset
from dpgm.data.numeric.cells import Numbers
from dpgm.data.numeric.request import Request
from dpgm.data.sources.columns import ID_ENDING, ID_NAMES, count_words, find_column, find_named, named_columns
from dpgm.data.sources.job import listing
from dpgm.data.sources.table import Table, are_unnamed, name_key, stack, strings
from dpgm.errors import InputError

_LABEL_NAMES = ("label", "labels", "class", "target", "category", "group", "cluster")
_ROW_NUMBERS = ("index", "unnamed:_0", "rownames", "row")
_MOST_LABELS = 20
_YEARS = range(1500, 2101)
_SAMPLE_ROWS = 200


def read_numbers(tables: list[Table], request: Request) -> Dataset | None:
    """Return the tables' numbers, or None if what they hold is texts."""
    job, options, like = request.job, request.options, request.like
    if job.options.text or (like is not None and like.kind_ == "texts") or any(table.text for table in tables):
        return None
    table = stack(tables, "The input", job, origin="source")
    if not (options.columns or like is not None) and _is_texts(table):
        return None
    request.allow("tables", "id", "labels", "columns", "ignore", "decimal", "skip_incomplete", "image_size")
    numbers = Numbers(table.columns, options.decimal)
    wanted = [find_column(table, name, "--columns") for name in named_columns(table, options.columns)]
    ignored = [find_column(table, name, "--ignore") for name in named_columns(table, options.ignore)]
    by_name = _as_fitted(table, request)
    free = {name: cells for name, cells in table.columns.items() if name not in {*wanted, *by_name, *ignored}}
    fitted = job.earlier if by_name else {}
    labels = find_named(table, options.labels, "--labels", fitted.get("labels"))
    id = find_named(table, job.options.id, "--id", fitted.get("id")) or _find_id(table, free, numbers, labels)
    labels = labels or find_labels({name: cells for name, cells in free.items() if name != id}, numbers.names)
    names = wanted or by_name or [name for name in numbers.names if name in free and name not in (id, labels)]
    _check(table, names, numbers, request)
    ids = strings(table.columns[id]) if id else [str(row) for row in range(1, len(table) + 1)]
    starts = np.cumsum([0, *map(len, tables)])

    def describe(row: int, column: int) -> str:
        part, cell = int(np.searchsorted(starts, row, side="right")) - 1, numbers.cell(names[column], row)
        place = f"row {row - starts[part] + 1:,}" + (f" (id {listing([ids[row]])})" if id else "")
        fault = f"holds {listing([cell])!r}, not a number" if cell else "is empty"
        remark = ". If that row names the columns, give --header" if cell and not row and are_unnamed(names) else ""
        return f"{tables[part].name}, {place}, column {names[column]}, {fault}{remark}"

    values, status = request.complete_rows(np.array([numbers[name] for name in names]).T, describe)
    constant = [name for name, column in zip(names, values.T, strict=True) if len(column) > 1 and not np.ptp(column)]
    if constant and like is None and not options.image_size:
        job.warnings.append(
            f"Some columns never vary: {listing(constant)}. They flatter a log-likelihood; --ignore leaves them out."
        )
    others = {name: cells for name, cells in table.columns.items() if name not in {id, *names} or name == labels}
    facts = {"Numbers": f"{len(names):,} column{'s' * (len(names) > 1)}: {listing(names, 12)}"}
    if unused := [name for name in others if name != labels]:
        facts["Not fitted"] = listing(unused, 12)
    titles = names if like is None else getattr(like, "feature_names_in_", None)
    frame = values if titles is None else pd.DataFrame(values, columns=list(titles), copy=False)
    metadata = pd.DataFrame(others, index=pd.RangeIndex(len(table)))
    return Dataset("table", frame, ids, status, metadata, {"id": id, "labels": labels}, Account(facts))


def find_labels(columns: Mapping[str, Any], numbers: list[str] | None = None) -> str | None:
    """Return a column named "label" or the like. Given the columns of `numbers`, any other of few values will do."""
    keys = {name_key(name): name for name in columns}
    named = (keys[key] for key in _LABEL_NAMES if key in keys)
    words = () if numbers is None else (name for name in columns if name not in numbers)
    few = (name for name in words if 1 < len(set(strings(columns[name]))) <= min(_MOST_LABELS, len(columns[name]) / 2))
    return next(named, None) or next(few, None)


def _is_texts(table: Table) -> bool:
    """Does one column have more words in a row than the row has numbers?"""
    step = len(table) // _SAMPLE_ROWS + 1
    sample = {name: strings(cells[::step]) for name, cells in table.columns.items()}
    numbers = Numbers(sample, None).names
    lengths = [count_words(cells) / len(cells) for name, cells in sample.items() if name not in numbers]
    return max(lengths, default=0) > (max(3, len(numbers)) if numbers else len(sample) > 1)


def _find_id(table: Table, free: Mapping[str, Any], numbers: Numbers, labels: str | None) -> str | None:
    """Return a column named "id" or the like, or a first column that only tells the rows apart."""
    keys = {name_key(name): name for name in free if name != labels}
    if named := next((keys[key] for key in ID_NAMES if key in keys), None):
        return named
    first = next(iter(table.columns))
    if first not in keys.values() or len(table.columns) == 1:
        return table.id
    if ID_ENDING.search(first) or name_key(first) in _ROW_NUMBERS:
        return first
    cells = strings(table.columns[first])
    counts_rows = len(cells) > 2 and cells in ([str(row) for row in range(at, len(cells) + at)] for at in (0, 1))
    is_index = first == "column1" and not are_unnamed(table.columns)
    is_name = first not in numbers.names and len(set(cells)) == len(cells)
    return first if counts_rows or is_index or is_name else table.id


def _as_fitted(table: Table, request: Request) -> list[str]:
    """Return the columns that the model was fitted on, in its order; or nothing, if names cannot match them."""
    fitted = list(getattr(request.like, "feature_names_in_", ()))
    keys = {name_key(name): name for name in table.columns}
    found = [name if name in table.columns else keys.get(name_key(name)) for name in fitted]
    missing = [name for name, match in zip(fitted, found, strict=True) if match is None]
    if request.options.columns:
        return []
    if are_unnamed(fitted) or are_unnamed(table.columns):
        is_moved = request.options.labels or request.options.ignore or request.job.options.id
        return [] if missing or is_moved else fitted
    if missing:
        raise InputError(
            f"{table.name} lacks columns that the model was fitted on: {listing(missing, 10)}. "
            "Add them, or give --columns the names that they have here, in the model's order."
        )
    return [name for name in found if name]


def _check(table: Table, names: list[str], numbers: Numbers, request: Request) -> None:
    if not names:
        raise InputError(
            f"{table.name} has no column of numbers to fit. Its columns are: {listing(table.columns, 30)}."
        )
    if request.like is not None and request.like.kind_ == "table" and (len(names),) != tuple(request.like.input_shape_):
        raise InputError(
            f"{table.name} has {len(names):,} columns of numbers, but the model was fitted on "
            f"{request.like.input_shape_[0]:,}. Choose them with --columns or --ignore."
        )
    if request.job.options.header is None and len(table) > 1 and _is_header_in_doubt(table, names, numbers):
        raise InputError(
            f"The first row of {table.name} may be a record, or numbers such as years that name the columns. "
            "Give --header if it names them, or --no-header if it is a record."
        )


def _is_header_in_doubt(table: Table, names: list[str], numbers: Numbers) -> bool:
    """Was a row that looks like names read as a record, or one that looks like a record as pandas' names 0, 1, 2?"""
    values = np.array([numbers[name] for name in names[-8:]]).T
    if list(table.columns) == list(map(str, range(len(names)))):
        return len(names) < 8 and all(place in column for place, column in enumerate(values.T))
    values = np.nan_to_num(values[:, np.isfinite(values[0])], posinf=0, neginf=0)
    steps, next_steps = np.diff(values[:2], axis=1)
    if not (are_unnamed(names) and len(steps) and steps.min() > 0):
        return False
    is_even = len(steps) > 2 and np.allclose(steps, steps[0]) and not np.allclose(next_steps, next_steps[0])
    are_years = np.isin(values[:2], _YEARS).all(axis=1).tolist() == [True, False]
    return bool(is_even or are_years or values[0, 0] > 3 * np.abs(values[1:]).max())
