"""Split HMC (Shahbaba et al., 2014): the Gaussian part of a target is followed exactly, and only the rest by steps.

A posterior that is nearly Gaussian then gives an almost independent draw for one or two gradients.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from dpgm.inference.hmc import HMC
from dpgm.inference.targets import Chains, Target


class Frame(NamedTuple):
    """Coordinates in which a target is nearly standard normal. `root` is a matrix, or a diagonal one as a vector."""

    centre: Tensor
    root: Tensor

    def outside(self, standard: Tensor) -> Tensor:
        if self.root.dim() == 1:
            return torch.addcmul(self.centre, standard, self.root)
        return torch.nn.functional.linear(standard, self.root, self.centre)

    def inside(self, position: Tensor) -> Tensor:
        offsets = position - self.centre
        return offsets / self.root if self.root.dim() == 1 else torch.linalg.solve_ex(self.root, offsets.T)[0].T

    def force(self, gradient: Tensor) -> Tensor:
        return gradient * self.root if self.root.dim() == 1 else gradient @ self.root

    def target(self, target: Target) -> Target:
        def both(standard: Tensor) -> tuple[Tensor, Tensor]:
            values, gradient = target.value_and_gradient(self.outside(standard))
            return values, self.force(gradient)

        return Target(both, lambda standard: self.force(target.slope(self.outside(standard))))


class RotatingHMC(HMC):
    """HMC in a `Frame`. All chains take the one `step_size`, which is an angle of the standard normal's orbit."""

    def leapfrog(self, target: Target, start: Chains, momentum: Tensor, sizes: Tensor) -> tuple[Chains, Tensor]:
        angle, (position, _, gradient) = float(self.step_size), start
        cosine, sine = math.cos(angle), math.sin(angle)
        for number in range(self.n_leapfrog):
            if number:
                gradient = target.slope(position)
            momentum = momentum.add(gradient + position, alpha=angle if number else angle / 2)
            position, momentum = (
                (cosine * position).add_(momentum, alpha=sine),
                momentum.mul_(cosine).sub_(position, alpha=sine),
            )
        end = target.at(position)
        return end, momentum.add_(end.gradient + position, alpha=angle / 2)
