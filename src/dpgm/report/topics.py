"""What the page says of each topic: its size, its words and its neighbours."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dpgm import metrics
from dpgm.analysis import relevant_words, topic_similarity, word_frequencies
from dpgm.data.corpus import Corpus
from dpgm.metrics.words import COHERENCE_WORDS, DIVERSITY_WORDS, top_columns
from dpgm.report.text import clip

_SLIDER = np.linspace(0, 1, 11)
_WORDS_SHOWN = 15


class Topics:
    """A fitted model's topics, with the quantities that several sections of the page share.

    Arrays go by a topic's place among those that are shown. All that reaches the page goes by its number.
    """

    def __init__(self, model: Any, corpus: Corpus) -> None:
        self.model, self.corpus = model, corpus
        self.numbers = np.asarray(model.topic_numbers_)
        self.shares = np.asarray(model.topic_shares_, np.float64)
        self.frequencies = word_frequencies(
            model.mean_components_, self.shares, model.background_, model.background_share_
        )
        self.rankings = relevant_words(model.mean_components_, self.frequencies, _WORDS_SHOWN, distinctiveness=_SLIDER)
        self.top_words = top_columns(model.mean_components_, DIVERSITY_WORDS)
        self.names = [clip(name, 100) for name in model.topic_names_]
        self.similarity = topic_similarity(model.mean_components_)
        self.coherence = metrics.coherence(self.top_words[:, :COHERENCE_WORDS], corpus.counts)
        self.diversity = metrics.diversity(self.top_words)

    def __len__(self) -> int:
        return len(self.shares)

    def by_number(self, values: Iterable[Any]) -> list[Any]:
        """Put a value for each topic at its number, and None at the numbers that edits left unused."""
        found = dict(zip(self.numbers.tolist(), values, strict=True))
        return [found.get(number) for number in range(max(found) + 1)]

    def spell(self, words: np.ndarray) -> list[str]:
        return [clip(word) for word in self.model.vocabulary_[words].tolist()]

    def ownership(self, words: np.ndarray) -> np.ndarray:
        """Return p(topic | word), (K, len(words)), with one more row for the background if there is one."""
        model = self.model
        uses = (1 - model.background_share_) * self.shares[:, None] * model.mean_components_[:, words]
        if model.background_ is not None:
            uses = np.vstack([uses, model.background_share_ * model.background_[words]])
        return uses / self.frequencies[words]

    def overview(self) -> list[dict[str, Any]]:
        """Return the topics, largest first, as the list shows them."""
        listed = []
        for topic in np.argsort(-self.shares, kind="stable").tolist():
            name = self.names[topic]
            others = [word for word in self.spell(self.top_words[topic, :10]) if word not in name.split(", ")]
            number = int(self.numbers[topic])
            listed.append({"number": number, "name": name, "share": self.shares[topic], "other_words": others})
        return listed

    def background_words(self) -> list[str]:
        background = self.model.background_
        return [] if background is None else self.spell(top_columns(background[None], 40)[0])

    def details(self, proportions: np.ndarray) -> list[dict[str, Any]]:
        """Return what the script shows of a chosen topic, by number. It holds no document."""
        has_words = np.diff(self.corpus.counts.indptr) > 0
        leads = np.bincount(proportions.argmax(axis=1)[has_words], minlength=len(self))
        neighbours = top_columns(self.similarity, 4).tolist()
        details = []
        for topic in range(len(self)):
            words = np.unique(self.rankings[:, topic])
            details.append(
                {
                    "words": self.spell(words),
                    "probabilities": self.model.mean_components_[topic, words].astype(float).round(6).tolist(),
                    "ownership": self.ownership(words)[topic].round(3).tolist(),
                    "rankings": np.searchsorted(words, self.rankings[:, topic]).tolist(),
                    "similar": self.numbers[[other for other in neighbours[topic] if other != topic][:3]].tolist(),
                    "leads": int(leads[topic]),
                    "coherence": round(float(self.coherence[topic]), 2),
                }
            )
        return self.by_number(details)
