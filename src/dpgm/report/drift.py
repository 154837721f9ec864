"""How each topic's words change: the leading ones by period, those that rose and fell, and any word's course."""

import base64
from typing import Any

import numpy as np
import pandas as pd

from dpgm.metrics.words import top_columns
from dpgm.report.axis import Axis, runs
from dpgm.report.text import json_size
from dpgm.report.topics import Topics

_ERAS_SHOWN = 6
_LEADING_WORDS = 10
_CHANGING_WORDS = 6
_RARE = 0.2  # of a topic's usual share
_MOST_COURSES = 600  # for a topic


class Drift:
    """The topics in each era: a run of periods within which the model keeps their words the same.

    Attributes
    ----------
    eras
        The runs, as places on the axis.
    leading
        The most probable words: eras x topics x words.
    """

    def __init__(self, model: Any, axis: Axis, topics: Topics) -> None:
        self._model, self._topics = model, topics
        self.eras = runs(model.period_eras_[axis.periods])
        self._periods = axis.periods[[era.start for era in self.eras]].tolist()
        self.leading = np.array([top_columns(model.topics_at(period), _LEADING_WORDS) for period in self._periods])
        sizes = (model.shares_ * model.period_counts_[:, None])[axis.periods]
        sizes = np.add.reduceat(sizes, [era.start for era in self.eras])
        self._is_rare = sizes / sizes.sum(axis=1, keepdims=True) < _RARE * sizes.sum(axis=0) / sizes.sum()
        self._sizes = np.where(self._is_rare, 0, sizes)
        self._columns = pd.Index(topics.model.vocabulary_)

    def leading_in(self, stretch: range) -> np.ndarray:
        """Return the topics' leading words about the middle of a stretch of the axis."""
        return self.leading[[stretch[len(stretch) // 2] in era for era in self.eras].index(True)]

    def details(self, budget: int) -> list[dict[str, Any]]:
        """Return what the script shows of each topic. Words are given by their places in its `words`."""
        return [self._of_topic(topic, budget // len(self._topics)) for topic in range(len(self._topics))]

    def _of_topic(self, topic: int, budget: int) -> dict[str, Any]:
        topics = self._topics
        number = int(topics.numbers[topic])
        rose, fell = self._changes(number)
        needed = pd.unique(np.array([*self.leading[:, topic].flat, *rose, *fell]))
        probabilities = topics.model.mean_components_[topic]
        # A reader looks for a rare word in the topic that has most of its uses.
        interest = probabilities * (topics.shares[topic] * probabilities / topics.frequencies + 0.02)
        others = [*topics.top_words[topic], *top_columns(interest[None], _MOST_COURSES)[0]]
        words = pd.unique(np.array([*needed, *others]))
        size = json_size(topics.spell(words)) / len(words) + 4 / 3 * len(self.eras) + 10
        words = words[: max(len(needed), min(_MOST_COURSES, int(budget / size)))]

        courses = self._model.word_trajectories(number, self._columns[words].tolist()).to_numpy(np.float64)
        courses = np.maximum(courses[self._periods].T, 1e-30)
        peaks = courses.max(axis=1)
        # A byte for each value; the square root keeps small ones apart.
        levels = np.rint(255 * np.sqrt(courses / peaks[:, None])).astype(np.uint8)
        place = {word: index for index, word in enumerate(words.tolist())}
        return {
            "words": topics.spell(words),
            "peaks": [float(f"{peak:.3g}") for peak in peaks],
            "levels": base64.b64encode(levels.tobytes()).decode(),
            "leading": [[place[word] for word in row] for row in self.leading[:, topic].tolist()],
            "shown": _spread(self._sizes[:, topic]).tolist(),
            "rare": np.flatnonzero(self._is_rare[:, topic]).tolist(),
            "rose": [place[word] for word in rose],
            "fell": [place[word] for word in fell],
        }

    def _changes(self, topic: int) -> tuple[list[int], list[int]]:
        table = self._model.changing_words(topic, _CHANGING_WORDS)
        rose, fell = table[table["change"] > 0], table[table["change"] < 0][::-1]
        return self._columns.get_indexer(rose["word"]).tolist(), self._columns.get_indexer(fell["word"]).tolist()


def _spread(sizes: np.ndarray) -> np.ndarray:
    """Choose different eras at even steps through a topic's text, since its words mean little where it has none."""
    steps = np.arange(min(_ERAS_SHOWN, len(sizes)))
    eras = np.searchsorted(sizes.cumsum(), sizes.sum() * np.linspace(0.01, 0.99, len(steps)))
    return steps + np.maximum.accumulate(eras - steps).clip(max=len(sizes) - len(steps))
