"""Estimates of log p(x), and how far to trust them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dpgm.errors import InputError
from dpgm.inference.conditioned import Conditioned
from dpgm.inference.weights import effective_size, importance_bound, normalised, pick, thin

_DRAWS_AT_ONCE = 32_768
_SHORTEST_TAIL = 5
_EXACT_PARTICLES = 32
_RELIABLE_SHAPE = 0.7


class Evidence(NamedTuple):
    """An importance-sampling estimate, as arrays with a value for each row.

    Attributes
    ----------
    log_likelihood
        log p(x) in nats; higher is better. It is too low on average, by less with more particles.
    standard_error
        Its sampling error. This is itself too low where `pareto_k` is high.
    effective_sample_size
        How many equally weighted particles the draws are worth.
    pareto_k
        The heaviness of the weights' tail. Above 0.7, more particles would still raise the estimate. NaN with too
        few particles to tell.
    elbo
        The evidence lower bound, from the same draws.
    """

    log_likelihood: np.ndarray
    standard_error: np.ndarray
    effective_sample_size: np.ndarray
    pareto_k: np.ndarray
    elbo: np.ndarray

    def summary(self, n_particles: int) -> dict[str, float]:
        """Return the means over the rows, the standard error of the first, and the diagnostics' medians."""
        values, is_known = self.log_likelihood, not np.isnan(self.pareto_k).all()
        error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else self.standard_error[0]
        scores = {
            "log_likelihood": values.mean(),
            "standard_error": error,
            "elbo": self.elbo.mean(),
            "effective_sample_size": np.median(self.effective_sample_size),
            "pareto_k": np.median(self.pareto_k),
            "unreliable_share": np.mean(self.pareto_k > _RELIABLE_SHAPE) if is_known else math.nan,
            "n_particles": n_particles,
        }
        return {name: float(value) for name, value in scores.items()}


@torch.no_grad()
def log_weights(model: Conditioned, n_particles: int) -> Tensor:
    """Draw (particles, batch) log-weights, a piece at a time, so that nothing larger than them is held."""
    if n_particles < 1:
        raise InputError(f"The number of particles must be at least 1, not {n_particles}.")
    size = max(1, _DRAWS_AT_ONCE // model.n_rows)
    counts = [min(size, n_particles - start) for start in range(0, n_particles, size)]
    return torch.cat([_weigh(model, model.proposal.sample((count,))) for count in counts])


def _weigh(model: Conditioned, latents: Tensor) -> Tensor:
    if model.rough_log_likelihood is None or len(latents) < 4 * _EXACT_PARTICLES:
        return model.densities(latents).log_weights()
    # A sample of the particles is scored exactly, and rescales the rest so that the mean weight stays unbiased.
    rough = model.roughly().densities(latents)
    indices, weights = thin(normalised(rough.log_weights()), _EXACT_PARTICLES)
    errors = model.likelihood(pick(latents, indices)) - pick(rough.likelihood, indices)
    return rough.log_weights() + (weights.log() + errors).logsumexp(0)


def importance_sample(models: Conditioned | Iterable[Conditioned], n_particles: int = 1000) -> Evidence:
    """Estimate log p(x) for each row of a model, or of several in turn, with draws from its proposal."""
    models = [models] if isinstance(models, Conditioned) else models
    return summarise(log_weights(model, n_particles) for model in models)


def summarise(batches: Iterable[Tensor]) -> Evidence:
    """Return what the log-weights (particles, rows) of each batch say about its rows."""
    parts = []
    for batch in batches:
        logs, n_particles = batch.cpu().double(), len(batch)
        size = effective_size(normalised(logs))
        # By the delta method, the error of a logarithm is the relative error of the mean weight.
        error = ((n_particles / size - 1).clamp(min=0) / (n_particles - 1)).sqrt()
        parts.append(torch.stack([importance_bound(logs), error, size, pareto_shape(logs), logs.mean(0)]))
    return Evidence(*torch.cat(parts, dim=1).numpy())


def pareto_shape(logs: Tensor) -> Tensor:
    """Fit a generalised Pareto distribution to each row's largest weights, and return its shape k.

    The tail's length and the weak prior at 0.5 follow Vehtari et al. (2024), and the fit Zhang and Stephens (2009).
    """
    n_tail = int(min(len(logs) / 5, 3 * math.sqrt(len(logs))))
    if n_tail < _SHORTEST_TAIL:
        return torch.full_like(logs[0], math.nan)
    largest = logs.topk(n_tail + 1, dim=0).values
    weights = (largest - largest[0]).clamp(min=-600).exp().flip(0)
    excess = (weights[1:] - weights[0]).clamp(min=1e-280)

    n_grid = 30 + int(math.sqrt(n_tail))
    offsets = 1 - (n_grid / (torch.arange(n_grid, dtype=logs.dtype) + 0.5)).sqrt()
    rates = 1 / excess[-1] + offsets[:, None] / (3 * excess[int(n_tail / 4 + 0.5) - 1])
    shapes = torch.log1p(-rates[:, None] * excess).mean(1)
    profile = (n_tail * ((-rates / shapes).log() - shapes - 1)).nan_to_num(nan=-math.inf)
    shape = torch.log1p(-(profile.softmax(0) * rates).sum(0) * excess).mean(0)
    # Weights that differ by rounding alone come from an exact proposal, and have no tail.
    return ((n_tail * shape + 5) / (n_tail + 10)).masked_fill(weights[0] > 0.999, -math.inf)
