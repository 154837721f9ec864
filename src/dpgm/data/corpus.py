"""Documents as counts of words, with everything that belongs to each row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from inspect import signature
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dpgm.data import account, checks, folder, lazy, spool
from dpgm.data.account import EMPTY, OK, UNDATED, UNKNOWN, Account
from dpgm.data.text import counting, learning, passages
from dpgm.data.text.options import TextOptions
from dpgm.data.text.tally import by_word, row_blocks
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError
from dpgm.parallel import Workers, balanced_rows
from dpgm.store import StrPath

_ENTRIES_AT_ONCE = 8_000_000


class Corpus:
    """Documents as counts of words. No row is ever dropped: one that carries no evidence has a status that says why.

    Parameters
    ----------
    counts
        Documents x words, sparse or dense. Counts may be fractional.
    vocabulary
        The word of each column. Without it the columns go by their numbers, and `has_vocabulary` is false.
    texts, metadata, ids, times
        One entry or table row for each document. Ids default to the row numbers from 1.
    tokenizer
        What made the counts from the texts.
    status
        "ok" for each document, or why it has no counts.
    parents
        When the rows are passages, the number of the input record that each comes from.
    columns, notes, counting_notes
        The input's columns that were used, and what was noticed while reading it and while counting it.

    A large corpus that lies on disk has its counts mapped. Its `texts` and `ids` are then sequences that are read as
    they are used, and its `metadata` is read at its first use. Selecting rows reads only their counts.
    """

    def __init__(
        self,
        counts: Any,
        vocabulary: Iterable[str] | None = None,
        texts: Iterable[str] | None = None,
        metadata: Any = None,
        *,
        ids: Iterable[Any] | None = None,
        times: Any = None,
        tokenizer: Tokenizer | None = None,
        status: Any = None,
        parents: Any = None,
        columns: Mapping[str, Any] | None = None,
        notes: Account | None = None,
        counting_notes: Account | None = None,
    ) -> None:
        self.counts: csr_array = checks.counts(counts)
        n_rows, n_words = self.counts.shape
        self.has_vocabulary = vocabulary is not None
        self.vocabulary = checks.vocabulary(range(n_words) if vocabulary is None else vocabulary, n_words)
        self.texts = None if texts is None else checks.texts(texts)
        self._table = checks.table(metadata, n_rows)
        self.ids = checks.ids(ids, n_rows)
        self.times = None if times is None else np.asarray(times)
        self.parents = None if parents is None else np.asarray(parents, np.int64)
        self.status = account.all_ok(n_rows) if status is None else np.array(status, object)
        checks.lengths(n_rows, texts=self.texts, ids=self.ids, times=self.times, status=self.status, parents=parents)
        self.tokenizer = tokenizer
        self.columns = dict(columns or {})
        self.notes = notes or Account()
        self.counting_notes = counting_notes or Account()

        self.status[(np.diff(self.counts.indptr) == 0) & (self.status == OK)] = EMPTY
        if self.times is not None:
            self.status[pd.isna(self.times) & (self.status == OK)] = UNDATED

    @property
    def metadata(self) -> pd.DataFrame:
        """The other columns, with a row for each document."""
        if isinstance(self._table, lazy.Frame):
            self._table = self._table.to_pandas()
        return self._table

    @metadata.setter
    def metadata(self, table: pd.DataFrame) -> None:
        self._table = table

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str] | Iterable[Sequence[str]],
        *,
        metadata: Any = None,
        ids: Iterable[Any] | None = None,
        times: Any = None,
        like: Any = None,
        n_jobs: int | None = None,
        **options: Any,
    ) -> Self:
        """Count the words of strings, or of lists of one's own tokens. `options` are those of `TextOptions`.

        With `like`, a fitted model, the texts are counted by its tokenizer and vocabulary.
        """
        corpus = cls.of_records(
            texts, checks.text_options(options), like, n_jobs, metadata=metadata, ids=ids, times=times
        )
        return corpus if like is not None else corpus.require_words()

    @classmethod
    def of_records(
        cls, documents: Iterable[Any], options: TextOptions, like: Any, n_jobs: int | None, **per_record: Any
    ) -> Self:
        """Count documents, split into passages if that is asked for. The corpus may have no words at all."""
        texts, token_pattern = checks.documents(documents)
        if not texts:
            raise InputError("There are no documents to read.")
        rows = cls(csr_array((len(texts), 0)), **per_record)
        if like is None:
            tokenizer = learning.start(texts, replace(options, token_pattern=token_pattern or options.token_pattern))
        else:
            checks.model(like, options)
            tokenizer = like.tokenizer_ or Tokenizer()
            tokenizer = replace(tokenizer, token_pattern=token_pattern) if token_pattern else tokenizer
        if tokenizer.paragraphs:
            texts, parents = passages.split_all(texts)
            rows = rows[parents]._with(parents=parents)
        if like is None:
            return rows._counted(texts, counting.learn(texts, tokenizer, options, n_jobs))
        return rows._counted(texts, counting.count(texts, tokenizer, like.vocabulary_, n_jobs))

    def require_words(self) -> Self:
        """Return the corpus, or raise an error that says why it has no words."""
        if self.counts.nnz:
            return self
        remedy = "Check that --text names the right column"
        if "no words" in self.status:
            remedy += r", or count every token with --token-pattern '\S+'"
        if "only stop words" in self.status:
            remedy = "Check the texts, or set --keep-stop-words"
        if "only rare or common words" in self.status:
            remedy = "Lower --min-df or raise --max-df"
        raise InputError(
            f"No words are left to count. Records left empty: {self.account.facts['Left empty']}. {remedy}."
        )

    def as_undated(self) -> Self:
        """Return the same rows, each known to have no date."""
        return self._with(times=np.full(len(self), np.nan))

    def __len__(self) -> int:
        return self.counts.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.shape

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} documents and {len(self.vocabulary):,} words>"

    def __getitem__(self, selection: Any) -> Self:
        """Select rows by a slice, a mask or their numbers."""
        rows = np.atleast_1d(np.arange(len(self))[selection])
        return self._with(
            counts=checks.Sound(self._counts_of(rows)),
            texts=None if self.texts is None else lazy.taken(self.texts, rows),
            metadata=lazy.rows_of(self._table, rows),
            ids=lazy.taken(self.ids, rows),
            times=None if self.times is None else self.times[rows],
            status=self.status[rows],
            parents=None if self.parents is None else pd.factorize(self.parents[rows])[0],
        )

    @cached_property
    def account(self) -> Account:
        """What was read: shown before a fit and in the report."""
        return account.of_corpus(self)

    @cached_property
    def records(self) -> pd.DataFrame:
        """The id and status of each input record. A split text is "ok" if any of its passages is."""
        rows = self.record_rows()
        return pd.DataFrame({"id": lazy.as_series(lazy.taken(self.ids, rows)), "status": self.status[rows]})

    @property
    def n_records(self) -> int:
        return len(self) if self.parents is None else len(np.unique(self.parents))

    def record_rows(self) -> np.ndarray:
        """The row that stands for each input record: its first that has words."""
        if self.parents is None:
            return np.arange(len(self))
        best_first = np.lexsort((np.diff(self.counts.indptr) == 0, self.parents))
        return best_first[np.unique(self.parents[best_first], return_index=True)[1]]

    def whole_texts(self) -> Sequence[str]:
        """The text of each input record."""
        return self.texts or [] if self.parents is None else list(self.each_text())

    def each_text(self) -> Iterator[str]:
        """The same, one at a time."""
        if self.parents is None or self.texts is None:
            return iter(self.texts or ())
        order = np.argsort(self.parents, kind="stable")
        runs = groupby(zip(self.parents[order], lazy.taken(self.texts, order), strict=True), itemgetter(0))
        return ("".join(text for _, text in run) for _, run in runs)

    def weighed(self, weights: np.ndarray) -> np.ndarray:
        """Return `counts @ weights`, for which SciPy would copy all the counts."""
        return np.concatenate([np.zeros(0), *(block @ weights for block in row_blocks(self.counts))])

    def roll_up(self, proportions: np.ndarray) -> np.ndarray:
        """Average one row per passage into one per input record, weighting passages by their counts."""
        if self.parents is None:
            return proportions
        weights = self.weighed(np.ones(self.shape[1]))
        weights[np.bincount(self.parents, weights)[self.parents] == 0] = 1
        weights /= np.bincount(self.parents, weights)[self.parents]
        return (csr_array((weights, (self.parents, np.arange(len(self))))) @ proportions).astype(proportions.dtype)

    def aligned(self, vocabulary: Iterable[str], tokenizer: Tokenizer | None, n_jobs: int | None = None) -> Self:
        """Return the same rows, counted as a model with this vocabulary and tokenizer counts them."""
        vocabulary = [str(word) for word in vocabulary]
        if tokenizer is not None and self.tokenizer is not None and self.tokenizer.token_pattern == checks.TOKEN_LISTS:
            tokenizer = replace(tokenizer, token_pattern=checks.TOKEN_LISTS)
        can_recount = self.texts is not None and self.tokenizer is not None and tokenizer is not None
        if vocabulary == self.vocabulary and (tokenizer == self.tokenizer or not can_recount):
            return self
        if self.texts is not None and tokenizer is not None:
            return self._counted(self.texts, counting.count(self.texts, tokenizer, vocabulary, n_jobs))
        if not self.has_vocabulary or checks.is_numbered(vocabulary):
            if len(vocabulary) != len(self.vocabulary):
                raise InputError(
                    f"The counts have {len(self.vocabulary):,} columns, but the model has {len(vocabulary):,} words. "
                    "Give both their vocabularies, so that the columns can be matched by word."
                )
            return self._with(vocabulary=vocabulary)
        with Workers(n_jobs) as workers:
            counts = by_word(row_blocks(self.counts), self.vocabulary, vocabulary, workers, self.counts.dtype)
        is_emptied = (np.diff(counts.indptr) == 0) & (np.diff(self.counts.indptr) > 0)
        return self._with(
            counts=checks.Sound(counts),
            vocabulary=vocabulary,
            status=np.where(is_emptied, np.array(UNKNOWN, object), self.status),
            counting_notes=account.of_matching(counts.data.sum(), self.counts.data.sum()),
        )

    def save(self, path: StrPath, *, origin: Mapping[str, Any] | None = None) -> None:
        """Store the corpus in the folder `path`, which takes the place of an earlier corpus only once it is whole.

        The `origin` tells a later reading whether it can take this corpus in place of its inputs.
        """
        folder.write(path, self._parts() | {"counts": self.counts}, {"origin": origin, "totals": self._totals})

    @classmethod
    def load(cls, path: StrPath, *, mmap: bool | None = None) -> Self:
        """Read a stored corpus. With `mmap`, the default for a large one, it stays on disk until it is used."""
        parts, totals = folder.read(path, mmap=mmap)
        corpus = cls(checks.Sound(parts.pop("counts")), **parts)
        if totals:
            corpus._totals = totals
        return corpus

    def seems_stored_in(self, path: StrPath) -> bool:
        """Whether the corpus in that folder has the same sizes, words and totals."""
        header = folder.read_header(path)
        totals = tuple(header.get("totals") or self._totals)
        return (tuple(header["shape"]), header["vocabulary"] or self.vocabulary, totals) == (
            self.shape,
            self.vocabulary,
            self._totals,
        )

    @cached_property
    def _totals(self) -> tuple[float, int]:
        """The numbers of tokens and of exact duplicates. They are stored, since finding them reads everything."""
        return float(self.counts.data.sum(dtype=np.float64)), len(lazy.repeats(filter(None, self.each_text())))

    def _counts_of(self, rows: np.ndarray) -> csr_array:
        ends = np.append(0, (self.counts.indptr[rows + 1] - self.counts.indptr[rows]).cumsum(dtype=np.int64))
        if ends[-1] <= 3 * _ENTRIES_AT_ONCE:
            return self.counts[rows]
        blocks = (self.counts[rows[span]] for span in balanced_rows(ends, ends[-1] // _ENTRIES_AT_ONCE))
        return spool.current().stack(blocks, int(ends[-1]), self.shape[1], self.counts.dtype)

    def _counted(self, texts: Sequence[str], counted: counting.Counted) -> Self:
        status = account.statuses(texts, counted)
        # A reason that the source gave, such as "unreadable", says more than "empty".
        is_explained = (status == EMPTY) & ~np.isin(self.status, [OK, UNDATED])
        return self._with(
            counts=checks.Sound(counted.counts),
            vocabulary=counted.vocabulary,
            texts=texts,
            tokenizer=counted.tokenizer,
            status=np.where(is_explained, self.status, status),
            counting_notes=account.of_counting(texts, counted),
        )

    def _parts(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in signature(Corpus).parameters if name != "metadata"}
        parts |= {"counts": checks.Sound(self.counts), "metadata": self._table}
        return parts if self.has_vocabulary else parts | {"vocabulary": None}

    def _with(self, **changes: Any) -> Self:
        return type(self)(**self._parts() | changes)
