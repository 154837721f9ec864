"""What the page says of each topic: its size, its words and its neighbours."""

from typing import Any

import numpy as np

from dpgm import metrics
from dpgm.analysis import relevant_words, topic_similarity, word_frequencies
from dpgm.analysis.words import largest
from dpgm.data.corpus import Corpus
from dpgm.report.text import clip

_SLIDER = np.linspace(0, 1, 11)
_WORDS_SHOWN = 15


class Topics:
    """A fitted model's topics, with the quantities that several sections of the page share."""

    def __init__(self, model: Any, corpus: Corpus) -> None:
        self.model, self.corpus = model, corpus
        self.shares = np.asarray(model.topic_shares_, np.float64)
        self.frequencies = word_frequencies(model.components_, self.shares, model.background_, model.background_share_)
        self.rankings = relevant_words(model.components_, self.frequencies, _WORDS_SHOWN, distinctiveness=_SLIDER)
        self.top_words = self.rankings[0]
        self.similarity = topic_similarity(model.components_)
        self.coherence = metrics.coherence(self.top_words[:, :10], corpus.counts)

    def __len__(self) -> int:
        return len(self.shares)

    def spell(self, words: np.ndarray) -> list[str]:
        return [clip(word) for word in self.model.vocabulary_[words].tolist()]

    def ownership(self, words: np.ndarray) -> np.ndarray:
        """Return p(topic | word), (K, len(words)), with one more row for the background if there is one."""
        model = self.model
        uses = (1 - model.background_share_) * self.shares[:, None] * model.components_[:, words]
        if model.background_ is not None:
            uses = np.vstack([uses, model.background_share_ * model.background_[words]])
        return uses / self.frequencies[words]

    def overview(self) -> list[dict[str, Any]]:
        """Return the topics, largest first, as the list shows them."""
        return [
            {
                "number": topic,
                "name": clip(self.model.topic_names_[topic], 100),
                "share": self.shares[topic],
                "words": self.spell(self.top_words[topic, :10]),
            }
            for topic in largest(self.shares, len(self)).tolist()
        ]

    def background_words(self) -> list[str]:
        return [] if self.model.background_ is None else self.spell(largest(self.model.background_, 40))

    def details(self, proportions: np.ndarray) -> list[dict[str, Any]]:
        """Return what the script shows of a chosen topic, in order of number. It holds no document."""
        has_words = np.diff(self.corpus.counts.indptr) > 0
        leads = np.bincount(proportions.argmax(axis=1)[has_words], minlength=len(self))
        details = []
        for topic in range(len(self)):
            words = np.unique(self.rankings[:, topic])
            details.append(
                {
                    "words": self.spell(words),
                    "probabilities": self.model.components_[topic, words].astype(float).round(6).tolist(),
                    "ownership": self.ownership(words)[topic].round(3).tolist(),
                    "rankings": np.searchsorted(words, self.rankings[:, topic]).tolist(),
                    "similar": [other for other in largest(self.similarity[topic], 4).tolist() if other != topic][:3],
                    "leads": int(leads[topic]),
                    "coherence": round(float(self.coherence[topic]), 2),
                }
            )
        return details
