"""Adding documents to a corpus: those that it does not have yet, and the words that they bring."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from dpgm.data import checks, lazy, spool
from dpgm.data.account import Account
from dpgm.data.corpus import Corpus
from dpgm.data.periods import as_times
from dpgm.data.sources import abstracts
from dpgm.data.sources.table import name_key, strings
from dpgm.data.text.extending import extend
from dpgm.data.text.tally import row_blocks
from dpgm.errors import InputError

# A text of fewer bytes, or counts of fewer words, may well recur by chance, as "Thank you" does.
_SHORT_TEXT, _FEW_WORDS = 50, 8


class Growth(NamedTuple):
    """All documents, and how many records were added, were there already, and were added under an id in use."""

    corpus: Corpus
    n_added: int
    n_repeated: int
    n_reused_ids: int


def grow(earlier: Corpus, new: Corpus, n_jobs: int | None = None) -> Growth:
    """Append the records of `new` that `earlier` lacks. Its words keep their columns, and new ones follow them."""
    is_text = earlier.texts is not None and earlier.tokenizer is not None
    if is_text and new.texts is None:
        raise InputError("The model was fitted on texts, and the new documents are counts. Give their texts.")
    if not is_text:
        used = _used(new.counts) if earlier.has_vocabulary and new.has_vocabulary else ()
        known = set(earlier.vocabulary)
        vocabulary = [*earlier.vocabulary, *(new.vocabulary[n] for n in used if new.vocabulary[n] not in known)]
        new = new.aligned(vocabulary, None, n_jobs)
    times = _joined_times(earlier, new)

    n_earlier = len(earlier)
    is_fresh, n_reused = _fresh(earlier, new, times, is_text)
    n_added, rows = int(is_fresh.sum()), np.flatnonzero(is_fresh[_records(new)])
    if not n_added:
        return Growth(earlier, 0, len(is_fresh), 0)
    added, n_records = new[rows], len(_firsts(earlier))
    facts = {label: value for label, value in earlier.notes.facts.items() if label != "Files"}
    corpus = Corpus(
        csr_array((n_earlier + len(rows), 0)) if is_text else checks.Sound(_stacked(earlier.counts, added.counts)),
        None if is_text or not earlier.has_vocabulary else new.vocabulary,
        None if earlier.texts is None else lazy.joined([earlier.texts, added.texts or [""] * len(added)]),
        _joined_metadata(earlier, added),
        ids=lazy.joined(
            [earlier.ids, list(map(str, n_records + 1 + _records(added))) if _is_numbered(new) else added.ids]
        ),
        times=None if times is None else np.append(times[:n_earlier], times[n_earlier:][rows]),
        tokenizer=earlier.tokenizer,
        status=np.append(earlier.status, added.status),
        parents=None
        if earlier.parents is None and new.parents is None
        else np.append(_records(earlier), n_records + _records(added)),
        columns=earlier.columns,
        notes=Account(facts, list(dict.fromkeys(earlier.notes.warnings + new.notes.warnings))),
    )
    corpus = _recounted(corpus, earlier, n_jobs) if is_text else corpus
    return Growth(corpus, n_added, len(is_fresh) - n_added, n_reused)


def _recounted(corpus: Corpus, earlier: Corpus, n_jobs: int | None) -> Corpus:
    assert corpus.texts is not None
    assert earlier.tokenizer is not None
    drops = "reprint" in earlier.status
    counted = extend(
        corpus.texts, len(earlier), earlier.tokenizer, earlier.vocabulary, drop_reprints=drops, n_jobs=n_jobs
    )
    return corpus._counted(corpus.texts, counted)


def _fresh(earlier: Corpus, new: Corpus, times: np.ndarray | None, is_text: bool) -> tuple[np.ndarray, int]:
    """Mark the new records that are not there yet, and count those of them whose id is in use.

    A record is its content and its time. Ids tell equal ones apart, unless they prove to start afresh in each file,
    or to be of another kind, as those of two databases are.
    Without ids, the other columns do so for short ones, and a record that is there once accounts for one copy.
    """
    n_earlier, firsts = len(_firsts(earlier)), np.append(_firsts(earlier), len(earlier) + _firsts(new))
    if is_text:
        # Saving a text again may change its line ends and spaces.
        texts: Iterable[str] = chain(earlier.each_text(), new.each_text())
        if not abstracts.NAMES.isdisjoint(map(name_key, earlier.columns.get("text") or ())):
            texts = map(abstracts.without_notices, texts)  # a stored corpus may still have them
        bare = (text.encode(errors="replace").translate(None, b" \t\r\n") for text in texts)
        contents, lengths = np.fromiter(((hash(text), len(text)) for text in bare), (np.int64, 2)).T
        is_short = lengths < _SHORT_TEXT
    else:
        weights = np.random.default_rng(0).random(earlier.shape[1])
        rows = [part.weighed(np.pad(weights, (0, part.shape[1] - len(weights)))) for part in (earlier, new)]
        sums = [np.bincount(_records(part), own) for part, own in zip((earlier, new), rows, strict=True)]
        contents = np.concatenate(sums).round(9)
        is_short = np.append(np.diff(earlier.counts.indptr), np.diff(new.counts.indptr))[firsts] < _FEW_WORDS
    keys = _codes(contents, np.zeros(len(firsts)) if times is None else _comparable(times[firsts], n_earlier))

    is_fresh, is_reused = np.ones(len(keys) - n_earlier, bool), np.zeros(len(keys) - n_earlier, bool)
    if _has_ids(earlier) and _has_ids(new):
        # Whether an id has its leading zeros depends on what saved it.
        ids = _codes(np.fromiter((hash(id.lstrip("0")) for id in chain(earlier.ids, new.ids)), np.int64)[firsts])
        named, is_taken = _codes(ids, keys), np.isin(ids[n_earlier:], ids[:n_earlier])
        is_fresh = ~pd.Index(named).duplicated()[n_earlier:]
        is_reused = is_taken & is_fresh
        headings = {name_key(name) for part in (earlier, new) if (name := part.columns.get("id"))}
        is_one_kind = is_taken.any() or len(headings) < 2
        if is_one_kind and pd.Index(ids[:n_earlier]).is_unique and 2 * is_reused.sum() <= is_taken.sum():
            return is_fresh, int(is_reused.sum())

    is_short &= np.isin(keys, keys[n_earlier:])
    short = np.split(firsts[is_short], [np.count_nonzero(is_short[:n_earlier])])
    shared = _joined_tables(earlier[short[0]].metadata, new[short[1] - len(earlier)].metadata, join="inner")
    details = (np.array(strings(cells), object) for _, cells in shared.items())
    keys[is_short] = len(keys) + _codes(keys[is_short], *details)
    copies_there = np.bincount(keys[:n_earlier], minlength=keys.max() + 1)[keys[n_earlier:]]
    is_fresh &= pd.Series(is_fresh).groupby(keys[n_earlier:]).cumcount().to_numpy() >= copies_there
    return is_fresh, int((is_reused & is_fresh).sum())


def _comparable(times: np.ndarray, n_earlier: int) -> np.ndarray:
    """If either part holds only days, return the nearest days: in the other, a zone's midnights are read in UTC."""
    if times.dtype.kind != "M":
        return times
    days = (times + np.timedelta64(12, "h")).astype("datetime64[D]")
    are_days = np.split((times == days) | np.isnat(times), [n_earlier])
    return days if any(part.all() for part in are_days) else times


def _codes(*columns: np.ndarray) -> np.ndarray:
    """Number the rows so that equal ones, and only those, share a number."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = pd.factorize(codes * (len(codes) + 1) + pd.factorize(column)[0] + 1)[0]
    return codes


def _records(corpus: Corpus) -> np.ndarray:
    return np.arange(len(corpus)) if corpus.parents is None else corpus.parents


def _firsts(corpus: Corpus) -> np.ndarray:
    return np.unique(_records(corpus), return_index=True)[1]


def _is_numbered(corpus: Corpus) -> bool:
    """Whether its ids are only the numbers of its records."""
    return not corpus.columns.get("id") and all(map(str.__eq__, corpus.ids, map(str, _records(corpus) + 1)))


def _has_ids(corpus: Corpus) -> bool:
    """The path of a file is no id here, since files are moved."""
    return bool(corpus.columns.get("id")) if corpus.columns else not _is_numbered(corpus)


def _used(counts: csr_array) -> np.ndarray:
    is_used = np.zeros(counts.shape[1], bool)
    for block in row_blocks(counts):
        is_used[block.indices] = True
    return np.flatnonzero(is_used)


def _stacked(earlier: csr_array, added: csr_array) -> csr_array:
    dtype = np.promote_types(earlier.dtype, added.dtype)
    return spool.current().stack([*row_blocks(earlier), added], earlier.nnz + added.nnz, added.shape[1], dtype)


def _joined_times(earlier: Corpus, new: Corpus) -> np.ndarray | None:
    """The times of all rows. A part that has none is undated."""
    given = [None if part.times is None else as_times(part.times) for part in (earlier, new)]
    dated = [times for times in given if times is not None and not np.isnan(times).all()]
    if not dated:
        return None if given[0] is None else np.full(len(earlier) + len(new), np.nan)
    if len({times.dtype for times in dated}) > 1:
        kinds = ["dates" if times.dtype.kind == "M" else "whole numbers" for times in dated]
        raise InputError(f"The earlier times are {kinds[0]}, but the new ones are {kinds[1]}. Give {kinds[0]}.")
    joined = np.full(len(earlier) + len(new), "NaT" if dated[0].dtype.kind == "M" else np.nan, dated[0].dtype)
    for rows, times in zip((slice(len(earlier)), slice(len(earlier), None)), given, strict=True):
        if times is not None and times.dtype == joined.dtype:
            joined[rows] = times
    return joined


def _joined_metadata(earlier: Corpus, added: Corpus) -> pd.DataFrame | lazy.Frame:
    """A table that is on disk stays there, if its columns can take the new values."""
    if isinstance(stored := earlier._table, lazy.Frame):
        with suppress(pa.ArrowException):
            return stored.extended(_joined_tables(earlier[:0].metadata, added.metadata))
    return _joined_tables(earlier.metadata, added.metadata)


def _joined_tables(earlier: pd.DataFrame, new: pd.DataFrame, join: Any = "outer") -> pd.DataFrame:
    """Columns are matched by their names, in any case, and in order where a name repeats."""
    names: dict[str, Any] = {}

    def keyed(table: pd.DataFrame) -> pd.DataFrame:
        folded = [str(name).strip().casefold() for name in table.columns]
        keys = [f"{folded[:place].count(name)} {name}" for place, name in enumerate(folded)]
        names.update({key: name for key, name in zip(keys, table.columns, strict=True) if key not in names})
        return table.set_axis(keys, axis=1)

    joined = pd.concat([keyed(earlier), keyed(new)], join=join, ignore_index=True)
    return joined.rename(columns=names).reindex(range(len(earlier) + len(new)))
