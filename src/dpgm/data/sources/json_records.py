"""JSON and JSON Lines. Numbers stay as they were typed."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from dpgm.data import lazy
from dpgm.data.sources import limits
from dpgm.data.sources.columns import COMMON_NAMES, TEXT_NAMES
from dpgm.data.sources.content import Content
from dpgm.data.sources.grid import grid_table, is_value
from dpgm.data.sources.job import as_list, listing
from dpgm.data.sources.table import Table, distinct_names, name_key, tidy
from dpgm.errors import InputError

_GROWTH, _REMEDY = 4, "Save it as JSON Lines, with a record a line, as jq -c '.[]' does."
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")  # files that were joined keep their byte-order marks
_PAGE_KEYS = frozenset({"data", "results", "items", "records", "statuses", "tickets"})
_PAGING = re.compile(r"(?i)meta|next|prev|count$|total|^pag|cursor|more$|offset|limit|includes|errors|^_")
_OWN_TEXT_NAMES = TEXT_NAMES - {"comment", "description", "message", "response"}  # these may describe a whole export
# The columns of some objects, how many those are, and the records that are lists.
_Batch = tuple[dict[str, list[str]], int, list[list[str]]]


def read_json(content: Content) -> Table:
    if _is_json_lines(content):
        lines = enumerate(content.lines(), 1)
        each = (value for number, line in lines for value in _parse(line, content, number))
        return _table(_unpaged(each, content), content)
    content.whole(_GROWTH, _REMEDY)
    values = _parse(content.open().read(), content)
    return _table(_records(values[0], content) if len(values) == 1 else _unpaged(values, content), content)


def _is_json_lines(content: Content) -> bool:
    text = content.open()
    lines = list(islice(filter(None, map(str.strip, iter(lambda: text.readline(limits.LINE_BYTES), ""))), 2))
    if lines and len(lines[0]) > limits.LINE_BYTES - 100:
        return False
    return len(lines) == 2 and lines[0][0] == lines[1][0] and lines[0][-1] not in "[{" and not lines[0].endswith("],")


def _parse(text: str, content: Content, first_line: int = 1) -> list[Any]:
    """Return the values that follow one another in the text."""
    values, position = [], 0
    try:
        while start := _NEXT_VALUE.search(text, position):
            value, position = _DECODER.raw_decode(text, start.start())
            values.append(value)
    except RecursionError:
        raise limits.too_deep(content.name, limits.JSON_DEPTH) from None
    except json.JSONDecodeError as error:
        line = first_line + text.count("\n", 0, min(error.pos, len(text) - 1))
        raise InputError(
            f"{content.name}, line {line:,}, is not valid JSON ({error.msg.removesuffix(' at')}). Mend that line."
        ) from None
    return values


def _unpaged(values: Iterable[Any], content: Content) -> Iterator[Any]:
    """Yield the records among values that follow one another: each is a record, or a page of a service's answers."""
    pages = 0
    for value in values:
        page = _page(value)
        pages += page is not None
        yield from [value] if page is None else page
    if pages:
        content.job.warnings.append(f"{content.name} holds {pages:,} lists of records, which were joined.")


def _page(value: Any) -> list[dict[str, Any]] | None:
    """Return the records of a list, or of an object such as {"data": [...], "next": ...} that says nothing else."""
    if isinstance(value, dict) and not _PAGE_KEYS.isdisjoint(value):
        key = min(_PAGE_KEYS.intersection(value))
        if all(name == key or _PAGING.search(name) for name in value):
            return value[key] if value[key] == [] or _all(dict, value[key]) else None
    return value if _all(dict, value) else None


def _records(value: Any, content: Content) -> Iterable[Any]:
    """Find the records in a JSON file, in the layouts that web services and pandas write."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    names = _OWN_TEXT_NAMES.union(map(name_key, as_list(content.job.options.text)))
    members = list(value.values())

    def is_record(item: dict[str, Any]) -> bool:
        return any(name_key(key) in names and isinstance(cell, str) for key, cell in item.items())

    if is_record(value):
        return [value]
    if isinstance(value.get("columns"), list) and _all(list, value.get("data")):
        return [value["columns"], *value["data"]]
    lists = {} if _all(dict, members) and all(map(is_record, members)) else _lists(value)
    if lists:
        # Lists that hold a text are all read, such as "train" and "test". Failing those, "data" or the longest is.
        chosen = [path for path, items in lists.items() if is_record(items[0])]
        chosen = chosen or [max(lists, key=lambda path: (path == "data", len(lists[path])))]
        if others := [path for path in lists if path not in chosen]:
            content.job.warnings.append(f"{content.name}: {listing(chosen)} was read, and {listing(others)} left out.")
        if len(chosen) == 1:
            return lists[chosen[0]]
        return ({"list": path, **record} for path in chosen for record in lists[path])
    if _all(list, members) and len(set(map(len, members))) == 1:  # column -> cells
        return (dict(zip(value, row, strict=True)) for row in zip(*members, strict=True))
    has_columns = not COMMON_NAMES.union(names).isdisjoint(map(name_key, value))
    if _all(dict, members):
        rows = dict.fromkeys(key for member in members for key in member)
        if has_columns or all(map(str.isdecimal, rows)):  # column -> row -> cell
            content.job.expansion.add_cells(len(rows) * len(value), content.name)
            return ({name: cells.get(row) for name, cells in value.items()} for row in rows)
        return ({"key" if "id" in record else "id": key, **record} for key, record in value.items())
    if not has_columns and all(isinstance(member, str | None) for member in members):
        return ({"id": key, "text": text} for key, text in value.items())
    return [value]


def _lists(value: dict[str, Any], prefix: str = "", depth: int = 3) -> dict[str, list[dict[str, Any]]]:
    """Find the lists of objects near the top, by their paths."""
    found = {}
    for key, item in value.items():
        if _all(dict, item):
            found[prefix + key] = item
        elif isinstance(item, dict) and depth > 1:
            found.update(_lists(item, f"{prefix}{key}.", depth - 1))
    return found


def _all(kind: type, items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)


def _table(records: Iterable[Any], content: Content) -> Table:
    batches = (_sorted_out(batch, content) for batch in content.batches(records))
    first = next(batches)
    grid = first[2]

    def unmixed() -> Iterator[_Batch]:
        for batch in chain([first], batches):
            if batch[1] if grid else batch[2]:
                raise InputError(f"{content.name} mixes lists with other records. Make every record an object.")
            yield batch

    if not grid:
        columns = lazy.Columns(lambda count: content.job.expansion.add_cells(count, content.name))
        for named, length, _ in unmixed():
            columns.add(named, length)
        found = columns.finish()
        return Table(content.name, dict(zip(distinct_names(found), found.values(), strict=True)))
    grids = (rows for _, _, rows in unmixed())
    is_numbers = content.job.wants_numbers and all(map(is_value, grid[-1]))
    if is_numbers or any(" " in cell for row in grid for cell in row):
        return grid_table(next(grids), content.name, content.job, grids)
    return Table(content.name, {"text": lazy.gathered([" ".join(words) for words in rows] for rows in grids)})


def _sorted_out(records: Iterable[Any], content: Content) -> _Batch:
    columns: dict[str, list[str]] = {}
    grid, length = [], 0
    for record in records:
        if isinstance(record, list):
            grid.append([_cell(item, content) for item in record])
            continue
        for name, cell in _fields(record if isinstance(record, dict) else {"text": record}, content):
            cells = columns.setdefault(name, [])
            if len(cells) != length:
                _resize(cells, length, content)
            cells.append(cell)
        length += 1
    for cells in columns.values():
        _resize(cells, length, content)
    return columns, length, grid


def _resize(cells: list[str], length: int, content: Content) -> None:
    """Pad a column for the records that lack it."""
    content.job.expansion.add_cells(length - len(cells), content.name)
    cells[length:] = [""] * (length - len(cells))


def _fields(record: dict[str, Any], content: Content, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    """Flatten nested objects into names such as user.name."""
    if depth > limits.JSON_DEPTH:
        raise limits.too_deep(content.name, limits.JSON_DEPTH)
    for key, value in record.items():
        if isinstance(value, str):
            yield prefix + key, tidy(value)
        elif isinstance(value, dict) and not (len(value) == 1 and min(value)[:1] == "$"):  # MongoDB's {"$date": ...}
            yield from _fields(value, content, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, _cell(value, content, depth + 1)


def _cell(value: Any, content: Content, depth: int = 1) -> str:
    """Write a value as a string. A list, such as one of words or paragraphs, is joined by spaces."""
    if not isinstance(value, list | dict):
        return tidy(value) if isinstance(value, str) else "" if value is None else json.dumps(value)
    if depth > limits.JSON_DEPTH:
        raise limits.too_deep(content.name, limits.JSON_DEPTH)
    if isinstance(value, dict):  # such as a ticket's comment: its text, without its author and date
        value = [item for key, item in value.items() if key.casefold() in TEXT_NAMES] or value.values()
    return " ".join(_cell(item, content, depth + 1) for item in value)
