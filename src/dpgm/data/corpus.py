"""Documents as counts of words, with everything that belongs to each row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dpgm.data import account, checks, folder
from dpgm.data.account import EMPTY, OK, UNDATED, UNKNOWN, Account
from dpgm.data.text import counting, learning, passages
from dpgm.data.text.options import TextOptions
from dpgm.data.text.tally import by_word
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError
from dpgm.parallel import Workers
from dpgm.store import StrPath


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
        self.metadata: pd.DataFrame = checks.table(metadata, n_rows)
        self.ids = [str(name) for name in (range(1, n_rows + 1) if ids is None else ids)]
        self.times = None if times is None else np.asarray(times)
        self.parents = None if parents is None else np.asarray(parents, np.int64)
        self.status = np.full(n_rows, OK, object) if status is None else np.array(status, object)
        checks.lengths(n_rows, texts=self.texts, ids=self.ids, times=self.times, status=self.status, parents=parents)
        self.tokenizer = tokenizer
        self.columns = dict(columns or {})
        self.notes = notes or Account()
        self.counting_notes = counting_notes or Account()

        self.status[(np.diff(self.counts.indptr) == 0) & (self.status == OK)] = EMPTY
        if self.times is not None:
            self.status[pd.isna(self.times) & (self.status == OK)] = UNDATED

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
            pieces = [list(passages.split(text)) for text in texts]
            parents = np.repeat(np.arange(len(texts)), [len(row) for row in pieces])
            rows, texts = rows[parents]._with(parents=parents), [piece for row in pieces for piece in row]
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
            counts=self.counts[rows],
            texts=None if self.texts is None else [self.texts[row] for row in rows.tolist()],
            metadata=self.metadata.iloc[rows],
            ids=[self.ids[row] for row in rows.tolist()],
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
        table = pd.DataFrame({"id": self.ids, "status": self.status})
        if self.parents is None:
            return table
        best_first = np.lexsort((np.diff(self.counts.indptr) == 0, self.parents))
        _, firsts = np.unique(self.parents[best_first], return_index=True)
        return table.iloc[best_first[firsts]].reset_index(drop=True)

    def whole_texts(self) -> list[str]:
        """The text of each input record."""
        if self.parents is None or self.texts is None:
            return self.texts or []
        return pd.Series(self.texts, dtype=object).groupby(self.parents).agg("".join).tolist()

    def roll_up(self, proportions: np.ndarray) -> np.ndarray:
        """Average one row per passage into one per input record, weighting passages by their counts."""
        if self.parents is None:
            return proportions
        weights = self.counts.sum(axis=1).astype(float)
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
            counts = by_word([self.counts], self.vocabulary, vocabulary, workers)
        is_emptied = (np.diff(counts.indptr) == 0) & (np.diff(self.counts.indptr) > 0)
        return self._with(
            counts=counts,
            vocabulary=vocabulary,
            status=np.where(is_emptied, UNKNOWN, self.status),
            counting_notes=account.of_matching(counts.sum(), self.counts.sum()),
        )

    def save(self, path: StrPath) -> None:
        """Store the corpus in the folder `path`, which takes the place of an earlier corpus only once it is whole."""
        folder.write(path, self._parts())

    @classmethod
    def load(cls, path: StrPath, *, mmap: bool = False) -> Self:
        """Read a stored corpus. With `mmap` the counts stay on disk until they are used."""
        return cls(**folder.read(path, mmap=mmap))

    def _counted(self, texts: Sequence[str], counted: counting.Counted) -> Self:
        status = account.statuses(texts, counted)
        # A reason that the source gave, such as "unreadable", says more than "empty".
        is_explained = (status == EMPTY) & ~np.isin(self.status, [OK, UNDATED])
        return self._with(
            counts=counted.counts,
            vocabulary=counted.vocabulary,
            texts=texts,
            tokenizer=counted.tokenizer,
            status=np.where(is_explained, self.status, status),
            counting_notes=account.of_counting(texts, counted),
        )

    def _parts(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in signature(Corpus).parameters}
        return parts if self.has_vocabulary else parts | {"vocabulary": None}

    def _with(self, **changes: Any) -> Self:
        return type(self)(**self._parts() | changes)
