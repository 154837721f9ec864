"""The large dense products of a topic network. On the CPU they run in blocks, through NumPy's BLAS."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from dpgm.inference.native import as_array, suits_kernels
from dpgm.neural.topics.bags import beside
from dpgm.neural.topics.threads import each
from dpgm.parallel import slices

# A block of words, with its logits, stays in a core's cache.
_WORD_BLOCK = 1024
_MOST_UNITS = 400
# Below this many weights, a product is quicker than handing it to a thread.
_LEAST_WEIGHTS = 100_000
# A word this far below a block's likeliest counts for nothing in float32. Clamping there avoids denormal numbers.
_LEAST_LOGIT = -50


class Linear(nn.Linear):
    """`nn.Linear` for a batch of rows, on the pool's threads."""

    def forward(self, input: Tensor) -> Tensor:
        if suits_kernels(input) and self.weight.numel() >= _LEAST_WEIGHTS:
            return _Product.apply(input, self.weight) + self.bias
        return super().forward(input)


def word_logits(
    vectors: Tensor, word_vectors: Tensor, words: np.ndarray | None, bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return what a softmax over all words needs to give the probabilities of some.

    The logits are `word_vectors @ vectors.T + bias`, with a row for each word and a column for each of `vectors`.
    Returns their rows `words`, which must be distinct and in order, and the log-sum-exp of each whole column.
    None stands for all words.
    """
    if words is not None and suits_kernels(vectors):
        return _WordLogits.apply(vectors, word_vectors, bias, words, torch.is_grad_enabled())
    logits = word_vectors @ vectors.T if bias is None else torch.addmm(bias[:, None], word_vectors, vectors.T)
    return logits if words is None else logits[beside(logits, words)], logits.logsumexp(0)


def _even_slices(length: int, most: int) -> list[slice]:
    return list(slices(length, -(-length // -(-length // most))))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        left, right, out = as_array(rows), as_array(weight), np.empty((len(rows), len(weight)), np.float32)
        each(lambda units: np.matmul(left, right[units].T, out=out[:, units]), _even_slices(len(right), _MOST_UNITS))
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        rows, weight = map(as_array, context.saved_tensors)
        pairs = (as_array(gradient), weight), (as_array(gradient).T, rows)
        return tuple(map(torch.from_numpy, each(lambda pair: pair[0] @ pair[1], pairs)))


class _WordLogits(torch.autograd.Function):
    """Each block is normalised by its own largest logit, and the blocks are reconciled at the end."""

    @staticmethod
    def forward(
        context: Any, vectors: Tensor, word_vectors: Tensor, bias: Tensor | None, words: np.ndarray, needs_graph: bool
    ) -> tuple[Tensor, Tensor]:
        columns, rows = as_array(vectors.T), as_array(word_vectors)
        offsets = None if bias is None else as_array(bias)[:, None]
        blocks = _even_slices(len(rows), _WORD_BLOCK)
        blocks_words = [slice(*words.searchsorted([block.start, block.stop])) for block in blocks]
        chosen = np.empty((len(words), len(vectors)), np.float32)

        @np.errstate(all="ignore")  # The learner reports what is not finite.
        def exponentiate(number: int) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
            block, among = blocks[number], blocks_words[number]
            logits = rows[block] @ columns
            if offsets is not None:
                logits += offsets[block]
            chosen[among] = logits[words[among] - block.start]
            largest = logits.max(axis=0)
            logits -= largest
            powers = np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
            log_sums = np.log(np.ones(len(powers), np.float32) @ powers) + largest
            return powers if needs_graph else None, largest, log_sums

        powers, largest, log_sums = zip(*each(exponentiate, range(len(blocks))), strict=True)
        normalisers = torch.from_numpy(np.stack(log_sums)).logsumexp(0)
        context.save_for_backward(vectors, word_vectors)
        context.parts = words, blocks, blocks_words, powers
        context.scales = (torch.from_numpy(np.stack(largest)) - normalisers).clamp(min=_LEAST_LOGIT / 2).exp()
        return torch.from_numpy(chosen), normalisers

    @staticmethod
    @once_differentiable
    def backward(context: Any, to_chosen: Tensor, to_normalisers: Tensor) -> tuple[Tensor | None, ...]:
        vectors, rows = map(as_array, context.saved_tensors)
        words, blocks, blocks_words, powers = context.parts
        scales, chosen = as_array(context.scales * to_normalisers), as_array(to_chosen)
        to_rows = np.empty_like(rows) if context.needs_input_grad[1] else None
        to_bias = np.empty(len(rows), np.float32) if context.needs_input_grad[2] else None

        @np.errstate(all="ignore")
        def differentiate(number: int) -> np.ndarray:
            block, among = blocks[number], blocks_words[number]
            to_logits = powers[number] * scales[number]
            to_logits[words[among] - block.start] += chosen[among]
            if to_rows is not None:
                np.matmul(to_logits, vectors, out=to_rows[block])
            if to_bias is not None:
                to_bias[block] = to_logits @ np.ones(len(vectors), np.float32)
            return to_logits.T @ rows[block]

        to_vectors = torch.from_numpy(np.stack(each(differentiate, range(len(blocks))))).sum(0)
        to_words = (None if part is None else torch.from_numpy(part) for part in (to_rows, to_bias))
        return to_vectors, *to_words, None, None
