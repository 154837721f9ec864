"""The gradient of the entropy of x = mean(z) + noise x e, by HMC on the posterior of z."""

from typing import NamedTuple

import torch
from torch import Tensor

from dpgm.inference import sharing
from dpgm.inference.hmc import HMC
from dpgm.inference.targets import Target
from dpgm.neural.adversarial.parts import Generator, Pass

# In nats. At 0.5 the chains mix a tenth more slowly. At 2 no step size is accepted often enough, and they stop.
_MOST_ROUNDING = 0.6


class Estimate(NamedTuple):
    """Surrogates whose gradients estimate those of I(x; z) and H(x), and how the chains did. The values mean nothing.

    `mixing` is the share of the way to independence that the kept draws got from their start, averaged over the
    directions of the latents: 0 for a stuck chain, and 1 for independent draws.
    """

    information: Tensor
    entropy: Tensor
    acceptance: Tensor
    mixing: Tensor


def posterior(run: Pass, rows: Tensor, precision: Tensor) -> Target:
    """Return p(z | x) for each row, given a frozen generator, and rows and 1 / noise² in its arrangement."""

    def gradient(latents: Tensor) -> Tensor:
        means, pull = run(latents)
        return pull((rows - means).mul_(precision)).sub_(latents)

    def value_and_gradient(latents: Tensor) -> tuple[Tensor, Tensor]:
        means, pull = run(latents)
        residuals = rows - means
        force = residuals * precision
        energy = residuals.mul_(force).sum(tuple(range(1, rows.dim()))).add_(latents.square().sum(1))
        return energy.mul_(-0.5), pull(force).sub_(latents)

    return Target(value_and_gradient, gradient)


def is_rough(log_noise: Tensor, precision: torch.dtype) -> bool:
    """Say whether means that are rounded to this precision would give the log posterior too much error for HMC."""
    if precision == torch.float32:
        return False
    return bool(log_noise.detach().neg().exp().norm() * torch.finfo(precision).eps / 4 > _MOST_ROUNDING)


def estimate_entropy(
    generator: Generator, log_noise: Tensor, latents: Tensor, hmc: HMC, n_burn_in: int, n_draws: int
) -> Estimate:
    """Draw a row from each of `latents`, which come from the prior, and so start a chain at its row's posterior.

    With z' a later draw, the thesis's estimator is (x - mean(z')) / noise² times the derivative of x. Given x, z and z'
    are exchangeable, and averaging over their two orders and removing a term of mean zero leaves the gradient of
    |mean(z) - mean(z')|² / (4 noise²) for I(x; z). Its variance does not grow as 1 / noise², as the thesis's does.
    """
    with generator.held_still():
        # On small networks, autograd's bookkeeping costs as much as the arithmetic.
        with torch.inference_mode(not generator.needs_graph):
            draws, acceptance, mixing = _run_chains(generator, log_noise, latents, hmc, n_burn_in, n_draws)
        first, *later = generator.each([latents, *draws])
    information = ((torch.stack(later) - first).square().mean((0, 1)) * (-2 * log_noise).exp()).sum() / 4
    return Estimate(information, information + log_noise.sum(), acceptance, mixing)


@torch.no_grad()
def _run_chains(
    generator: Generator, log_noise: Tensor, latents: Tensor, hmc: HMC, n_burn_in: int, n_draws: int
) -> tuple[list[Tensor], Tensor, Tensor]:
    run, noise = generator.frozen(), log_noise.exp()[None]
    errors = noise * sharing.normal((len(latents), noise.shape[1]), latents)
    target = posterior(run, run(latents)[0] + generator.arrange(errors), generator.arrange(noise**-2))
    start = chains = target.at(latents)
    transitions = []
    for _ in range(n_burn_in + n_draws):
        transitions.append(hmc.step(target, chains))
        chains = transitions[-1].chains
    acceptance = torch.stack([transition.acceptance for transition in transitions]).mean(0)
    # A step size that changed between a chain's trajectories would depend on where it had been.
    hmc.adapt(acceptance)
    kept = [transition.chains for transition in transitions[n_burn_in:]]
    # By Stein's identity, for independent draws of any density this product has the mean 2 in every direction.
    products = [(start.position - end.position) * (end.gradient - start.gradient) for end in kept]
    return [end.position for end in kept], sharing.mean(acceptance), sharing.mean(torch.cat(products, 1)) / 2
