"""What a sampler draws from: a log density, and the means to get its gradient."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributions import Distribution

from dpgm.errors import InputError

LogDensity = Callable[[Tensor], Tensor]

_LOCK, _CHECKS_BEFORE = threading.Lock(), list[bool]()


class Chains(NamedTuple):
    """Where each chain stands, one to a row, with the target's values there. None has a graph."""

    position: Tensor
    log_density: Tensor
    gradient: Tensor


@dataclass(frozen=True)
class Target:
    """A log density with a gradient of your own. Samplers also take a plain function, and differentiate it.

    Attributes
    ----------
    value_and_gradient
        From positions (chains, ...) to their log densities (chains,), up to a constant, and the gradients of those.
        No row may depend on another.
    gradient
        The gradient alone, if that is cheaper. HMC stays exact if it is only approximate.
    """

    value_and_gradient: Callable[[Tensor], tuple[Tensor, Tensor]]
    gradient: Callable[[Tensor], Tensor] | None = None

    @classmethod
    def of(cls, target: "Target | LogDensity") -> "Target":
        return target if isinstance(target, Target) else cls(partial(value_and_gradient, target))

    def of_vectors(self, shape: torch.Size) -> "Target":
        """Return the same target for positions of this `shape` whose rows have been flattened."""
        if len(shape) == 2:
            return self

        def both(vectors: Tensor) -> tuple[Tensor, Tensor]:
            values, gradient = self.value_and_gradient(vectors.view(shape))
            return values, gradient.reshape(vectors.shape)

        return Target(both, lambda vectors: self.slope(vectors.view(shape)).reshape(vectors.shape))

    def at(self, position: Tensor) -> Chains:
        return Chains(position, *self.value_and_gradient(position))

    def slope(self, position: Tensor) -> Tensor:
        return self.value_and_gradient(position)[1] if self.gradient is None else self.gradient(position)


def value_and_gradient(log_density: LogDensity, position: Tensor) -> tuple[Tensor, Tensor]:
    """Differentiate by the position alone, so that no parameter's `grad` changes."""
    with torch.enable_grad():
        position = position.detach().requires_grad_()
        values = log_density(position)
        if not isinstance(values, Tensor) or values.shape != position.shape[:1]:
            found = (
                f"has shape {tuple(values.shape)}" if isinstance(values, Tensor) else f"is a {type(values).__name__}"
            )
            raise InputError(
                f"The log density {found}, but it must be a tensor with one value for each of the {len(position)} rows."
                "\nSum it over the other dimensions. Wrap a function that also returns the gradient in Target."
            )
        if not values.requires_grad:
            raise InputError("The log density has no gradient. Compute it from the positions by torch's operations.")
        # Given a gradient of the outputs, torch would import SymPy to check its shape.
        return values.detach(), torch.autograd.grad(values.sum(), position)[0]


@contextmanager
def unchecked() -> Iterator[None]:
    """Let torch's distributions return NaN where they would raise an error, as at the end of a divergent trajectory.

    The setting belongs to the process, so the last thread to leave restores what the first one found.
    """
    with _LOCK:
        _CHECKS_BEFORE.append(Distribution._validate_args)
        Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        with _LOCK:
            Distribution.set_default_validate_args(_CHECKS_BEFORE.pop())


def by_row(values: Tensor, like: Tensor) -> Tensor:
    """Shape a value for each row so that it broadcasts over the rows of `like`."""
    return values.view(-1, *[1] * (like.dim() - 1))
