"""What a generator and a critic must do. Rows are flat, in float32, and in the networks' units."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAK = 0.2

Pullback = Callable[[Tensor], Tensor]
Pass = Callable[[Tensor], tuple[Tensor, Pullback]]


class Part(nn.Module):
    """`precision` is that of the large products. Only a learner lowers it, on networks that it does not hand on."""

    precision = torch.float32

    def start(self, rows: Tensor) -> None:
        """Set the first weights from some of the data."""


class Generator(Part):
    """From latents (n, size) to the means of rows (n, features)."""

    needs_graph = False

    def frozen(self) -> Pass:
        """Return the generator as it is now, for a sampler.

        The function gives the means, laid out as by `arrange`, and a function from a gradient by those to the gradient
        by the latents. Neither reaches the weights. Unless it `needs_graph`, a generator does this by hand.
        """
        raise NotImplementedError

    def each(self, batches: list[Tensor]) -> list[Tensor]:
        """Return the means for several batches of one size. Within `held_still`, all get the same noise."""
        return list(self(torch.cat(batches)).chunk(len(batches)))

    def arrange(self, rows: Tensor) -> Tensor:
        """Lay flat rows out as a frozen generator gives them, with zeros wherever that has places to spare."""
        return rows

    def held_still(self) -> AbstractContextManager[None]:
        """Within this, each mean depends on its own latents alone: other noise is reused for as many rows."""
        return nullcontext()


class Reader(Part):
    """From packs of rows (n, pack, features), and perhaps their latents (n, pack, size), to outputs (n, outputs).

    A critic has one output, the logit of being real. An encoder has the latents' means and then their log-variances.
    """


def leaky(values: Tensor) -> Tensor:
    return functional.leaky_relu_(values, LEAK)


def through_leaky(gradient: Tensor, outputs: Tensor) -> Tensor:
    return torch.ops.aten.leaky_relu_backward(gradient, outputs, LEAK, True)


def cast(layer: Any, precision: torch.dtype) -> tuple[Tensor, Tensor]:
    return layer.weight.to(precision), layer.bias.to(precision)


def dense(layer: nn.Module, values: Tensor) -> Tensor:
    """Apply the layer at the precision of `values`."""
    return functional.linear(values, *cast(layer, values.dtype))
