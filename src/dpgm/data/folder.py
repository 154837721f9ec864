"""A corpus on disk: flat arrays that can be mapped, Parquet tables, and a versioned header that lists them."""

import secrets
import shutil
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from dpgm import store
from dpgm.data.account import Account
from dpgm.data.text.scan import to_arrow
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError
from dpgm.parallel import slices

VERSION = 1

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


def write(path: store.StrPath, parts: Mapping[str, Any]) -> None:
    """Store the arguments of `Corpus`. An earlier corpus stays whole until the new one is complete."""
    check_replaceable(path)
    target = Path(path).resolve()
    draft, earlier = (target.with_name(f".{secrets.token_hex(4)}.{target.name}") for _ in range(2))
    try:
        draft.mkdir(parents=True)
        _write_files(draft, parts)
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


def _write_files(folder: Path, parts: Mapping[str, Any]) -> None:
    import pyarrow.parquet as pq

    counts, tokenizer = parts["counts"], parts["tokenizer"]
    for part, name in _ARRAYS.items():
        np.save(folder / name, getattr(counts, part))
    rows = {column: _column(parts[part]) for part, column in _COLUMNS.items() if parts[part] is not None}
    pq.write_table(pa.table(rows), folder / _ROWS, use_dictionary=["status"], write_statistics=False)
    metadata = parts["metadata"]
    arrays = [_column(column) for _, column in metadata.items()]
    # Columns go by position, since Parquet readers stumble over names that repeat.
    names = [str(name) for name in metadata.columns]
    unique = names if len(set(names)) == len(names) else [f"{name}.{place}" for place, name in enumerate(names)]
    pq.write_table(pa.table(arrays, names=unique), folder / _METADATA)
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
    }
    store.write(folder / _HEADER, "corpus", VERSION, header, {})


def _column(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, list):
        return pa.chunked_array([to_arrow(values[part]) for part in slices(len(values), 1000)], pa.large_string())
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


def read_columns(path: store.StrPath) -> dict[str, Any]:
    """Return which of its input's columns a stored corpus used, without reading the documents."""
    return dict(store.read(Path(path) / _HEADER, "corpus", VERSION)[0].get("columns", {}))


def read(path: store.StrPath, *, mmap: bool) -> dict[str, Any]:
    """Return the arguments of the `Corpus` that is stored in the folder `path`."""
    import pyarrow.parquet as pq

    folder = Path(path)
    header, _ = store.read(folder / _HEADER, "corpus", VERSION)
    tokenizer = Tokenizer.from_json(header["tokenizer"]) if header.get("tokenizer") else None
    try:
        for name in _FILES:
            if _checksum(folder / name) != header["checksums"][name]:
                raise ValueError(f"{name} has changed")
        arrays = tuple(np.load(folder / name, mmap_mode="c" if mmap else None) for name in _ARRAYS.values())
        counts = csr_array(arrays, shape=tuple(header["shape"]))
        counts.check_format()
        with pq.ParquetFile(folder / _ROWS) as rows_file, pq.ParquetFile(folder / _METADATA) as metadata_file:
            rows, metadata = rows_file.read(), metadata_file.read()
        parts = {part: rows[column].to_numpy() for part, column in _COLUMNS.items() if column in rows.column_names}
        if "times" in parts:
            parts["times"] = parts["times"].astype(header["time_type"])
        return parts | {
            "counts": counts,
            "vocabulary": header["vocabulary"],
            "metadata": metadata.to_pandas().set_axis(header["metadata"], axis=1),
            "tokenizer": tokenizer,
            "columns": header["columns"],
            "notes": Account(**header["notes"]),
            "counting_notes": Account(**header["counting_notes"]),
        }
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        cause = (
            f"{Path(error.filename).name}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        )
        raise InputError(f"The corpus in {path} is damaged ({cause}). Copy it again, or refit.") from error
