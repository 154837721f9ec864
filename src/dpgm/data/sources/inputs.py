"""From each thing that the user names to its table."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any, get_args

from dpgm.data.records import DateStyle, Format, Records
from dpgm.data.sources.content import Content, read_file, read_stream, suffix_of
from dpgm.data.sources.delimited import is_table
from dpgm.data.sources.documents import READERS
from dpgm.data.sources.folders import Members, read_archive, read_documents, read_folder
from dpgm.data.sources.formats import COUNT_FORMATS, find_format, read_table
from dpgm.data.sources.job import Job, listing
from dpgm.data.sources.table import Table
from dpgm.data.sources.typed import read_frame
from dpgm.errors import InputError


def read_tables(named: Any, job: Job) -> list[Table] | Records:
    """Return a table for each input that has records, or for each run of single documents; or ready-made counts."""
    for option, choices in (("format", get_args(Format)), ("dates", get_args(DateStyle))):
        if getattr(job.options, option) not in (None, *choices):
            raise InputError(f"--{option} must be one of {', '.join(choices)}, not {getattr(job.options, option)!r}.")
    inputs = [found for source in (named if isinstance(named, list | tuple) else [named]) for found in expanded(source)]
    if not inputs:
        raise InputError("No input was given. Name a file or a folder.")
    parts: list[Table | Members] = []
    for number, source in enumerate(inputs, 1):
        if not isinstance(source, Path):
            parts.append(read_frame(source, "the table" if len(inputs) == 1 else f"table {number}"))
        elif str(source) != "-" and source.is_dir():
            parts.append(read_folder(source, job))
        elif len(inputs) > 1 and suffix_of(source.name) in READERS and source.is_file():
            _add_document(parts, source.as_posix(), lambda name: read_file(Path(name), job))
        else:
            content = _read_stdin(job) if str(source) == "-" else read_file(source, job)
            format = find_format(content)
            if format in COUNT_FORMATS and len(inputs) == 1:
                from dpgm.data.sources.counts import read_counts

                return read_counts(content, format)
            if format == "archive":
                parts.append(read_archive(content))
            elif format == "document" or (format == "text" and len(inputs) > 1 and not is_table(content)):
                _add_document(parts, source.as_posix(), partial(lambda held, name: held, content))
            else:
                parts.append(read_table(content, format))
    tables = [
        part if isinstance(part, Table) else read_documents(part, "the list of files", Path.cwd().name, job)
        for part in parts
    ]
    if empty := [table.name for table in tables if not len(table)]:
        if len(empty) == len(tables):
            raise InputError(f"There are no records in {listing(empty)}. Check that it was saved in full.")
        job.warnings.append(f"There are no records in {listing(empty)}.")
    return [table for table in tables if len(table)]


def expanded(source: Any) -> list[Any]:
    """Expand ~ and wildcards, as Python and the Windows shell do not. A file's own name comes first."""
    if not isinstance(source, str | os.PathLike):
        return [source]
    name = os.fspath(source)
    if "\n" in name or "\0" in name or len(name) > 4096 or not name:
        raise InputError(f"{name[:40]!r} is not the name of a file. For strings, use Corpus.from_texts.")
    if os.path.lexists(name):
        return [Path(name)]
    import glob

    name = os.path.expanduser(name)  # noqa: PTH111 - Path.expanduser raises on an unknown user
    return [Path(found) for found in sorted(glob.glob(name, recursive=True)) or [name]]  # noqa: PTH207


def _read_stdin(job: Job) -> Content:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing was piped to standard input. Give a file's name in place of -.")
    return read_stream(sys.stdin.buffer, "standard input", job)


def _add_document(parts: list[Table | Members], name: str, read: Any) -> None:
    if parts and isinstance(parts[-1], dict):
        parts[-1][name] = read
    else:
        parts.append({name: read})
