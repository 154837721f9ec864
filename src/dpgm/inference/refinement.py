"""Improving each row's proposal by gradient steps on its own ELBO. No row affects another."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Distribution

from dpgm.inference.adam import Adam
from dpgm.inference.conditioned import Conditioned
from dpgm.inference.proposals import Diagonal

# Maps the proposals' parameters (batch, n) and a step's noise to each row's ELBO.
RowBound = Callable[[Tensor, Tensor], Tensor]


def row_bound(family: Diagonal, prior: Distribution, log_likelihood: Callable[[Tensor], Tensor]) -> RowBound:
    """Return the ELBO as a function of the proposals' parameters and of noise (particles, batch or 1, size)."""

    def bound(parameters: Tensor, noise: Tensor) -> Tensor:
        model, latents = Conditioned(prior, family(parameters), log_likelihood), family.draw(parameters, noise)
        kl = model.exact_kl()
        return (model.densities(latents).log_weights() if kl is None else model.likelihood(latents) - kl).mean(0)

    return bound


def refine(
    parameters: Tensor,
    bound: RowBound,
    noise: Tensor,
    *,
    step_size: float | Tensor = 1 / 32,
    momentum: float = 0.5,
    max_norm: float = 5.0,
    exact: bool = True,
) -> Tensor:
    """Take a clipped step with momentum for each entry of `noise`: semi-amortised inference (Kim et al., 2018).

    The result can be differentiated through all the steps. Without `exact`, their directions count as constants, so
    that a loss on the proposal does not reach the model.
    """
    keeps_graph, velocity = exact and torch.is_grad_enabled(), torch.zeros_like(parameters)
    for step_noise in noise:
        gradient = _gradient(bound, parameters, step_noise, keeps_graph)
        norms = gradient.square().sum(-1, keepdim=True).clamp(min=max_norm**2).sqrt()
        velocity = momentum * velocity + gradient * (max_norm / norms)
        parameters = parameters + step_size * velocity
    return parameters


@torch.no_grad()
def optimise(parameters: Tensor, bound: RowBound, noise: Tensor, *, rate: float) -> Tensor:
    """Fit proposals that have no encoder, by Adam with a falling rate. The result has no graph."""
    parameters = parameters.clone()
    # A short memory lets the steps grow again once the first, steep gradients have passed.
    optimizer = Adam([parameters], rate, momentum=0.7, memory=0.9)
    for done, step_noise in enumerate(noise):
        optimizer.param_groups[0]["lr"] = rate * (1 - done / len(noise)) ** 2
        parameters.grad = -_gradient(bound, parameters, step_noise, keeps_graph=False).contiguous()
        optimizer.step()
    return parameters.detach()


def _gradient(bound: RowBound, parameters: Tensor, noise: Tensor, keeps_graph: bool) -> Tensor:
    with torch.enable_grad():
        if not (keeps_graph and parameters.requires_grad):
            parameters = parameters.detach().requires_grad_()
        return torch.autograd.grad(bound(parameters, noise).sum(), parameters, create_graph=keeps_graph)[0]
