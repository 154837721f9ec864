"""Fully connected networks: the MLP, and a residual network for tables with few columns."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dpgm.neural.adversarial.parts import Generator, Pass, Pullback, Reader, dense, leaky, through_leaky
from dpgm.neural.adversarial.spacing import spacing

_ACTIVATIONS: dict[str, Any] = {
    "leaky-relu": (leaky, through_leaky),
    "tanh": (torch.tanh, torch.ops.aten.tanh_backward),
}
_STEP = 0.15
_LEAST_FREQUENCY, _TOP_FREQUENCIES = 0.7, (1.5, 24.0)
_CRITIC_WAVES = 64


class Layers(nn.ModuleList):
    def __init__(self, sizes: list[int], activation: str) -> None:
        super().__init__(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes))
        self.activation = activation

    def forward(self, values: Tensor) -> Tensor:
        *hidden, last = self
        for layer in hidden:
            values = _ACTIVATIONS[self.activation][0](dense(layer, values))
        return last(values.float())


class MLPGenerator(Generator):
    """With `squashes`, the outputs lie between -1 and 1."""

    def __init__(self, sizes: list[int], activation: str, *, squashes: bool) -> None:
        super().__init__()
        self.layers, self.squashes = Layers(sizes, activation), squashes

    def forward(self, latents: Tensor) -> Tensor:
        outputs = self.layers(latents)
        return outputs.tanh() if self.squashes else outputs

    def frozen(self) -> Pass:
        activate, back = _ACTIVATIONS[self.layers.activation]
        *hidden, (last, last_across, last_bias) = map(_operands, self.layers)

        def run(values: Tensor) -> tuple[Tensor, Pullback]:
            states = [values := activate(torch.addmm(bias, values, across)) for _, across, bias in hidden]
            means = torch.addmm(last_bias, values, last_across)
            means = means.tanh_() if self.squashes else means

            def pull(gradient: Tensor) -> Tensor:
                gradient = (torch.ops.aten.tanh_backward(gradient, means) if self.squashes else gradient).mm(last)
                for (weight, *_), state in zip(reversed(hidden), reversed(states), strict=True):
                    gradient = back(gradient, state).mm(weight)
                return gradient

            return means, pull

        return run


class ResidualGenerator(Generator):
    """Starts as the Gaussian with the data's covariance, and moves its draws by a few steps, each a sum of waves.

    An MLP's weights move all of its samples together, so that they hop from mode to mode. Short waves move each
    region by itself, and steps that follow one another make the sharp edges between modes.
    """

    def __init__(self, n_latents: int, n_features: int, n_waves: int, n_steps: int) -> None:
        super().__init__()
        self.entry = nn.Linear(n_latents, n_features)
        self.waves = nn.ModuleList(nn.Linear(n_features, n_waves) for _ in range(n_steps))
        self.moves = nn.ParameterList(torch.zeros(n_waves, n_features) for _ in range(n_steps))

    def start(self, rows: Tensor) -> None:
        variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
        root = (axes * variances.clamp(min=1e-4).sqrt()).flip(1)[:, : self.entry.in_features]
        self.entry.weight.zero_()[:, : root.shape[1]] = root
        self.entry.bias.zero_()
        _tune(list(self.waves), rows)

    def forward(self, latents: Tensor) -> Tensor:
        values = self.entry(latents)
        for waves, moves in zip(self.waves, self.moves, strict=True):
            values = torch.addmm(values, waves(values).sin(), moves, alpha=_STEP)
        return values

    def frozen(self) -> Pass:
        entry, entry_across, entry_bias = _operands(self.entry)
        scaled = [_STEP * moves.detach() for moves in self.moves]
        steps = [(*_operands(waves), moves, moves.T) for waves, moves in zip(self.waves, scaled, strict=True)]

        def run(latents: Tensor) -> tuple[Tensor, Pullback]:
            values, phases = torch.addmm(entry_bias, latents, entry_across), []
            for _, across, bias, moves, _ in steps:
                phases.append(torch.addmm(bias, values, across))
                values.addmm_(phases[-1].sin(), moves)

            def pull(gradient: Tensor) -> Tensor:
                for (weight, *_, moves_back), phase in zip(reversed(steps), reversed(phases), strict=True):
                    gradient = torch.addmm(gradient, phase.cos().mul_(gradient.mm(moves_back)), weight)
                return gradient.mm(entry)

            return values, pull

        return run


class MLPReader(Reader):
    """With `has_waves` it also reads waves of each row, which show it fine detail sooner than its layers would."""

    def __init__(
        self, n_features: int, pack: int, n_latents: int, sizes: list[int], activation: str, *, has_waves: bool
    ) -> None:
        super().__init__()
        self.waves = nn.Linear(n_features, _CRITIC_WAVES) if has_waves else None
        self.layers = Layers([pack * (n_features + n_latents + has_waves * _CRITIC_WAVES), *sizes], activation)

    def start(self, rows: Tensor) -> None:
        if self.waves:
            _tune([self.waves], rows)

    def forward(self, packs: Tensor, latents: Tensor | None = None) -> Tensor:
        parts = [packs] if self.waves is None else [packs, self.waves(packs).sin()]
        return self.layers(torch.cat(parts if latents is None else [*parts, latents], 2).flatten(1))


def _operands(layer: Any) -> tuple[Tensor, Tensor, Tensor]:
    weight = layer.weight.detach()
    return weight, weight.T, layer.bias.detach()


def _tune(layers: list[Any], rows: Tensor) -> None:
    """Give the waves random directions and phases, and lengths from the data's whole spread down to their detail."""
    top = min(max(1 / spacing(rows), _TOP_FREQUENCIES[0]), _TOP_FREQUENCIES[1])
    for layer in layers:
        frequencies = torch.logspace(math.log10(_LEAST_FREQUENCY), math.log10(top), layer.out_features).to(rows)
        layer.weight.copy_(functional.normalize(torch.randn_like(layer.weight)) * frequencies[:, None])
        layer.bias.uniform_(-math.pi, math.pi)
