"""Topics through time, kept as the little that changes and built one era at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from dpgm.em.dynamic.walk import MOST_LOGIT
from dpgm.parallel import Workers

_MATCHING_ROUNDS = 6


@dataclass(eq=False)
class DriftingTopics:
    """In era e, topic k gives word v a probability proportional to base[k, v] exp(rho[v] . offsets[e, k] + trend).

    Attributes
    ----------
    word_embeddings
        Words x dimensions (rho).
    base
        Topics x words, with the background last.
    offsets
        Eras x topics x dimensions: how far each topic's embedding is from its mean.
    centres
        Topics x dimensions: the mean of each topic's word embeddings. Logits are measured from it, and capped.
    pair_topics, pair_words, trends
        The words that have a trend of their own in a topic, and those trends: eras x pairs.
    """

    word_embeddings: np.ndarray
    base: np.ndarray
    offsets: np.ndarray
    centres: np.ndarray
    pair_topics: np.ndarray
    pair_words: np.ndarray
    trends: np.ndarray

    def in_era(self, era: int) -> np.ndarray:
        """Return the topics of one era: topics x words."""
        return _normalised(self._weights_in(era))

    def path(self, topic: int) -> np.ndarray:
        """Return one topic in each era: eras x words."""
        return _normalised(self._weights_of(topic))

    def match(self, means: np.ndarray, tokens: np.ndarray, workers: Workers) -> None:
        """Set `base` so that the topics, averaged by their `tokens` (eras x topics), are `means`."""

        def match_topic(topic: int) -> None:
            weights = self._weights_of(topic)
            shares = ((tokens[:, topic] + 1e-20) / (tokens[:, topic] + 1e-20).sum()).astype(np.float32)
            scales = np.ones(weights.shape[1], np.float32)
            for _ in range(_MATCHING_ROUNDS):
                scales = (means[topic] / ((shares / (weights @ scales)) @ weights)).astype(np.float32)
            self.base[topic] *= scales

        workers.map(match_topic, range(len(means)))

    def state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, state: Mapping[str, Any], n_eras: int, shape: tuple[int, ...]) -> Self:
        """Take back `state`. Raise ValueError unless it describes `n_eras` matrices of this `shape`."""
        topics = cls(*(state[field.name] for field in fields(cls)))
        pairs = topics.pair_topics, topics.pair_words
        if not (
            topics.base.shape == shape
            and topics.offsets.shape[:2] == (n_eras, shape[0])
            and topics.centres.shape == topics.offsets.shape[1:]
            and topics.word_embeddings.shape == (shape[1], topics.offsets.shape[-1])
            and topics.trends.shape == (n_eras, len(np.ravel_multi_index(pairs, shape)))
            and all(np.isfinite(array).all() for array in topics.state().values())
            and topics.base.min() > 0
        ):
            raise ValueError("The arrays do not describe drifting topics.")
        return topics

    def _weights_in(self, era: int) -> np.ndarray:
        logits = self._logits(self.offsets[era])
        logits[self.pair_topics, self.pair_words] += self.trends[era]
        return np.multiply(np.exp(logits, out=logits), self.base, out=logits)

    def _weights_of(self, topic: int) -> np.ndarray:
        logits, is_own = self._logits(self.offsets[:, topic], topic), self.pair_topics == topic
        logits[:, self.pair_words[is_own]] += self.trends[:, is_own]
        return np.multiply(np.exp(logits, out=logits), self.base[topic], out=logits)

    def _logits(self, offsets: np.ndarray, topic: int | slice = slice(None)) -> np.ndarray:
        logits = offsets @ self.word_embeddings.T
        logits -= np.vecdot(offsets, self.centres[topic])[:, None]
        return np.clip(logits, -MOST_LOGIT, MOST_LOGIT, out=logits)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
