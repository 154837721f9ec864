"""Exponential families as likelihoods: each turns a decoder's unconstrained outputs into a distribution of rows."""

import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, distributions, nn
from torch.distributions import Distribution, Independent
from torch.nn.functional import logsigmoid, one_hot

from dpgm.inference.native import as_array, suits_kernels

MAX_CLASSES = 1000

_LEAST_SCALE = 1e-3
# Adam moves every weight by about the learning rate, too slowly for a logarithm that has several units to go.
LOG_PACE = 10.0
_LARGEST_LOG = 60.0
# The features and the logits from which a kernel repays its loading.
_LEAST_FUSED = (64, 100_000)


class Family(nn.Module):
    """A likelihood for rows of `n_features` numbers. A decoder gives `n_outputs` numbers, feature by feature."""

    support: ClassVar[str]
    outputs_per_feature = 1

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.n_features = n_features

    @property
    def n_outputs(self) -> int:
        return self.n_features * self.outputs_per_feature

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Return whether each of `values` (rows x features) lies in the support."""
        return np.isfinite(values)

    def distribution(self, outputs: Tensor) -> Distribution:
        """Map outputs (..., n_outputs) to a distribution whose events are rows."""
        raise NotImplementedError

    def start(self, rows: Tensor) -> Tensor:
        """Return outputs that suit `rows` as a whole, as a decoder's first bias. Set any weights of the family."""
        raise NotImplementedError

    def statistics(self, rows: Tensor) -> Tensor:
        """Return `rows` in the form in which an encoder reads them best."""
        return rows

    def log_prob(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """Map outputs (particles, batch, n_outputs) and rows (batch, n_features) to (particles, batch)."""
        # Large counts and concentrations make huge terms that nearly cancel.
        return self.distribution(outputs.double()).log_prob(rows.double()).to(outputs.dtype)

    def mean(self, outputs: Tensor) -> Tensor:
        return self.distribution(outputs).mean

    def sample(self, outputs: Tensor) -> Tensor:
        return self.distribution(outputs).sample().to(outputs.dtype)


class Bernoulli(Family):
    """Outputs are logits. A value between 0 and 1 is the chance of a 1, and estimators draw from it."""

    support = "numbers from 0 to 1"

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values >= 0) & (values <= 1)

    def distribution(self, outputs: Tensor) -> Distribution:
        return _of_rows(distributions.Bernoulli(logits=outputs, validate_args=False))

    def start(self, rows: Tensor) -> Tensor:
        return ((rows.sum(0) + 0.5) / (len(rows) + 1)).logit()

    def log_prob(self, outputs: Tensor, rows: Tensor) -> Tensor:
        # Turning the logits of the zeros around leaves one term a feature, and no large terms to cancel.
        signs = 2 * rows - 1
        is_large = self.n_features >= _LEAST_FUSED[0] and outputs.numel() >= _LEAST_FUSED[1]
        is_plain = outputs.dtype in (torch.float32, torch.bfloat16) and not outputs.requires_grad
        if not (is_large and is_plain and suits_kernels(signs) and outputs.shape[-2:] == signs.shape):
            return logsigmoid(outputs * signs).sum(-1)
        from dpgm.kernels.coins import log_likelihoods

        found = signs.new_empty(outputs.shape[:-1])
        log_likelihoods(as_array(outputs.flatten(0, -2)), as_array(signs), found.view(-1).numpy())
        return found


class Gaussian(Family):
    """Outputs are means. The scale is learned: one for each feature, or one for all if it is `shared`."""

    support = "finite numbers"
    unit: Tensor

    def __init__(self, n_features: int, *, shared: bool = False) -> None:
        super().__init__(n_features)
        self.log_scale = nn.Parameter(torch.zeros(1 if shared else n_features))
        self.register_buffer("unit", torch.ones_like(self.log_scale))

    @property
    def scale(self) -> Tensor:
        return self.unit * (_LEAST_SCALE + (LOG_PACE * self.log_scale).exp() / 2)

    def set_scale(self, scale: Tensor) -> None:
        self.log_scale.data.copy_((2 * (scale / self.unit - _LEAST_SCALE)).log() / LOG_PACE)

    def distribution(self, outputs: Tensor) -> Distribution:
        return _of_rows(distributions.Normal(outputs, self.scale, validate_args=False))

    def start(self, rows: Tensor) -> Tensor:
        variances = rows.var(0, correction=0)
        typical = variances.mean() if variances.any() else torch.ones(())
        self.unit.copy_((typical if len(self.unit) == 1 else variances.where(variances > 0, typical)).sqrt())
        return rows.mean(0)

    def log_prob(self, outputs: Tensor, rows: Tensor) -> Tensor:
        scale = self.scale.expand(self.n_features)
        normaliser = scale.log().sum() + self.n_features * math.log(2 * math.pi) / 2
        return (outputs - rows).square() @ (-0.5 / scale.square()) - normaliser


class Poisson(Family):
    """Outputs are logarithms of rates."""

    support = "whole numbers from 0"

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values >= 0) & (values == np.floor(values))

    def distribution(self, outputs: Tensor) -> Distribution:
        return _of_rows(distributions.Poisson(_positive(outputs), validate_args=False))

    def start(self, rows: Tensor) -> Tensor:
        return (rows.mean(0) + 0.5 / len(rows)).log()

    def statistics(self, rows: Tensor) -> Tensor:
        return rows.log1p()


class Categorical(Family):
    """Each feature is a class number, and has `n_classes` logits."""

    support = "class numbers from 0 to the largest seen in the fit"

    def __init__(self, n_features: int, n_classes: int = MAX_CLASSES) -> None:
        super().__init__(n_features)
        self.outputs_per_feature = n_classes

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values >= 0) & (values < self.outputs_per_feature) & (values == np.floor(values))

    def distribution(self, outputs: Tensor) -> Distribution:
        logits = outputs.unflatten(-1, (self.n_features, -1))
        return _of_rows(distributions.Categorical(logits=logits, validate_args=False))

    def start(self, rows: Tensor) -> Tensor:
        return ((self.statistics(rows).sum(0) + 0.5) / len(rows)).log()

    def statistics(self, rows: Tensor) -> Tensor:
        return one_hot(rows.long(), self.outputs_per_feature).flatten(-2).to(rows.dtype)

    def log_prob(self, outputs: Tensor, rows: Tensor) -> Tensor:
        return self.distribution(outputs).log_prob(rows)

    def mean(self, outputs: Tensor) -> Tensor:
        """Classes have no mean, so this is the most probable one."""
        return self.distribution(outputs).mode.to(outputs.dtype)


class OneHot(Family):
    """The categorical family for rows that mark one class each. Outputs are logits."""

    support = "rows with a single 1 among zeros, as in the fit"

    def holds(self, values: np.ndarray) -> np.ndarray:
        return ((values == 0) | (values == 1)) & (values.sum(axis=1, keepdims=True) == 1)

    def distribution(self, outputs: Tensor) -> Distribution:
        return distributions.OneHotCategorical(logits=outputs, validate_args=False)

    def start(self, rows: Tensor) -> Tensor:
        return ((rows.sum(0) + 0.5) / len(rows)).log()


class Gamma(Family):
    """Each feature has two outputs: the logarithms of its shape and of its mean."""

    support = "numbers above 0"
    outputs_per_feature = 2

    def holds(self, values: np.ndarray) -> np.ndarray:
        return values > 0

    def distribution(self, outputs: Tensor) -> Distribution:
        shape, mean = _positive(outputs).unflatten(-1, (-1, 2)).unbind(-1)
        return _of_rows(distributions.Gamma(shape, shape / mean, validate_args=False))

    def start(self, rows: Tensor) -> Tensor:
        mean = rows.mean(0)
        shape = 1 / ((rows / mean).var(0, correction=0) + _LEAST_SCALE**2)
        return torch.stack([shape, mean], -1).log().flatten()

    def statistics(self, rows: Tensor) -> Tensor:
        return rows.log()


class Dirichlet(Family):
    """Outputs are logarithms of concentrations."""

    support = "rows of numbers above 0 that sum to 1"

    def holds(self, values: np.ndarray) -> np.ndarray:
        # Shares that were rounded for a table are a little off.
        return (values > 0) & (np.abs(values.sum(axis=1, keepdims=True) - 1) < 0.02)

    def distribution(self, outputs: Tensor) -> Distribution:
        return distributions.Dirichlet(_positive(outputs), validate_args=False)

    def start(self, rows: Tensor) -> Tensor:
        mean = rows.mean(0)
        total = (mean * (1 - mean)).sum() / (rows.var(0, correction=0).sum() + _LEAST_SCALE**2) - 1
        return (mean * total.clamp(min=0.1)).log()

    def statistics(self, rows: Tensor) -> Tensor:
        return rows.log()

    def log_prob(self, outputs: Tensor, rows: Tensor) -> Tensor:
        # Off the simplex, the density would grow without bound with the concentration.
        return super().log_prob(outputs, rows.double() / rows.double().sum(-1, keepdim=True))


def _of_rows(features: Distribution) -> Distribution:
    return Independent(features, 1, validate_args=False)


def _positive(outputs: Tensor) -> Tensor:
    return outputs.clamp(-_LARGEST_LOG, _LARGEST_LOG).exp()
