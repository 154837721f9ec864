"""The options of the models that are fitted by stochastic gradients."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from dpgm.models.options import choice, number
from dpgm.models.options.base import Options


@dataclass(eq=False, repr=False, kw_only=True)
class GradientOptions(Options):
    """How a network is trained.

    Parameters
    ----------
    batch_size
        The rows in a step. By default it suits the model and the data.
    learning_rate
        Adam's highest rate. By default it suits the model.
    schedule
        How the rate falls. "cosine" reaches zero at --max-epochs; "burda" takes 3,280 epochs.
    device
        Networks: "cpu", "cuda" or another of torch's devices. "auto" takes CUDA if there is one.
    """

    batch_size: int | None = number(None, Integral, 1)
    learning_rate: float | None = number(None, Real, 1e-12, 1e12)
    schedule: str = choice("cosine", "burda", "constant")
    device: str = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class RuleOptions(GradientOptions):
    """The learning rule.

    Parameters
    ----------
    rule
        The learning rule. "rem" is the first version of reweighted EM, and "rem2" the second. "svgd" is amortised.
    n_particles
        The draws for each row in a step. By default 1 for "elbo", 16 for "svgd", and 50 for the other rules.
    alpha
        The order of the Renyi bound: 1 is the ELBO, and 0 is IWAE.
    thin
        Whether a weighted rule may send its gradient through a few resampled particles, and a decoder use bfloat16.
    dreg
        Whether "iwae" and "renyi" use the doubly reparameterised gradient.
    covariance
        How reweighted EM estimates the posterior's covariance.
    kl_warmup
        The epochs over which the weight of the KL term rises from 0.1 to 1.
    """

    rule: Any = choice("elbo", "score", "iwae", "renyi", "vr-max", "rws", "rem", "rem2", "svgd", or_function=True)
    n_particles: int | None = number(None, Integral, 1, 10**6)
    alpha: float = number(0.5, Real, -math.inf)
    thin: bool = True
    dreg: bool = True
    covariance: str = choice("shrunk", "weighted", "unweighted")
    kl_warmup: float = number(0.0, Real, 0)

    def unused_options(self) -> set[str]:
        is_used = {
            "alpha": self.rule == "renyi",
            "dreg": self.rule in ("iwae", "renyi"),
            "covariance": self.rule in ("rem", "rem2"),
        }
        return super().unused_options() | {name for name in is_used if not is_used[name]}
