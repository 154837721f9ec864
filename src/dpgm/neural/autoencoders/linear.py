"""What is particular to a linear decoder: a posterior over its loadings, and a start in closed form."""

import warnings
from collections.abc import Callable

import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn
from torch.nn import functional

from dpgm.inference.families import Family, Gaussian
from dpgm.neural.autoencoders.mlp import MLPDecoder, MLPEncoder
from dpgm.neural.autoencoders.parts import Shape

_ROUNDS = 30
_LEAST_NOISE = 0.01


class BayesianLoadings(MLPDecoder):
    """A linear decoder with a standard normal prior on each loading, and a mean-field Gaussian posterior.

    Training draws one set of loadings for a whole batch. Everything else uses their posterior mean.
    """

    _FIRST_LOG_SCALE = -3.0

    def __init__(self, family: Family, shape: Shape) -> None:
        super().__init__(family, shape._replace(n_layers=0))
        self.log_scale = nn.Parameter(torch.full_like(self.network.output_layer.weight, self._FIRST_LOG_SCALE))

    def fast_weights(self) -> list[nn.Parameter]:
        return super().fast_weights() or [self.log_scale]

    def global_kl(self) -> Tensor:
        second_moments = self.network.output_layer.weight.square() + (2 * self.log_scale).exp()
        return ((second_moments - 1) / 2 - self.log_scale).sum()

    def _drawn_network(self) -> Callable[[Tensor], Tensor]:
        if not self.training:
            return self.network
        layer = self.network.output_layer
        loadings = layer.weight + self.log_scale.exp() * torch.randn_like(self.log_scale)
        return lambda latents: functional.linear(latents, loadings, layer.bias)


def start_from_factors(encoder: nn.Module | None, decoder: MLPDecoder, batch: Tensor) -> None:
    """Give a linear-Gaussian model the factor analysis of `batch`, and a linear encoder its exact posterior.

    From a random start, gradients take thousands of steps to share the variance between the latents and the noise.
    """
    rows, family, layer = batch.flatten(1), decoder.family, decoder.network.output_layer
    if not isinstance(family, Gaussian) or min(rows.shape) < layer.in_features or not rows.var(0).any():
        return
    from sklearn.decomposition import FactorAnalysis  # It takes half a second to import.

    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        factors = FactorAnalysis(layer.in_features, max_iter=_ROUNDS, random_state=0).fit(rows.cpu().double().numpy())
    noise = torch.from_numpy(factors.noise_variance_).to(rows)
    family.set_scale((noise.mean() if len(family.unit) == 1 else noise).clamp(min=_LEAST_NOISE).sqrt())
    layer.weight.copy_(torch.from_numpy(factors.components_.T))
    if isinstance(encoder, MLPEncoder) and len(encoder.network.layers) == 1:
        scaled, size = layer.weight.T / family.scale.square(), layer.in_features
        precision = scaled @ layer.weight + torch.eye(size).to(rows)
        head = encoder.network.output_layer
        head.weight.zero_()[:size] = torch.linalg.solve(precision, scaled) * encoder.spread
        head.bias.zero_()[size : 2 * size] = -precision.diagonal().log()
