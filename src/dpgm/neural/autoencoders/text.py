"""Texts as an autoencoder's data: their vocabulary, and batches of like length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from dpgm.data.sequences import END, Vocabulary
from dpgm.devices import sent
from dpgm.errors import InputError
from dpgm.neural.autoencoders.lstm import HIDDEN_SIZE, MOST_WORDS, LSTMDecoder, LSTMEncoder
from dpgm.neural.autoencoders.parts import Decoder, Encoder, Shape

# A batch of long texts has fewer rows, so that it holds at most this many places, or a single text.
_MOST_PLACES = 8192
# Lengths are blurred by this share before they are sorted, so that a text meets other texts in each epoch.
_BLUR = 0.1
_LEAST_CLIP, _HIGHEST_RATE = 5.0, 0.015


@dataclass
class TextRows:
    """Text i is ids[bounds[i] : bounds[i + 1]], with its end mark."""

    bounds: Tensor
    ids: Tensor

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def n_tokens(self) -> int:
        return len(self.ids)

    def take(self, numbers: Tensor) -> Tensor:
        lengths = self._lengths(numbers)
        starts, lasts = sent(torch.stack([self.bounds[numbers], lengths - 1])[..., None], self.ids.device)
        # A short text repeats its last place, the end mark.
        return self.ids[torch.arange(int(lengths.max()), device=starts.device).minimum(lasts).add_(starts)]

    def on_host(self) -> "TextRows":
        return TextRows(self.bounds, self.ids.cpu())

    def shuffled(self, numbers: Tensor, batch_size: int) -> Sequence[Tensor]:
        blurred = self._lengths(numbers) * (1 + _BLUR * torch.rand(len(numbers)))
        batches = self._cut(numbers[blurred.argsort()], batch_size)
        return [batches[number] for number in torch.randperm(len(batches)).tolist()]

    def in_turn(self, numbers: Tensor, batch_size: int) -> Sequence[Tensor]:
        return self._cut(numbers[self._lengths(numbers).argsort(stable=True)], batch_size)

    def _lengths(self, numbers: Tensor) -> Tensor:
        return self.bounds[numbers + 1] - self.bounds[numbers]

    def _cut(self, numbers: Tensor, batch_size: int) -> Sequence[Tensor]:
        sizes, longest = [0], 0
        for length in self._lengths(numbers).tolist():
            longest = max(longest, length)
            if sizes[-1] == batch_size or (sizes[-1] and (sizes[-1] + 1) * longest > _MOST_PLACES):
                sizes.append(0)
                longest = length
            sizes[-1] += 1
        return numbers.split(sizes)


@dataclass
class TextCodec:
    """`longest` is the most words in a text of the fit. What only training needs is not stored."""

    vocabulary: Vocabulary
    longest: int
    max_gradient_norm: float = _LEAST_CLIP
    learning_rate: float = _HIGHEST_RATE

    kind: ClassVar[str] = "texts"
    likelihood: ClassVar[str] = "categorical"
    shape: ClassVar[tuple[int, ...]] = ()
    log_jacobian: ClassVar[float] = 0.0
    batch_size: ClassVar[int] = 32

    @classmethod
    def learn(cls, texts: Sequence[str], options: Any) -> Self:
        if options.likelihood not in ("auto", cls.likelihood):
            raise InputError(f"A word is a choice from a vocabulary. Leave out --likelihood {options.likelihood}.")
        vocabulary, lengths = Vocabulary.learn(texts, options.vocabulary_size, options.tokenization, MOST_WORDS)
        # A text's loss is a sum over its words. Clipping the usual step would favour the batches of short texts.
        clip = max(_LEAST_CLIP, sum(lengths) / len(lengths) / 2)
        # Adam moves all of a unit's weights at once, so a wider network takes smaller steps.
        return cls(vocabulary, max(lengths), clip, min(_HIGHEST_RATE, 1 / (options.hidden_size or HIDDEN_SIZE)))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        if not 0 <= state["longest"] <= MOST_WORDS:
            raise ValueError("The longest text is out of range.")
        return cls(Vocabulary.from_json(state["vocabulary"]), int(state["longest"]))

    def state(self) -> dict[str, Any]:
        return {"vocabulary": self.vocabulary.to_json(), "longest": self.longest}

    def rows(self, data: Sequence[str], device: torch.device) -> TextRows:
        stream = self.vocabulary.encode(data, MOST_WORDS)
        return TextRows(torch.from_numpy(stream.bounds), torch.from_numpy(stream.ids).to(device))

    def output(self, batch: Tensor) -> list[str]:
        """A text that was given up before its end mark ends in an ellipsis."""
        return [self.vocabulary.decode(ids) + ("" if END in ids else " …") for ids in batch.tolist()]

    def encoder(self, shape: Shape, n_outputs: int) -> Encoder:
        return LSTMEncoder(len(self.vocabulary), _recurrent(shape), n_outputs)

    def decoder(self, shape: Shape) -> Decoder:
        return LSTMDecoder(len(self.vocabulary), self.longest, _recurrent(shape))


def _recurrent(shape: Shape) -> Shape:
    if shape.network not in ("auto", "lstm"):
        raise InputError(f"--network {shape.network} is for numbers. Leave it out for texts.")
    return shape
