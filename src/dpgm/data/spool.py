"""Where data that grow with the input are kept: in memory at first, and then in files that are mapped."""

import mmap
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from dpgm import memory
from dpgm.errors import InputError
from dpgm.parallel import slices

# In bytes: what is held before anything goes to disk, and what is handled at a time after that.
IN_MEMORY, PIECE = 256_000_000, 4_000_000
_SEGMENT, _ALIGNMENT = 1 << 28, 64


class NoRoomError(InputError):
    """The disk is full. The fault is no input file's, so it stops the run."""


class Spool:
    """Its files lie in `folder` but have no names, so they go with their last user, even if the process is killed.

    Without a folder, everything stays in memory. One thread uses it.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self._weight = folder, 0
        self._file: IO[bytes] | None = None
        self._map: mmap.mmap
        self._used = 0

    @property
    def is_full(self) -> bool:
        return self.folder is not None and self._weight > IN_MEMORY

    def spills(self, n_bytes: int) -> bool:
        """Count some more data, and say whether they should go to disk."""
        self._weight += n_bytes
        return self.is_full

    def keep(self, array: np.ndarray) -> np.ndarray:
        """Return a flat array, or its mapped copy."""
        if not self.spills(array.nbytes):
            return array
        return np.frombuffer(self._append(np.ascontiguousarray(array).data), array.dtype)

    def keep_counts(self, counts: csr_array) -> csr_array:
        return csr_array(tuple(map(self.keep, (counts.data, counts.indices, counts.indptr))), shape=counts.shape)

    def keep_batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not self.spills(batch.nbytes):
            return batch
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        return pa.ipc.open_stream(pa.py_buffer(self._append(memoryview(sink.getvalue())))).read_next_batch()

    def stack(self, blocks: Iterable[csr_array], n_entries: int, n_columns: int, dtype: np.dtype | type) -> csr_array:
        """Put blocks of rows, which have at most `n_entries` in all, one under another."""
        index_type = np.int32 if max(n_entries, n_columns) < 2**31 else np.int64
        data, indices = (_Flat(self, n_entries, kind) for kind in (dtype, index_type))
        pointers, end = [np.zeros(1, index_type)], 0
        for block in blocks:
            data.add(block.data)
            indices.add(block.indices)
            pointers.append(end + block.indptr[1:].astype(index_type))
            end += block.nnz
        indptr = np.concatenate(pointers)
        return csr_array((data.finish(), indices.finish(), indptr), shape=(len(indptr) - 1, n_columns))

    def matrix(self, n_rows: int, n_columns: int, dtype: type = np.float64) -> np.ndarray:
        """Return a matrix to be filled. A large one is mapped, and has single precision."""
        size = n_rows * n_columns * np.dtype(dtype).itemsize
        if size <= IN_MEMORY or self.folder is None:
            remedy = "Take some of the rows at a time, or use dpgm transform or dpgm.write_results, which do."
            memory.require(size, f"A matrix of {n_rows:,} documents by {n_columns:,} topics", remedy)
            return np.empty((n_rows, n_columns), dtype)
        flat = _Flat(self, n_rows * n_columns, np.float32, is_mapped=True)
        for span in slices(n_rows * n_columns, PIECE):  # This claims the room on the disk.
            flat.add(np.zeros(span.stop - span.start, np.float32))
        return flat.finish().reshape(n_rows, n_columns)

    def new_file(self, n_bytes: int = 0) -> IO[bytes]:
        assert self.folder is not None
        with self.explaining():
            self.folder.mkdir(parents=True, exist_ok=True)
            require_disk(self.folder, n_bytes, "The next part of the work")
            return tempfile.TemporaryFile(prefix=".dpgm-", dir=self.folder)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NoRoomError(
                f"Cannot write to {self.folder}, where large data are kept during the run: {error.strerror or error}."
            ) from error

    def close(self) -> None:
        if self._file:
            with self.explaining():
                self._file.close()
        self._file = None

    def _append(self, data: memoryview) -> memoryview:
        """The bytes go through the file, since a full disk would end a process that wrote them to the map."""
        with self.explaining():
            if self._file is None or self._used + data.nbytes > len(self._map):
                self.close()
                # Each map holds a file open, so they get larger as the data do.
                size = max(data.nbytes, _SEGMENT, self._weight // 16)
                self._file, self._used = self.new_file(data.nbytes), 0
                self._file.truncate(size)
                self._map = mmap.mmap(self._file.fileno(), size)
            start = self._file.seek(self._used)
            self._file.write(data)
            self._file.flush()
        self._used += data.nbytes + -data.nbytes % _ALIGNMENT
        return memoryview(self._map)[start : start + data.nbytes]


class _Flat:
    """An array that is filled from its start."""

    def __init__(self, spool: Spool, length: int, dtype: np.dtype | type, *, is_mapped: bool = False) -> None:
        self._spool, self._dtype, self._end = spool, np.dtype(dtype), 0
        size = length * self._dtype.itemsize
        self._file = spool.new_file(size) if (is_mapped or spool.spills(size)) and size else None
        self._array = np.empty(0 if self._file else length, dtype)

    def add(self, values: np.ndarray) -> None:
        if self._file:
            with self._spool.explaining():
                self._file.write(np.ascontiguousarray(values, self._dtype).data)
        else:
            self._array[self._end : self._end + len(values)] = values
        self._end += len(values)

    def finish(self) -> np.ndarray:
        if self._file:
            with self._spool.explaining(), self._file as file:
                file.flush()
                if self._end:
                    return np.frombuffer(mmap.mmap(file.fileno(), 0), self._dtype)
        return self._array[: self._end]


_CURRENT: ContextVar[Spool | None] = ContextVar("spool", default=None)


def current() -> Spool:
    return _CURRENT.get() or Spool()


@contextmanager
def spilling_to(folder: Path | None) -> Iterator[None]:
    """Within this, large data are kept in `folder`. They stay usable afterwards."""
    token = _CURRENT.set(spool := Spool(folder))
    try:
        yield
    finally:
        _CURRENT.reset(token)
        spool.close()


def require_disk(folder: Path, n_bytes: float, job: str, remedy: str = "Make room, or choose another --out.") -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if n_bytes > (free := shutil.disk_usage(nearest).free):
        raise NoRoomError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB in {folder}, and {free / 1e9:,.1f} GB is free.\n{remedy}"
        )
