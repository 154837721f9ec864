"""LSTMs that read and write texts. A batch is (rows, length) word numbers, with END after each text and as padding."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dpgm.data.sequences import END, UNKNOWN
from dpgm.errors import InputError
from dpgm.neural.autoencoders.parts import Encoder, Shape
from dpgm.neural.autoencoders.pieces import Block, PiecewiseDecoder, Score
from dpgm.neural.autoencoders.softmax import TIER, TieredSoftmax

MOST_WORDS = 10_000
HIDDEN_SIZE = 256

# The numbers that the graph keeps at a word for each unit of a layer, and for each logit.
_KEPT_BY_A_UNIT, _KEPT_BY_A_LOGIT = 12, 2


class LSTMEncoder(Encoder):
    """Maps the top layer's state at the end mark to the proposal's parameters."""

    def __init__(self, n_words: int, shape: Shape, n_outputs: int) -> None:
        super().__init__()
        size = shape.hidden_size or HIDDEN_SIZE
        self.embedding = _embedding(n_words, size)
        self.lstm = nn.LSTM(self.embedding.embedding_dim, size, _depth(shape.encoder_layers, "encoder_layers"))
        self.output = nn.Linear(size, n_outputs)

    def forward(self, batch: Tensor) -> Tensor:
        states = self.lstm(self.embedding(batch.T))[0]
        return self.output(states[(batch != END).sum(1), torch.arange(len(batch), device=batch.device)])


class LSTMDecoder(PiecewiseDecoder):
    """The latents set each layer's first state, and are read with every word (Kim et al., 2018).

    With `skip`, the later layers and the output read them too (Dieng et al., 2019). The most probable text is given
    up after `longest` words, since it can loop for ever.
    """

    particles_at_once = 256

    def __init__(self, n_words: int, longest: int, shape: Shape) -> None:
        super().__init__(shape)
        size, n_layers = shape.hidden_size or HIDDEN_SIZE, _depth(shape.n_layers, "n_layers")
        self.longest, self.dropout, self.skip = longest, shape.dropout, shape.skip
        self.embedding = _embedding(n_words, size)
        self.first_cells = nn.Linear(shape.n_latents, n_layers * size)
        later = size + shape.skip * shape.n_latents
        inputs = [self.embedding.embedding_dim + shape.n_latents] + [later] * (n_layers - 1)
        self.layers = nn.ModuleList(nn.LSTM(n_inputs, size) for n_inputs in inputs)
        self.output = TieredSoftmax(later, n_words)
        self._widths = [self.embedding.embedding_dim] + [size] * n_layers
        self._word_size = _KEPT_BY_A_UNIT * size * n_layers + _KEPT_BY_A_LOGIT * min(n_words, TIER)

    def start(self, batch: Tensor) -> None:
        counts = batch[batch != END].bincount(minlength=self.embedding.num_embeddings)
        counts[END] = len(batch)
        self.output.start(counts + 0.5)

    def blocks(self, batch: Tensor) -> Sequence[Block]:
        words = batch.T.long()
        # All particles and refinement steps of a row share these, so that they are weighed by one model.
        masks = [self._mask(*words.shape, 1, width) for width in self._widths]
        return [Block(len(batch), words.numel() * self._word_size, partial(self._prepare, words, masks))]

    def _mask(self, *shape: int) -> Tensor | None:
        if not (self.training and self.dropout):
            return None
        return self.embedding.weight.new_empty(shape).uniform_().ge_(self.dropout).div_(1 - self.dropout)

    def _prepare(self, words: Tensor, masks: list[Tensor | None]) -> Score:
        """Values here are (length, rows, particles, features)."""
        earlier = functional.pad(words, (0, 0, 1, -1), value=END)
        is_scored = earlier != END
        is_scored[0] = True
        scored = is_scored.flatten().nonzero()[:, 0]
        embedded = _dropped(self.embedding(earlier)[:, :, None], masks[0])
        score_words = self.output.scorer(words.flatten()[scored])

        def score(latents: Tensor) -> Tensor:
            latents, values = latents.transpose(0, 1), embedded
            for depth, state in enumerate(self._first_states(latents)):
                values = _dropped(self._run(depth, values, latents, state)[0], masks[depth + 1])
            logs = score_words(self._features(values, latents).flatten(0, 1).index_select(0, scored))
            by_place = logs.new_zeros(words.numel(), logs.shape[1]).index_copy(0, scored, logs)
            return by_place.unflatten(0, words.shape).sum(0).T

        return score

    @torch.no_grad()
    def generate(self, latents: Tensor, *, mean: bool) -> Tensor:
        """With `mean`, each word is the likeliest known one after those before. A text given up has no END."""
        rows, latents = torch.arange(len(latents), device=latents.device), latents[:, None]
        texts = rows.new_full((len(rows), 1 + (self.longest if mean else MOST_WORDS)), END)
        words, states = texts[:, 0].clone(), self._first_states(latents)
        for place in range(texts.shape[1]):
            values = self.embedding(words)[None, :, None]
            for depth, state in enumerate(states):
                values, states[depth] = self._run(depth, values, latents, state)
            logs = self.output(self._features(values, latents)[0, :, 0])
            if mean:
                # It stands for many words, each of them rare.
                logs[:, UNKNOWN] = -torch.inf
            texts[rows, place] = words = logs.argmax(1) if mean else _draw(logs)
            if not (is_open := words != END).any():
                return texts[:, : place + 1]
            rows, words, latents = rows[is_open], words[is_open], latents[is_open]
            states = [(hidden[:, is_open], cell[:, is_open]) for hidden, cell in states]
        return texts

    def _first_states(self, latents: Tensor) -> list[tuple[Tensor, Tensor]]:
        cells = self.first_cells(latents.flatten(0, 1))[None].chunk(len(self.layers), -1)
        return [(cell.tanh(), cell.contiguous()) for cell in cells]

    def _features(self, values: Tensor, latents: Tensor) -> Tensor:
        return _joined(values, latents) if self.skip else values

    def _run(
        self, depth: int, values: Tensor, latents: Tensor, state: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        layer, inputs = self.layers[depth], self._features(values, latents) if depth else _joined(values, latents)
        # The fused kernels have a slow second derivative or none, and on a GPU no first one outside training.
        is_stepped = torch.is_grad_enabled() and (self.refine_steps or not self.training)
        outputs, state = (partial(_stepped, layer) if is_stepped else layer)(inputs.flatten(1, 2), state)
        return outputs.unflatten(1, latents.shape[:2]), state


def _stepped(layer: nn.Module, inputs: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """Do what `layer` does, in plain operations."""
    reading, recurrent, first_bias, second_bias = layer.parameters()
    hidden, cell, outputs = state[0][0], state[1][0], []
    transposed = recurrent.T
    for read in functional.linear(inputs, reading, first_bias + second_bias).unbind():
        entering, keeping, candidate, leaving = torch.addmm(read, hidden, transposed).chunk(4, 1)
        cell = torch.addcmul(keeping.sigmoid() * cell, entering.sigmoid(), candidate.contiguous().tanh())
        hidden = leaving.sigmoid() * cell.tanh()
        outputs.append(hidden)
    return torch.stack(outputs), (hidden[None], cell[None])


def _draw(logs: Tensor) -> Tensor:
    """Invert each row's cumulative sum, which takes one random number where `multinomial` takes one for each word."""
    totals = logs.exp().cumsum(1)
    return torch.searchsorted(totals, torch.rand_like(totals[:, :1]) * totals[:, -1:])[:, 0]


def _joined(values: Tensor, latents: Tensor) -> Tensor:
    shape = (len(values), *latents.shape[:2], -1)
    return torch.cat([values.expand(shape), latents.expand(shape)], -1)


def _dropped(values: Tensor, mask: Tensor | None) -> Tensor:
    return values if mask is None else values * mask


def _embedding(n_words: int, hidden_size: int) -> nn.Embedding:
    embedding = nn.Embedding(n_words, -(-hidden_size // 2))
    nn.init.normal_(embedding.weight, std=0.3)
    return embedding


def _depth(n_layers: int | None, option: str) -> int:
    if n_layers == 0:
        raise InputError(f"An LSTM needs at least 1 layer (--{option.replace('_', '-')}, {option}).")
    return n_layers or 1
