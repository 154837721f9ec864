"""A corpus on disk: flat arrays that can be mapped, Parquet tables, and a versioned header that lists them."""

import os
import secrets
import shutil
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from dpgm import store
from dpgm.data import lazy
from dpgm.data.account import Account
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError
from dpgm.parallel import slices

VERSION = 1
# A corpus of more bytes stays on disk when it is opened.
MOST_LOADED = 150_000_000
_ROWS_IN_A_GROUP = 16_384

_HEADER, _ROWS, _METADATA = "corpus.dpgm", "rows.parquet", "metadata.parquet"
_ARRAYS = {part: f"counts.{part}.npy" for part in ("data", "indices", "indptr")}
_FILES = (*_ARRAYS.values(), _ROWS, _METADATA)
_COLUMNS = {"ids": "id", "status": "status", "texts": "text", "times": "time", "parents": "parent"}
# What file managers leave behind, besides a "._" twin of each file. Other hidden files, such as .git, are the user's.
_LITTER = {".DS_Store", ".directory", "Thumbs.db", "desktop.ini"}


def check_replaceable(path: store.StrPath) -> None:
    """Refuse `path` unless it is absent, an empty folder, or a folder that holds only a stored corpus."""
    try:
        found = {file.name for file in Path(path).iterdir()}
    except FileNotFoundError:
        return
    except NotADirectoryError as error:
        raise InputError(f"Cannot write {path}: a file is in the way. Move it, or choose another folder.") from error
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    names = {name.removeprefix("._") for name in found} - _LITTER
    if names and not (_HEADER in names and names <= {_HEADER, *_FILES}):
        raise InputError(f"{path} holds files that are not part of a stored corpus. Choose an empty folder.")


def write(path: store.StrPath, parts: Mapping[str, Any], more: Mapping[str, Any]) -> None:
    """Store the arguments of `Corpus`, and `more` in the header."""
    with _replacing(path) as draft:
        _write_files(draft, parts, more)


def link(source: store.StrPath, path: store.StrPath) -> None:
    """Give a stored corpus a second place. Its files never change, so the two share them where the disk allows it."""
    with _replacing(path) as draft:
        for name in (_HEADER, *_FILES):
            try:
                os.link(Path(source, name), draft / name)
            except OSError:
                shutil.copyfile(Path(source, name), draft / name)


@contextmanager
def _replacing(path: store.StrPath) -> Iterator[Path]:
    """An earlier corpus stays whole until the new one is complete."""
    check_replaceable(path)
    target = Path(path).resolve()
    draft, earlier = (target.with_name(f".{secrets.token_hex(4)}.{target.name}") for _ in range(2))
    try:
        draft.mkdir(parents=True)
        yield draft
        if target.exists():
            target.rename(earlier)
        draft.rename(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)


def _write_files(folder: Path, parts: Mapping[str, Any], more: Mapping[str, Any]) -> None:
    counts, tokenizer, metadata = parts["counts"], parts["tokenizer"], parts["metadata"]
    for part, name in _ARRAYS.items():
        np.save(folder / name, getattr(counts, part))
    rows = {column: parts[part] for part, column in _COLUMNS.items() if parts[part] is not None}
    rows |= {column: _column(values) for column, values in rows.items() if isinstance(values, np.ndarray)}
    # To fetch one text, its whole group is read.
    spans = lazy.spans(*(rows[column] for column in ("id", "text") if column in rows), pieces=0.25)
    groups = (pa.table({column: _column(values[span]) for column, values in rows.items()}) for span in spans)
    _write_parquet(groups, folder / _ROWS, use_dictionary=["status"], write_statistics=False)
    # Columns go by position, since Parquet readers stumble over names that repeat.
    names = [str(name) for name in metadata.columns]
    unique = names if len(set(names)) == len(names) else [f"{name}.{place}" for place, name in enumerate(names)]
    if isinstance(metadata, lazy.Frame):
        groups = (metadata.table(span).rename_columns(unique) for span in spans)
    else:
        whole = pa.table([_column(column) for _, column in metadata.items()], names=unique)
        groups = (whole[span] for span in list(slices(len(whole), _ROWS_IN_A_GROUP)) or [slice(0)])
    _write_parquet(groups, folder / _METADATA)
    header = {
        "shape": counts.shape,
        "vocabulary": parts["vocabulary"],
        "tokenizer": tokenizer and tokenizer.to_json(),
        "columns": parts["columns"],
        "metadata": names,
        "time_type": None if parts["times"] is None else parts["times"].dtype.str,
        "notes": asdict(parts["notes"]),
        "counting_notes": asdict(parts["counting_notes"]),
        "checksums": {name: _checksum(folder / name) for name in _FILES},
        "sizes": {name: (folder / name).stat().st_size for name in _FILES},
    }
    store.write(folder / _HEADER, "corpus", VERSION, header | dict(more), {})


def _write_parquet(groups: Iterator[pa.Table], path: Path, **options: Any) -> None:
    """Each table becomes a group of rows, which can be read by itself."""
    import pyarrow.parquet as pq

    first = next(groups)
    with pq.ParquetWriter(path, first.schema, write_page_checksum=True, **options) as writer:
        for group in chain([first], groups):
            writer.write_table(group)


def _column(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, list):
        return lazy.to_arrow(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # Values of several types are stored as text.
        return pa.array(
            [None if pd.isna(value) is True else str(value).encode(errors="replace") for value in values], pa.string()
        )


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def is_stored(path: store.StrPath) -> bool:
    return os.path.isfile(Path(path) / _HEADER)  # noqa: PTH113 - it must not raise


def read_header(path: store.StrPath) -> dict[str, Any]:
    return store.read(Path(path) / _HEADER, "corpus", VERSION)[0]


def read_columns(path: store.StrPath) -> dict[str, Any]:
    """Return which of its input's columns a stored corpus used, without reading the documents."""
    return dict(read_header(path).get("columns", {}))


def size(path: store.StrPath) -> int:
    with _explaining(path):
        return sum(Path(path, name).stat().st_size for name in _FILES)


def is_large(path: store.StrPath) -> bool:
    return size(path) > MOST_LOADED


def verify(path: store.StrPath, *, only_counts: bool = False) -> None:
    """Compare the files with their checksums."""
    header = read_header(path)
    with _explaining(path):
        for name in _ARRAYS.values() if only_counts else _FILES:
            if _checksum(Path(path, name)) != header["checksums"][name]:
                raise ValueError(f"{name} has changed")


def read(path: store.StrPath, *, mmap: bool | None) -> tuple[dict[str, Any], tuple[float, int] | None]:
    """Return the arguments of the `Corpus` that is stored in the folder `path`, and its totals if they are there."""
    folder, header = Path(path), read_header(path)
    with _explaining(path):
        tokenizer = Tokenizer.from_json(header["tokenizer"]) if header["tokenizer"] else None
        is_lazy = is_large(path) and mmap is not False
        # Compiled code trusts the counts. A table's pages are checked as they are read, and its end by its size.
        verify(path, only_counts=is_lazy and "sizes" in header)
        for name, expected in header.get("sizes", {}).items():
            if name in _FILES and (folder / name).stat().st_size != expected:
                raise ValueError(f"{name} has changed")
        arrays = tuple(np.load(folder / name, mmap_mode="c" if mmap or is_lazy else None) for name in _ARRAYS.values())
        counts = csr_array(arrays, shape=tuple(header["shape"]))
        counts.check_format(full_check=not is_lazy)
        rows, metadata = _Groups(folder / _ROWS), _Groups(folder / _METADATA)
        parts: dict[str, Any] = {}
        for part, column in ((part, column) for part, column in _COLUMNS.items() if column in rows.columns):
            if part in ("ids", "texts"):
                cells = lazy.Strings(*rows.pieces([column]))
                parts[part] = cells if is_lazy else list(cells)
            else:
                parts[part] = _as_array(lazy.Pieces(*rows.pieces([column])).table().column(0))
        if "times" in parts:
            parts["times"] = parts["times"].astype(header["time_type"])
        table = lazy.Frame(*metadata.pieces(None), header["metadata"]) if header["metadata"] else None
        totals = header.get("totals")
        return parts | {
            "counts": counts,
            "vocabulary": header["vocabulary"],
            "metadata": table if is_lazy or table is None else table.to_pandas(as_stored=False),
            "tokenizer": tokenizer,
            "columns": dict(header["columns"]),
            "notes": Account.from_json(header["notes"]),
            "counting_notes": Account.from_json(header["counting_notes"]),
        }, totals and (float(totals[0]), int(totals[1]))


def _as_array(column: pa.ChunkedArray) -> np.ndarray:
    """Equal strings share one object."""
    if not pa.types.is_string(column.type) or column.null_count:
        return column.to_numpy()
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.dictionary.to_numpy(zero_copy_only=False)[encoded.indices.to_numpy()]


class _Groups:
    """A Parquet file's groups of rows. The file stays open, so it can be read even once another has its name."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self._folder, self._lock = path.parent, threading.Lock()
        self._file = pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True)
        self.columns = self._file.schema_arrow.names

    def pieces(self, columns: list[str] | None) -> tuple[list[Any], list[int]]:
        groups = range(self._file.num_row_groups)
        sizes = [self._file.metadata.row_group(group).num_rows for group in groups]
        return [partial(self._read, group, columns) for group in groups], sizes

    def _read(self, group: int, columns: list[str] | None) -> pa.Table:
        with self._lock, _explaining(self._folder):
            table = self._file.read_row_group(group, columns, use_threads=False)
        return table.rename_columns([lazy.CELL]) if columns else table


@contextmanager
def _explaining(path: store.StrPath) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, IndexError, AttributeError, pa.ArrowException) as error:
        cause = (
            f"{Path(error.filename).name}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        )
        raise InputError(f"The corpus in {path} is damaged ({cause}). Copy it again, or refit.") from error
