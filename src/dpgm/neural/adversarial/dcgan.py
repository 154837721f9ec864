"""A DCGAN (Radford et al., 2015) with no batch-norm, so that no row depends on another, and with channels last.

Next to the image, a 4 x 4 convolution of stride 2 has too few channels to be fast. It is computed as the 2 x 2
convolution that it equals, on the image folded so that each block of 2 x 2 pixels is one place.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dpgm.neural.adversarial.parts import LEAK, Generator, Pass, Pullback, Reader, cast, dense, leaky, through_leaky

_LARGEST_GRID = 8
_MOST_WIDENING = 8


class Grid:
    """The sizes of the layers for images of one shape, from the image inwards. Images are padded to suit them."""

    def __init__(self, shape: tuple[int, ...], n_channels: int) -> None:
        self.height, self.width, self.depth = (*shape, 1)[:3]
        n_halvings = max(1, math.ceil(math.log2(max(self.height, self.width) / _LARGEST_GRID)))
        self.smallest = [math.ceil(side / 2**n_halvings) for side in (self.height, self.width)]
        self.folded = [side * 2 ** (n_halvings - 1) + 1 for side in self.smallest]
        self.channels = [n_channels * min(2**level, _MOST_WIDENING) for level in range(n_halvings)]
        self.n_innermost = math.prod(self.smallest) * self.channels[-1]

    def fold(self, rows: Tensor) -> Tensor:
        (n_down, n_across), images = self.folded, rows.reshape(len(rows), self.height, self.width, -1)
        padded = functional.pad(images, (0, 0, 1, 2 * n_across - self.width - 1, 1, 2 * n_down - self.height - 1))
        blocks = padded.view(len(rows), n_down, 2, n_across, -1).transpose(2, 3)
        return blocks.reshape(len(rows), n_down, n_across, -1).permute(0, 3, 1, 2)

    def unfold(self, folded: Tensor) -> Tensor:
        n_down, n_across = self.folded
        blocks = folded.permute(0, 2, 3, 1).reshape(len(folded), n_down, n_across, 2, -1).transpose(2, 3)
        images = blocks.reshape(len(folded), 2 * n_down, 2 * n_across, -1)
        return images[:, 1 : self.height + 1, 1 : self.width + 1].flatten(1)

    def as_maps(self, values: Tensor) -> Tensor:
        return values.view(len(values), *self.smallest, -1).permute(0, 3, 1, 2)


class DCGANGenerator(Generator):
    def __init__(self, n_latents: int, shape: tuple[int, ...], n_channels: int, dense_size: int) -> None:
        super().__init__()
        self.grid = grid = Grid(shape, n_channels)
        self.entry, self.spread = nn.Linear(n_latents, dense_size), nn.Linear(dense_size, grid.n_innermost)
        self.doublings = nn.ModuleList(nn.ConvTranspose2d(*sizes, 4) for sizes in pairwise(grid.channels[::-1]))
        self.exit = nn.Conv2d(n_channels, 4 * grid.depth, 2)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def start(self, rows: Tensor) -> None:
        means = rows.view(-1, self.grid.depth).mean(0).clamp(-0.9, 0.9)
        self.exit.get_parameter("bias").copy_(means.atanh().repeat(4))

    def forward(self, latents: Tensor) -> Tensor:
        values = leaky(self.entry(latents)).to(self.precision)
        values = self.grid.as_maps(leaky(dense(self.spread, values)))
        for layer in self.doublings:
            values = leaky(functional.conv_transpose2d(values, *cast(layer, self.precision), 2, 1))
        return _squash(self.grid.unfold(functional.conv2d(values, *cast(self.exit, self.precision), 1, 1)))

    def arrange(self, rows: Tensor) -> Tensor:
        return self.grid.fold(rows)

    @torch.no_grad()
    def frozen(self) -> Pass:
        entry, entry_bias = cast(self.entry, torch.float32)
        spread, spread_bias = cast(self.spread, self.precision)
        doublings = [cast(layer, self.precision) for layer in self.doublings]
        last, last_bias = cast(self.exit, self.precision)
        last_back = last.transpose(0, 1).flip(2, 3).contiguous(memory_format=torch.channels_last)

        def run(latents: Tensor) -> tuple[Tensor, Pullback]:
            first = leaky(functional.linear(latents, entry, entry_bias))
            maps = [self.grid.as_maps(leaky(functional.linear(first.to(spread.dtype), spread, spread_bias)))]
            for weight, bias in doublings:
                maps.append(leaky(functional.conv_transpose2d(maps[-1], weight, bias, 2, 1)))
            means = _squash(functional.conv2d(maps[-1], last, last_bias, 1, 1))

            def pull(gradient: Tensor) -> Tensor:
                gradient = torch.ops.aten.tanh_backward(gradient, means).to(spread.dtype)
                gradient = through_leaky(functional.conv2d(gradient, last_back), maps[-1])
                for (weight, _), inputs in zip(reversed(doublings), reversed(maps[:-1]), strict=True):
                    gradient = through_leaky(functional.conv2d(gradient, weight, None, 2, 1), inputs)
                return through_leaky(_as_rows(gradient).mm(spread).float(), first).mm(entry)

            return means, pull

        return run


class DCGANReader(Reader):
    """The images of a pack are read as the channels of one. Latents join them at the dense layer."""

    def __init__(
        self, shape: tuple[int, ...], pack: int, n_latents: int, n_channels: int, dense_size: int, n_outputs: int
    ) -> None:
        super().__init__()
        self.grid = grid = Grid(shape, n_channels)
        self.entry = nn.Conv2d(4 * grid.depth * pack, n_channels, 2)
        self.halvings = nn.ModuleList(nn.Conv2d(*sizes, 4) for sizes in pairwise(grid.channels))
        self.gather, self.exit = nn.Linear(grid.n_innermost, dense_size), nn.Linear(dense_size, n_outputs)
        self.join = nn.Linear(pack * n_latents, dense_size, bias=False) if n_latents else None
        for layer in (self.entry, *self.halvings):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), LEAK)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, packs: Tensor, latents: Tensor | None = None) -> Tensor:
        folded = self.grid.fold(packs.transpose(1, 2).to(self.precision))
        values = leaky(functional.conv2d(folded, *cast(self.entry, self.precision)))
        for layer in self.halvings:
            values = leaky(functional.conv2d(values, *cast(layer, self.precision), 2, 1))
        values = dense(self.gather, _as_rows(values)).float()
        if self.join and latents is not None:
            values = values + self.join(latents.flatten(1))
        return self.exit(functional.leaky_relu(values, LEAK))


def _as_rows(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1)


def _squash(values: Tensor) -> Tensor:
    """tanh, by the sigmoid, which torch computes several times as fast."""
    return (2 * values.float()).sigmoid_().mul(2).sub_(1)
