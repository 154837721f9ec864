"""A fitted network and its vocabulary, used through arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from dpgm.data.language import LanguageVocabulary
from dpgm.data.text.stream import Stream
from dpgm.neural.runtime import load_weights, on_host, seeded, weights_as_arrays
from dpgm.neural.sequences import reading, writing
from dpgm.neural.sequences.chunks import Documents
from dpgm.neural.sequences.contexts import Context
from dpgm.neural.sequences.network import Shape, TopicNetwork


class LanguageModel(NamedTuple):
    network: TopicNetwork
    vocabulary: LanguageVocabulary

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (on_host(self.network), self.vocabulary)

    def to(self, device: torch.device) -> None:
        self.network.to(device)

    def word_scores(self, stream: Stream, use_topics: bool) -> np.ndarray:
        return reading.word_scores(self.network, self._documents(stream), use_topics).numpy()

    def next_words(self, openings: Stream) -> np.ndarray:
        return writing.next_words(self.network, self._documents(openings)).double().exp_().numpy()

    @torch.no_grad()
    def features(self, stream: Stream, *, pooled: bool) -> np.ndarray:
        parts = [(reading.mean_states if pooled else reading.last_states)(self.network, self._documents(stream))]
        if self.network.context is not None:
            counts = self.vocabulary.count_others(stream)
            if pooled:
                counts.data = 1 + np.log(counts.data)
            parts.insert(0, self._context.features(counts).cpu())
        return torch.cat(parts, 1).numpy()

    @torch.no_grad()
    def document_vector(self, stream: Stream) -> Tensor:
        return self._context.vector(self._context.features(self.vocabulary.count_others(stream)))

    def topic_vector(self, topic: int) -> Tensor:
        return self._context.single_topics()[topic]

    @torch.no_grad()
    def log_topics(self) -> tuple[np.ndarray, np.ndarray]:
        """Return log-distributions over the words that are not stop words: each topic's, and the usual one."""
        cut = self.vocabulary.n_stop_words
        usual = self.network.log_counts[cut:].double()
        topics = usual + self._context.single_topics() @ self._context.topics[cut:].T
        return topics.log_softmax(1).numpy(force=True), usual.log_softmax(0).numpy(force=True)

    def write(self, opening: Stream, n: int, length: int, vector: Tensor | None, **manner: Any) -> list[np.ndarray]:
        manner["stops_at_end"] = not self.vocabulary.has_sentences
        return writing.write(self.network, self._documents(opening), n, length, vector, **manner)

    def state(self) -> dict[str, Any]:
        described = {"shape": self.network.shape._asdict(), "vocabulary": self.vocabulary.to_json()}
        return described | weights_as_arrays(self.network)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        vocabulary, shape = LanguageVocabulary.from_json(state["vocabulary"]), Shape(**state["shape"])
        sizes = len(vocabulary), vocabulary.n_stop_words, shape.hidden_size
        if sizes != (shape.n_words, shape.n_stop_words, state["network.weight"].shape[1]):
            raise ValueError("The vocabulary does not fit the network.")
        with seeded(0):
            network = TopicNetwork(shape)
        load_weights(network, state)
        return cls(network, vocabulary)

    @property
    def _context(self) -> Context:
        assert self.network.context is not None
        return self.network.context

    def _documents(self, stream: Stream) -> Documents:
        return Documents(stream, self.network.bias.device)
