"""log p(counts | latents) for each particle and document, without the multinomial coefficient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding, embedding_bag

from dpgm.inference.native import suits_kernels
from dpgm.kernels import bags as kernels
from dpgm.kernels import lanes
from dpgm.neural.topics.bags import AnyBags, Bags, beside
from dpgm.neural.topics.products import word_logits


def embedded_topics(topic_vectors: Tensor, word_vectors: Tensor, words: np.ndarray | None) -> Tensor:
    """Return the probability of each of `words` (rows) in each topic softmax(word_vectors @ topic_vector)."""
    logits, normalisers = word_logits(topic_vectors, word_vectors, words)
    return (logits - normalisers).exp()


def mixture_log_likelihood(bags: AnyBags, proportions: Tensor, topics: Tensor) -> Tensor:
    """Score documents whose words come from a mixture of topics.

    `proportions` is (particles, batch, topics), and `topics` has a row for each of `bags.words`.
    """
    if suits_kernels(proportions):
        return _Mixture.apply(bags, proportions, topics)
    # On a GPU, these operations and their gradients add in a fixed order, as `index_add` does not.
    rows, places, starts, counts = (beside(topics, part) for part in (bags.rows, bags.places, bags.starts, bags.values))
    by_entry = embedding(rows, proportions.transpose(0, 1).flatten(1)).unflatten(1, (len(proportions), -1))
    logs = ((by_entry * embedding(places, topics)[:, None]).sum(-1) + kernels.LEAST_PROBABILITY).log()
    entries = torch.arange(len(rows), device=rows.device)
    return embedding_bag(entries, logs, starts, mode="sum", per_sample_weights=counts).T


def product_log_likelihood(bags: AnyBags, weights: Tensor, word_vectors: Tensor, bias: Tensor) -> Tensor:
    """Score documents whose words come from softmax(word_vectors @ weights + bias).

    `weights` is (particles, batch, topics). Only the normaliser needs the words that a document lacks.
    """
    words, starts, counts = (beside(bias, part) for part in (bags.columns, bags.starts, bags.values))
    table = torch.column_stack([word_vectors, bias])
    sums = embedding_bag(words, table, starts, mode="sum", per_sample_weights=counts)
    _, normalisers = word_logits(weights.flatten(0, 1), word_vectors, np.empty(0, int), bias)
    observed = (weights * sums[:, :-1]).sum(-1) + sums[:, -1]
    return observed - beside(bias, bags.lengths) * normalisers.view_as(observed)


class _Mixture(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, bags: Bags, proportions: Tensor, topics: Tensor) -> Tensor:
        dense = lanes.padded(proportions.detach().flatten(0, 1).numpy()), lanes.padded(topics.detach().numpy())
        context.arrays, context.shape = (bags.counts.indptr, bags.places, bags.counts.data, *dense), proportions.shape
        out = np.empty(len(dense[0]), np.float32)
        kernels.mixture(*context.arrays, out)
        return torch.from_numpy(out).view(proportions.shape[:2])

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        padded = [lanes.zeros(*dense.shape) for dense in context.arrays[-2:]]
        kernels.mixture_gradients(*context.arrays, gradient.contiguous().view(-1).numpy(), *padded)
        to_proportions, to_topics = (torch.from_numpy(part[:, : context.shape[-1]]) for part in padded)
        return None, to_proportions.reshape(context.shape), to_topics
