"""Bringing a fitted topic model up to date with new documents."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from dpgm.data.corpus import Corpus
from dpgm.em.recipe import Start
from dpgm.em.words import Census
from dpgm.embeddings import placing
from dpgm.errors import InputError
from dpgm.models.topics.documents import as_corpus, is_text
from dpgm.models.topics.named_topics import NamedTopics

# Most documents had settled before, so the rest need not settle as far as in a first fit.
_TOLERANCE_FACTOR = 3
# If the tokens grow by more than this factor, the corpus's own word embeddings are found again.
_MOST_GROWTH = 1.5
_WORDS_COMPARED = 10
# A word surges if so many new documents have it, at this many times its earlier rate. Surging words make a subject if
# they are so many, and this share of the words in the new documents.
_SURGE_DOCUMENTS, _SURGE_FACTOR, _SUBJECT_WORDS, _SUBJECT_SHARE = 5, 6, 4, 0.04


@dataclass(frozen=True)
class Update:
    """What an update did.

    Attributes
    ----------
    corpus
        All the documents, the earlier ones first. Keep it for the next update.
    n_added, n_repeated, n_reused_ids
        The records that were added, those left out because they were there, and those added under an id in use.
    new_words, new_periods
        What the model has gained. Periods go by their labels.
    kept_words
        For each topic, by number, the share of its ten top words that are still among them.
    new_subject
        The leading words of a subject that fills the new documents and was all but absent before, if there is one.
    """

    corpus: Corpus
    n_added: int
    n_repeated: int
    n_reused_ids: int
    new_words: list[str]
    new_periods: list[str]
    kept_words: pd.Series
    new_subject: list[str]

    @property
    def changed_topics(self) -> list[int]:
        """The topics that lost most of their top words, so that their names may no longer suit them."""
        return self.kept_words.index[self.kept_words < 0.5].tolist()

    def __repr__(self) -> str:
        gains = f"{len(self.new_words):,} words and {len(self.new_periods):,} periods"
        return f"<Update that added {self.n_added:,} documents, {gains}>"


class Updating(NamedTopics):
    """Every topic model has `update`, though only one that was fitted by EM can carry it out.

    Attributes
    ----------
    updates_
        For each update since the fit: how many "documents", "words" and "periods" it added, the "changed" topics,
        and the words of any "new_subject".
    """

    updates_: Sequence[Mapping[str, Any]] = ()

    def update(self, X: Any, earlier: Any = None, *, times: Any = None, earlier_times: Any = None) -> Update:
        """Learn from the new documents `X` too. Topics keep their numbers, names, seeds and edits.

        A model holds no documents, so it needs the `earlier` ones: those of the fit, or the last update's `corpus`.
        Documents of `X` that are among them are left out. If this raises an error, the model is as it was.
        """
        from dpgm.data.growing import grow

        self.require_updatable()
        if earlier is None:
            raise InputError(
                "A model holds no documents, so an update needs the earlier ones too: model.update(new, earlier).\n"
                'A folder of results has them: dpgm.Corpus.load("DIR/corpus").'
            )
        old = self._for_update(self._read(earlier), earlier_times)
        if not self._has_words:
            old = old._with(vocabulary=None)
        # Counts keep the columns that the model lacks, which may be new words.
        is_counted = isinstance(X, Corpus) or (hasattr(X, "__len__") and not is_text(X))
        is_read = not is_counted or (self.tokenizer_ is not None and getattr(X, "texts", None) is not None)
        new = self._read(X) if is_read else as_corpus(X)
        if is_read and isinstance(X, Corpus) and self.tokenizer_ and self.tokenizer_.paragraphs and X.parents is None:
            raise InputError("The model reads passages. Give the texts, or read them with like=model.")
        growth = grow(old, self._for_update(new, times), self.n_jobs)
        updated = self._refitted(growth.corpus, old) if growth.n_added else self

        tops = zip(self.top_words(_WORDS_COMPARED), updated.top_words(_WORDS_COMPARED), strict=True)
        kept = [len({*before} & {*after}) / len(before) for before, after in tops]
        labels = set(getattr(self, "period_labels_", ()))
        done = Update(
            *growth,
            new_words=updated.vocabulary_[self.n_features_in_ :].tolist(),
            new_periods=[label for label in getattr(updated, "period_labels_", ()) if label not in labels],
            kept_words=pd.Series(kept, pd.Index(self.topic_numbers_, name="topic"), name="kept_words"),
            new_subject=_new_subject(growth.corpus, len(old)),
        )
        if growth.n_added:
            gains = {"documents": done.n_added, "words": len(done.new_words), "periods": len(done.new_periods)}
            updated.updates_ = [
                *self.updates_,
                gains | {"changed": done.changed_topics, "new_subject": done.new_subject},
            ]
            self.__dict__.update(vars(updated) | self.get_params(deep=False))
        return done

    def require_updatable(self) -> None:
        """Raise an error that says why, if the model cannot be updated."""
        check_is_fitted(self)
        if getattr(self, "objective_", None) != "leave-one-out":
            method = getattr(self, "inference", "amortized")
            raise InputError(
                f'Only a fit by EM can be updated, and this {type(self).__name__} was fitted by "{method}" inference, '
                "which cannot take up new words where it left off.\n"
                "Fit it again on all the documents, or use the default model."
            )

    def _for_update(self, corpus: Corpus, times: Any) -> Corpus:
        """Give the documents their times, if the model has a use for them."""
        return corpus

    def _refitted(self, corpus: Corpus, earlier: Corpus) -> Self:
        """Return a copy that has gone on from these topics on the `corpus`, which starts with the `earlier` rows."""
        raise NotImplementedError

    def _continued(self, corpus: Corpus, start: Start, **options: Any) -> Self:
        """Fit a copy from the `start`, under some other `options`, and give it this model's names and edits."""
        updated: Any = copy(self)
        options |= {"n_components": self._n_fitted, "inference": "em", "tol": _TOLERANCE_FACTOR * updated.tol}
        if hasattr(self, "embeddings"):
            options |= {"embeddings": None, "embedding_weight": None}
        updated.set_params(**options).fit_from(corpus, start)
        for name in vars(self).keys() & {"_fitted_names", "_source_name", "embedding_account_", "time_column_"}:
            setattr(updated, name, getattr(self, name))
        updated._carry_edits(self, corpus)
        return updated

    def _start_for(self, corpus: Corpus, earlier: Corpus) -> Start:
        """The fitted topics, with no part yet in the new words."""
        n_topics, rows = self._n_fitted, widened(self._distributions, corpus.shape[1])
        background = rows[-1] if len(rows) > n_topics else None
        start = Start(rows[:n_topics], self._shares[:n_topics], background, float(self._shares[n_topics:].sum()))
        is_outgrown = corpus.counts.data.sum() > _MOST_GROWTH * earlier.counts.data.sum()
        if not hasattr(self, "word_embeddings_") or (is_outgrown and getattr(self, "_source_name", None) is None):
            return start
        embedded: Any = self
        vectors = _with_new_words(embedded.word_embeddings_, corpus.counts, len(earlier), self._shares @ rows)
        return replace(start, word_vectors=vectors, topic_vectors=embedded._topic_vectors)

    def _keep_topics(self, corpus: Corpus, distributions: np.ndarray, tokens: np.ndarray, n_topics: int) -> None:
        super()._keep_topics(corpus, distributions, tokens, n_topics)
        self.updates_ = ()

    def _state(self) -> dict[str, Any]:
        return super()._state() | ({"updates": self.updates_} if self.updates_ else {})

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self.updates_ = [
            {name: int(stored[name]) for name in ("documents", "words", "periods")}
            | {
                "changed": [int(topic) for topic in stored["changed"]],
                "new_subject": [str(word) for word in stored["new_subject"]],
            }
            for stored in state.get("updates", ())
        ]


def widened(rows: np.ndarray, n_words: int) -> np.ndarray:
    return np.pad(rows, ((0, 0), (0, n_words - rows.shape[1])))


def _new_subject(corpus: Corpus, n_earlier: int) -> list[str]:
    after = Census.of(corpus.counts[n_earlier:]).holders
    before = Census.of(corpus.counts).holders - after
    is_surging = (after >= _SURGE_DOCUMENTS) & (after * before.sum() >= _SURGE_FACTOR * (before + 1) * after.sum())
    if is_surging.sum() < _SUBJECT_WORDS or after[is_surging].sum() < _SUBJECT_SHARE * after.sum():
        return []
    leading = np.flatnonzero(is_surging)[np.argsort(-after[is_surging], kind="stable")[:_WORDS_COMPARED]]
    return [corpus.vocabulary[column] for column in leading]


def _with_new_words(vectors: np.ndarray, counts: csr_array, n_earlier: int, frequencies: np.ndarray) -> np.ndarray:
    """Place each word that has no vector among the words that the new documents use with it."""
    vectors, added = widened(vectors.T, counts.shape[1]).T.copy(), counts[n_earlier:]
    is_placed = vectors.any(axis=1)
    if len(new := np.flatnonzero(~is_placed & (added.sum(axis=0) > 0))):
        uses, known = added[:, new], added[:, is_placed]
        vectors[new] = placing.from_contexts(uses, known, vectors[is_placed], frequencies[is_placed])
    return vectors
