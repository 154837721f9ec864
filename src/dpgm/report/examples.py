"""Each topic's best documents. A page without excerpts leaves out all of this."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from dpgm.analysis import best_documents, relevant_words
from dpgm.data import lazy
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.report.excerpts import excerpt
from dpgm.report.provenance import public_ids
from dpgm.report.text import clip, json_size
from dpgm.report.topics import Topics

_PER_TOPIC = 6
_SPARE = 4
_IN_ALL = 1200
_MARKED_WORDS = 100
_PER_STRETCH = 3
_IN_ALL_STRETCHES = 2400
_CLEAR_SHARE = 0.25

Entry = dict[str, Any]


class Examples:
    """Finds and quotes documents.

    For each row, `shown` holds the part that is not in hidden topics, and `periods` the label of any period.
    """

    def __init__(self, topics: Topics, proportions: np.ndarray, shown: np.ndarray, periods: np.ndarray | None) -> None:
        self._topics, self._proportions, self._shown, self._periods = topics, proportions, shown, periods
        self._corpus, model = topics.corpus, topics.model
        self._excerpt = partial(excerpt, tokenizer=self._corpus.tokenizer or Tokenizer(), memo={})
        marked = np.hstack(
            [topics.top_words, relevant_words(model.mean_components_, topics.frequencies, _MARKED_WORDS)]
        )
        # A small vocabulary puts other topics' words on every list.
        is_own = np.take_along_axis(model.mean_components_, marked, axis=1) > 0.999 * topics.frequencies[marked]
        self._marked = [words[kept] for words, kept in zip(marked, is_own, strict=True)]

    def overall(self, budget: int) -> list[list[Entry]]:
        """Return the id, share and excerpt of each topic's best documents, within `budget` bytes."""
        corpus, topics = self._corpus, self._topics
        n = min(_PER_TOPIC, max(1, _IN_ALL // len(topics)))
        chosen = best_documents(
            self._proportions, corpus.counts, topics.top_words, n + _SPARE, groups=corpus.parents, weights=self._shown
        )
        return self._quote([chosen], [self._marked], n, budget)[0]

    def by_stretch(self, stretches: list[tuple[np.ndarray, np.ndarray]], budget: int) -> list[list[list[Entry]]]:
        """Do the same for each stretch of time, given as its rows and the topics' leading words then."""
        topics = self._topics
        n = min(_PER_STRETCH, max(1, _IN_ALL_STRETCHES // (len(topics) * len(stretches))))
        chosen, marked = [], []
        for rows, leading in stretches:
            # In a time that lacks a topic, even the best document is no example of it.
            shares = self._proportions[rows]
            shares = np.where(shares >= np.minimum(_CLEAR_SHARE, shares.max(axis=1, keepdims=True)), shares, 0)
            words = np.hstack([leading, topics.top_words[:, :10]])
            best = best_documents(shares, self._corpus.counts[rows], words, n, weights=self._shown[rows])
            chosen.append([rows[found] for found in best])
            marked.append([np.concatenate(words) for words in zip(leading, self._marked, strict=True)])
        return self._quote(chosen, marked, n, budget)

    def _quote(
        self, chosen: list[list[np.ndarray]], marked: list[list[np.ndarray]], n: int, budget: int
    ) -> list[list[list[Entry]]]:
        """Quote the first `n` of each list of rows. What one list leaves of its part of the budget goes to the next."""
        shown = [row for lists in chosen for rows in lists for row in rows.tolist()]
        ids = dict(zip(shown, public_ids(list(lazy.taken(self._corpus.ids, np.array(shown, int)))), strict=True))
        texts, n_lists = self._corpus.texts, sum(len(rows) > 0 for lists in chosen for rows in lists)
        found: list[list[list[Entry]]] = [[[] for _ in lists] for lists in chosen]
        for part, topic in np.ndindex(len(chosen), len(self._topics)):
            if not (rows := chosen[part][topic].tolist()):
                continue
            terms = self._topics.model.vocabulary_[marked[part][topic]].tolist()
            quoted = ((row, [] if texts is None else self._excerpt(texts[row], terms)) for row in rows)
            entries = [
                {"id": clip(ids[row], 100), "share": round(float(self._proportions[row, topic]), 3), "pieces": pieces}
                | ({} if self._periods is None else {"period": self._periods[row]})
                for row, pieces in islice(_without_echoes(quoted), n)
            ]
            while (size := json_size(entries)) > budget / n_lists and entries:
                entries.pop()
            found[part][topic], budget, n_lists = entries, budget - size, n_lists - 1
        return [self._topics.by_number(lists) for lists in found]


def _without_echoes(quoted: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """Skip an excerpt that mostly repeats an earlier one, as when two replies quote the same letter."""
    earlier: list[set[tuple[str, str, str, str]]] = []
    for row, pieces in quoted:
        words = re.findall(r"\w+", "".join(pieces))
        runs = set(zip(words, words[1:], words[2:], words[3:], strict=False))
        if all(len(runs & other) <= 0.4 * len(runs) for other in earlier):
            earlier.append(runs)
            yield row, pieces
