"""Ready-made counts: UCI's bag of words, LDA-C and Matrix Market."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import mminfo, mmread
from scipy.sparse import coo_array

from dpgm.data.records import Records
from dpgm.data.sources.content import Content, read_file
from dpgm.data.sources.table import tidy
from dpgm.errors import InputError

_NAMES = {"uci": "UCI", "ldac": "LDA-C", "mm": "Matrix Market"}


def read_counts(content: Content, format: str) -> Records:
    job = content.job
    for option in ("text", "id", "time"):
        if getattr(job.options, option) is not None:
            raise InputError(f"{content.name} holds ready-made counts, which have no columns. Leave out --{option}.")
    try:
        counts = {"uci": _read_uci, "ldac": _read_ldac, "mm": _read_matrix_market}[format](content)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{content.name} is not a whole {_NAMES[format]} file ({cause}). Write it again.") from error
    job.expansion.add_cells(10 * sum(counts.shape), content.name)  # an id for each row, and a name for each column
    words = _read_vocabulary(content)
    if words is None:
        job.warnings.append(f"No vocabulary lies beside {content.name}, so words are numbers. Give --vocabulary-file.")
    elif format == "ldac" and len(words) > counts.shape[1]:
        counts.resize((counts.shape[0], len(words)))
    elif format == "mm" and counts.shape[1] != len(words) == counts.shape[0]:
        counts = counts.T
    elif len(words) != counts.shape[1]:
        raise InputError(
            f"{job.files[-1]} lists {len(words):,} words, but {content.name} counts {counts.shape[1]:,}. "
            "Give the matching list with --vocabulary-file."
        )
    ids = [str(number) for number in range(1, counts.shape[0] + 1)]
    return Records(None, ids, pd.DataFrame(index=pd.RangeIndex(len(ids))), counts=counts.tocsr(), vocabulary=words)


def _read_uci(content: Content) -> coo_array:
    """Read three lines of sizes and then "document word count" lines, which is Matrix Market but for the header."""
    *sizes, entries = content.open().read().split(None, 3)
    header = f"%%MatrixMarket matrix coordinate real general\n\n{' '.join(sizes)}\n"  # line numbers stay the same
    return _parse_matrix_market((header + entries).encode(), content)


def _read_matrix_market(content: Content) -> coo_array:
    return _parse_matrix_market(content.open().read().encode(), content)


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


def _read_ldac(content: Content) -> coo_array:
    """Read a line for each document: its number of distinct words, then "word:count" pairs, with words from 0."""
    documents = []
    for number, line in enumerate(content.open(), 1):
        if fields := line.replace(":", " ").split():
            if not (fields[0] == str(line.count(":")) and len(fields) == 2 * int(fields[0]) + 1):
                raise ValueError(f"line {number:,} does not hold as many word:count pairs as it says")
            documents.append((np.array(fields[1::2], dtype=np.int64), np.array(fields[2::2], dtype=float)))
    words, counts = (np.concatenate(parts) for parts in zip(*documents, strict=True))
    rows = np.repeat(np.arange(len(documents)), [len(ids) for ids, _ in documents])
    return coo_array((counts, (rows, words)), shape=(len(documents), int(words.max(initial=0)) + 1))


def _read_vocabulary(content: Content) -> list[str] | None:
    """Read the file that the user names, or the one that each format's tools write beside the counts."""
    job = content.job
    path = job.options.vocabulary_file
    if path is None and job.files:
        counts = Path(re.sub(r"\.(gz|xz|bz2)$", "", str(job.files[0])))
        names = [f"{counts.name}.vocab", f"{counts.stem}.vocab", f"{counts.stem}.tokens", "vocab.txt", "vocabulary.txt"]
        if "docword" in counts.name:
            names.insert(0, counts.name.replace("docword", "vocab"))
        path = next(filter(Path.is_file, map(counts.with_name, names)), None)
    if path is None:
        return None
    return [tidy(line) for line in read_file(Path(path), job).open().read().rstrip().split("\n")]
