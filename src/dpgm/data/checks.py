"""What a caller hands to `Corpus`, checked and put in one form."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import fields
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from dpgm.data import lazy
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError

TOKEN_LISTS = r"[^\t]+"


class Sound(NamedTuple):
    """Counts that need no check, which would read them all."""

    matrix: csr_array


def counts(given: Any) -> csr_array:
    """Return a CSR array with sorted indices and no duplicates or zeros. The caller's own is never changed."""
    if isinstance(given, Sound):
        return given.matrix
    try:
        values = given if issparse(given) else np.asarray(given)
        matrix = csr_array(values if values.dtype.kind in "iufc" and values.dtype != "f2" else values.astype(float))
    except (TypeError, ValueError) as error:
        raise InputError("The counts must be a matrix of numbers. For strings, use Corpus.from_texts.") from error
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise InputError("The counts must be real numbers, with a row for each document and a column for each word.")
    try:
        matrix.check_format()  # SciPy checks no index when a matrix is made, and compiled code trusts them.
    except ValueError as error:
        raise InputError(f"The sparse matrix of counts is malformed: {error}. Build it again.") from error
    smallest, largest = matrix.data.min(initial=1), matrix.data.max(initial=1)
    if not (smallest >= 0 and np.isfinite(largest)):
        place = np.flatnonzero(~(np.isfinite(matrix.data) & (matrix.data >= 0)))[0]
        row, value = np.searchsorted(matrix.indptr, place, side="right") - 1, matrix.data[place]
        kind = "negative" if value < 0 else "non-finite (NaN or inf)"
        raise InputError(f"The counts hold a {kind} value: {value} in row {row}, column {matrix.indices[place]}.")
    if smallest == 0 or not matrix.has_canonical_format:
        matrix = matrix.astype(np.promote_types(matrix.dtype, np.int32))
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def vocabulary(given: Iterable[Any], n_columns: int) -> list[str]:
    """Return the words in column order. A mapping, such as CountVectorizer's, gives each word's column."""
    words = [str(word) for word in (sorted(given, key=given.__getitem__) if isinstance(given, Mapping) else given)]
    if len(words) != n_columns:
        raise InputError(f"The vocabulary has {len(words):,} words, but the counts have {n_columns:,} columns.")
    if len(set(words)) < n_columns:
        raise InputError(f"The vocabulary lists {Counter(words).most_common(1)[0][0]!r} twice. Merge its columns.")
    return words


def is_numbered(words: Iterable[str]) -> bool:
    """Whether a vocabulary is only the numbers of its columns."""
    return all(word == str(column) for column, word in enumerate(words))


def model(like: Any, options: TextOptions) -> None:
    """Check that texts can be counted as `like` counts them."""
    if not (hasattr(like, "vocabulary_") and hasattr(like, "tokenizer_")):
        raise InputError("`like` must be a fitted topic model.")
    if options != TextOptions():
        raise InputError("A fitted model counts words by its own settings. Leave out the options for words, or refit.")
    if like.tokenizer_ is None and is_numbered(like.vocabulary_):
        raise InputError("The model was fitted on counts without a vocabulary, so it cannot read texts. Give counts.")


def texts(given: Iterable[Any]) -> Sequence[str]:
    return documents(given)[0]


def ids(given: Iterable[Any] | None, n_rows: int) -> Sequence[str]:
    if given is None:
        return lazy.numbers(1, n_rows)
    return given if isinstance(given, lazy.Strings) else [str(name) for name in given]


def documents(given: Iterable[Any]) -> tuple[Sequence[str], str | None]:
    """Return documents as strings. Lists of tokens are joined by tabs, and come with the pattern that parts them."""
    if isinstance(given, lazy.Strings):
        return given, None
    is_listed = isinstance(given, Iterable) or hasattr(given, "__getitem__")
    if not is_listed or isinstance(given, str | bytes | Mapping) or getattr(given, "ndim", 1) != 1:
        raise InputError("The texts must be a list of strings. To read a file or a table, use dpgm.read_corpus.")
    items = given.to_pylist() if hasattr(given, "to_pylist") else list(given)
    others = [row for row, item in enumerate(items) if type(item) is not str]
    has_tokens = False
    for row in others:
        item = items[row]
        if isinstance(item, list | tuple | np.ndarray) and all(isinstance(token, str) for token in item):
            items[row], has_tokens = "\t".join(token.replace("\t", " ") for token in item), True
        elif isinstance(item, str):
            items[row] = str(item)
        elif pd.isna(item) is True:
            items[row] = ""
        else:
            raise InputError(f"Text {row} is of type {type(item).__name__}. Give strings, or lists of tokens.")
    return items, TOKEN_LISTS if has_tokens else None


def table(given: Any, n_rows: int) -> pd.DataFrame | lazy.Frame:
    if isinstance(given, lazy.Frame):
        return given
    if given is None:
        return pd.DataFrame(index=pd.RangeIndex(n_rows))
    frame = (given.to_pandas() if hasattr(given, "to_pandas") else pd.DataFrame(given)).reset_index(drop=True)
    if frame.columns.empty:
        return table(None, n_rows)
    lengths(n_rows, metadata=frame)
    return frame


def lengths(n_rows: int, **parts: Sized | None) -> None:
    for name, part in parts.items():
        if part is not None and len(part) != n_rows:
            raise InputError(f"There are {n_rows:,} documents, but `{name}` has {len(part):,} entries.")


def text_options(options: Mapping[str, Any], other_names: Iterable[str] = ()) -> TextOptions:
    names = [item.name for item in fields(TextOptions)]
    for name in sorted(options.keys() - names):
        close = get_close_matches(name, [*names, *other_names], n=1)
        raise InputError(f"There is no option `{name}`." + (f" Did you mean `{close[0]}`?" if close else ""))
    return TextOptions(**options)
