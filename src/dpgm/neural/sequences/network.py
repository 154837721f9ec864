"""TopicRNN's distributions (Dieng et al., 2017). The stop words have the lowest numbers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dpgm.data.sequences import END
from dpgm.inference.conditioned import Conditioned
from dpgm.neural.layers import product_type
from dpgm.neural.sequences.chunks import PADDING, Chunks
from dpgm.neural.sequences.contexts import Context, EncodedContext, LDAContext
from dpgm.neural.sequences.output import row_scorer, word_log_probabilities
from dpgm.neural.sequences.recurrent import Recurrent

_BIASES_AT_ONCE = 1 << 22


class Shape(NamedTuple):
    """All that is needed to build the network again."""

    n_words: int
    n_stop_words: int
    n_topics: int
    context: str
    cell: str
    hidden_size: int
    n_layers: int
    window: int
    tie_embeddings: bool
    shared_softmax: bool
    dropout: float


class Branch(NamedTuple):
    """A side of the gate: a softmax over words from number `first` on. Its logit is `sign` times the gate's."""

    first: int
    weight: Tensor
    bias: Tensor
    topics: Tensor | None
    sign: int

    def joined(self, states: Tensor, vectors: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return features and weights whose product is the logits, for a topic vector that changes at every word."""
        if self.topics is None or vectors is None:
            return states, self.weight
        return torch.cat([states, vectors], -1), torch.cat([self.weight, self.topics], 1)


class TopicNetwork(nn.Module):
    """A gate chooses between a softmax for stop words and one that the topics bias.

    The two cover the stop words and the other words, or with `shared_softmax` both cover all words.
    """

    log_counts: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, size = shape, shape.hidden_size
        self.weight = nn.Parameter(torch.randn(shape.n_words, size) / size**0.5)
        self.embedding = None if shape.tie_embeddings else nn.Parameter(self.weight.detach().clone())
        self.bias = nn.Parameter(torch.zeros(shape.n_words))
        self.register_buffer("log_counts", torch.zeros(shape.n_words))
        self.recurrent = Recurrent(shape.cell, size, shape.n_layers, shape.dropout)
        self.gate = nn.Linear(size, 1)
        self.context: Context | None = None
        if shape.context == "lda":
            self.context = LDAContext(*shape[:3])
        elif shape.context != "none":
            self.context = EncodedContext(*shape[:3], on_simplex=shape.context == "simplex")

    @property
    def window(self) -> int:
        """The earlier words that a chunk must come with."""
        return 1 if self.context is None else self.shape.window

    def start(self, counts: Tensor) -> None:
        """Begin near the words' frequencies."""
        stop_words, others = counts.tensor_split([self.shape.n_stop_words])
        self.log_counts.copy_(counts.log())
        self.bias.copy_(self.log_counts - self.log_counts.mean())
        self.gate.bias.copy_((stop_words.sum() / others.sum()).log())

    def first_state(self, n_rows: int) -> Tensor:
        return self.weight.new_zeros(n_rows, *self.recurrent.state_shape)

    def read(self, chunks: Chunks, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states (rows, length, size) that predict the chunks' words, and the state to go on from."""
        previous = torch.cat([chunks.earlier[:, -1:], chunks.own[:, :-1]], 1).T
        table = self.weight if self.embedding is None else self.embedding
        inputs = table.index_select(0, previous.where(previous != PADDING, END).flatten()).unflatten(0, previous.shape)
        outputs, state = self.recurrent(inputs, state)
        return outputs.transpose(0, 1).contiguous(), state

    def likelihood(self, chunks: Chunks, states: Tensor) -> Callable[[Tensor | None], Tensor]:
        """Return log p(words, stop-word indicators) (particles, rows), given vectors (particles, rows, topics)."""
        words, (first, second) = chunks.own, self._branches()
        is_other = words >= self.shape.n_stop_words
        is_stop_word = (words != PADDING) & ~is_other
        gates = self.gate(states)[..., 0]
        fixed = (functional.logsigmoid(gates.where(is_stop_word, -gates)) * (words != PADDING)).sum(1)
        fixed = fixed + row_scorer(states, words, is_stop_word, first.weight, self.training)(first.bias[None, None])
        score_others = row_scorer(states, words - second.first, is_other, second.weight, self.training)

        def score(vectors: Tensor | None) -> Tensor:
            if vectors is None or second.topics is None:
                return fixed + score_others(second.bias[None, None])
            kind = product_type(states, self.training)
            return fixed + score_others(vectors.to(kind) @ second.topics.to(kind).T + second.bias)

        return score

    def condition(self, chunks: Chunks, states: Tensor) -> Conditioned:
        """Each chunk is a row with latents of its own, whose prior is what the earlier words say of them."""
        context, score = self.context, self.likelihood(chunks, states)
        assert isinstance(context, EncodedContext)
        return Conditioned(
            *context.update(chunks),
            lambda latents: score(context.vector(context.shape(latents))),
            particles_at_once=_BIASES_AT_ONCE // self.shape.n_words,
        )

    def vectors(self, chunks: Chunks, n_places: int) -> Tensor | None:
        return None if self.context is None else self.context.before(chunks, n_places)

    def log_probabilities(self, words: Tensor, states: Tensor, vectors: Tensor | None) -> Tensor:
        """Return log p(word) at each place, with the stop-word indicator summed out. Padding gets 0."""
        logs = torch.full_like(words, -torch.inf, dtype=states.dtype)
        for branch, log_chances in self._gated(states):
            is_own = (words >= branch.first) & (words < branch.first + len(branch.weight))
            features, weight = branch.joined(states, vectors)
            own = word_log_probabilities(features[is_own], words[is_own] - branch.first, weight, branch.bias)
            logs[is_own] = logs[is_own].logaddexp(own + log_chances[is_own])
        return logs.masked_fill_(words == PADDING, 0)

    def predict(self, states: Tensor, vectors: Tensor | None) -> Tensor:
        """Return the log-probabilities (rows, vocabulary) of the next word, from a state and a vector for each row."""
        logs = states.new_full((len(states), self.shape.n_words), -torch.inf)
        for branch, log_chances in self._gated(states):
            logits = functional.linear(states, branch.weight, branch.bias)
            if branch.topics is not None and vectors is not None:
                logits += vectors @ branch.topics.T
            own = logs[:, branch.first : branch.first + len(branch.weight)]
            own.copy_(own.logaddexp(logits.log_softmax(1) + log_chances[:, None]))
        return logs

    def _gated(self, states: Tensor) -> Iterator[tuple[Branch, Tensor]]:
        gates = self.gate(states)[..., 0]
        return ((branch, functional.logsigmoid(branch.sign * gates)) for branch in self._branches())

    def _branches(self) -> tuple[Branch, Branch]:
        topics = None if self.context is None else self.context.topics
        if self.shape.shared_softmax:
            return Branch(0, self.weight, self.bias, None, 1), Branch(0, self.weight, self.bias, topics, -1)
        cut = self.shape.n_stop_words
        weights, biases = (part.split([cut, len(part) - cut]) for part in (self.weight, self.bias))
        own_topics = None if topics is None else topics[cut:]
        return Branch(0, weights[0], biases[0], None, 1), Branch(cut, weights[1], biases[1], own_topics, -1)
