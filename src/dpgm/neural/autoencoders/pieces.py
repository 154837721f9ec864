"""Scoring a costly decoder a piece at a time, so that its graph stays within a fixed amount of memory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dpgm.neural.autoencoders.parts import Decoder, Shape

# Maps latents (particles, rows, size) to log-likelihoods (particles, rows).
Score = Callable[[Tensor], Tensor]

# A piece of this many numbers is large enough for matrix products, and mostly stays in the processor's cache.
PIECE = 24_000_000
_MOST_KEPT = 400_000_000
# A refinement step keeps its forward pass, and a backward pass of twice that size.
_GRAPHS_IN_A_STEP = 3


class Block(NamedTuple):
    """Consecutive rows of a batch.

    `size` is roughly the numbers in their graph for one particle. `prepare` does the work that no particle changes,
    and draws nothing at random, since it may be called again.
    """

    n_rows: int
    size: int
    prepare: Callable[[], Score]


class PiecewiseDecoder(Decoder):
    """Where the graph of all particles and refinement steps would be too large, each piece's is built again on use."""

    can_thin = True

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.refine_steps = shape.refine_steps

    def blocks(self, batch: Tensor) -> Sequence[Block]:
        raise NotImplementedError

    def likelihood(self, batch: Tensor) -> Score:
        blocks = self.blocks(batch)
        size = sum(block.size for block in blocks)
        prepared = [block.prepare() if size <= _MOST_KEPT else None for block in blocks]
        n_graphs = 1 + _GRAPHS_IN_A_STEP * self.refine_steps * self.training

        def log_likelihood(latents: Tensor) -> Tensor:
            is_too_large = torch.is_grad_enabled() and size * len(latents) * n_graphs > _MOST_KEPT
            values = []
            for block, ready, own in zip(blocks, prepared, latents.split([b.n_rows for b in blocks], 1), strict=True):
                score = partial(self._recomputed, block) if is_too_large else ready or block.prepare()
                values.append(torch.cat([score(piece) for piece in own.split(max(1, PIECE // block.size))]))
            return torch.cat(values, 1)

        return log_likelihood

    def _recomputed(self, block: Block, latents: Tensor) -> Tensor:
        trained = [weights for weights in self.parameters() if weights.requires_grad]
        return _Recomputed.apply(lambda latents, *_: (block.prepare()(latents),), latents, *trained)[0]


class _Recomputed(torch.autograd.Function):
    """Call a function of tensors, and keep no graph. Unlike torch's checkpoint, its derivatives keep none either.

    The function may use a parameter directly, so long as that is among its arguments.
    """

    @staticmethod
    def forward(context: Any, function: Callable[..., tuple[Tensor, ...]], *inputs: Tensor) -> tuple[Tensor, ...]:
        context.function = function
        context.save_for_backward(*inputs)
        return function(*inputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        function, inputs = context.function, context.saved_tensors

        def pull_back(*given: Tensor) -> tuple[Tensor, ...]:
            is_differentiated, points = torch.is_grad_enabled(), given[: len(inputs)]
            if not is_differentiated:
                points = tuple(p if isinstance(p, nn.Parameter) else p.detach().requires_grad_() for p in points)
            with torch.enable_grad():
                pairs = zip(function(*points), given[len(inputs) :], strict=True)
                total = torch.stack([(output * gradient).sum() for output, gradient in pairs]).sum()
                return torch.autograd.grad(total, points, create_graph=is_differentiated, materialize_grads=True)

        return None, *_Recomputed.apply(pull_back, *inputs, *gradients)
