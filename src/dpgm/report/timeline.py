"""All that the page of a dynamic model adds to that of a static one."""

from typing import Any

import numpy as np

from dpgm.report.axis import Axis
from dpgm.report.drift import Drift
from dpgm.report.examples import Entry, Examples
from dpgm.report.shares import Shares
from dpgm.report.topics import Topics

_STRETCHES_IN_ALL = 1200  # over all topics


class Timeline:
    """The axis, shares and words over time, and where the corpus's rows lie. `axis` has two or more periods."""

    def __init__(self, model: Any, axis: Axis, topics: Topics) -> None:
        self.axis, self.shares, self._drift = axis, Shares(model, axis), Drift(model, axis, topics)
        self._by_number = topics.by_number
        self._stretches = axis.stretches(np.clip(_STRETCHES_IN_ALL // len(topics), 3, 100))
        times = topics.corpus.times
        periods = np.full(len(topics.corpus), -1) if times is None else model.period_index(times, nearest=False)
        self.row_labels = np.array([*model.period_labels_, ""], object)[periods]
        has_words = np.diff(topics.corpus.counts.indptr) > 0
        self._rows = [
            np.flatnonzero(has_words & (first <= periods) & (periods <= last))
            for first, last in (axis.periods[[stretch[0], stretch[-1]]] for stretch in self._stretches)
        ]

    def details(self, proportions: np.ndarray, budget: int) -> dict[str, Any]:
        """Return what the script needs, with `budget` bytes for the courses of words. It holds no document."""
        axis, leaders = self.axis, proportions.argmax(axis=1)
        leads = (np.bincount(leaders[rows], minlength=proportions.shape[1]) for rows in self._rows)
        return {
            "x": axis.x.round(3).tolist(),
            "labels": axis.labels,
            "counts": axis.counts.tolist(),
            "eras": [[era[0], era[-1]] for era in self._drift.eras],
            "stretches": [[stretch[0], stretch[-1]] for stretch in self._stretches],
            "leads": [[count or 0 for count in self._by_number(counts.tolist())] for counts in leads],
            "shares": self._by_number(self.shares.series()),
            "words": self._by_number(self._drift.details(budget)),
        }

    def documents(self, examples: Examples, budget: int) -> list[list[list[Entry]]]:
        """Return the best documents by stretch and topic."""
        leading = map(self._drift.leading_in, self._stretches)
        return examples.by_stretch(list(zip(self._rows, leading, strict=True)), budget)
