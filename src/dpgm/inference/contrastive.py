"""Contrastive divergence (Hinton, 2002) and its persistent form (Tieleman, 2008), for any energy and transition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from dpgm.errors import InputError


@dataclass
class ContrastiveDivergence:
    """The learning rule for p(x) proportional to exp(-energy(x)). Call it with a batch to get a loss.

    Only the loss's gradient has a meaning. It is that of -log p(x) to the extent that the chains are the model's draws.

    Attributes
    ----------
    energy
        From a batch to a value for each row.
    transition
        From a batch of states to the next, leaving the model invariant: a Gibbs sweep, or a step of HMC.
    n_steps
        The transitions for each batch.
    persistent, chains
        Whether the chains go on from where they stopped, and not from the batch. They start as the first batch.
    """

    energy: Callable[[Tensor], Tensor]
    transition: Callable[[Tensor], Tensor]
    n_steps: int = 1
    persistent: bool = False
    chains: Tensor | None = None

    LASTING: ClassVar[tuple[str, ...]] = ("chains",)

    def __post_init__(self) -> None:
        if self.n_steps < 1:
            raise InputError(f"Contrastive divergence needs at least 1 step, not {self.n_steps}.")

    def __call__(self, batch: Tensor) -> Tensor:
        energies = self.energy(torch.cat([batch, self.advance(batch)]))
        return energies[: len(batch)].mean() - energies[len(batch) :].mean()

    @torch.no_grad()
    def advance(self, batch: Tensor) -> Tensor:
        """Run the chains for this batch, and return their states."""
        chains = self.chains if self.persistent and self.chains is not None else batch.detach().clone()
        for _ in range(self.n_steps):
            chains = self.transition(chains)
        self.chains = chains.detach()
        return self.chains
