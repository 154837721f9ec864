"""Named latents of any shape and support, as one unconstrained vector."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.distributions import biject_to, constraints

from dpgm.errors import InputError

Shapes = Mapping[str, int | tuple[int, ...]]
Supports = Mapping[str, constraints.Constraint]


class NamedLatents:
    """`log_joint` takes each latent by name, with particles along its first dimension."""

    def __init__(self, log_joint: Callable[..., Tensor], shapes: Shapes, supports: Supports) -> None:
        if unknown := supports.keys() - shapes.keys():
            raise InputError(f"{', '.join(sorted(unknown))} has a support but no shape.")
        self.log_joint = log_joint
        self._maps = {name: biject_to(supports.get(name, constraints.real)) for name in shapes}
        self._shapes = {
            name: self._maps[name].inverse_shape(torch.Size([shape] if isinstance(shape, int) else shape))
            for name, shape in shapes.items()
        }
        self.size = sum(map(math.prod, self._shapes.values()))

    def log_density(self, vectors: Tensor) -> Tensor:
        """Map unconstrained vectors (particles, size) to their log joint density."""
        latents, log_jacobian = self.constrained(vectors)
        log_joint = self.log_joint(**latents)
        if log_joint.shape != log_jacobian.shape:
            raise InputError(
                f"The log joint has shape {tuple(log_joint.shape)}, but it must have one value for each of the "
                f"{len(vectors)} particles. Sum it over the data."
            )
        return log_joint + log_jacobian

    def constrained(self, vectors: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Return the latents by name, and the logarithm of the map's Jacobian."""
        latents, log_jacobian = {}, vectors.new_zeros(len(vectors))
        pieces = vectors.split([math.prod(shape) for shape in self._shapes.values()], -1)
        for (name, shape), piece in zip(self._shapes.items(), pieces, strict=True):
            free = piece.reshape(len(vectors), *shape)
            latents[name] = self._maps[name](free)
            stretch = self._maps[name].log_abs_det_jacobian(free, latents[name])
            log_jacobian = log_jacobian + stretch.reshape(len(vectors), -1).sum(1)
        return latents, log_jacobian
