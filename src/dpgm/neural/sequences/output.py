"""The output layer, which is most of the cost: the exact softmax of `states @ weight.T + bias` at the words seen.

A row's topics give it one bias for all its words. It is not copied to each word, nor the logits to each particle.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from dpgm.inference.native import as_array, suits_kernels
from dpgm.kernels.softmax import softmax_errors
from dpgm.neural.layers import product_type

# Scoring keeps this many logits at a time.
_LOGITS_AT_ONCE = 1 << 22
_ROW_MULTIPLE = 32


def row_scorer(
    states: Tensor, words: Tensor, is_scored: Tensor, weight: Tensor, is_training: bool
) -> Callable[[Tensor], Tensor]:
    """Return the function from biases (particles, rows or 1, vocabulary) to log-likelihoods (particles, rows).

    `states` is (rows, length, size). Of the `words` (rows, length), only those that are marked `is_scored` count.
    """
    needs_gradient = torch.is_grad_enabled()

    @cache
    def shared() -> tuple[Tensor, Tensor, Tensor, Tensor]:
        # Particles may be weighed without a graph before some are scored with one.
        with torch.set_grad_enabled(needs_gradient):
            order = is_scored.argsort(dim=1, descending=True, stable=True)[:, : int(is_scored.sum(1).max())]
            is_kept = is_scored.gather(1, order)
            kept = words.gather(1, order) * is_kept
            logits = states.take_along_dim(order[..., None], 1) @ weight.T
            logits = logits - logits.detach().amax(2, keepdim=True)
            return logits.exp(), logits.gather(2, kept[..., None]), kept, is_kept

    def score(biases: Tensor) -> Tensor:
        if len(biases) == 1 and suits_kernels(states):
            rows, places = is_scored.nonzero().T.contiguous()
            own = states.flatten(0, 1).index_select(0, rows * words.shape[1] + places)
            kind = product_type(states, is_training)
            return _Fused.apply(own, weight, biases[0].expand(len(words), -1), rows, words[rows, places], kind)[None]
        odds, chosen, kept, is_kept = shared()
        biases = (biases - biases.detach().amax(2, keepdim=True)).expand(-1, len(words), -1).permute(1, 2, 0)
        # exp(logit + bias) = exp(logit) exp(bias), so one product gives every particle's normalisers.
        totals = (odds @ biases.exp()).clamp(min=torch.finfo(odds.dtype).tiny)
        logs = chosen + biases.take_along_dim(kept[..., None], 1) - totals.log()
        return (logs * is_kept[..., None]).sum(1).T

    return score


def word_log_probabilities(features: Tensor, words: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Score `words` under softmax(features @ weight.T + bias), a few at a time and with no gradient."""
    size, found = max(1, _LOGITS_AT_ONCE // len(weight)), []
    for own, chosen in zip(features.split(size), words.split(size), strict=True):
        logits = own @ weight.T
        if suits_kernels(logits):
            found.append(_run_kernel(logits, bias[None], torch.zeros_like(chosen), chosen)[0])
        else:
            found.append((logits + bias).log_softmax(1).gather(1, chosen[:, None])[:, 0])
    return torch.cat(found)


def _run_kernel(logits: Tensor, biases: Tensor, rows: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
    """Turn `logits` into their gradient. Return the log-probabilities, and each row's sum of that gradient."""
    sums, out = biases.new_zeros(biases.shape), biases.new_empty(len(words))
    softmax_errors(*map(as_array, (logits, biases, rows, words, sums, out)))
    return out, sums


class _Fused(torch.autograd.Function):
    """The logits are overwritten by their gradient, so one array of that size is all that a step needs."""

    @staticmethod
    def forward(
        context: Any, states: Tensor, weight: Tensor, biases: Tensor, rows: Tensor, words: Tensor, kind: torch.dtype
    ) -> Tensor:
        weight = weight.to(kind)
        errors = _rounded(states, kind) @ weight.T
        logs, sums = _run_kernel(errors[: len(words)], biases, rows, words)
        context.save_for_backward(states, weight, errors, sums, rows)
        return logs.new_zeros(len(biases)).index_add_(0, rows, logs)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, errors, sums, rows = context.saved_tensors
        scales = gradient[rows, None]
        to_weight = errors.T @ _rounded(states * scales, errors.dtype)
        to_states = (errors @ weight)[: len(states)] * scales
        return to_states, to_weight.float(), sums * gradient[:, None], None, None, None


def _rounded(states: Tensor, kind: torch.dtype) -> Tensor:
    """oneDNN compiles and keeps a product for each shape, so rows of zeros make the shapes few."""
    return functional.pad(states.to(kind), (0, 0, 0, -len(states) % _ROW_MULTIPLE))
