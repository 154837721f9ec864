"""A residual network that reads images (He et al., 2016), without normalisation, so that no row affects another."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from dpgm.errors import InputError
from dpgm.inference.families import Dirichlet, Family, OneHot
from dpgm.neural.autoencoders.parts import Encoder, Shape

_N_MAPS, _N_LAYERS = 64, 3
_LEAST_SIDE, _MOST_SIDE = 4, 8
_STARTING_PIXELS = 20_000


class Pixels(nn.Module):
    """Turns images into the family's statistics, (images, height, width, channels, statistics), on a common scale."""

    centre: Tensor
    spread: Tensor

    def __init__(self, family: Family, image_shape: tuple[int, ...]) -> None:
        super().__init__()
        if isinstance(family, Dirichlet | OneHot):
            raise InputError(
                "--network pixelcnn gives each pixel a distribution of its own, but this likelihood ties all the "
                "values of a row together. Use --network mlp, or another --likelihood."
            )
        if len(image_shape) not in (2, 3):
            raise InputError(f"--network pixelcnn takes height x width (x channels), not rows of shape {image_shape}.")
        self.height, self.width, self.n_channels = (*image_shape, 1)[:3]
        self._statistics = family.statistics
        self.n_statistics = family.statistics(torch.ones(1, 1)).shape[1]
        self.n_features = self.n_channels * self.n_statistics
        self.register_buffer("centre", torch.zeros(self.n_channels, self.n_statistics))
        self.register_buffer("spread", torch.ones(1))

    def images(self, batch: Tensor) -> Tensor:
        return batch.reshape(len(batch), self.height, self.width, self.n_channels)

    def some(self, batch: Tensor) -> Tensor:
        """Draw (pixels, channels) from a batch: one-hot classes of all of them could fill the memory."""
        pixels = batch.reshape(-1, self.n_channels)
        return pixels[torch.randint(len(pixels), (_STARTING_PIXELS,))]

    def start(self, batch: Tensor) -> None:
        statistics = self._statistics(self.some(batch)[..., None])
        self.centre.copy_(statistics.mean(0))
        self.spread.fill_(statistics.std(0, correction=0).max().item() or 1.0)

    def forward(self, values: Tensor) -> Tensor:
        return (self._statistics(values[..., None]) - self.centre) / self.spread


class ResNetEncoder(Encoder):
    """Each layer halves any side of more than 4 pixels, and adds a residual block of twice `hidden_size` maps."""

    def __init__(self, family: Family, image_shape: tuple[int, ...], shape: Shape, n_outputs: int) -> None:
        super().__init__()
        self.pixels = Pixels(family, image_shape)
        n_maps = 2 * shape.hidden_size if shape.hidden_size else _N_MAPS
        n_inputs, sides = self.pixels.n_features, (self.pixels.height, self.pixels.width)
        self.layers = nn.Sequential()
        for _ in range(_N_LAYERS if shape.encoder_layers is None else shape.encoder_layers):
            down, across = (2 if side > _LEAST_SIDE else 1 for side in sides)
            self.layers.append(_Layer(n_inputs, n_maps, (down, across), getattr(functional, shape.activation)))
            n_inputs, sides = n_maps, (-(-sides[0] // down), -(-sides[1] // across))
        self.pool = nn.AdaptiveAvgPool2d(pooled := (min(sides[0], _MOST_SIDE), min(sides[1], _MOST_SIDE)))
        self.output = nn.Linear(n_inputs * pooled[0] * pooled[1], n_outputs)

    def start(self, batch: Tensor) -> None:
        self.pixels.start(batch)

    def forward(self, batch: Tensor) -> Tensor:
        maps = self.pixels(self.pixels.images(batch)).flatten(3).permute(0, 3, 1, 2)
        return self.output(self.pool(self.layers(maps)).flatten(1))


class _Layer(nn.Module):
    def __init__(
        self, n_inputs: int, n_maps: int, stride: tuple[int, int], activation: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.activation = activation
        self.entry = nn.Conv2d(n_inputs, n_maps, 3, stride, padding=1)
        self.first, self.second = (nn.Conv2d(n_maps, n_maps, 3, padding=1) for _ in range(2))
        nn.init.kaiming_normal_(self.entry.weight)
        nn.init.kaiming_normal_(self.first.weight)
        # A block that starts as the identity needs no normalisation.
        nn.init.zeros_(self.second.weight)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.entry(maps)
        return self.activation(maps + self.second(self.activation(self.first(self.activation(maps)))))
