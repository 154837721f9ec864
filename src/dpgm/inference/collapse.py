"""How much the latents say about the data."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution, Independent, Normal

from dpgm.inference.conditioned import Conditioned
from dpgm.inference.proposals import mean_of

ACTIVE_VARIANCE = 0.01

_KL_DRAWS = 32
_PAIRS_AT_ONCE = 65_536
_LEAST_INFORMATION = 0.1


class Collapse(NamedTuple):
    """Three measures of the latents' use, over `n_rows` rows.

    Attributes
    ----------
    kl
        The mean KL(q(z | x) || p(z)), in nats.
    mutual_information
        Between a row and its latents, in nats. It cannot exceed log(n_rows).
    unit_variances
        How much each latent's posterior mean varies over the rows. It is active from 0.01.
    """

    kl: float
    mutual_information: float
    n_rows: int
    unit_variances: np.ndarray

    @property
    def active_units(self) -> int:
        return int((self.unit_variances >= ACTIVE_VARIANCE).sum())

    @property
    def remark(self) -> str | None:
        """A plain warning if the latents have collapsed."""
        if self.n_rows < 2 or (self.active_units and self.mutual_information >= _LEAST_INFORMATION):
            return None
        return (
            f"The latents have collapsed: they carry {max(0, self.mutual_information):.2f} nats about a row, and "
            f"{self.active_units} of {len(self.unit_variances)} are active, so they do not describe the data. "
            "Unless the features are independent, try more epochs, --skip, --kl-warmup or --refine-steps."
        )


@torch.no_grad()
def measure_collapse(models: Conditioned | Iterable[Conditioned]) -> Collapse:
    """Measure the proposals of a model's rows, or of several batches together. The time grows as rows squared."""
    proposals, kls = [], []
    for model in [models] if isinstance(models, Conditioned) else models:
        proposals.append(model.proposal)
        kls.append(_kl(model))
    draws = [proposal.sample() for proposal in proposals]
    own = torch.cat([proposal.log_prob(latents) for proposal, latents in zip(proposals, draws, strict=True)])
    latents = torch.cat(draws)
    mixture = torch.stack([_log_sum_of_densities(proposal, latents) for proposal in proposals]).logsumexp(0)
    information = math.log(len(own)) + (own - mixture).clamp(max=0).mean().item()
    means = torch.cat([mean_of(proposal) for proposal in proposals]).reshape(len(own), -1).double()
    return Collapse(torch.cat(kls).mean().item(), information, len(own), means.var(0, correction=0).cpu().numpy())


def _kl(model: Conditioned) -> Tensor:
    if (kl := model.exact_kl()) is not None:
        return kl
    latents = model.proposal.sample((_KL_DRAWS,))
    return (model.proposal.log_prob(latents) - model.prior.log_prob(latents)).mean(0)


def _log_sum_of_densities(proposal: Distribution, latents: Tensor) -> Tensor:
    """For each of `latents`, the logarithm of its densities summed over the proposal's rows."""
    if isinstance(proposal, Independent) and isinstance(proposal.base_dist, Normal) and latents.dim() == 2:
        # Expanding the square turns all pairs into one product of matrices.
        mean, precision = proposal.mean.double(), 1 / proposal.variance.double()
        constant = ((precision / (2 * math.pi)).log() - precision * mean.square()).sum(1) / 2
        powers = torch.cat([latents.double(), latents.double().square()], 1)
        return torch.addmm(constant, powers, torch.cat([precision * mean, -precision / 2], 1).T).logsumexp(1)
    pieces = latents[:, None].split(max(1, _PAIRS_AT_ONCE // proposal.batch_shape[0]))
    return torch.cat([proposal.log_prob(piece).logsumexp(1) for piece in pieces]).double()
