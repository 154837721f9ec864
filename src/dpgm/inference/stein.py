"""Stein variational gradient descent (Liu and Wang, 2016), on particles and on the networks that draw them."""

import math

import torch
from torch import Tensor

from dpgm.errors import InputError
from dpgm.inference import sharing
from dpgm.inference.adam import LONGEST_STRIDE, StridingAdam
from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.inference.proposals import gaussian
from dpgm.inference.rules import reparameterised, require_several
from dpgm.inference.targets import LogDensity, Target

_TINY = 1e-20
_GAUGE_DRAWS = 16


@torch.no_grad()
def stein_direction(log_density: Target | LogDensity, particles: Tensor, bandwidth: float | None = None) -> Tensor:
    """Return the way in which each of `particles` (n, ...) should move to bring them all nearer to the target.

    The kernel is exp(-squared distance / bandwidth), by default with the median squared distance / log(n + 1).
    """
    if bandwidth is not None and not bandwidth > 0:
        raise InputError(f"The bandwidth must be above 0, not {bandwidth}.")
    scores = Target.of(log_density).slope(particles).reshape(len(particles), -1)
    points = particles.reshape(1, len(particles), -1)
    kernel, repulsion = _kernel(points, bandwidth or _median_square(points) / math.log(len(particles) + 1))
    return ((kernel @ scores + repulsion) / len(particles)).view_as(particles)


def svgd(
    log_density: Target | LogDensity,
    particles: Tensor,
    n_steps: int = 500,
    *,
    learning_rate: float = 0.2,
    bandwidth: float | None = None,
) -> Tensor:
    """Return `particles` moved along `stein_direction` by Adam, at a rate that falls to zero.

    They are too close together unless they far outnumber the dimensions.
    """
    particles = particles.detach().clone(memory_format=torch.contiguous_format)

    def limits() -> tuple[Tensor, Tensor]:
        spread = particles.std(0, correction=0).clamp(min=1)
        return spread, torch.full_like(spread, LONGEST_STRIDE)

    optimizer = StridingAdam(particles, learning_rate, limits)
    for done in range(n_steps):
        optimizer.param_groups[0]["lr"] = learning_rate * (1 - done / n_steps)
        particles.grad = -stein_direction(log_density, particles, bandwidth)
        optimizer.step()
    if not particles.isfinite().all():
        raise InputError("The gradient of the log density stopped being finite. Its values must be unconstrained.")
    return particles.detach()


def stein_loss(log_density: LogDensity, draws: Tensor, *, entropy_weight: float = 1.0) -> Tensor:
    """Return a loss that moves a sampler's `draws` along the Stein direction: amortised SVGD (Feng et al., 2017).

    The draws are (n, ...) with log densities (n,), or (n, rows, ...) with (n, rows), when the kernel acts within each
    row. They must be independent, and need no density. Parameters of `log_density` ascend its mean.
    """
    return _stein_loss(log_density, draws, draws.detach(), entropy_weight)[0]


def amortised_svgd(model: Conditioned, n_particles: int = 16, *, kl_weight: float = 1.0) -> Losses:
    """The learning rule for a proposal that can only be sampled. The model ascends log p(x, z) at its draws.

    The bound and the KL that it reports are those of a diagonal Gaussian with the draws' moments.
    """
    require_several(n_particles, "SVGD")
    latents = reparameterised(model.proposal, n_particles)

    def log_joint(latents: Tensor) -> Tensor:
        return torch.add(model.likelihood(latents), model.prior.log_prob(latents), alpha=kl_weight)

    # A kernel that is set from other draws leaves the direction unbiased.
    gauge = sharing.draw(model.proposal, _GAUGE_DRAWS, reparameterised=False)
    loss, values = _stein_loss(log_joint, latents, gauge, kl_weight)
    with torch.no_grad():
        variance, mean = torch.var_mean(
            torch.cat([latents, gauge]).reshape(len(latents) + len(gauge), model.n_rows, -1), 0
        )
        stand_in = gaussian(mean, (variance + _TINY).log())
        draw = sharing.draw(stand_in, 1, reparameterised=False)
        kl = (stand_in.log_prob(draw) - model.prior.log_prob(draw.view_as(latents[:1])))[0]
        bound = model.likelihood(draw.view_as(latents[:1]))[0] - kl
    return Losses(loss, loss, bound, kl, {"proposal's draw": latents, "log joint density": values})


def _stein_loss(log_density: LogDensity, draws: Tensor, gauge: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """Return the loss and the log densities. Draws like these, in `gauge`, set the kernel's units and width."""
    require_several(len(draws), "SVGD")
    tapped = draws.clone()
    values = log_density(tapped)
    if values.shape not in (draws.shape[:1], draws.shape[:2]):
        raise InputError(
            f"The log density has shape {tuple(values.shape)}, but it must have one value for each draw, or for each "
            f"draw and row: {tuple(draws.shape[:2])}. Sum it over the other dimensions."
        )

    def by_row(tensor: Tensor) -> Tensor:
        return tensor.reshape(len(tensor), values[0].numel(), -1).transpose(0, 1)

    with torch.no_grad():
        unit = by_row(gauge).std(1, keepdim=True) + _TINY**0.5
        # With a draw's pull on itself left out, the direction's mean is zero at the target in any number of dimensions.
        kernel, repulsion = _kernel(by_row(draws) / unit, _median_square(by_row(gauge) / unit))
        kernel.diagonal(dim1=1, dim2=2).zero_()
        kernel, repulsion = kernel / (len(draws) - 1), repulsion / (unit * (len(draws) - 1))
    if tapped.requires_grad:
        # The scores arrive as the draws' gradient, so one backward pass serves the sampler and the density.
        tapped.register_hook(lambda scores: (kernel @ by_row(scores)).transpose(0, 1).reshape(draws.shape))
    spreading = (repulsion * by_row(draws - draws.detach())).sum() / values.numel()
    return -values.mean() - weight * spreading, values


def _kernel(points: Tensor, bandwidth: Tensor | float) -> tuple[Tensor, Tensor]:
    """For points (rows, n, size), return the kernel (rows, n, n) and its summed gradient, which pushes them apart."""
    points = points - points.mean(1, keepdim=True)
    kernel = (-_squared_distances(points) / bandwidth).exp()
    kernel.diagonal(dim1=1, dim2=2).zero_()
    repulsion = (kernel.sum(2, keepdim=True) * points - kernel @ points) * 2 / bandwidth
    kernel.diagonal(dim1=1, dim2=2).fill_(1)
    return kernel, repulsion


def _median_square(points: Tensor) -> Tensor:
    """Return each row's median squared distance between two points, as (rows, 1, 1) and above zero."""
    if points.shape[1] == 1:
        return points.new_ones(len(points), 1, 1)
    first, second = torch.triu_indices(points.shape[1], points.shape[1], 1, device=points.device)
    squares = _squared_distances(points - points.mean(1, keepdim=True))[:, first, second]
    return squares.median(1).values.clamp(min=_TINY)[:, None, None]


def _squared_distances(points: Tensor) -> Tensor:
    norms = points.square().sum(2)
    return torch.baddbmm(norms[:, :, None] + norms[:, None], points, points.mT, alpha=-2).clamp_(min=0)
