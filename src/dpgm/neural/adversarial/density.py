"""A prescribed generator as a fixed density p(z) p(x | z), and the means to find a row's latents under it."""

import math
from copy import deepcopy

import torch
from torch import Tensor
from torch.distributions import Distribution
from torch.special import log_ndtr

from dpgm.inference.adam import Adam
from dpgm.inference.conditioned import Conditioned
from dpgm.inference.proposals import gaussian
from dpgm.inference.targets import Target
from dpgm.neural.adversarial.entropy import posterior
from dpgm.neural.adversarial.parts import Generator

_CELLS_AT_ONCE = 200_000
_CLIMBING_STEPS, _CLIMBING_RATE = 150, 0.1
_DIFFERENCE = 0.01


class Density:
    """With `truncates`, p(x | z) is renormalised to lie between -1 and 1."""

    def __init__(self, generator: Generator, log_noise: Tensor, n_latents: int, *, truncates: bool) -> None:
        self.generator, self.log_noise = deepcopy(generator).eval().requires_grad_(False), log_noise.detach()
        self.n_latents, self.truncates, self.noise = n_latents, truncates, self.log_noise.exp()
        self.prior = gaussian(*log_noise.new_zeros(2, n_latents))
        self.latents_at_once = max(16, _CELLS_AT_ONCE // len(log_noise))

    def means(self, latents: Tensor) -> Tensor:
        pieces = latents.reshape(-1, self.n_latents).split(self.latents_at_once)
        return torch.cat([self.generator(piece) for piece in pieces]).unflatten(0, latents.shape[:-1])

    def log_likelihood(self, rows: Tensor, latents: Tensor) -> Tensor:
        """Return log p(x | z) for latents (..., rows, size)."""
        means = self.means(latents)
        constant = self.log_noise.sum() + len(self.noise) * math.log(2 * math.pi) / 2
        plain = -((rows - means) / self.noise).square().sum(-1) / 2 - constant
        return plain - log_mass_inside(means, self.noise).sum(-1) if self.truncates else plain

    def conditioned(self, rows: Tensor, proposal: Distribution) -> Conditioned:
        return Conditioned(
            self.prior, proposal, lambda latents: self.log_likelihood(rows, latents), self.latents_at_once
        )

    def posterior(self, rows: Tensor) -> Target:
        """Return p(z | x) without the truncation, which only moves it a little: it serves to place proposals."""
        arrange = self.generator.arrange
        return posterior(self.generator.frozen(), arrange(rows), arrange(self.noise[None] ** -2))

    def climb(self, rows: Tensor, latents: Tensor) -> Tensor:
        """Return the most probable latents that are found from each of `latents`."""
        target, latents = self.posterior(rows), latents.clone()
        optimizer, best, highest = Adam([latents], 0, memory=0.9), latents, latents.new_tensor(-math.inf)
        for step in range(_CLIMBING_STEPS):
            height, slope = target.value_and_gradient(latents)
            best, highest = latents.where((height > highest)[:, None], best), torch.fmax(height, highest)
            optimizer.param_groups[0]["lr"] = _CLIMBING_RATE * (1 - step / _CLIMBING_STEPS) ** 2
            latents.grad = -slope
            optimizer.step()
        return best

    def curvature(self, latents: Tensor) -> Tensor:
        """Return the posterior's Gauss-Newton precision at each of `latents`, (rows, size, size)."""
        identity = torch.eye(self.n_latents).to(latents)
        # One call for each direction and side, so that a generator's held noise is the same in all.
        changes = [self.means(latents + step) - self.means(latents - step) for step in _DIFFERENCE * identity]
        slopes = torch.stack(changes, 1) / (2 * _DIFFERENCE * self.noise)
        return slopes.double() @ slopes.double().mT + identity


def log_mass_inside(means: Tensor, noise: Tensor) -> Tensor:
    """Return the log of the chance that each Gaussian lies between -1 and 1."""
    upper, lower = (1 - means.abs()) / noise, (-1 - means.abs()) / noise
    if upper.min() >= 0:
        # Nothing cancels for means inside, and erf is many times as fast.
        return (((upper / math.sqrt(2)).erf() - (lower / math.sqrt(2)).erf()) / 2).log()
    return log_ndtr(upper) + (-(log_ndtr(lower) - log_ndtr(upper)).expm1()).log()
