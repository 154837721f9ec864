"""Annealed importance sampling (Neal, 2001): log p(x) where no proposal is good enough to sample from directly."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.distributions import Distribution

from dpgm.errors import InputError
from dpgm.inference.conditioned import Conditioned
from dpgm.inference.evidence import Evidence, summarise
from dpgm.inference.hmc import HMC
from dpgm.inference.targets import LogDensity

State = TypeVar("State")
# Further draws from the proposal, which set each row's schedule and mass. Two become the chains that tune its step.
N_SPARE, _N_PILOTS = 32, 2
_PILOT_RATE = 0.25


@torch.no_grad()
def annealed_weights(
    state: State,
    temperatures: Iterable[Any],
    log_ratio: Callable[[State, Any, Any], Tensor],
    move: Callable[[State, Any], State],
) -> Tensor:
    """Return each chain's log-weight. The weights' mean estimates the last density's normaliser over the first's.

    Parameters
    ----------
    state
        The chains, of any kind, as exact draws from the density at the first temperature.
    log_ratio
        From a state and two temperatures, to each chain's unnormalised log density at the later less the earlier.
    move
        From a state and a temperature to the next state, by a transition that leaves that density invariant.
    """
    total: Tensor | None = None
    for earlier, later in pairwise(temperatures):
        if total is not None:
            state = move(state, earlier)
        change = log_ratio(state, earlier, later).cpu().double()
        total = change if total is None else total + change
    if total is None:
        raise InputError("Annealing needs at least 1 step, between 2 temperatures.")
    return total


def anneal(
    models: Conditioned | Iterable[Conditioned], n_chains: int = 16, n_steps: int = 500, *, n_leapfrog: int = 10
) -> Evidence:
    """Estimate log p(x) for each row of a model, or of several in turn, by HMC from its proposal to its posterior.

    A decoder with no encoder has its prior as the proposal: `Conditioned(prior, prior.expand([n_rows]), likelihood)`.
    """
    if n_chains < 1:
        raise InputError(f"The number of chains must be at least 1, not {n_chains}.")
    return summarise(
        hmc_weights(model, model.proposal.sample((N_SPARE + n_chains,)), n_steps, n_leapfrog)
        for model in ([models] if isinstance(models, Conditioned) else models)
    )


def log_normaliser(log_density: LogDensity, base: Distribution, n_chains: int = 256, n_steps: int = 500) -> Evidence:
    """Estimate the logarithm of a density's integral, from a `base` over the same values that is at least as wide."""
    proposal = base.expand((1, *base.batch_shape))
    model = Conditioned.from_log_joint(lambda values: log_density(values[:, 0])[:, None], proposal)
    return anneal(model, n_chains, n_steps)


@torch.no_grad()
def hmc_weights(
    model: Conditioned, draws: Tensor, n_steps: int, n_leapfrog: int = 10, generators: Sequence[torch.Generator] = ()
) -> Tensor:
    """Return log-weights (chains, rows), given the proposal's `draws` (N_SPARE + chains, rows, ...).

    Nothing that is tuned depends on the chains that are counted, so the mean weight is unbiased. With `generators`,
    each row takes its random numbers from its own.
    """
    if not model.proposal.has_rsample:
        raise InputError("Annealing follows the gradient of the latents, so they must be continuous.")
    spare, latents = draws[:N_SPARE], draws[N_SPARE - _N_PILOTS :]
    n_chains, n_rows, size = *latents.shape[:2], latents[0, 0].numel()
    scale = spare.std(0).expand_as(latents).flatten(0, 1)
    hmc = HMC(n_leapfrog=n_leapfrog, adaptation_rate=_PILOT_RATE, scale=scale)
    hmc.step_size = scale.new_full((n_chains * n_rows,), size**-0.25)

    def log_weights(latents: Tensor) -> Tensor:
        return model.densities(latents).log_weights()

    def move(latents: Tensor, temperature: Tensor) -> Tensor:
        def log_density(position: Tensor) -> Tensor:
            # An expanded distribution keeps its checks. A trajectory that reaches NaN is rejected for its momentum.
            densities = model.densities(position.nan_to_num().view_as(latents))
            return (densities.proposal + temperature.to(position) * densities.log_weights()).flatten()

        noise = _noise(generators, latents) if generators else None
        transition = hmc.step(log_density, latents.flatten(0, 1), noise=noise)
        hmc.adapt(transition.acceptance.view(n_chains, n_rows)[:_N_PILOTS].mean(0).repeat(n_chains))
        return transition.chains.position.view_as(latents)

    def log_ratio(latents: Tensor, earlier: Tensor, later: Tensor) -> Tensor:
        return (later - earlier) * log_weights(latents).cpu()

    temperatures = _schedule(log_weights(spare).cpu().double(), size, n_steps)
    return annealed_weights(latents.contiguous(), temperatures, log_ratio, move)[_N_PILOTS:]


def _schedule(log_weights: Tensor, size: int, n_steps: int) -> Tensor:
    """Return temperatures (steps + 1, rows) at which a Gaussian's precision would grow by equal factors.

    The spread of the proposal's log-weights says how much it has to grow. With a good proposal the steps are even.
    """
    growth = (log_weights.std(0) * math.sqrt(2 / size)).nan_to_num(1.0, 1.0).clamp(min=1e-3)
    shares = torch.linspace(0, 1, max(0, n_steps) + 1, dtype=torch.float64)[:, None]
    return (shares * growth.log1p()).expm1() / growth


def _noise(generators: Sequence[torch.Generator], latents: Tensor) -> tuple[Tensor, Tensor]:
    normal = torch.stack([torch.randn(latents[:, 0].shape, generator=own) for own in generators], 1)
    uniform = torch.stack([torch.rand(len(latents), 2, generator=own) for own in generators], 1)
    return normal.flatten(0, 1).to(latents), uniform.flatten(0, 1).to(latents)
