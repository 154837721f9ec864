"""Starting a TopicRNN from the data, and the learner that trains it by truncated backpropagation."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dpgm import memory, team
from dpgm.data.language import LanguageVocabulary
from dpgm.data.text.stream import Stream
from dpgm.errors import DivergenceError
from dpgm.inference.adam import Adam
from dpgm.inference.conditioned import Losses
from dpgm.inference.learner import GradientLearner
from dpgm.neural.sequences.calibration import calibrate
from dpgm.neural.sequences.chunks import Documents
from dpgm.neural.sequences.contexts import EncodedContext
from dpgm.neural.sequences.network import Shape, TopicNetwork
from dpgm.neural.sequences.reading import word_scores
from dpgm.neural.variational import named_rule

_VALIDATION_WORDS = (100, 20_000)
_VALIDATION_RUNS = 50
_BATCH_WORDS, _LEAST_BATCH, _BATCHES_WANTED = 1536, 4, 100
# For a million words. More get fewer, as the square root.
_EPOCHS, _EPOCH_RANGE = 10, (2, 16)
_LEAST_PATIENCE = 3
# Its value, gradient, two moments and best value, and copies made in a step.
_BYTES_FOR_A_WEIGHT = 28
_LEARNING_RATE = 0.01
_LENGTH_RANGE = (8, 32)
# The topics start from a fit, and need to move less.
_TOPIC_PACE = 0.3
# A word's loss stays finite long after its perplexity has left float32.
_MOST_NATS = 80


def set_aside(stream: Stream, n_stop_words: int, fraction: float) -> tuple[Stream, Stream | None]:
    """Return the words to train on, and those to validate on: documents at random, and the end of one more."""
    n_held = min(int(fraction * len(stream.ids)), _VALIDATION_WORDS[1])
    order, lengths = torch.randperm(len(stream)).numpy(), np.diff(stream.bounds)
    is_held = np.zeros(len(stream.ids), bool)
    for number, earlier in zip(order, lengths[order].cumsum() - lengths[order], strict=True):
        if earlier >= n_held:
            break
        is_held[stream.bounds[number] : stream.bounds[number + 1]][earlier - n_held :] = True
    if n_held < _VALIDATION_WORDS[0] or stream.ids[~is_held].max() < n_stop_words:
        return stream, None
    rest, held = stream.where(~is_held), stream.where(is_held)
    return Stream(np.unique(rest.bounds), rest.ids), Stream(np.unique(held.bounds), held.ids)


@torch.no_grad()
def first_network(
    stream: Stream, vocabulary: LanguageVocabulary, topics: Sequence[np.ndarray], options: Any
) -> TopicNetwork:
    """Begin at the words' frequencies, and at `topics`: the arguments of a context's `start`, if there is one."""
    n_words, n_stop_words = len(vocabulary), vocabulary.n_stop_words
    given = {name: np.asarray(getattr(options, name)).item() for name in Shape._fields[3:]}
    if options.dropout is None:
        given["dropout"] = _usual_dropout(n_words * options.hidden_size / len(stream.ids))
    shape = Shape(n_words, n_stop_words, topics[0].shape[1] if topics else 0, **given)
    n_weights = n_words * (shape.hidden_size + shape.n_topics) + 8 * shape.n_layers * shape.hidden_size**2
    memory.require(_BYTES_FOR_A_WEIGHT * n_weights, "This network", "Lower --hidden-size or --vocabulary-size.")
    network = TopicNetwork(shape)
    network.start(torch.from_numpy(np.bincount(stream.ids, minlength=n_words) + 0.5).float())
    if network.context is not None:
        network.context.start(*map(torch.from_numpy, topics))
    return network


def _usual_dropout(weights_for_a_word: float) -> float:
    return round(min(0.5, max(0.0, 0.2 + 0.12 * math.log(weights_for_a_word))), 2)


class Objective:
    """The losses of a step's chunks. It carries each lane's state to the next step, but no gradient."""

    LASTING = ("state",)

    def __init__(self, network: TopicNetwork, documents: Documents, options: Any, n_lanes: int, length: int) -> None:
        self.network, self.documents, self.length = network, documents, length
        self.rule, self.state = named_rule(options, can_thin=True), network.first_state(n_lanes)

    def __call__(self, batch: Tensor, epochs: float) -> Losses:
        network, (lanes, numbers, offsets, continues) = self.network, batch.T
        chunks = self.documents.chunks(numbers, offsets, network.window, self.length)
        states, last = network.read(chunks, self.state[lanes] * continues.to(self.state).view(-1, 1, 1, 1))
        self.state.zero_()[lanes] = last
        if len(lanes) < len(self.state):
            # Each process keeps all lanes, so that any one's checkpoint is whole.
            team.current().sum(self.state)
        if isinstance(network.context, EncodedContext):
            return self.rule(network.condition(chunks, states), epochs)
        vectors = network.vectors(chunks, 1)
        likelihood = network.likelihood(chunks, states)(None if vectors is None else vectors.transpose(0, 1))[0]
        loss, bound = -likelihood.mean(), likelihood.detach()
        return Losses(loss, loss, bound, torch.zeros_like(bound), {"log-likelihood": likelihood})


class SequenceLearner(GradientLearner):
    """Fills in the options' defaults from the size of the corpus. Validation scores as `perplexity` does."""

    def __init__(
        self, network: TopicNetwork, stream: Stream, held: Stream | None, counts: np.ndarray, options: Any
    ) -> None:
        """`counts` are the words' in all the texts that chose the vocabulary."""
        self._network, self._counts = network, torch.from_numpy(counts)
        self._held = None if held is None else Documents(held, network.bias.device)
        documents, n_words = Documents(stream, network.bias.device), len(stream.ids)
        length = int(options.truncation or np.clip(np.quantile(np.diff(stream.bounds), 0.9), *_LENGTH_RANGE))
        n_chunks = int(documents.n_chunks(length).sum())
        suited = max(_LEAST_BATCH, min(_BATCH_WORDS // length, n_chunks // _BATCHES_WANTED))
        n_lanes = min(options.batch_size or suited, n_chunks)
        max_epochs = options.max_epochs or int(np.clip(round(_EPOCHS * math.sqrt(1e6 / n_words)), *_EPOCH_RANGE))
        objective = Objective(network, documents, options, n_lanes, length)
        n_logits = n_lanes * network.shape.n_words * (length + 2 * objective.rule.n_particles)
        memory.require(4 * n_logits, "A step", "Lower --batch-size, --truncation or --particles.")
        super().__init__(
            network,
            lambda: documents.lanes(n_lanes, length).unbind(),
            objective,
            _optimizers(network, options, n_chunks // n_lanes),
            max_epochs=max_epochs,
            schedule=options.schedule,
            validate=None if self._held is None else partial(_validate, network, self._held),
            patience=max(_LEAST_PATIENCE, max_epochs // 3),
            grace_epochs=options.kl_warmup,
            max_gradient_norm=length / 2,
            carried=objective,
        )
        self._chunk_words = n_words / n_chunks

    def finish(self) -> None:
        super().finish()
        scores = self.curves.get("validation") or self.curves_by_word()["bound"]
        if self.kept_epoch and scores[self.kept_epoch - 1] < -_MOST_NATS:
            raise DivergenceError("The fit has run away, and predicts nothing. Lower --learning-rate (learning_rate).")
        if self._held is not None and self.kept_epoch:
            calibrate(self._network, self._held, self._counts)
            scores[self.kept_epoch - 1] = _validate(self._network, self._held).mean().item()

    def curves_by_word(self) -> dict[str, list[float]]:
        trained = {name: [value / self._chunk_words for value in self.curves[name]] for name in ("bound", "kl")}
        return dict(self.curves) | trained


def _validate(network: TopicNetwork, documents: Documents) -> Tensor:
    """Return scores whose mean is a word's. Runs of words are nearly independent, as their standard error needs."""
    runs = word_scores(network, documents).double().tensor_split(_VALIDATION_RUNS)
    return torch.stack([run.sum() for run in runs]) * len(runs) / len(documents.ids)


def _optimizers(network: TopicNetwork, options: Any, n_steps: int) -> list[Adam]:
    rate, shape = options.learning_rate or _LEARNING_RATE, network.shape
    # Each of a wider layer's weights must move less, and a plain RNN has no gates to keep it stable.
    recurrent_pace = min(1, 100 / shape.hidden_size) * (0.3 if shape.cell == "rnn" else 1)
    tables = [table for table in (network.weight, network.embedding) if table is not None]
    groups: list[tuple[list[Any], float, float]] = [
        (tables, 1, 1),
        ([*network.recurrent.parameters(), network.gate.weight], recurrent_pace, 1),
        ([network.bias, network.gate.bias], 1, 0),
    ]
    if network.context is not None:
        topics, *encoder = network.context.parameters()
        groups += [([topics], _TOPIC_PACE, 1), (encoder, _TOPIC_PACE, 0)]
    # The decay is stated for an epoch, so that it suits corpora of any size.
    decay = min(options.weight_decay / n_steps, 0.01) / rate
    return [Adam(group, rate * pace, decay * share, decoupled=True) for group, pace, share in groups]
