"""From what a user has, on disk or in a table, to `Records`."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, compress
from typing import Any

import numpy as np

from dpgm.data import lazy
from dpgm.data.records import NO_TIME, Records, SourceOptions
from dpgm.data.sources import abstracts, limits
from dpgm.data.sources.columns import MISSING, TITLE_NAMES, find_column, find_id, find_named, find_text, named_columns
from dpgm.data.sources.inputs import read_tables
from dpgm.data.sources.job import Job, listing
from dpgm.data.sources.markup import strip_markup
from dpgm.data.sources.table import Table, are_unnamed, name_key, stack, strings, tidy
from dpgm.errors import InputError

__all__ = ["as_records", "read_records", "read_tables", "read_times"]


def read_records(
    inputs: Any,
    options: SourceOptions = SourceOptions(),  # noqa: B008 - it is frozen
    earlier: Mapping[str, Any] | None = None,
) -> Records:
    """Read one input or a list of them: paths, "-" for standard input, or pandas, Polars or Arrow tables.

    `earlier` are the `columns` that a fit read. Where `options` name none, they are read again.
    """
    job = Job(options, earlier=earlier or {})
    with _collector_paused():
        return as_records(read_tables(inputs, job), job)


def as_records(found: list[Table] | Records, job: Job) -> Records:
    """Find the texts, ids and times in the tables."""
    records = found if isinstance(found, Records) else _assemble(found, job)
    records.files, records.warnings = job.files, [tidy(warning) for warning in job.all_warnings()]
    return records


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, yet searching them for some takes half the time of reading many short ones."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _assemble(tables: list[Table], job: Job) -> Records:
    import pandas as pd

    texts, ids, stamps = lazy.Cells(), lazy.Cells(), lazy.Cells()
    chosen: dict[str, Any] = {"text": [], "id": None, "time": None}
    for table in tables:
        text, id, time = _choose(table, chosen["text"], job)
        chosen = {
            "text": list(dict.fromkeys(chosen["text"] + text)),
            "id": chosen["id"] or id,
            "time": chosen["time"] or time,
        }
        prefix = f"{tidy(table.name).rstrip('/')}/" if len(tables) > 1 and table.is_plain and id == table.id else ""
        own = strings(table.columns[id]) if id else lazy.numbers(ids.length + 1, len(table))
        ids.extend(lazy.mapped(prefix.__add__, own) if id and prefix else own, is_counted=True)
        texts.extend(_texts(table, text), is_counted=True)
        stamps.extend(strings(table.columns[time]) if time else [], is_counted=True)
        # A title that is joined to the text is still how a reader knows the record.
        taken = {id, *(name for name in text if len(text) == 1 or name_key(name) not in TITLE_NAMES)} - {time}
        table.columns = {name: cells for name, cells in table.columns.items() if name not in taken}
    whole = stack(tables, "the input", job, origin="source")
    columns = {name: lazy.as_series(cells) for name, cells in whole.columns.items()}
    metadata = pd.DataFrame(columns, index=pd.RangeIndex(ids.length))
    records = Records(texts.finish(), ids.finish(), metadata, columns=chosen, problems=whole.problems)
    if repeated := _repeated(records.ids):
        job.warnings.append(f"Some ids belong to more than one record: {repeated}. Every record was kept.")
    if chosen["time"]:
        style = job.options.dates or (None if job.options.time else job.earlier.get("dates"))
        records.times, warnings = read_times(stamps.finish(), chosen["time"], style)
        records.columns |= {"dates": style} if style else {}
        job.warnings += warnings
    return records


def read_times(cells: Any, column: str, style: str | None) -> tuple[np.ndarray, list[str]]:
    from dpgm.data.dates import parse_times

    return parse_times(lazy.mapped(lambda cell: "" if cell in MISSING else cell, strings(cells)), column, style)


def _repeated(ids: Sequence[str]) -> str:
    """List the ids that more than one record has."""
    hashes = np.unique(lazy.repeats(ids))
    if not len(hashes):
        return ""
    is_repeated = np.isin(np.fromiter(map(hash, ids), np.int64), hashes)
    shown: dict[str, None] = {}
    for id in compress(ids, is_repeated):
        shown[repr(id)] = None
        if len(shown) == 3:
            break
    return listing(chain(shown, range(len(hashes) - len(shown))), 3)


def _choose(table: Table, earlier: list[str], job: Job) -> tuple[list[str], str | None, str | None]:
    """Return the text, id and time columns. The text is that of the fit or the `earlier` inputs, if this has it too."""
    options, keys = job.options, set(map(name_key, table.columns))
    # Without a header, the same place need not hold the same thing.
    fit = {} if are_unnamed(table.columns) else job.earlier
    id = find_named(table, options.id, "--id", fit.get("id"))
    time = _time_column(table, job)
    wanted = named_columns(table, options.text)
    fitted = fit.get("text") or []
    # A document's own text is never passed over for its title, whatever the fit read from a table.
    if not wanted and keys.issuperset(map(name_key, fitted)) and (not table.is_plain or table.text in fitted):
        wanted = fitted
    if not (wanted or table.text):
        wanted = [name for name in earlier if name_key(name) in keys][:1]
    text = [find_column(table, name, "--text") for name in wanted] or [find_text(table, (id, time))]
    return text, id or find_id(table, text, time), time


def _time_column(table: Table, job: Job) -> str | None:
    if job.options.time == NO_TIME:
        return None
    fitted = job.earlier.get("time")
    time = find_named(table, job.options.time, "--time", fitted)
    if fitted and not time:
        raise InputError(
            f"{table.name} has no column {fitted!r}, which gave the dates at the fit. Give --time one of: "
            f"{listing(table.columns, 30)}; or --time {NO_TIME} if the documents have no dates."
        )
    return time


def _texts(table: Table, names: list[str]) -> Sequence[str]:
    columns = []
    for name in names:
        cells = strings(table.columns[name])
        if lazy.lengths(cells).max() > limits.DOCUMENT_CHARACTERS:
            raise limits.long_document(f"The column {name} of {table.name}")
        cells = cells if table.is_plain else lazy.mapped(_plain, cells)
        columns.append(lazy.mapped(abstracts.without_notices, cells) if name_key(name) in abstracts.NAMES else cells)
    if len(columns) == 1:
        return columns[0]
    batches = (zip(*(cells[span] for cells in columns), strict=True) for span in lazy.spans(*columns))
    return lazy.gathered(["\n\n".join(filter(None, row)) for row in batch] for batch in batches)


def _plain(cell: str) -> str:
    if len(cell) < 5 and cell in MISSING:
        return ""
    stripped = strip_markup(cell)
    return cell if stripped is cell else tidy(stripped)
