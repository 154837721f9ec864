"""Hamiltonian Monte Carlo (Neal, 2011) on a batch of chains, one to a row."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from dpgm.errors import InputError
from dpgm.inference import sharing
from dpgm.inference.draws import Draws, Transition
from dpgm.inference.targets import Chains, LogDensity, Target, by_row, unchecked

# The rise in energy at which Stan, too, calls a trajectory divergent.
_DIVERGENT_ENERGY = 1000.0


@dataclass
class HMC:
    """A transition that leaves its target invariant. Each row may have a target of its own, and accepts by itself.

    Attributes
    ----------
    step_size, n_leapfrog
        A trajectory's steps. The size is one number, or a tensor with one for each chain.
    target_acceptance, adaptation_rate
        A step that adapts multiplies the size by 1 + rate x (acceptance - target). The size lasts between calls.
    jitter
        Each trajectory's step is drawn within this share of the size, so that none keeps returning to its start.
    scale, covariance_root
        The inverse mass, as the target's standard deviations, or for vectors as a matrix L whose LL' is its covariance.
    """

    step_size: float | Tensor = 0.1
    n_leapfrog: int = 5
    target_acceptance: float = 0.67
    adaptation_rate: float = 0.02
    jitter: float = 0.5
    scale: Tensor | None = None
    covariance_root: Tensor | None = None

    LASTING: ClassVar[tuple[str, ...]] = ("step_size",)

    def __post_init__(self) -> None:
        demands = {
            "step_size must be above 0": (torch.as_tensor(self.step_size) > 0).all(),
            "n_leapfrog must be at least 1": self.n_leapfrog >= 1,
            "target_acceptance must lie between 0 and 1": 0 < self.target_acceptance < 1,
            "adaptation_rate must be from 0 to 1": 0 <= self.adaptation_rate <= 1,
            "jitter must be from 0 to 1": 0 <= self.jitter <= 1,
        }
        if unmet := [demand for demand, is_met in demands.items() if not is_met]:
            raise InputError(f"HMC's {unmet[0]}.")

    @torch.no_grad()
    def step(
        self,
        target: Target | LogDensity,
        chains: Chains | Tensor,
        *,
        adapt: bool = False,
        noise: tuple[Tensor, Tensor] | None = None,
    ) -> Transition:
        """Move each chain once, from its position or from the `chains` of the last step.

        `noise` replaces torch's random numbers: normal ones like the positions, and two uniform ones for each chain.
        """
        target = Target.of(target)
        start = chains if isinstance(chains, Chains) else target.at(chains.detach())
        position = start.position
        if noise is None:
            noise = sharing.normal(position.shape, like=position), sharing.uniform((len(position), 2), like=position)
        momentum, (luck, stretch) = noise[0], noise[1].unbind(1)
        sizes = (stretch * (2 * self.jitter)).add_(1 - self.jitter) * self.step_size
        with unchecked():
            end, last_momentum = self.leapfrog(target, start, momentum, by_row(sizes, position))

        slowing = ((momentum - last_momentum) * (momentum + last_momentum)).reshape(len(position), -1).sum(1)
        gain = torch.add(end.log_density - start.log_density, slowing, alpha=0.5)
        # A chain may leave a place of no density, but it never enters one whose density is not finite.
        gain = gain.where(end.log_density + slowing < math.inf, -math.inf).nan_to_num_(-math.inf, math.inf, -math.inf)
        acceptance = gain.clamp(max=0).exp_()
        accepted = luck < acceptance
        moves = by_row(accepted, position)
        moved = Chains(
            end.position.where(moves, position),
            end.log_density.where(accepted, start.log_density),
            end.gradient.where(moves, start.gradient),
        )
        if adapt:
            self.adapt(acceptance)
        return Transition(moved, acceptance, accepted, gain < -_DIVERGENT_ENERGY, end.position, last_momentum)

    def run(self, target: Target | LogDensity, chains: Chains | Tensor, n_draws: int, n_warmup: int = 0) -> Draws:
        """Take `n_warmup` steps that adapt the step size, and then `n_draws` that are kept."""
        if n_draws < 1 or n_warmup < 0:
            raise InputError(f"HMC needs n_draws of at least 1 and n_warmup of at least 0, not {n_draws}, {n_warmup}.")
        target = Target.of(target)
        for _ in range(n_warmup):
            chains = self.step(target, chains, adapt=True).chains
        return Draws.collect(partial(self.step, target), chains, n_draws)

    def adapt(self, acceptance: Tensor) -> None:
        """Nudge the step size by the chains' mean acceptance, or each chain's size by its own."""
        is_own = isinstance(self.step_size, Tensor) and self.step_size.dim() > 0
        rate = acceptance if is_own else float(sharing.mean(acceptance))
        self.step_size = self.step_size * (1 + self.adaptation_rate * (rate - self.target_acceptance))

    def leapfrog(self, target: Target, start: Chains, momentum: Tensor, sizes: Tensor) -> tuple[Chains, Tensor]:
        """Follow the dynamics, and return the chains and the momentum at the end. `sizes` broadcasts over positions."""
        sizes, root = sizes if self.scale is None else sizes * self.scale, self.covariance_root

        def kick(momentum: Tensor, gradient: Tensor, share: float) -> Tensor:
            return torch.addcmul(momentum, sizes, gradient if root is None else gradient @ root, value=share)

        def drift(position: Tensor, momentum: Tensor) -> Tensor:
            return torch.addcmul(position, sizes, momentum if root is None else momentum @ root.T)

        momentum = kick(momentum, start.gradient, 0.5)
        position = drift(start.position, momentum)
        for _ in range(self.n_leapfrog - 1):
            momentum = kick(momentum, target.slope(position), 1.0)
            position = drift(position, momentum)
        end = target.at(position)
        return end, kick(momentum, end.gradient, 0.5)
