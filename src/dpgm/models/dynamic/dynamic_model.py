"""What every dynamic topic model does once it knows how to fit topics and infer a document's proportions."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dpgm import metrics
from dpgm.data.corpus import Corpus
from dpgm.data.periods import Periods, as_times
from dpgm.errors import InputError
from dpgm.metrics.words import COHERENCE_WORDS, DIVERSITY_WORDS
from dpgm.models.dynamic.timeline import Timeline
from dpgm.models.options.dynamic import PeriodOptions
from dpgm.models.topics import splitting
from dpgm.models.topics.documents import number_of_topics
from dpgm.models.topics.edited_topics import Rows


class DynamicTopicModel(Timeline, PeriodOptions):
    """Topics whose shares and words change over time. `Timeline` describes the attributes.

    `times` holds a year, a whole number or a date for each document, and may be left out for a `Corpus` that has
    times. A time outside the fitted periods counts as the nearest of them. An undated document, as all are without
    `times`, is read by the topics' means over all time.

    Attributes
    ----------
    time_column_
        The column that a corpus's times were read from, or None.
    """

    def fit(self, X: Any, y: Any = None, *, times: Any = None) -> Self:
        """Learn topics from the documents `X`, and how they change over `times`. `y` is not used."""
        self._check_options()
        random = self._random()
        corpus = dated(self._to_fit(X), times)
        periods, index = Periods.of(corpus.times, self.period)
        if (index[np.diff(corpus.counts.indptr) > 0] < 0).all():
            raise InputError("No document has both a date and a word to count. Check --time (times=) and --text.")
        self._fit(corpus, number_of_topics(self, corpus), periods, index, random)
        self._keep_periods(corpus, periods, index)
        return self

    def evaluate_periods(self, X: Any, *, times: Any = None, reference: Any = None) -> pd.DataFrame:
        """Return the scores of each period, and its documents in `X`. One that has none has no perplexity."""
        corpus = self._read_with_times(X, times)
        index = self._period_of(corpus)
        npmi, diversity = self._word_scores_by_period(corpus if reference is None else self._read(reference))
        *by_document, scored = self._complete(corpus)
        logs, lengths = (np.bincount(index[scored] + 1, part, len(self._periods) + 1)[1:] for part in by_document)
        columns = {
            "period": self.periods_,
            "documents": np.bincount(index[np.diff(corpus.counts.indptr) > 0] + 1, minlength=len(logs) + 1)[1:],
            "perplexity": np.exp(-logs / np.where(lengths > 0, lengths, np.nan)),
            "coherence": npmi.mean(axis=1),
            "diversity": diversity,
            "quality": npmi.mean(axis=1) * diversity,
        }
        return pd.DataFrame(columns)

    def static_view(self) -> Any:
        """Return the model as code for static models expects it: with the topics over all time as `components_`."""
        return _StaticView(self)

    @abstractmethod
    def _fit(
        self, corpus: Corpus, n_topics: int, periods: Periods, index: np.ndarray, random: np.random.Generator
    ) -> None:
        """Learn from the documents, whose `index` in `periods` is -1 if undated. Some may have no words.

        Call `_record` and `_keep_topics`, and set `objective_`, `period_eras_` and `_trend`.
        """

    def _keep_periods(self, corpus: Corpus, periods: Periods, index: np.ndarray) -> None:
        self._periods, self.time_column_ = periods, corpus.columns.get("time")
        self.period_counts_ = np.bincount(index[np.diff(corpus.counts.indptr) > 0] + 1, minlength=len(periods) + 1)[1:]

    def _read_with_times(self, documents: Any, times: Any) -> Corpus:
        corpus = self._read(documents)
        if times is not None:
            corpus = copy(corpus)
            corpus.times = _times_of(corpus, times)
        return corpus

    def _period_of(self, corpus: Corpus) -> np.ndarray:
        return super()._period_of(corpus) if corpus.times is None else self._periods.index(as_times(corpus.times))

    def _by_era(self, index: np.ndarray) -> Iterator[tuple[np.ndarray, Rows]]:
        eras, sizes = np.where(index < 0, -1, self.period_eras_[index]), self._era_sizes
        for era in np.unique(eras):
            topics = (self._distributions, self._shares) if era < 0 else (self._era_distributions(era), sizes[era])
            yield np.flatnonzero(eras == era), Rows(*topics)

    def _trace_parts(self, tokens: csr_array, masses: np.ndarray, corpus: Corpus) -> np.ndarray:
        return splitting.trace(tokens, masses, self._period_of(corpus), self._periods.positions, corpus.parents)

    def _word_scores(self, reference: Corpus) -> dict[str, float]:
        (npmi, diversity), filled = self._word_scores_by_period(reference), self.period_counts_ > 0
        coherence, distinct = float(npmi[filled].mean()), float(diversity[filled].mean())
        return {
            "coherence": coherence,
            "diversity": distinct,
            "quality": coherence * distinct,
            "weighted_quality": float(np.vecdot(npmi, self.shares_)[filled].mean()) * distinct,
        }

    def _word_scores_by_period(self, reference: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """Each topic's coherence (periods x topics), and the topics' diversity, in each period."""
        eras = range(self.period_eras_[-1] + 1)
        n_topics = self.n_components_
        tops = np.array([metrics.top_columns(self._edited_era(era)[:n_topics], DIVERSITY_WORDS) for era in eras])
        npmi = metrics.coherence(np.concatenate(tops[..., :COHERENCE_WORDS]), reference.counts).reshape(len(tops), -1)
        return npmi[self.period_eras_], np.array([metrics.diversity(top) for top in tops])[self.period_eras_]

    def _state(self) -> dict[str, Any]:
        column = None if self.time_column_ is None else str(self.time_column_)
        return super()._state() | {"time_column": column, "objective": self.objective_}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self.time_column_, self.objective_ = state["time_column"], str(state["objective"])


class _StaticView:
    def __init__(self, model: DynamicTopicModel) -> None:
        self._model, self.components_ = model, model.mean_components_

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_model"), name)


def dated(corpus: Corpus, times: Any) -> Corpus:
    """Return the corpus with these `times`, or with its own."""
    corpus = copy(corpus)
    corpus.times = _times_of(corpus, times)
    if corpus.times is None:
        raise InputError("A dynamic model needs the time of each document. Give --time (times=).")
    return corpus


def _times_of(corpus: Corpus, times: Any) -> np.ndarray | None:
    """The time of each row. A text that was split into passages gives its time to them all."""
    if times is None:
        return None if corpus.times is None else as_times(corpus.times)
    times = as_times(times)
    if len(times) == len(corpus):
        return times
    n_records = corpus.n_records
    if len(times) != n_records:
        raise InputError(f"There are {n_records:,} documents, but `times` has {len(times):,} entries.")
    return times[corpus.parents]
