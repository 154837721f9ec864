"""Ready-made counts: UCI's bag of words, LDA-C and Matrix Market."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import mminfo, mmread
from scipy.sparse import coo_array, csr_array

from dpgm.data import lazy, spool
from dpgm.data.records import Records
from dpgm.data.sources.content import Content, read_file
from dpgm.data.sources.formats import vocabulary_beside
from dpgm.data.sources.table import tidy
from dpgm.errors import InputError
from dpgm.parallel import balanced_rows

_NAMES = {"uci": "UCI", "ldac": "LDA-C", "mm": "Matrix Market"}
_ENTRIES_AT_ONCE = 4_000_000
_UCI_BANNER = "%%MatrixMarket matrix coordinate real general\n"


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
        cause = str(error).partition("\n")[0].rstrip(".")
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
    """UCI has three lines of sizes and then "document word count" lines, which is Matrix Market but for the header."""
    text = content.open()
    pieces = iter(lambda: text.read(spool.PIECE if content.is_mapped else -1) + text.readline(), "")
    first = next(pieces, "")
    if format == "uci":
        *sizes, entries = first.split(None, 3)
        first = f"{_UCI_BANNER}\n{' '.join(sizes)}\n{entries}"  # line numbers stay the same
    header = re.match(r"(?i)(.*coordinate.*\n)(?:\s*%.*)*\s*(\d+[ \t]+\d+)[ \t]+(\d+)", first)
    if not (content.is_mapped and header):
        content.whole(4, "Save it in the coordinate form.")
        yield _parse_matrix_market("".join([first, *pieces]).encode(), content)
        return
    n_entries = 0
    for piece in chain([first[header.end() :]], pieces):
        lines = re.sub(r"\n\s*\n", "\n", piece).strip()
        n_entries += (n_lines := lines.count("\n") + bool(lines))
        try:
            yield _parse_matrix_market(f"{header[1]}{header[2]} {n_lines}\n{lines}".encode(), content)
        except ValueError as error:
            cause = re.sub(r"^Line \d+: ", "", str(error)).rstrip(".")
            raise ValueError(f"{cause}, among its entries {n_entries - n_lines + 1:,} to {n_entries:,}") from error
    if n_entries != int(header[3]):
        raise ValueError(f"it has {n_entries:,} entries, and declares {int(header[3]):,}")


def _parse_matrix_market(data: bytes, content: Content) -> coo_array:
    # SciPy would read "2,5" as 2, and crashes on a NUL.
    body = re.sub(rb"\A(\s*%[^\n]*)*+", b"", data)
    if strays := body.translate(None, b"0123456789.eE+- \t\n"):
        raise ValueError(f"it has {strays[:1].decode(errors='replace')!r} among its numbers")
    *_, entries, _, field, _ = mminfo(io.BytesIO(data))
    if field == "complex":
        raise ValueError("its numbers are complex")
    content.job.expansion.add_cells(2 * entries, content.name)  # the reader sets aside what the header declares
    return coo_array(mmread(io.BytesIO(data + b"\n")))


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
