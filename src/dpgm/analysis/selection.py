"""Choosing a corpus's rows by period and group, going through them in blocks, and labelling them in a table."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dpgm.data import lazy, variables
from dpgm.data.corpus import Corpus
from dpgm.data.periods import as_times
from dpgm.errors import InputError
from dpgm.models.topics.documents import as_corpus
from dpgm.models.topics.named_topics import NamedTopics
from dpgm.parallel import balanced_rows

# A block has about this many stored counts, and this many of documents x topics.
_BLOCK = 4_000_000
_DECADE = re.compile(r"(\d{3})0s")
_DATE = re.compile(r"\d{4}(-\d\d){0,2}")


def read(model: Any, documents: Any) -> Corpus:
    """Return the documents as the model counts them."""
    if not isinstance(model, NamedTopics):
        raise InputError(f"This needs a topic model, such as dpgm.ETM, not a {type(model).__name__}.")
    model.top_words(1)  # which fails if it is not fitted
    return as_corpus(documents, like=model, n_jobs=model.n_jobs)


def select(model: Any, corpus: Corpus, period: Any = None, where: Any = None) -> np.ndarray:
    """Return the rows that are in the `period` and meet `where`, as `representative_documents` describes them."""
    kept = np.ones(len(corpus), bool)
    if period is not None:
        kept &= _in_period(model, corpus, period)
    if isinstance(where, Mapping):
        for name, values in where.items():
            groups = variables.read_column(corpus, str(name), "label")
            values = values if pd.api.types.is_list_like(values) else [values]
            kept &= groups.isin([variables.level_of(value, groups.cat.categories, name) for value in values]).to_numpy()
    elif where is not None:
        if (mask := np.asarray(where)).dtype != bool or mask.shape != kept.shape:
            raise InputError('`where` must be like {"party": "Whig"}, or True or False for each row of the corpus.')
        kept &= mask
    if not kept.any():
        raise InputError("No document is left. Widen --period or --where.")
    return np.flatnonzero(kept)


def blocks(corpus: Corpus, rows: np.ndarray, n_topics: int) -> Iterator[tuple[np.ndarray, Corpus]]:
    """Yield some of the `rows` at a time, with a corpus of them. The passages of one document stay together."""
    owners = rows if corpus.parents is None else corpus.parents[rows]
    order = np.argsort(owners, kind="stable")
    rows, owners = rows[order], owners[order]
    starts = np.append(np.flatnonzero(np.diff(owners, prepend=-1)), len(rows))
    costs = np.append(0, np.maximum(np.diff(corpus.counts.indptr)[rows], n_topics).cumsum())[starts]
    for span in balanced_rows(costs, -(-int(costs[-1]) // _BLOCK)):
        block = rows[starts[span.start] : starts[span.stop]]
        yield block, corpus[block]


def gathering(corpus: Corpus, passages: bool) -> tuple[np.ndarray, csr_array]:
    """Return each document's first row, and the matrix that sums its rows. With `passages`, each row is its own."""
    owners = np.arange(len(corpus)) if passages or corpus.parents is None else corpus.parents
    summing = csr_array((np.ones(len(corpus), np.float32), (owners, np.arange(len(corpus)))))
    return np.unique(owners, return_index=True)[1], summing


def labelled(
    model: Any, corpus: Corpus, rows: np.ndarray, found: Mapping[str, Any], *, passages: bool, texts: bool = False
) -> pd.DataFrame:
    """Return the `rows`' ids, what was `found` of them, any periods and `texts`, and the corpus's own columns."""
    distinct, places = np.unique(rows, return_inverse=True)
    columns: dict[str, Any] = {"id": np.array(list(lazy.taken(corpus.ids, distinct)), object)[places]}
    if passages and corpus.parents is not None:
        columns["passage"] = pd.Series(corpus.parents).groupby(corpus.parents).cumcount().to_numpy()[rows] + 1
    columns |= found
    if corpus.times is not None:
        own = corpus.metadata.get(corpus.columns.get("time"))
        if not (isinstance(own, pd.Series) and own.dtype.kind in "iufM"):
            columns["time"] = corpus.times[rows]
        if hasattr(model, "period_labels_"):
            labels = np.array([*model.period_labels_, None], object)
            columns["period"] = labels[model.period_index(corpus.times[rows], nearest=False)]
    if texts and corpus.texts is not None:
        columns["text"] = [text_of(corpus, row, passages) for row in rows.tolist()]
    return beside(pd.DataFrame(columns), corpus.metadata.iloc[rows].reset_index(drop=True))


def text_of(corpus: Corpus, row: int, passages: bool) -> str:
    assert corpus.texts is not None
    rows = [row] if passages or corpus.parents is None else np.flatnonzero(corpus.parents == corpus.parents[row])
    return "".join(corpus.texts[int(row)] for row in rows)


def beside(table: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Join the user's columns to a table. One that has a name of the table's gets " (input)" after it."""
    names = dict.fromkeys(table.columns)
    for name in map(str, others.columns):
        while name in names:
            name += " (input)"
        names[name] = None
    return pd.concat([table, others], axis=1).set_axis(list(names), axis=1)


def _in_period(model: Any, corpus: Corpus, period: Any) -> np.ndarray:
    if corpus.times is None:
        raise InputError("These documents have no times for --period to choose by. Fit with --time, or try --where.")
    ends = period if isinstance(period, tuple | list) else str(period).split("..")
    if not 1 <= len(ends) <= 2:
        raise InputError("Give --period one time, or the first and the last, as in 1990..1999.")
    times = as_times(corpus.times)
    kept = ~pd.isna(times)
    for end, is_inside in ((ends[0], np.greater_equal), (ends[-1], np.less_equal)):
        if end is not None and (text := str(end).strip()):
            kept &= is_inside(*_comparable(model, times, text))
    return kept


def _comparable(model: Any, times: np.ndarray, text: str) -> tuple[np.ndarray, Any]:
    """The times and one end of a period, on a scale as coarse as that end, so that 1999 takes in all of 1999."""
    is_date = times.dtype.kind == "M"
    if decade := _DECADE.fullmatch(text):
        return (times.astype("datetime64[Y]").astype(np.int64) + 1970 if is_date else times) // 10, int(decade[1])
    if not is_date and re.fullmatch(r"-?\d{1,15}", text):
        return times, int(text)
    labels = getattr(model, "period_labels_", [])
    if text in labels:
        index = model.period_index(times, nearest=False)
        return np.where(index < 0, np.nan, index), labels.index(text)
    try:
        if is_date and _DATE.fullmatch(day := text.removesuffix(" 00:00:00")):
            return times.astype(np.datetime64(day).dtype), np.datetime64(day)
    except ValueError:
        pass
    examples = "1990, 1990-03, 1990-03-31" if is_date else "1990"
    raise InputError(f"--period cannot read {text[:40]!r}. Write it as {examples} or 1990s, or a span as 1990..1999.")
