"""Folders, archives and lists of files: which of their files are input, and the table that those make."""

import os
import re
import sys
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath

from dpgm.data import lazy, spool
from dpgm.data.sources import documents, limits
from dpgm.data.sources.content import Content, damaged, read_file, read_stream, suffix_of
from dpgm.data.sources.delimited import is_table
from dpgm.data.sources.formats import (
    ARRAY_SUFFIXES,
    COUNT_FORMATS,
    IMAGE_SUFFIXES,
    TABLE_SUFFIXES,
    find_format,
    not_documents,
    read_table,
)
from dpgm.data.sources.job import Job, listing
from dpgm.data.sources.table import Table, stack, tidy
from dpgm.errors import InputError

Members = dict[str, Callable[[str], Content]]  # a path with forward slashes -> what reads it, given that path

_FEW_FILES = 5
_MODEL_FILE = "model.dpgm"  # it marks a folder of earlier results
_MARKS = {_MODEL_FILE, "corpus.dpgm"}
_CLUTTER = re.compile(r"\.[^.]|~\$|(__MACOSX|Thumbs\.db|desktop\.ini|Icon\r)$", re.I)
_ABOUT = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.I)
_TEXT_SUFFIXES = {".txt", ".text", ".rst", *documents.READERS}


def read_folder(folder: Path, job: Job) -> Table:
    return _read_members(folder_members(folder, job), str(folder), folder.resolve().name, job)


def folder_members(folder: Path, job: Job) -> Members:
    """List the files at any depth, without hidden folders and those of earlier results or of a stored corpus."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    def read(name: str) -> Content:
        return read_file(folder / name, job, name)

    members: Members = {}
    visited = set()
    for directory, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(directory)
        is_input = here.resolve() not in visited and (here == folder or _MARKS.isdisjoint(files))
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if is_input and not _CLUTTER.match(name))
        prefix = "" if here == folder else here.relative_to(folder).as_posix() + "/"
        for name in files if is_input else ():
            path = here / name
            if path.is_file() or not path.exists():  # a broken link is reported, but a pipe would wait for ever
                members[prefix + name] = read
    if marks := _MARKS & members.keys():
        raise InputError(f"{folder} holds dpgm's results ({max(marks)}). Give the folder or file of documents.")
    return members


def read_archive(content: Content) -> Table:
    """Read a zip or tar archive as the folder that it would unpack to. Nothing is written to disk."""
    members, top = archive_members(content)
    if len(members) == 1 and top is None:  # one file, zipped only to make it smaller
        ((name, read),) = members.items()
        only = read(name)
        if (format := find_format(only)) != "document":
            return read_table(only, format)
    return _read_members(members, content.name, top or Path(content.name).name.partition(".")[0], content.job)


def archive_members(content: Content) -> tuple[Members, str | None]:
    """List an archive's files, and return the name of the one folder that holds them all, if there is one."""
    job = content.job

    def read(name: str) -> Content:
        try:
            return read_stream(openers[name](), name, job, is_stored=False)
        except InputError:
            raise
        except Exception as error:  # each method of compression has errors of its own
            raise damaged(name, error) from error

    entries: list[tuple[str, Callable]]
    if content.starts_with(b"PK"):
        archive = content.open_zip()
        entries = [(_zip_name(item), partial(archive.open, item)) for item in archive.infolist() if not item.is_dir()]
    else:
        try:
            tar = tarfile.TarFile(fileobj=content.binary())
            items = [item for item in tar if item.isfile()]
        except tarfile.TarError as error:
            raise damaged(content.name, error) from error
        job.expansion.add(sum(item.size for item in items if item.issparse()), content.name)
        entries = [(item.name, partial(tar.extractfile, item)) for item in items]
    paths = [(PurePosixPath(name.replace("\\", "/").lstrip("/")), opener) for name, opener in entries]
    results = {path.parent for path, _ in paths if path.name == _MODEL_FILE}
    paths = [
        (path, opener)
        for path, opener in paths
        if results.isdisjoint(path.parents) and not any(map(_CLUTTER.match, path.parts))
    ]
    if len(dict(paths)) < len(paths):
        raise InputError(f"{content.name} holds two files of the same name. Unpack it, and give the folder.")
    tops = {path.parts[0] if len(path.parts) > 1 else None for path, _ in paths}
    top = tops.pop() if len(tops) == 1 else None
    openers = {str(path.relative_to(top or "")): opener for path, opener in paths}
    return dict.fromkeys(openers, read), top


def visible(members: Members) -> list[str]:
    """Return the members' paths in order, without hidden files and what file managers leave."""
    return sorted((path for path in members if not _CLUTTER.match(path.rpartition("/")[2])), key=tidy)


def _zip_name(item: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without setting the flag that says so."""
    try:
        return item.filename if item.flag_bits & 0x800 else item.filename.encode("cp437").decode()
    except UnicodeError:
        return item.filename


def _read_members(members: Members, name: str, folder: str, job: Job) -> Table:
    """Read the documents or else the tables, whichever there are more of, and say what was left out."""
    paths = visible(members)
    suffixes = {path: sys.intern(suffix_of(path)) for path in paths if not _ABOUT.fullmatch(path)}
    tables = [path for path, suffix in suffixes.items() if suffix in TABLE_SUFFIXES]
    # What follows the dot in "1790.Washington" or "Mr. Smith" is no extension.
    texts = [
        path
        for path, suffix in suffixes.items()
        if suffix in _TEXT_SUFFIXES
        or not (suffix in TABLE_SUFFIXES or re.fullmatch(r"\.[a-z][a-z\d]{0,4}|\.7z", suffix))
    ]
    if job.options.format == "document":
        chosen, are_tables = texts or list(suffixes), False
    elif job.options.format:
        is_lines = job.options.format in ("lines", "mallet")
        chosen, are_tables = (texts or tables) if is_lines else (tables or texts), True
    else:
        if len(tables) < len(texts) and _texts_are_tables(texts, members, name):
            tables, texts = sorted(tables + texts, key=tidy), []
        are_tables = len(tables) >= len(texts)
        chosen = tables if are_tables else texts
    if not chosen and any(suffix in IMAGE_SUFFIXES | ARRAY_SUFFIXES for suffix in suffixes.values()):
        raise InputError(f"{name} holds no documents or tables: only {listing(paths)}. {not_documents(job)}")
    if not chosen:
        held = f"only {listing(paths)}. If those are plain text, give --format document" if paths else "it is empty"
        raise InputError(f"{name} holds no documents or tables: {held}.")
    if left_out := sorted(set(paths).difference(chosen)):
        kind = "tables" if are_tables else "documents"
        job.warnings.append(f"{name}: its {kind} were read, and these files left out: {listing(left_out)}.")
    if not are_tables:
        return read_documents({path: members[path] for path in chosen}, name, folder, job)
    lengths = set[int]()

    def read(path: str) -> Table:
        part = read_table(content := members[path](path), find_format(content))
        if "/" in path and "folder" not in part.columns:
            (cells := lazy.Cells()).repeat(tidy(path.rpartition("/")[0]), len(part))
            part.columns["folder"] = cells.finish()
        lengths.add(len(part))
        return part

    table = stack(map(read, chosen), name, job, origin="file")
    if len(chosen) > 1 and lengths == {1}:
        table.id = list(table.columns)[-1]
    return table


def _texts_are_tables(paths: list[str], members: Members, name: str) -> bool:
    """Are the text files one export in parts, all JSON, references or under one header? The first few tell."""
    headers = set()
    for path in paths[:_FEW_FILES]:
        members[path] = cache(members[path])
        format = header = None
        with suppress(InputError):  # it is raised again when the file is read
            content = members[path](path)
            format = find_format(content)
            if format in ("json", "references") or (format == "text" and is_table(content)):
                header = content.head().partition("\n")[0] if format == "text" else ""
        if format in COUNT_FORMATS and len(paths) < _FEW_FILES:
            raise InputError(f"{name} holds ready-made counts. Give the file {path} itself.")
        headers.add(header)
    return len(headers) == 1 and None not in headers


def read_documents(members: Members, name: str, folder: str, job: Job) -> Table:
    """Make a row of each file. One that cannot be read keeps its row, unless that is true of all."""
    failures, has_many_lines, rows, size = dict[int, str](), False, list[dict[str, str]](), 0
    columns, first_failure = lazy.Columns(lambda count: job.expansion.add_cells(count, name)), ""
    for row, (path, read) in enumerate(members.items()):
        try:
            fields = documents.read_document(read(path))
        except (limits.LimitError, spool.NoRoomError, documents.MissingExtraError):
            raise
        except InputError as error:
            fields, failures[row], first_failure = {"text": ""}, tidy(path), first_failure or str(error)
        rows.append({**fields, "file": tidy(path), "folder": tidy(path.rpartition("/")[0] or folder)})
        has_many_lines = has_many_lines or (len(members) < _FEW_FILES and fields["text"].count("\n") > 100)
        size += len(fields["text"]) + 500
        if size > spool.PIECE or row + 1 == len(members):
            names = dict.fromkeys(["file", "folder", *(column for fields in rows for column in fields)])
            job.expansion.add_cells(len(names) * len(rows), name)
            columns.add({column: [fields.get(column, "") for fields in rows] for column in names}, len(rows))
            rows, size = [], 0
    if len(failures) == len(members):
        raise InputError(first_failure if len(members) == 1 else f"No file in {name} could be read. {first_failure}")
    if failures:
        unread = listing(failures.values())
        job.warnings.append(f"{len(failures):,} of {len(members):,} files could not be read: {unread}. {first_failure}")
    if has_many_lines and not job.options.format and all(suffix_of(path) == ".txt" for path in members):
        job.warnings.append("Each file was read as one document. For one document a line, give --format lines.")
    return Table(name, columns.finish(), "text", "file", is_plain=True, problems=dict.fromkeys(failures, "unreadable"))
