"""Draws from Markov chains, and how far to trust them. The diagnostics follow Vehtari et al. (2021)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dpgm.inference.targets import Chains

_FEWEST_DRAWS = 4
_HIGHEST_R_HAT = 1.01
_FEWEST_EFFECTIVE = 400
# In nats, between neighbouring values of the log density.
_COARSEST = 0.1


class Transition(NamedTuple):
    """One step of every chain.

    Attributes
    ----------
    chains
        The chains after the step. Hand them to the next, unless the target has changed.
    acceptance, accepted, diverged
        For each chain: the chance that its proposal had, whether it moved, and whether its trajectory blew up.
    proposal, momentum
        Where each trajectory ended.
    """

    chains: Chains
    acceptance: Tensor
    accepted: Tensor
    diverged: Tensor
    proposal: Tensor
    momentum: Tensor


class Draws(NamedTuple):
    """What chains did. Each tensor is (draws, chains, ...).

    Attributes
    ----------
    positions, log_density
        Where the chains stood after each step.
    acceptance, diverged
        The chance that each proposal had, and whether its trajectory blew up.
    """

    positions: Tensor
    log_density: Tensor
    acceptance: Tensor
    diverged: Tensor

    @classmethod
    def collect(cls, step: Callable[[Any], Transition], chains: Chains | Tensor, n_draws: int) -> "Draws":
        kept = []
        for _ in range(n_draws):
            transition = step(chains)
            chains = transition.chains
            kept.append((chains.position, chains.log_density, transition.acceptance, transition.diverged))
        return cls(*map(torch.stack, zip(*kept, strict=True)))

    def effective_sample_size(self) -> Tensor:
        return effective_sample_size(self.positions)

    def r_hat(self) -> Tensor:
        return r_hat(self.positions)

    def remark(self) -> str | None:
        """Return a plain warning if chains that share one target should not be trusted."""
        if n_diverged := int(self.diverged.sum()):
            return (
                f"{n_diverged} of {self.diverged.numel()} trajectories diverged, so the draws may miss a narrow part "
                "of the target. Raise target_acceptance, or reparameterise the model."
            )
        if self.log_density.abs().median() * torch.finfo(self.log_density.dtype).eps > _COARSEST:
            return "The log density is too large for its precision to accept steps by. Compute it in float64."
        if math.isnan(worst := self.r_hat().max().item()):
            return "The chains are too short to check, or never moved. Take more draws, and see their acceptance."
        if worst > _HIGHEST_R_HAT:
            return f"The chains disagree: R-hat is {worst:.3f}. Run them for longer, or look for separate modes."
        if (fewest := self.effective_sample_size().min().item()) < _FEWEST_EFFECTIVE:
            return f"The draws are worth only {fewest:.0f} independent ones. Take more draws or more chains."
        return None


def effective_sample_size(values: Tensor) -> Tensor:
    """Return how many independent draws would give as good a mean, for each entry of `values` (draws, chains, ...).

    It exceeds the number of draws if those alternate about the mean, so check their squares too. It is NaN for fewer
    than four draws, and for an entry that never changes.
    """
    if len(values) < _FEWEST_DRAWS:
        return torch.full(values.shape[2:], math.nan, dtype=torch.float64)
    return torch.stack([_effective_size(halves) for halves in _halves(values)]).view(values.shape[2:])


def r_hat(values: Tensor) -> Tensor:
    """Return the split R-hat of each entry of `values` (draws, chains, ...). Above 1.01, the chains disagree.

    It is the larger of those for the ranks and for the ranks of the distances from the median, so it also sees
    chains that differ only in spread, and needs no finite variance.
    """
    if len(values) < _FEWEST_DRAWS:
        return torch.full(values.shape[2:], math.nan, dtype=torch.float64)
    found = [_r_hat(halves).fmax(_r_hat((halves - halves.median()).abs())) for halves in _halves(values)]
    return torch.stack(found).view(values.shape[2:])


def _halves(values: Tensor) -> Tensor:
    """Return (entries, 2 x chains, draws / 2). A chain that drifts disagrees with itself."""
    series = values.detach().cpu().reshape(*values.shape[:2], -1).permute(2, 1, 0)
    length = len(values) // 2
    return torch.cat([series[..., :length], series[..., -length:]], 1)


def _variances(chains: Tensor) -> tuple[Tensor, Tensor]:
    """Return the variance within a chain, and the estimate of the target's from all."""
    within = chains.var(1).mean()
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(1).var()


def _r_hat(chains: Tensor) -> Tensor:
    _, places, counts = chains.unique(return_inverse=True, return_counts=True)
    ranks = counts.cumsum(0) - (counts.double() - 1) / 2
    within, overall = _variances(torch.special.ndtri((ranks - 3 / 8) / (chains.numel() + 1 / 4))[places])
    return (overall / within).sqrt()


def _effective_size(chains: Tensor) -> Tensor:
    chains, length = chains.double(), chains.shape[1]
    within, overall = _variances(chains)
    spectrum = torch.view_as_real(torch.fft.rfft(chains - chains.mean(1, keepdim=True), 2 * length))
    covariances = torch.fft.irfft(spectrum.square().sum(-1).mean(0))[: length // 2 * 2] / (length - 1)
    # Sums of neighbouring correlations are positive and falling (Geyer, 1992), so the rest is noise.
    pairs = (1 - (within - covariances) / overall).view(-1, 2).sum(1).clamp(min=0).cummin(0).values
    return chains.numel() / (2 * pairs.sum() - 1).clamp(min=1 / math.log10(max(10, chains.numel())))
