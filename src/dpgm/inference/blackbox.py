"""Black-box variational inference for global latents, given only their log joint density."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from dpgm.devices import choose_device
from dpgm.errors import InputError
from dpgm.inference.adam import LONGEST_STRIDE, Adam, StridingAdam
from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.inference.evidence import Evidence, importance_sample
from dpgm.inference.learner import TOLERANCE, GradientLearner
from dpgm.inference.named_latents import NamedLatents, Shapes, Supports
from dpgm.inference.naming import NamedRule, rule_for
from dpgm.inference.proposals import PROPOSALS
from dpgm.inference.rules import Rule, elbo
from dpgm.inference.seeding import seeded
from dpgm.training import Callback, train

_STEPS_IN_AN_EPOCH = 100
_FIRST_LOG_VARIANCE = -2.0
_NETWORK_PACE = 0.05
_ELBO_SHARE = 0.25


class Posterior(nn.Module):
    """An approximate posterior of named latents. `fit_posterior` makes one.

    Attributes
    ----------
    history
        The mean bound on the log evidence in each 100 steps.
    """

    def __init__(
        self,
        log_joint: Callable[..., Tensor],
        shapes: Shapes,
        supports: Supports,
        proposal: str,
    ) -> None:
        super().__init__()
        if proposal not in PROPOSALS:
            raise InputError(f"The proposal must be one of {', '.join(PROPOSALS)}, not {proposal!r}.")
        self.latents, self.history = NamedLatents(log_joint, shapes, supports), list[float]()
        self.family = PROPOSALS[proposal](self.latents.size)
        self.values = nn.Parameter(torch.zeros(1, self.family.n_parameters))
        self.values.data[:, self.family.size : 2 * self.family.size] = _FIRST_LOG_VARIANCE

    @property
    def distribution(self) -> Distribution:
        """The distribution of all latents as one unconstrained vector, with a batch of one."""
        return self.family(self.values)

    @torch.no_grad()
    def sample(self, n: int) -> dict[str, Tensor]:
        """Return `n` draws of each latent, along the first dimension."""
        return self.latents.constrained(self.distribution.sample((n,))[:, 0])[0]

    def evidence(self, n_particles: int = 10_000) -> Evidence:
        """Estimate the log evidence. A Pareto k above 0.7 says that this approximation misses part of the posterior."""
        return importance_sample(self.condition(self.family.tractable(self.values)), n_particles)

    def condition(self, proposal: Distribution | None = None) -> Conditioned:
        return Conditioned.from_log_joint(
            lambda vectors: self.latents.log_density(vectors[:, 0])[:, None], proposal or self.distribution
        )

    def _stride_limits(self) -> tuple[Tensor, Tensor]:
        """Only the means have units, and they step by no less than their deviations suggest."""
        least, most = torch.ones_like(self.values[0]), torch.ones_like(self.values[0])
        if (size := self.family.size) < self.family.n_parameters:
            least[:size] = (self.values[0, size : 2 * size] / 2).exp().clamp(min=1)
            most[:size] = LONGEST_STRIDE
        return least, most


def fit_posterior(
    log_joint: Callable[..., Tensor],
    shapes: Shapes,
    *,
    supports: Supports | None = None,
    proposal: str = "diagonal",
    rule: str | Rule = "elbo",
    n_particles: int = 32,
    n_steps: int = 2000,
    learning_rate: float = 0.1,
    random_state: int = 0,
    device: str | torch.device = "cpu",
    callbacks: Iterable[Callback] = (),
    **rule_options: Any,
) -> Posterior:
    """Approximate the posterior of global latents.

    Parameters
    ----------
    log_joint
        Takes each latent by name, with particles along its first dimension, and returns log p(data, latents) for each
        particle. It may draw a minibatch, if it scales the likelihood up and the rule is "elbo" or "score".
    shapes, supports
        Each latent's shape, and for any that is not real, its member of `torch.distributions.constraints`.
    proposal
        "diagonal" (mean-field), "full", "flow", "binary", or "wild", which has no density and so is fitted by SVGD.
    device
        Where the tensors are that `log_joint` uses.
    """
    device = choose_device(device)
    with seeded(random_state, device=device):
        posterior = Posterior(log_joint, shapes, supports or {}, proposal).to(device)
        named = NamedRule(rule_for(proposal, rule), n_particles, can_thin=False, **rule_options)
        optimizers = [
            StridingAdam(posterior.values, learning_rate, posterior._stride_limits),
            Adam(posterior.family.parameters(), _NETWORK_PACE * learning_rate, memory=0.95),
        ]
        n_epochs = max(1, math.ceil(n_steps / _STEPS_IN_AN_EPOCH))

        def losses(_: int, epochs: float) -> Losses:
            # Far from the posterior one particle has all the weight, and the ELBO gets there sooner.
            is_early = rule in ("iwae", "renyi", "vr-max") and epochs < _ELBO_SHARE * n_epochs
            return elbo(posterior.condition(), n_particles) if is_early else named(posterior.condition(), epochs)

        learner = GradientLearner(
            posterior,
            lambda: range(_STEPS_IN_AN_EPOCH),
            losses,
            optimizers,
            max_epochs=n_epochs,
        )
        train(learner, max_epochs=n_epochs, tolerance=TOLERANCE, callbacks=callbacks)
    posterior.history = learner.curves["bound"]
    return posterior.requires_grad_(False)
