"""The pi-weighted game. pi is the chance that a sample is a generated one, and logits are those of being real."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus


def information_bound(real_logits: Tensor, generated_logits: Tensor, pi: float = 0.5) -> Tensor:
    """Return H(pi) + pi E log(1 - D(generated)) + (1 - pi) E log D(real), which the critic raises.

    At the best critic it is the mutual information between a sample and its origin: for pi = 0.5, the Jensen-Shannon
    divergence.
    """
    entropy = -pi * math.log(pi) - (1 - pi) * math.log1p(-pi)
    return entropy - pi * softplus(generated_logits).mean() - (1 - pi) * softplus(-real_logits).mean()


def generator_loss(logits: Tensor, pi: float = 0.5, form: str = "non-saturating") -> Tensor:
    """Return what the generator descends, scaled so that pi = 0.5 gives the usual losses.

    "minimax" is its part of the bound. "non-saturating" is -log D. "ratio", which is VEEGAN's, estimates
    KL(generated || real).
    """
    if form == "ratio":
        return math.log1p(-pi) - math.log(pi) - logits.mean()
    return 2 * pi * (-softplus(logits) if form == "minimax" else softplus(-logits)).mean()


def steepness(logits: Tensor, rows: Tensor) -> Tensor:
    """Return half the mean squared gradient of a logit by its rows: the penalty of Mescheder et al. (2018)."""
    return torch.autograd.grad(logits.sum(), rows, create_graph=True)[0].square().sum() / (2 * len(logits))
