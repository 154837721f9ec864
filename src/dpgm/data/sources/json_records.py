"""JSON and JSON Lines. Numbers stay as they were typed."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from dpgm.data.sources import limits
from dpgm.data.sources.columns import TEXT_NAMES
from dpgm.data.sources.content import Content
from dpgm.data.sources.grid import grid_table
from dpgm.data.sources.job import as_list, listing
from dpgm.data.sources.table import Table, distinct_names, name_key, tidy
from dpgm.errors import InputError

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)


def read_json(content: Content) -> Table:
    starts = list(islice(filter(str.strip, content.open()), 2))
    if len(starts) == 2 and starts[0].rstrip()[-1] in '}]"' and starts[1].lstrip()[0] not in ",]}":
        lines = enumerate(content.open(), 1)
        return _table((_parse(line, content, number) for number, line in lines if not line.isspace()), content)
    del starts
    text = content.open().read()
    return _table(_records(_parse(text, content), content) if text.strip() else [], content)


def _parse(text: str, content: Content, line: int | None = None) -> Any:
    try:
        return _DECODER.decode(text.lstrip("\ufeff"))  # files that were joined keep their byte-order marks
    except RecursionError:
        raise limits.too_deep(content.name, limits.JSON_DEPTH) from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{content.name}, line {line or error.lineno:,}, is not valid JSON ({error.msg.removesuffix(' at')} at "
            f"character {error.colno:,}). Mend or remove that line."
        ) from None


def _records(value: Any, content: Content) -> Iterable[Any]:
    """Find the records in a JSON file, in the layouts that web services and pandas write."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if isinstance(value.get("columns"), list) and _all(list, value.get("data")):
        return (dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"])
    names = TEXT_NAMES.union(map(name_key, as_list(content.job.options.text)))
    if any(name_key(key) in names and isinstance(item, str) for key, item in value.items()) and not _lists(value):
        return [value]
    members = list(value.values())
    if lists := _lists(value):
        most = max(map(len, lists.values()))
        if len(rivals := [path for path, items in lists.items() if 2 * len(items) > most]) > 1:
            return ({"list": path, **record} for path in lists for record in lists[path])
        if others := [path for path in lists if path not in rivals]:
            content.job.warnings.append(f"{content.name}: {rivals[0]} was read, and {listing(others)} left out.")
        return lists[rivals[0]]
    if _all(list, members) and len(set(map(len, members))) == 1:
        return (dict(zip(value, row, strict=True)) for row in zip(*members, strict=True))
    if _all(dict, members):
        rows = dict.fromkeys(key for member in members for key in member)
        if all(map(str.isdecimal, rows)) or names.intersection(map(name_key, value)):  # column -> row -> cell
            content.job.expansion.add_cells(len(rows) * len(value), content.name)
            return ({name: cells.get(row) for name, cells in value.items()} for row in rows)
        return ({"key" if "id" in record else "id": key, **record} for key, record in value.items())
    texts = [member for member in members if isinstance(member, list)]
    if len(texts) == 1 and any(isinstance(text, str) and " " in text for text in texts[0]):
        return texts[0]
    if all(isinstance(member, str | None) for member in members):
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
    if grid and length:
        raise InputError(f"{content.name} mixes lists with other records. Make every record an object.")
    if grid and any(" " in cell for row in grid for cell in row):
        return grid_table(grid, content.name, content.job)
    if grid:
        return Table(content.name, {"text": [" ".join(words) for words in grid]})
    for cells in columns.values():
        _resize(cells, length, content)
    return Table(content.name, dict(zip(distinct_names(columns), columns.values(), strict=True)))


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
        elif isinstance(value, dict):
            yield from _fields(value, content, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, _cell(value, content, depth + 1)


def _cell(value: Any, content: Content, depth: int = 1) -> str:
    """Write a value as a string. A list, such as one of words or paragraphs, is joined by spaces."""
    if not isinstance(value, list | dict):
        return tidy(value) if isinstance(value, str) else "" if value is None else json.dumps(value)
    if depth > limits.JSON_DEPTH:
        raise limits.too_deep(content.name, limits.JSON_DEPTH)
    return " ".join(_cell(item, content, depth + 1) for item in (value.values() if isinstance(value, dict) else value))
