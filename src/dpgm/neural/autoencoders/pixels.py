"""The gated PixelCNN as a decoder, plain and with skip connections (Dieng et al., 2019)."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from dpgm.errors import InputError
from dpgm.inference.families import Bernoulli, Family, Gamma, Gaussian
from dpgm.neural.autoencoders.gated import GatedLayer, LatentMap, gate
from dpgm.neural.autoencoders.parts import Budget, Shape
from dpgm.neural.autoencoders.pieces import PIECE, Block, PiecewiseDecoder, Score
from dpgm.neural.autoencoders.resnet import Pixels
from dpgm.neural.layers import product_type

_N_MAPS, _N_LAYERS = 32, 9
# Narrower layers gain nothing from bfloat16.
_LEAST_ROUGH_MAPS = 16
# The numbers that the graph keeps for each map of a layer, and for each output.
_KEPT_BY_A_MAP, _KEPT_BY_AN_OUTPUT = 13, 6
_PIECES_AT_ONCE, _MOST_IMAGES = 12, 256


class PixelDecoder(PiecewiseDecoder):
    """Each value depends on the latents, the rows above, the pixels to its left, and its pixel's earlier channels.

    The latents enter both stacks of the first layer. With `skip`, each later layer and the output has its own map of
    them too.
    """

    host_budget = Budget(n_rows=120_000, batch_size=32)

    def __init__(self, family: Family, image_shape: tuple[int, ...], shape: Shape) -> None:
        super().__init__(shape)
        size, n_layers = shape.hidden_size or _N_MAPS, _N_LAYERS if shape.n_layers is None else shape.n_layers
        if not n_layers:
            raise InputError("--network pixelcnn needs at least 1 layer (--n-layers, n_layers).")
        self.family, self.pixels = family, Pixels(family, image_shape)
        self._can_round = isinstance(family, Bernoulli) and size >= _LEAST_ROUGH_MAPS
        first = GatedLayer(self.pixels.n_features, size, is_first=True)
        layers = nn.ModuleList([first, *(GatedLayer(size, size, is_first=False) for _ in range(1, n_layers))])
        self.layers = cast(list[GatedLayer], layers)
        n_channels, n_outputs = self.pixels.n_channels, family.outputs_per_feature
        self.head = _Head(size, self.pixels, n_outputs, shape.activation)

        latent_map = partial(LatentMap, shape.n_latents, self.pixels.height, self.pixels.width)
        self.entry = latent_map(2 * size, 2 * size)
        self.skips = nn.ModuleList(latent_map(2 * size, 2 * size) for _ in range(1, n_layers) if shape.skip)
        self.output_skip = latent_map(n_channels * n_outputs) if shape.skip else None

        by_pixel = _KEPT_BY_A_MAP * size * (n_layers + n_channels / 2) + _KEPT_BY_AN_OUTPUT * n_channels * n_outputs
        self._image_size = int(by_pixel * self.pixels.height * self.pixels.width)
        self.particles_at_once = min(_MOST_IMAGES, max(1, _PIECES_AT_ONCE * PIECE // self._image_size))

    def start(self, batch: Tensor) -> None:
        self.pixels.start(batch)
        self.head.start(self.family.start(self.pixels.some(batch)))

    def blocks(self, batch: Tensor) -> Sequence[Block]:
        runs = self.pixels.images(batch).split(max(1, PIECE // self._image_size))
        return [Block(len(run), len(run) * self._image_size, partial(self._prepare, run)) for run in runs]

    def _prepare(self, images: Tensor) -> Score:
        statistics = self.pixels(images)
        maps, (first, *later) = statistics.flatten(3), self.layers
        from_above = first.vertical(functional.pad(maps, (0, 0, 0, 0, 1, -1)))
        from_left = first.horizontal(functional.pad(maps, (0, 0, 1, -1)))
        from_channels = self.head.read(statistics)

        def stacks(latents: Tensor) -> Tensor:
            down, across = self.entry(latents)
            vertical = gate(from_above + down).flatten(0, 1)
            horizontal = first.output(gate((from_left + across).flatten(0, 1) + first.link(vertical)))
            for depth, layer in enumerate(later):
                down, across = layer.vertical(vertical), layer.horizontal(horizontal)
                if self.skips:
                    more_down, more_across = self.skips[depth](latents.flatten(0, 1))
                    down, across = down + more_down, across + more_across
                vertical = gate(down)
                horizontal = horizontal + layer.output(gate(across + layer.link(vertical)))
            return horizontal.unflatten(0, latents.shape[:2])

        def score(latents: Tensor) -> Tensor:
            kind = product_type(images, self.training and self.trains_roughly and self._can_round)
            with torch.autocast("cpu", enabled=kind != images.dtype):
                top = stacks(latents)
            outputs = self.head(top.to(images.dtype), from_channels)
            if self.output_skip:
                outputs = outputs + self.output_skip(latents)[0]
            return self.family.log_prob(outputs.flatten(2), images.flatten(1))

        return score

    @torch.no_grad()
    def generate(self, latents: Tensor, *, mean: bool) -> Tensor:
        """Each layer visits each place once.

        With `mean`, each value is its mean given the earlier ones. Discrete ones are then still drawn, for the later
        values to read, since a network that has seen only 0 and 1 cannot read a mean.
        """
        height, width, n_channels = self.pixels.height, self.pixels.width, self.pixels.n_channels
        one_value = copy(self.family)
        one_value.n_features = 1
        draws = not (mean and isinstance(self.family, Gaussian | Gamma))
        terms = [latent_map(latents) for latent_map in (self.entry, *self.skips)]
        output_terms = self.output_skip(latents)[0].unflatten(-1, (n_channels, -1)) if self.output_skip else None
        images, results = latents.new_ones(2, len(latents), height, width, n_channels)

        above = [latents.new_zeros(len(latents), 1, width, layer.vertical.in_channels) for layer in self.layers]
        for row in range(height):
            if row:
                above[0] = self.pixels(images[:, row - 1 : row]).flatten(3)
            contexts = self._contexts(above, [[term[:, row : row + 1] for term in pair] for pair in terms])
            left = [torch.zeros_like(maps[:, 0, 0]) for maps in above]
            for column in range(width):
                pixel = images[:, row, column]
                horizontal = self._horizontal(left, [context[:, 0, column] for context in contexts])
                for channel in range(n_channels):
                    outputs = self.head(horizontal, self.head.read(self.pixels(pixel))).unflatten(-1, (n_channels, -1))
                    if output_terms is not None:
                        outputs += output_terms[:, row, column]
                    own = outputs[:, channel]
                    pixel[:, channel] = (one_value.sample if draws else one_value.mean)(own)[:, 0]
                    results[:, row, column, channel] = one_value.mean(own)[:, 0] if mean else pixel[:, channel]
                left[0] = self.pixels(pixel).flatten(1)
        return results.flatten(1)

    def _contexts(self, above: list[Tensor], terms: list[list[Tensor]]) -> list[Tensor]:
        """Move the vertical stack down a row, and return what each layer's horizontal stack gets from outside."""
        contexts, vertical = [], above[0]
        for depth, layer in enumerate(self.layers):
            down, across = terms[depth] if depth < len(terms) else (0, 0)
            rows = torch.cat([above[depth], vertical], 1) if depth else vertical
            above[depth] = vertical
            vertical = gate(layer.vertical(rows)[:, -1:] + down)
            contexts.append(layer.link(vertical) + across)
        return contexts

    def _horizontal(self, left: list[Tensor], contexts: list[Tensor]) -> Tensor:
        """Move the horizontal stack right a column, and return its top."""
        first, *later = self.layers
        horizontal = first.output.at(gate(first.horizontal.at(left[0]) + contexts[0]))
        for depth, layer in enumerate(later, 1):
            across, left[depth] = layer.horizontal.at(left[depth], horizontal), horizontal
            horizontal = horizontal + layer.output.at(gate(across + contexts[depth]))
        return horizontal


class _Head(nn.Module):
    """A hidden layer for each channel of a pixel, which also reads the earlier channels."""

    def __init__(self, size: int, pixels: Pixels, n_outputs: int, activation: str) -> None:
        super().__init__()
        self.activation = getattr(functional, activation)
        self.hidden = nn.Linear(size, pixels.n_channels * size)
        self.readers = nn.ModuleList(nn.Linear(c * pixels.n_statistics, size) for c in range(1, pixels.n_channels))
        outputs = nn.ModuleList(nn.Linear(size, n_outputs) for _ in range(pixels.n_channels))
        self.outputs = cast(list[nn.Linear], outputs)

    def start(self, biases: Tensor) -> None:
        for layer, bias in zip(self.outputs, biases.chunk(len(self.outputs)), strict=True):
            layer.bias.copy_(bias)
            layer.weight.div_(10)

    def read(self, statistics: Tensor) -> list[Tensor]:
        """Return what each channel but the first takes from those before it."""
        return [reader(statistics[..., : c + 1, :].flatten(-2)) for c, reader in enumerate(self.readers)]

    def forward(self, features: Tensor, from_channels: list[Tensor]) -> Tensor:
        first, *later = self.hidden(features).chunk(len(self.outputs), -1)
        hidden = [first, *map(torch.add, later, from_channels)]
        return torch.cat([layer(self.activation(own)) for layer, own in zip(self.outputs, hidden, strict=True)], -1)
