"""A layer of the gated PixelCNN (van den Oord et al., 2016). Feature maps are (images, height, width, features)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# The features of the map that the latents are projected to.
_LATENT_MAPS = 4


class Convolution(nn.Conv2d):
    """Reads `above` rows over a place, `left` columns before it and `right` after it, with zeros beyond the edge."""

    def __init__(self, n_inputs: int, n_outputs: int, above: int = 0, left: int = 0, right: int = 0) -> None:
        super().__init__(n_inputs, n_outputs, (above + 1, left + 1 + right))
        self._margins = (0, 0, left, right, above, 0)
        nn.init.normal_(self.weight, std=1 / math.sqrt(self.weight[0].numel()))

    def forward(self, maps: Tensor) -> Tensor:
        padded = functional.pad(maps, self._margins) if any(self._margins) else maps
        return super().forward(padded.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def at(self, *columns: Tensor) -> Tensor:
        """Return the output at one place, from the columns (images, features) that a filter of one row reads."""
        return functional.linear(torch.cat(columns, 1), self.weight.permute(0, 2, 3, 1).flatten(1), self.bias)


class LatentMap(nn.Module):
    """Projects the latents to a few maps of the image's size, and those to a term for each of `sizes` features."""

    def __init__(self, n_latents: int, height: int, width: int, *sizes: int) -> None:
        super().__init__()
        self._shape = (height, width, _LATENT_MAPS)
        self.projection = nn.Linear(n_latents, math.prod(self._shape))
        self.readers = nn.ModuleList(nn.Linear(_LATENT_MAPS, size, bias=False) for size in sizes)
        # Maps that start as noise would hide the pixels from the layer.
        with torch.no_grad():
            for weights in self.projection.parameters():
                weights.div_(10)

    def forward(self, latents: Tensor) -> list[Tensor]:
        maps = self.projection(latents).unflatten(-1, self._shape)
        return [reader(maps) for reader in self.readers]


class GatedLayer(nn.Module):
    """Two stacks, which leave no blind spot: the vertical one sees the rows above, and the horizontal one the rest.

    The first layer reads the image moved down a row and the image moved right a column. Later ones read the stacks.
    """

    def __init__(self, n_inputs: int, size: int, *, is_first: bool) -> None:
        super().__init__()
        reach = 0 if is_first else 1
        self.vertical = Convolution(n_inputs, 2 * size, above=reach, left=1, right=1)
        self.horizontal = Convolution(n_inputs, 2 * size, left=reach)
        self.link = Convolution(size, 2 * size)
        self.output = Convolution(size, size)


def gate(values: Tensor) -> Tensor:
    """Return 4 tanh(a / 2) sigmoid(b) of the two halves. Its slope of 1 lets a deep stack do without normalisation."""
    # One sigmoid of the whole is much quicker than tanh of a strided half.
    signal, opening = values.sigmoid().chunk(2, -1)
    return (8 * signal - 4) * opening
