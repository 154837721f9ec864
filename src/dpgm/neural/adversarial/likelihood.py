"""Held-out log p(x) under a prescribed generator, by importance sampling from a proposal for each row."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution, MixtureSameFamily, MultivariateNormal

from dpgm.inference.annealing import N_SPARE, hmc_weights
from dpgm.inference.evidence import Evidence, log_weights, summarise
from dpgm.inference.hmc import HMC
from dpgm.inference.proposals import gaussian
from dpgm.inference.seeding import seeded
from dpgm.neural.adversarial.density import Density
from dpgm.neural.adversarial.network import encode
from dpgm.neural.adversarial.parts import Reader
from dpgm.neural.adversarial.starts import Pool
from dpgm.neural.autoencoders.arrays import ArrayRows
from dpgm.neural.autoencoders.row_seeds import settled

_WIDENING = 1.2
_MOST_ROWS = 64
_HMC_WARMUP, _HMC_DRAWS = 30, 50
_FEW_LATENTS, _STARTS = 8, (16, 2)
_PRIOR_SHARE = 0.1


@torch.no_grad()
def estimate_evidence(
    density: Density, rows: Tensor, proposal: str, encoder: Reader | None, n_particles: int, anneal: int = 0
) -> Evidence:
    """Proposals start from the `encoder`'s guess, or without one from the nearest of many draws from the model."""
    guide = encoder or Pool(density)
    n_starts = 1 if encoder else _STARTS[density.n_latents > _FEW_LATENTS]
    seeds, weights = iter(settled(ArrayRows(rows, binarise=False))[1]), []
    for batch in rows.split(max(1, min(_MOST_ROWS, density.latents_at_once // max(n_starts, anneal and n_particles)))):
        with density.generator.held_still():
            family, parameters = _place(density, batch, proposal, guide, n_starts)
            if anneal:
                model = density.conditioned(batch, family(*parameters))
                weights.append(hmc_weights(model, model.proposal.sample((N_SPARE + n_particles,)), anneal))
                continue
        for row, *own in zip(*(values.split(1) for values in (batch, *parameters)), strict=True):
            with seeded(next(seeds), device=rows.device):
                weights.append(log_weights(density.conditioned(row, family(*own)), n_particles))
    return summarise(weights)


def _place(
    density: Density, rows: Tensor, proposal: str, guide: Reader | Pool, n_starts: int
) -> tuple[Callable[..., Distribution], tuple[Tensor, ...]]:
    """Return a family of proposals, and its parameters for each row."""
    if isinstance(guide, Pool):
        starts = guide.nearest(rows, n_starts)
    else:
        means, log_variances = encode(guide, rows)
        if proposal == "encoder":
            return gaussian, (means, log_variances)
        if proposal == "map":
            return gaussian, (density.climb(rows, means), log_variances + math.log(_WIDENING))
        starts = means[:, None]
    if proposal == "hmc":
        return gaussian, _posterior_moments(density, rows, starts[:, 0])
    return _Mixture, _laplace(density, rows, starts)


def _posterior_moments(density: Density, rows: Tensor, latents: Tensor) -> tuple[Tensor, Tensor]:
    hmc = HMC(latents.new_full((len(rows),), 1 / density.n_latents), adaptation_rate=0.5)
    draws = hmc.run(density.posterior(rows), latents, _HMC_DRAWS, _HMC_WARMUP).positions
    return draws.mean(0), (_WIDENING * draws.var(0) + 1e-8).log()


def _laplace(density: Density, rows: Tensor, starts: Tensor) -> tuple[Tensor, ...]:
    """A Gaussian at the peak above each start, with the curvature there; and the prior, which bounds the weights."""
    repeated, shape = rows.repeat_interleave(starts.shape[1], 0), starts.shape[:2]
    peaks = density.climb(repeated, starts.flatten(0, 1))
    # The transposed inverse of a reversed Cholesky factor is the covariance's own, with no second factorisation.
    roots = torch.linalg.cholesky(density.curvature(peaks).flip(1, 2) / _WIDENING).flip(1, 2).mT
    identity = torch.eye(density.n_latents).to(roots)
    roots = torch.linalg.solve_triangular(roots, identity, upper=False).float()
    masses = density.posterior(repeated).value_and_gradient(peaks)[0] + roots.diagonal(0, 1, 2).log().sum(1)
    # A peak that looks light may still stand for much, so the shares are evened out.
    shares = (1 - _PRIOR_SHARE) * (masses.view(shape) / 4).nan_to_num(-1e30).softmax(1)
    prior = shares.new_tensor(_PRIOR_SHARE), peaks.new_zeros(density.n_latents), identity.float()
    parts = shares, peaks.unflatten(0, shape), roots.unflatten(0, shape)
    return tuple(torch.cat([own, last.expand_as(own[:, :1])], 1) for own, last in zip(parts, prior, strict=True))


class _Mixture(MixtureSameFamily):
    # Annealing asks this to know that the latents are continuous. It never differentiates a draw.
    has_rsample = True

    def __init__(self, shares: Tensor, means: Tensor, roots: Tensor) -> None:
        gaussians = MultivariateNormal(means, scale_tril=roots, validate_args=False)
        super().__init__(Categorical(shares, validate_args=False), gaussians, validate_args=False)
