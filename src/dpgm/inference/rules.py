"""Learning rules. Each turns a model that has seen a batch into losses, and knows nothing else about it.

`n_backward` makes a weighted rule cheaper. All particles are weighed without a graph, and the gradient goes through
that many of them, resampled so that its expectation is unchanged. The likelihood must then give the same value
twice, so it may hold no dropout or batch normalisation. If the model has a rough likelihood, that gives the weights.
"""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.distributions import Distribution, MultivariateNormal

from dpgm.errors import InputError
from dpgm.inference import sharing
from dpgm.inference.conditioned import Conditioned, Densities, Losses
from dpgm.inference.weights import effective_size, importance_bound, normalised, pick, thin

Rule = Callable[..., Losses]
Covariance = Literal["shrunk", "weighted", "unweighted"]

_JITTER = 1e-6
# Dimensions for each unit of log(particles).
_SAFE_SIZE, _UNSAFE_SIZE = 6, 10


def elbo(model: Conditioned, n_particles: int = 1, *, kl_weight: float = 1.0) -> Losses:
    """Ascend the evidence lower bound by reparameterised gradients (Kingma and Welling, 2014).

    The KL is exact where torch knows it. Elsewhere it is sampled, with the path derivative of Roeder et al. (2017).
    """
    kl = model.exact_kl()
    if kl is None:
        return renyi(model, n_particles, alpha=1, kl_weight=kl_weight)
    likelihood = model.likelihood(reparameterised(model.proposal, n_particles)).mean(0)
    loss = (kl_weight * kl - likelihood).mean()
    terms = {"KL from the proposal to the prior": kl, "log-likelihood": likelihood}
    return Losses(loss, loss, (likelihood - kl).detach(), kl.detach(), terms)


def score_function(model: Conditioned, n_particles: int = 50, *, kl_weight: float = 1.0) -> Losses:
    """Ascend the ELBO by score-function gradients, which need no reparameterisation, so latents may be discrete.

    The control variate of each particle is the mean of the others' log-weights.
    """
    require_several(n_particles, "The score-function gradient's control variate")
    densities = model.densities(sharing.draw(model.proposal, n_particles))
    signal = densities.log_weights(kl_weight).detach()
    advantage = (signal - signal.mean(0)) * (n_particles / (n_particles - 1))
    generative = -(densities.likelihood + kl_weight * densities.prior).mean()
    return _losses(generative, -(advantage * densities.proposal).mean(), densities, is_weighted=False)


def iwae(
    model: Conditioned,
    n_particles: int = 50,
    *,
    dreg: bool = True,
    kl_weight: float = 1.0,
    n_backward: int | None = None,
) -> Losses:
    """Ascend the importance-weighted bound (Burda et al., 2015).

    With `dreg`, the proposal gets the doubly reparameterised gradient (Tucker et al., 2019). It has the same mean
    as the plain one, and does not drown in noise as particles are added.
    """
    return renyi(model, n_particles, alpha=0, dreg=dreg, kl_weight=kl_weight, n_backward=n_backward)


def renyi(
    model: Conditioned,
    n_particles: int = 50,
    *,
    alpha: float = 0.5,
    dreg: bool = True,
    kl_weight: float = 1.0,
    n_backward: int | None = None,
) -> Losses:
    """Ascend the Renyi bound (Li and Turner, 2016): the ELBO at alpha = 1, IWAE at 0, and VR-max at -inf.

    `dreg` applies for alpha from 0 to 1, beyond which it adds noise. The reported bound is IWAE's (the ELBO for
    alpha = 1), since this one can exceed log p(x).
    """
    latents = reparameterised(model.proposal, n_particles)
    drawn = None
    if n_backward and _thins(n_particles, n_backward):
        with torch.no_grad():
            drawn = model.roughly().densities(latents)
        shares = normalised(drawn.log_weights(kl_weight), alpha)
        indices, weights = thin(shares, n_backward)
        latents, shares = pick(latents, indices), pick(shares, indices)
    kept = model.densities(latents)
    if drawn is None:
        drawn = kept
        weights = shares = normalised(kept.log_weights(kl_weight), alpha)

    if dreg and 0 <= alpha <= 1 and latents.requires_grad:
        # The score of the proposal is cancelled, and its expectation comes back through the latents.
        kept = kept._replace(proposal=kept.proposal - model.proposal.log_prob(latents.detach()))
        factors = 1 - kl_weight * (1 - alpha) * (1 - shares)
        factors = factors.view(*factors.shape, *[1] * (latents.dim() - 2))
        latents.register_hook(lambda gradient: None if gradient is None else gradient * factors)
    loss = _descend(weights, kept.log_weights(kl_weight))
    return _losses(loss, loss, drawn, is_weighted=alpha != 1)


def rws(model: Conditioned, n_particles: int = 50, *, n_backward: int | None = None) -> Losses:
    """Reweighted wake-sleep (Bornschein and Bengio, 2015), with the proposal trained in the wake phase.

    The model gets IWAE's gradient, and the proposal descends KL(posterior || proposal). Latents may be discrete.
    """
    require_several(n_particles, "Reweighted wake-sleep")
    latents, drawn, weights, generative = _maximisation(model, model.proposal, n_particles, n_backward)
    return _losses(generative, _descend(weights, model.proposal.log_prob(latents)), drawn)


def rem(
    model: Conditioned,
    n_particles: int = 50,
    *,
    version: Literal[1, 2] = 1,
    covariance: Covariance = "shrunk",
    n_backward: int | None = None,
) -> Losses:
    """Reweighted expectation maximisation (Dieng and Paisley, 2019), for latents that are real vectors.

    The proposal's weighted particles give a Gaussian with the posterior's moments, and fresh particles from that
    train the proposal. The model is trained on the first particles in version 1, and on the fresh ones in version 2.
    """
    require_several(n_particles, "Reweighted EM")
    if not model.proposal.has_rsample or len(model.proposal.event_shape) != 1:
        raise InputError('Reweighted EM fits a Gaussian to the latents, so they must be real vectors. Use "rws".')
    if version not in (1, 2):
        raise InputError(f"Reweighted EM has versions 1 and 2, not {version!r}.")
    weigher = model.roughly() if _thins(n_particles, n_backward) else model
    if version == 1:
        latents, drawn, weights, generative = _maximisation(model, model.proposal, n_particles, n_backward)
        fresh, _, weights = _weighed(weigher, match_moments(latents, weights, covariance), n_particles)
    else:
        latents, drawn, weights = _weighed(weigher, model.proposal, n_particles)
        matched = match_moments(latents, weights, covariance, widen=True)
        fresh, _, weights, generative = _maximisation(model, matched, n_particles, n_backward)
    return _losses(generative, _descend(weights, model.proposal.log_prob(fresh)), drawn)


def match_moments(
    latents: Tensor, weights: Tensor, covariance: Covariance = "shrunk", *, widen: bool = False
) -> MultivariateNormal:
    """Fit a Gaussian to each row's `latents` (particles, batch, size) under their normalised `weights`.

    The "weighted" covariance is the posterior's with many particles, but degenerates when a few hold all the weight.
    "shrunk" then leans on the particles' own covariance, which is the proposal's, and in many dimensions on their own
    mean too. "unweighted" is their spread about the weighted mean, as in the code released with the thesis.

    The inverse of a noisy covariance is too large on average. A model that is trained on draws from it narrows its
    posterior to match, again and again. `widen` makes up for that in the "shrunk" covariance.
    """
    n_particles, _, size = latents.shape
    mean = (weights[..., None] * latents).sum(0)

    def spread(deviations: Tensor, shares: Tensor | float) -> Tensor:
        return (deviations * shares).permute(1, 2, 0) @ deviations.transpose(0, 1)

    if covariance == "unweighted":
        matrix = spread(latents - mean, 1 / (n_particles - 1))
    elif covariance in ("weighted", "shrunk"):
        matrix = spread(latents - mean, weights[..., None])
    else:
        raise InputError(f"The covariance must be shrunk, weighted or unweighted, not {covariance!r}.")
    if covariance == "shrunk":
        own = spread(latents - latents.mean(0), 1 / (n_particles - 1))
        # Fewer particles than dimensions span only some of them, while the proposal spans all.
        own = own.lerp(own.diagonal(dim1=1, dim2=2).diag_embed(), min(1, size / n_particles))
        doubt = (size / (size + effective_size(weights)))[:, None]
        matrix = matrix.lerp(own, doubt[..., None])
        if widen:
            matrix = matrix * (1 + doubt * (1 - doubt))[..., None]
        # In many dimensions the best particle is hardly better than any, and centring on it doubles the variance
        # that the proposal is taught, again and again.
        crowding = (size / math.log(n_particles) - _SAFE_SIZE) / (_UNSAFE_SIZE - _SAFE_SIZE)
        mean = mean.lerp(latents.mean(0), doubt * min(1, max(0, crowding)))
    diagonal = matrix.diagonal(dim1=1, dim2=2)
    # The relative part outweighs the rounding of a singular matrix.
    diagonal += _JITTER + 10 * size * torch.finfo(matrix.dtype).eps * diagonal
    return MultivariateNormal(mean, scale_tril=torch.linalg.cholesky_ex(matrix).L, validate_args=False)


@torch.no_grad()
def _weighed(model: Conditioned, source: Distribution, n_particles: int) -> tuple[Tensor, Densities, Tensor]:
    latents = sharing.draw(source, n_particles)
    densities = model.densities(latents, source)
    return latents, densities, normalised(densities.log_weights())


def _maximisation(
    model: Conditioned, source: Distribution, n_particles: int, n_backward: int | None
) -> tuple[Tensor, Densities, Tensor, Tensor]:
    """Draw and weigh particles, as `_weighed` does, and add the loss of an M-step on them."""
    if n_backward and _thins(n_particles, n_backward):
        latents, densities, weights = _weighed(model.roughly(), source, n_particles)
        indices, kept_weights = thin(weights, n_backward)
        return latents, densities, weights, _descend(kept_weights, model.log_joint(pick(latents, indices)))
    latents = sharing.draw(source, n_particles)
    densities = model.densities(latents, source)
    weights = normalised(densities.log_weights())
    return latents, densities, weights, _descend(weights, densities.prior + densities.likelihood)


def _thins(n_particles: int, n_backward: int | None) -> bool:
    return n_backward is not None and n_backward < n_particles


def _descend(weights: Tensor, log_densities: Tensor) -> Tensor:
    # A particle that the model rules out has no weight, and must not turn the sum into NaN.
    return -(weights * log_densities.masked_fill(weights == 0, 0)).sum() / weights.shape[1]


def _losses(generative: Tensor, recognition: Tensor, drawn: Densities, *, is_weighted: bool = True) -> Losses:
    with torch.no_grad():
        log_weights = drawn.log_weights()
        bound = importance_bound(log_weights) if is_weighted else log_weights.mean(0)
        kl = (drawn.proposal - drawn.prior).mean(0)
    names = "proposal's log-density", "prior's log-density", "log-likelihood"
    return Losses(generative, recognition, bound, kl, dict(zip(names, drawn, strict=True)))


def reparameterised(proposal: Distribution, n_particles: int) -> Tensor:
    if not proposal.has_rsample:
        raise InputError('This rule needs the gradient of its draws, and these have none. Use "score" or "rws".')
    return sharing.draw(proposal, n_particles, reparameterised=True)


def require_several(n_particles: int, method: str) -> None:
    if n_particles < 2:
        raise InputError(f"{method} needs at least 2 particles (n_particles), not {n_particles}.")
