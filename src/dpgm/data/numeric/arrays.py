"""NumPy's .npy and .npz files. Arrays of Python objects are never unpickled."""

import math
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from dpgm.data.account import Account
from dpgm.data.dataset import Dataset, as_bytes_if_exact
from dpgm.data.numeric.request import Request
from dpgm.data.sources import limits
from dpgm.data.sources.content import damaged
from dpgm.data.sources.job import Job, listing
from dpgm.data.sources.table import as_string
from dpgm.errors import InputError

_LABELS = re.compile(r"(?i)(?<![a-z])(y|labels?|targets?|class(es)?)(?![a-z])")
_SPLIT = re.compile(r"(?i)train|test|val")
_CHANNELS = (1, 3, 4)


class _Stored(NamedTuple):
    """An array of which only the header has been read."""

    where: str
    shape: tuple[int, ...]
    dtype: np.dtype
    open: Callable[[], IO[bytes]]

    def load(self) -> np.ndarray:
        if self.dtype.hasobject:
            raise InputError(f"{self.where} holds Python objects, which are not safe to read. Save it as numbers.")
        size = math.prod(self.shape) * -(-self.dtype.itemsize // 8)
        limits.check_numbers(size, self.where, "Save a part of it.")
        with self.open() as file:
            array = npy.read_array(file, allow_pickle=False)
            if file.read(1):
                raise ValueError("it holds more than the one array that its header declares")
        return array.astype(array.dtype.newbyteorder("="), copy=False)


def read_arrays(paths: list[Path], request: Request) -> Dataset:
    """Read an array from each file, and put their rows end to end."""
    request.allow("arrays", "array", "labels", "skip_incomplete", "image_size")
    parts, others, names, wheres = [], [], [], []
    for path in paths:
        with _opened(path, request.job) as stored:
            name = _choose(stored, path, request)
            parts.append(_rows(stored[name]))
            others.append(pd.DataFrame(_beside(stored, name), index=pd.RangeIndex(len(parts[-1]))))
            names.append(name)
            wheres.append(stored[name].where)
        if parts[-1].shape[1:] != parts[0].shape[1:] or (parts[-1].dtype == np.uint8) != (parts[0].dtype == np.uint8):
            first, last = (f"{part.dtype} of shape {part.shape}" for part in (parts[0], parts[-1]))
            raise InputError(f"{wheres[0]} is {first}, but {wheres[-1]} is {last}. Give arrays of one kind.")
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    metadata = pd.concat(others, ignore_index=True)
    facts = {"Array": f"{listing(names, 3)} ({' x '.join(map(str, values.shape))}, {values.dtype})"}
    starts = np.cumsum([0, *map(len, parts)])

    def describe(row: int, column: int) -> str:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        place = f"row {row - starts[part]}, column {column} (counted from 0)"
        return f"{wheres[part]}, {place}, is {values[row].flat[column]}"

    labels = _labels(metadata, request)
    complete, status = request.complete_rows(values, describe)
    ids = [str(row) for row in range(1, len(values) + 1)]
    kind = "table" if values.ndim == 2 else "images"
    return Dataset(kind, complete, ids, status, metadata, {"labels": labels}, Account(facts))


@contextmanager
def _opened(path: Path, job: Job) -> Iterator[dict[str, _Stored]]:
    """Yield the file's arrays by name."""
    job.files.append(path)
    try:
        with ExitStack() as stack:
            with path.open("rb") as file:
                is_archive = file.read(2) == b"PK"
            if is_archive:
                archive = stack.enter_context(zipfile.ZipFile(path))
                members = {name[:-4]: name for name in archive.namelist() if name.endswith(".npy")}
                yield {key: _peek(f"{key} in {path}", partial(archive.open, name)) for key, name in members.items()}
            else:
                yield {path.stem: _peek(str(path), lambda: path.open("rb"))}
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file or folder {path}. Check the name.") from None
    except Exception as error:  # NumPy passes on whatever Python's parser raises on a header
        raise damaged(str(path), error) from error


def _peek(where: str, opener: Callable[[], IO[bytes]]) -> _Stored:
    with opener() as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    return _Stored(where, shape, dtype, opener)


def _choose(stored: dict[str, _Stored], path: Path, request: Request) -> str:
    """Return the name of the array that holds the rows."""
    if {"data", "format", "shape"} <= stored.keys():
        raise InputError(f"{path} holds a sparse matrix. Save it as Matrix Market (.mm), or as a dense array.")
    contents = listing((f"{name} {array.shape}" for name, array in stored.items()), 20)
    if (wanted := request.options.array) and path.suffix.lower() == ".npz":
        if wanted not in stored:
            raise InputError(f"{path} has no array {wanted!r}. Give --array one of: {contents}.")
        return wanted
    names = [name for name, array in stored.items() if len(array.shape) > 1] or list(stored)
    names = [name for name in names if not _LABELS.search(name)] or names
    names = [name for name in names if request.split and request.split in name.lower()] or names
    if len(names) != 1:
        raise InputError(f"{path} holds {len(stored)} arrays. Choose one with --array: {contents}.")
    return names[0]


def _rows(stored: _Stored) -> np.ndarray:
    """Return rows of numbers, or images with their channels last."""
    if stored.dtype.kind not in "biufO":
        raise InputError(f"{stored.where} holds {stored.dtype}, not plain numbers. Give numbers, or save it as CSV.")
    array = stored.load()
    if array.ndim == 4 and array.shape[1] in _CHANNELS and array.shape[3] not in _CHANNELS:
        array = np.ascontiguousarray(array.transpose(0, 2, 3, 1))
    if not (1 <= array.ndim <= 4 and array.size):
        raise InputError(
            f"{stored.where} has the shape {array.shape}. Give rows x columns, or images x height x width, "
            "with or without channels."
        )
    # Shades from 0 to 255 are the same pixels whatever type they were saved in.
    array = as_bytes_if_exact(array) if array.ndim > 2 or array.dtype == bool else array
    array = array.astype(np.float32) if array.dtype == np.float16 else array
    return array[:, None] if array.ndim == 1 else array


def _beside(stored: dict[str, _Stored], chosen: str) -> dict[str, np.ndarray]:
    """Load the arrays that have a value for each row, such as y_test beside x_test."""
    n_rows, split = stored[chosen].shape[0], _SPLIT.findall(chosen.lower())
    return {
        name: _column(array.load())
        for name, array in stored.items()
        if name != chosen and array.shape[:1] == (n_rows,) and not array.dtype.hasobject
        if math.prod(array.shape) == n_rows or (len(array.shape) == 2 and _LABELS.search(name))
        if not split or _SPLIT.findall(name.lower()) in ([], split)
    }


def _column(array: np.ndarray) -> np.ndarray:
    """Return a value for each row. Rows of several values are taken for one-hot labels."""
    values = array.ravel() if array.size == len(array) else array.argmax(axis=1)
    return values if values.dtype.kind in "biuf" else np.array(list(map(as_string, values.tolist())), object)


def _labels(metadata: pd.DataFrame, request: Request) -> str | None:
    """Return the name of the column of labels, having added it if it lies in a file of its own."""
    wanted = request.options.labels
    if wanted is None:
        named = (name for name in metadata if name == request.job.earlier.get("labels") or _LABELS.search(name))
        return next(named, None)
    if wanted not in metadata and wanted.lower().endswith(".npy"):
        with _opened(Path(wanted), request.job) as stored:
            labels = next(iter(stored.values())).load()
        if labels.shape[:1] != (len(metadata),) or labels.ndim > 2:
            raise InputError(f"{wanted} has the shape {labels.shape}, but {len(metadata):,} rows need a label each.")
        metadata["label"] = _column(labels)
        return "label"
    if wanted not in metadata:
        choices = listing([*metadata.columns, "a .npy file"], 20)
        raise InputError(f"No array {wanted!r} has a value for each row. Give --labels one of: {choices}.")
    return wanted
