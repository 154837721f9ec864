"""Importance weights. Particles run along the first dimension, and rows along the second."""

import math

import torch
from torch import Tensor

from dpgm.inference import sharing


def importance_bound(log_weights: Tensor) -> Tensor:
    """Estimate a lower bound on log p(x) (Burda et al., 2015). Maps (particles, batch) to (batch,)."""
    return log_weights.logsumexp(0) - math.log(len(log_weights))


def renyi_bound(log_weights: Tensor, alpha: float) -> Tensor:
    """Estimate the Renyi bound (Li and Turner, 2016). It lies below log p(x) on average only for alpha >= 0."""
    if alpha == 1:
        return log_weights.mean(0)
    if math.isinf(alpha):
        return log_weights.amin(0) if alpha > 0 else log_weights.amax(0)
    return importance_bound((1 - alpha) * log_weights) / (1 - alpha)


def normalised(log_weights: Tensor, alpha: float = 0.0) -> Tensor:
    """Return each particle's share in the gradient of the Renyi bound. For alpha = 0, its self-normalised weight."""
    log_weights = log_weights.detach()
    if math.isinf(alpha):
        is_extreme = (log_weights == renyi_bound(log_weights, alpha)).to(log_weights.dtype)
        return is_extreme / is_extreme.sum(0)
    return ((1 - alpha) * log_weights).softmax(0)


def effective_size(weights: Tensor) -> Tensor:
    """Return the number of equally weighted particles that each row's normalised weights are worth."""
    return 1 / weights.square().sum(0)


def thin(weights: Tensor, n_kept: int) -> tuple[Tensor, Tensor]:
    """Choose `n_kept` particles of each row, and new weights under which any weighted sum keeps its expectation.

    Heavy particles are kept as they are, and the rest are resampled systematically, so that none comes twice and
    the weights still sum to 1 (Fearnhead and Clifford, 2003). Returns indices and weights, both (n_kept, batch).
    """
    precise = weights.T.double().contiguous() + 1e-12
    heaviest = precise.topk(n_kept).values
    tails = precise.sum(1, keepdim=True) - heaviest.cumsum(1) + heaviest
    places = torch.arange(n_kept, device=weights.device)
    # The factor at which the chances of being kept, capped at 1, sum to n_kept.
    factor = ((n_kept - places) / tails).amax(1, keepdim=True)
    edges = (precise * factor).clamp_(max=1).cumsum(1)
    indices = torch.searchsorted(edges, places + sharing.uniform(factor.shape, factor)).clamp_(max=len(weights) - 1)
    return indices.T, torch.maximum(precise.gather(1, indices), 1 / factor).T.to(weights.dtype)


def pick(values: Tensor, indices: Tensor) -> Tensor:
    """Take from `values` (particles, batch, ...) the particles that `thin` chose."""
    return values[indices, torch.arange(indices.shape[1], device=indices.device)]
