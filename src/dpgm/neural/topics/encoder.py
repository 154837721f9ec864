"""The network from a document's words to a Gaussian over its latents."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal

from dpgm.inference.adam import Adam
from dpgm.neural.topics.bags import AnyBags
from dpgm.neural.topics.first_layer import BagLayer, RowOptimizer
from dpgm.neural.topics.products import Linear

# Beyond these, a variance or its inverse overflows the KL.
_LOG_VARIANCE_RANGE = (-20.0, 10.0)
# Batch normalisation keeps the posteriors of short documents apart only if their spread cannot hide below this.
_NORM_EPSILON = 1e-10


class Encoder(nn.Module):
    """ReLU layers on the normalised counts, and on `n_context` more inputs, that end in a mean and a log-variance.

    `dropout` acts on the last hidden layer, and `batch_norm`, with a learned shift and no scale, on the output.
    """

    def __init__(
        self,
        n_words: int,
        hidden_sizes: Sequence[int],
        n_latents: int,
        *,
        sparse_updates: bool,
        n_context: int = 0,
        dropout: float = 0.0,
        batch_norm: bool = False,
    ) -> None:
        super().__init__()
        self.first = BagLayer(n_words, hidden_sizes[0], sparse_updates=sparse_updates)
        self.context = nn.Linear(n_context, hidden_sizes[0], bias=False) if n_context else None
        self.hidden = nn.ModuleList(Linear(*sizes) for sizes in pairwise(hidden_sizes))
        self.dropout = nn.Dropout(dropout)
        self.head = Linear(hidden_sizes[-1], 2 * n_latents)
        self.norm = nn.BatchNorm1d(2 * n_latents, _NORM_EPSILON, affine=False) if batch_norm else None
        self.shift = nn.Parameter(torch.zeros(2 * n_latents)) if batch_norm else None

    def forward(self, bags: AnyBags, context: Tensor | None = None) -> Normal:
        units = self.first(bags)
        if self.context is not None:
            units = units + self.context(context)
        for layer in self.hidden:
            units = layer(units.relu())
        out = self.head(self.dropout(units.relu()))
        if self.norm is not None:
            # One row has no spread of its own.
            out = self.norm.train(self.training and len(out) > 1)(out) + self.shift
        mean, log_variance = out.chunk(2, dim=1)
        return Normal(mean, (log_variance.clamp(*_LOG_VARIANCE_RANGE) / 2).exp(), validate_args=False)

    def optimizers(self, learning_rate: float, weight_decay: float, first_factor: float = 1.0) -> list[Any]:
        """Return what trains the encoder. The first layer's weights learn `first_factor` times as fast."""
        first, first_rate = self.first.weight, first_factor * learning_rate
        others = [weights for weights in self.parameters() if weights is not first]
        optimizer = Adam(others, learning_rate, weight_decay=weight_decay)
        if self.first.sparse_updates:
            return [optimizer, RowOptimizer(self.first, first_rate, weight_decay)]
        return [optimizer, Adam([first], first_rate, weight_decay=weight_decay)]

    @torch.no_grad()
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each layer's weights (inputs x outputs) and bias, with the batch normalisation folded in."""
        weight, bias = self.head.weight.T, self.head.bias.data
        if self.norm is not None:
            statistics: Any = self.norm
            scale = (statistics.running_var + self.norm.eps).rsqrt()
            weight, bias = weight * scale, (bias - statistics.running_mean) * scale + self.shift
        hidden: Any = self.hidden
        pairs: list[tuple[Tensor, Tensor]] = [(self.first.weight[:, : self.first.n_units], self.first.bias)]
        pairs += [*((layer.weight.T, layer.bias) for layer in hidden), (weight, bias)]
        return [(np.ascontiguousarray(weight.numpy(force=True)), bias.numpy(force=True)) for weight, bias in pairs]
