"""Ready-made counts: UCI's bag of words, LDA-C and Matrix Market."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array, tril

from dpgm.data import lazy, spool
from dpgm.data.records import Records
from dpgm.data.sources.content import Content, read_file
from dpgm.data.sources.formats import vocabulary_beside
from dpgm.data.sources.table import tidy
from dpgm.errors import InputError
from dpgm.parallel import balanced_rows

_NAMES = {"uci": "UCI", "ldac": "LDA-C", "mm": "Matrix Market"}
_ENTRIES_AT_ONCE = 4_000_000
_UCI_BANNER = "%%matrixmarket matrix coordinate real general"
_BANNER = re.compile(
    "%%matrixmarket matrix (coordinate|(?P<dense>array)) (real|double|(unsigned-)?integer|(?P<pattern>pattern)) "
    "(general|(?P<symmetric>symmetric))"
)


def read_counts(content: Content, format: str) -> Records:
    job = content.job
    for option in ("text", "id", "time"):
        if getattr(job.options, option) is not None:
            raise InputError(f"{content.name} holds ready-made counts, which have no columns. Leave out --{option}.")
    try:
        parts = list(map(_kept, _read_ldac(content) if format == "ldac" else _read_entries(content, format)))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(f"{content.name} is not a whole {_NAMES[format]} file ({cause}). Write it again.") from error
    n_rows, n_columns = (max(part.shape[axis] for part in parts) for axis in (0, 1))
    job.expansion.add_cells(10 * (n_rows + n_columns), content.name)  # an id for each row, and a name for each column
    path = job.options.vocabulary_file or next(map(vocabulary_beside, job.files), None)
    words = [tidy(line) for line in read_file(Path(path), job).open().read().rstrip().split("\n")] if path else None
    if words is None:
        job.warnings.append(f"No vocabulary lies beside {content.name}, so words are numbers. Give --vocabulary-file.")
    elif format == "ldac" and len(words) > n_columns:
        n_columns = len(words)
    elif format == "mm" and n_columns != len(words) == n_rows:
        parts, n_rows, n_columns = [part.T for part in parts], n_columns, n_rows
    elif len(words) != n_columns:
        raise InputError(
            f"{path} lists {len(words):,} words, but {content.name} counts {n_columns:,}. "
            "Give the matching list with --vocabulary-file."
        )
    blocks = _by_rows(parts, n_rows, n_columns)
    counts = spool.current().stack(blocks, sum(part.nnz for part in parts), n_columns, parts[0].dtype)
    metadata = pd.DataFrame(index=pd.RangeIndex(n_rows))
    return Records(None, lazy.numbers(1, n_rows), metadata, counts=counts, vocabulary=words)


def _kept(part: coo_array) -> coo_array:
    data, rows, columns = map(spool.current().keep, (part.data, part.row, part.col))
    return coo_array((data, (rows, columns)), shape=part.shape)


def _by_rows(parts: list[coo_array], n_rows: int, n_columns: int) -> Iterator[csr_array]:
    """Yield runs of rows from entries in any order. If they are in the order of the rows, each is seen about once."""
    sizes = np.zeros(n_rows + 1, np.int64)
    for part in parts:
        np.add.at(sizes[1:], part.row, 1)
    ranges = [(part.row.min(), part.row.max(), part) for part in parts if part.nnz]
    for span in balanced_rows(sizes.cumsum(), 1 + int(sizes.sum()) // _ENTRIES_AT_ONCE):
        found = [(parts[0].data[:0], parts[0].row[:0], parts[0].col[:0])]
        for part in (part for low, high, part in ranges if low < span.stop and high >= span.start):
            is_inside = (part.row >= span.start) & (part.row < span.stop)
            found.append((part.data[is_inside], part.row[is_inside] - span.start, part.col[is_inside]))
        data, rows, columns = map(np.concatenate, zip(*found, strict=True))
        block = coo_array((data, (rows, columns)), shape=(span.stop - span.start, n_columns)).tocsr()
        block.eliminate_zeros()
        yield block


def _read_entries(content: Content, format: str) -> Iterator[coo_array]:
    """UCI is Matrix Market without its first line: the sizes, and then "document word count" lines, counted from 1.

    SciPy's reader is not used, since it takes 2e3 for 2 and 1.5 for two numbers, and some damage crashes it.
    """
    text = content.open()
    banner = _BANNER.fullmatch(" ".join(text.readline().lower().split()) if format == "mm" else _UCI_BANNER)
    if not banner or (banner["dense"] and (banner["pattern"] or banner["symmetric"])):
        raise ValueError("its first line does not announce a general matrix of real numbers")
    fields = (field for line in iter(text.readline, "") for field in line.partition("%")[0].split())
    sizes = list(map(int, islice(fields, 2 if banner["dense"] else 3)))
    if len(sizes) < (2 if banner["dense"] else 3) or min(sizes[:2]) < 1:
        raise ValueError("it does not state its sizes")
    shape, width = (sizes[0], sizes[1]), 1 if banner["dense"] else 2 if banner["pattern"] else 3
    n_read, n_declared = 0, shape[0] * shape[1] if banner["dense"] else sizes[2]
    yield coo_array(shape)
    for piece in iter(lambda: text.read(spool.PIECE) + text.readline(), ""):
        if not (lines := list(filter(str.strip, piece.split("\n")))):
            continue
        try:
            entries = np.loadtxt(lines, comments=None, ndmin=2)
            if entries.shape[1] != width:
                raise ValueError(f"a line has {entries.shape[1]} numbers in place of {width}")
            if banner["dense"]:
                places = np.column_stack(np.divmod(n_read + np.arange(len(lines)), shape[0])[::-1])
            else:
                places = entries[:, :2] - 1
            if not ((places >= 0) & (places < shape) & (places == places.round())).all():
                raise ValueError("an entry has no place within its sizes")
        except ValueError as error:
            cause = str(error).partition(" at row")[0][:100]
            raise ValueError(f"{cause}, among its entries {n_read + 1:,} to {n_read + len(lines):,}") from error
        n_read += len(lines)
        values = np.ones(len(lines)) if banner["pattern"] else entries[:, -1].copy()
        part = coo_array((values, tuple(places.T.astype(np.int32 if max(shape) < 2**31 else np.int64, "C"))), shape)
        yield from [part, tril(part, -1).T] if banner["symmetric"] else [part]
    if n_read != n_declared:
        raise ValueError(f"it has {n_read:,} entries, and declares {n_declared:,}")


def _read_ldac(content: Content) -> Iterator[coo_array]:
    """Read a line for each document: its number of distinct words, then "word:count" pairs, with words from 0."""
    n_rows = 0
    for batch in content.batches((number, line) for number, line in enumerate(content.lines(), 1) if line.strip()):
        documents = []
        for number, line in batch:
            fields = line.replace(":", " ").split()
            if not (fields[:1] == [str(line.count(":"))] and len(fields) == 2 * int(fields[0]) + 1):
                raise ValueError(f"line {number:,} does not hold as many word:count pairs as it says")
            documents.append((np.array(fields[1::2], dtype=np.int64), np.array(fields[2::2], dtype=float)))
        words, counts = (np.concatenate(parts) for parts in zip(*documents, strict=True))
        rows = n_rows + np.repeat(np.arange(len(documents)), [len(ids) for ids, _ in documents])
        n_rows += len(documents)
        yield coo_array((counts, (rows, words)), shape=(n_rows, int(words.max(initial=0)) + 1))
