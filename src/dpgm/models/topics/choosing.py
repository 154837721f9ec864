"""Trying numbers of topics, and searching for the one that suits a corpus."""

import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.errors import InputError
from dpgm.metrics import recurrence
from dpgm.metrics.words import COHERENCE_WORDS, DIVERSITY_WORDS, coherence, diversity, top_columns
from dpgm.models.catalog import name_of
from dpgm.models.topics.documents import capacity, choose_topics
from dpgm.models.topics.refits import (
    LEAST_DOCUMENTS,
    Refitter,
    Sampler,
    TooFewDocumentsError,
    by_em,
    for_refits,
    hastened,
    is_by_em,
)
from dpgm.models.topics.suggestion import NEARLY_BEST, Point, Suggestion, gain_at, suggest

# A larger corpus is sampled down to so many counts, but to no fewer documents than this.
_MOST_COUNTS, _LEAST_SAMPLE = 1_500_000, 3000
_HELD_OUT, _SMALL_HELD_OUT, _SMALL_CORPUS = 0.1, 0.2, 1000
_TOO_SHORT = "The documents have too few words to compare numbers of topics. Give longer ones."
_LADDER = (5, 10, 20, 40, 57, 80, 113, 160, 226, 320)
_DOCUMENTS_A_TOPIC = 5
# The climb goes on while the topics predict less than this, in nats a token, or a doubling multiplies their gain by
# this: many smaller topics may yet be found.
_CLEAR_GAIN, _STEEP, _STEEP_IF_UNSTABLE = 0.03, 1.12, 1.5
# The search ends when the numbers next to the suggested one are within this ratio of it: if there is a true number,
# and if there is only a trade-off.
_FINE, _COARSE = 1.12, 1.5


class Trial(NamedTuple):
    """A fit with `n_topics`. The arrays have an entry for each topic, and `words` holds its top columns."""

    n_topics: int
    perplexity: float
    diversity: float
    shares: np.ndarray
    coherence: np.ndarray
    stability: np.ndarray
    words: np.ndarray


class Trials:
    """For each number, one fit that is scored on held-out documents, and `n_refits` on halves that check its topics.

    Attributes
    ----------
    n_documents, n_held_out, n_sampled_from
        The documents of the `sample`, those of them that score the prediction, and all that have words.
    most
        The most topics that every sample can carry.
    """

    def __init__(
        self,
        model: Any,
        corpus: Corpus,
        *,
        n_refits: int = 2,
        sample: int | None = None,
        progress: Callable[[Trial], object] | None = None,
    ) -> None:
        random, model = model._random().spawn(1)[0], for_refits(model)
        sampler = Sampler(corpus, random)
        sampler.require_enough()
        self.n_sampled_from = n_rows = len(sampler.rows)
        self.model_name, self.vocabulary = name_of(model), corpus.vocabulary
        if (size := sample or max(_LEAST_SAMPLE, n_rows * _MOST_COUNTS // corpus.counts.nnz)) < n_rows:
            corpus = corpus[sampler.parts(max(size / n_rows, LEAST_DOCUMENTS / sampler.n_distinct))[0]]
            sampler = Sampler(corpus, random)
        share = _HELD_OUT if len(sampler.rows) >= _SMALL_CORPUS else _SMALL_HELD_OUT
        held_out, fitted = sampler.parts(share, 1 - share)
        halves = [half for _ in range(n_refits // 2) for half in sampler.parts(0.5, 0.5)]
        self._main = Refitter(model, corpus[fitted], random)
        self._halves = [Refitter(hastened(model), corpus[rows], random) for rows in halves]
        self._held_out, self._progress = corpus[held_out], progress
        self.n_documents, self.n_held_out = len(sampler.rows), len(held_out)
        self.most = min(capacity(part.corpus.counts) for part in [self._main, *self._halves])
        if self.most < 2:
            raise TooFewDocumentsError(_TOO_SHORT)
        plain = (self._main if is_by_em(model) else Refitter(by_em(model), self._main.corpus, random)).fit(1)
        try:
            self.baseline = plain.perplexity(self._held_out)
        except InputError as error:
            raise TooFewDocumentsError(_TOO_SHORT) from error
        self.done: dict[int, Trial] = {}

    def run(self, n_topics: int) -> None:
        model = self._main.fit(n_topics)
        own, words = recurrence.signatures(model.mean_components_), top_columns(model.mean_components_, DIVERSITY_WORDS)
        others = (recurrence.signatures(half.fit(n_topics).mean_components_) for half in self._halves)
        self.done[n_topics] = trial = Trial(
            n_topics=n_topics,
            perplexity=model.perplexity(self._held_out),
            diversity=diversity(words),
            shares=model.topic_shares_,
            coherence=coherence(words[:, :COHERENCE_WORDS], self._main.corpus.counts),
            stability=recurrence.in_both_halves(np.array([recurrence.match(own, other).scores for other in others])),
            words=words[:, :COHERENCE_WORDS],
        )
        if self._progress:
            self._progress(trial)

    def points(self) -> list[Point]:
        return [
            Point(size, float(np.log(self.baseline / trial.perplexity)), float(trial.stability.mean()))
            for size, trial in sorted(self.done.items())
        ]

    def suggestion(self) -> Suggestion:
        return suggest(self.points(), self.n_documents)

    def search(self) -> None:
        """Raise the number while that pays, and then close in on the suggested one."""
        most = min(self.most, max(_LADDER[0], self.n_documents // _DOCUMENTS_A_TOPIC))
        rungs = sorted({min(size, most) for size in _LADDER})
        self.run(rungs.pop(0))
        while size := rungs.pop(0) if rungs and not self._is_past_the_top() else self._next():
            self.run(size)

    def _is_past_the_top(self) -> bool:
        points = self.points()
        top, last = max(points, key=lambda point: point.merit), points[-1]
        if top is last or top.gain < _CLEAR_GAIN:
            return False
        if self.suggestion().reason == "levels off":
            return True
        has_fallen = last.merit < NEARLY_BEST * top.merit or last.n_topics > 2 * top.n_topics
        steep = _STEEP if last.stability >= recurrence.UNSTABLE else _STEEP_IF_UNSTABLE
        return has_fallen and last.gain < steep * gain_at(last.n_topics / 2, points)

    def _next(self) -> int | None:
        """A number between the suggested one and a neighbour, or None if it is pinned down."""
        best, _, _, reason = self.suggestion()
        gains = {1: 0.0} | {point.n_topics: point.gain for point in self.points()}
        near = {"levels off": _FINE, "trade-off": _COARSE, "no topics": np.inf}[reason]
        for low, high in pairwise(gains):
            # Where more topics predict no better, there is nothing to find among them.
            is_open = high == best or (low == best and gains[high] > gains[low])
            if is_open and high > max(near * low, low + 1):
                return round((low * high) ** 0.5)
        return None


def choose(model: Any, corpus: Corpus) -> int:
    """Return the number of topics for `n_components="auto"`."""
    return chosen(searched(model, corpus), corpus)


def searched(model: Any, corpus: Corpus, progress: Callable[[Trial], object] | None = None) -> Trials | None:
    """Search with the quickest model of the same kind, if there are documents enough."""
    try:
        trials = Trials(by_em(model), corpus, progress=progress)
    except TooFewDocumentsError:
        return None
    trials.search()
    return trials


def chosen(trials: Trials | None, corpus: Corpus) -> int:
    if trials and (suggestion := trials.suggestion()).reason != "no topics":
        return suggestion.best
    number = choose_topics(corpus.counts, None)
    warnings.warn(
        f"The documents are too few, too short or too alike to show how many topics they hold. Fitting {number}, "
        "which suits their size.",
        stacklevel=5,
    )
    return number
