"""Families of proposals. Each turns a row of unconstrained parameters into a distribution of `size` latents."""

import math
from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor, nn
from torch.distributions import Bernoulli, Distribution, Independent, MultivariateNormal, Normal

from dpgm.errors import InputError
from dpgm.inference import sharing
from dpgm.inference.rules import match_moments

_FLOW_LAYERS, _FLOW_UNITS, _FLOW_CONTEXT = 4, 64, 16
_WILD_UNITS, _WILD_CONTEXT, _DRAWS_FOR_MOMENTS = 64, 16, 256
_DRAWS_FOR_A_MEAN = 1024
_MOST_LOG_VARIANCE = 30.0


class _Gaussians(Independent):
    def log_prob(self, value: Tensor) -> Tensor:
        """As torch's, with half the passes over the particles."""
        mean, scale = self.base_dist.loc, self.base_dist.scale
        standard, constant = (value - mean) / scale, scale.shape[-1] * math.log(2 * math.pi) / 2
        return torch.sub(-constant - scale.log().sum(-1), (standard * standard).sum(-1), alpha=0.5)


def gaussian(mean: Tensor, log_variance: Tensor) -> Distribution:
    """Return the diagonal Gaussians whose events are the last dimension."""
    return _Gaussians(Normal(mean, (log_variance / 2).exp(), validate_args=False), 1, validate_args=False)


def mean_of(proposal: Distribution) -> Tensor:
    """Return the proposal's mean, from draws if it does not know it."""
    try:
        return proposal.mean
    except NotImplementedError:
        return proposal.sample((_DRAWS_FOR_A_MEAN,)).float().mean(0)


def fixed_noise(*shape: int, like: Tensor) -> Tensor:
    """Return the same standard normal numbers on every call."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(like)


class Diagonal(nn.Module):
    """A Gaussian: the means, and then the logarithms of the variances. All zeros give the standard normal."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.n_parameters = size, 2 * size

    def forward(self, parameters: Tensor) -> Distribution:
        return gaussian(*parameters.chunk(2, -1))

    def draw(self, parameters: Tensor, noise: Tensor) -> Tensor:
        """Turn standard normal `noise` (particles, batch or 1, size) into draws."""
        mean, log_variance = parameters.chunk(2, -1)
        return mean + (log_variance / 2).exp() * noise

    def tractable(self, parameters: Tensor) -> Distribution:
        """Return the proposal, or if it has no density the nearest that has one."""
        return self(parameters)

    def bounded(self, parameters: Tensor) -> Tensor:
        """Keep the variances finite and above zero. An encoder's are not, for a row far beyond all it has seen."""
        mean, log_variance, rest = parameters.tensor_split([self.size, 2 * self.size], -1)
        return torch.cat([mean, log_variance.clamp(-_MOST_LOG_VARIANCE, _MOST_LOG_VARIANCE), rest], -1)

    def prior(self, like: Tensor) -> Distribution:
        zeros = like.new_zeros(self.size)
        return gaussian(zeros, zeros)


class Full(Diagonal):
    """A Gaussian with any covariance. After the diagonal's parameters come those below the Cholesky factor's."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.n_parameters += size * (size - 1) // 2

    def forward(self, parameters: Tensor) -> Distribution:
        return MultivariateNormal(parameters[..., : self.size], scale_tril=self._root(parameters), validate_args=False)

    def draw(self, parameters: Tensor, noise: Tensor) -> Tensor:
        return parameters[..., : self.size] + torch.einsum("bij,kbj->kbi", self._root(parameters), noise)

    def _root(self, parameters: Tensor) -> Tensor:
        # Rows are scaled as wholes, so that a step in a correlation suits a posterior of any width.
        root = parameters.new_ones(*parameters.shape[:-1], self.size).diag_embed()
        rows, columns = torch.tril_indices(self.size, self.size, -1, device=parameters.device)
        root[..., rows, columns] = parameters[..., 2 * self.size :] / math.sqrt(self.size)
        return (parameters[..., self.size : 2 * self.size, None] / 2).exp() * root


class Flow(Diagonal):
    """Affine couplings, then the diagonal's shift and scale. The remaining parameters condition the couplings."""

    def __init__(self, size: int) -> None:
        if not find_spec("zuko"):
            raise InputError("A flow needs zuko. Install it with: pip install zuko")
        # Importing zuko switches off the checks of every distribution in the process.
        was_checking = Distribution._validate_args
        from zuko.flows import NICE

        Distribution.set_default_validate_args(was_checking)
        super().__init__(size)
        self.n_parameters += _FLOW_CONTEXT
        flow = NICE(size, _FLOW_CONTEXT, transforms=_FLOW_LAYERS, hidden_features=[_FLOW_UNITS], activation=nn.Tanh)
        self.couplings = flow.transform
        for coupling in self.couplings.transforms:
            for weights in coupling.hyper[-1].parameters():
                nn.init.zeros_(weights)

    def forward(self, parameters: Tensor) -> Distribution:
        return _FlowDistribution(self, parameters)

    def draw(self, parameters: Tensor, noise: Tensor) -> Tensor:
        own, context = parameters.split([2 * self.size, _FLOW_CONTEXT], -1)
        noise = noise.expand(*noise.shape[:-2], len(parameters), self.size)
        return super().draw(own, self.couplings(context).inv(noise))

    def log_prob(self, parameters: Tensor, latents: Tensor) -> Tensor:
        mean, log_variance, context = parameters.split([self.size, self.size, _FLOW_CONTEXT], -1)
        noise, log_jacobian = self.couplings(context).call_and_ladj((latents - mean) * (-log_variance / 2).exp())
        return self.prior(noise).log_prob(noise) + log_jacobian - log_variance.sum(-1) / 2


class Wild(Diagonal):
    """A sampler with no density: a network reshapes the noise before the diagonal's shift and scale.

    The remaining parameters condition the network. It need not be invertible, so only SVGD can train it.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.n_parameters += _WILD_CONTEXT
        self.reader, self.context = nn.Linear(size, _WILD_UNITS), nn.Linear(_WILD_CONTEXT, _WILD_UNITS, bias=False)
        layers = nn.Linear(_WILD_UNITS, _WILD_UNITS), nn.Linear(_WILD_UNITS, size, bias=False)
        nn.init.zeros_(layers[1].weight)
        self.writer = nn.Sequential(nn.SiLU(), layers[0], nn.SiLU(), layers[1])

    def forward(self, parameters: Tensor) -> Distribution:
        return _Sampler(self, parameters)

    def draw(self, parameters: Tensor, noise: Tensor) -> Tensor:
        own, context = parameters.split([2 * self.size, _WILD_CONTEXT], -1)
        return super().draw(own, noise + self.writer(self.reader(noise) + self.context(context)))

    @torch.no_grad()
    def tractable(self, parameters: Tensor) -> Distribution:
        """Return the Gaussian with the moments of the draws from fixed noise."""
        noise = fixed_noise(max(_DRAWS_FOR_MOMENTS // 2, 2 * self.size), self.size, like=parameters)
        # With noise whose own moments are exact, so are those of a sampler that is linear.
        noise = torch.linalg.qr(noise).Q * math.sqrt(len(noise))
        draws = self.draw(parameters, torch.cat([noise, -noise])[:, None])
        return match_moments(draws, draws.new_full(draws.shape[:2], 1 / len(draws)), "weighted")


class Binary(Diagonal):
    """Independent coins, given by their logits, under a prior of fair ones."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.n_parameters = size

    def forward(self, parameters: Tensor) -> Distribution:
        return Independent(Bernoulli(logits=parameters, validate_args=False), 1, validate_args=False)

    def draw(self, parameters: Tensor, noise: Tensor) -> Tensor:
        raise InputError("Refinement follows the gradient of the draws, and binary latents have none.")

    def prior(self, like: Tensor) -> Distribution:
        return self(like.new_zeros(self.size))


PROPOSALS: dict[str, Callable[[int], Diagonal]] = {
    "diagonal": Diagonal,
    "full": Full,
    "flow": Flow,
    "binary": Binary,
    "wild": Wild,
}


class _Sampler(Distribution):
    has_rsample = True

    def __init__(self, family: Diagonal, parameters: Tensor) -> None:
        super().__init__(parameters.shape[:-1], torch.Size([family.size]), validate_args=False)
        self.family, self.parameters = family, parameters

    def rsample(self, sample_shape: torch.Size | list[int] | tuple[int, ...] = ()) -> Tensor:
        noise = sharing.normal(self._extended_shape(sample_shape), self.parameters, row_axis=len(sample_shape))
        return self.family.draw(self.parameters, noise)

    @property
    def mean(self) -> Tensor:
        """Estimated from the same noise for every row, so that it varies only as the rows do."""
        noise = fixed_noise(64, 1, self.family.size, like=self.parameters)
        return self.family.draw(self.parameters, torch.cat([noise, -noise])).mean(0)


class _FlowDistribution(_Sampler):
    family: Flow

    def log_prob(self, value: Tensor) -> Tensor:
        return self.family.log_prob(self.parameters, value)
