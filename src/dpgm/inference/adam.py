"""torch's fused Adam without its optimizer class, which imports the compiler: over a second, and 60 MB."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

MOMENTUM, MEMORY, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """As `torch.optim.Adam` with one group of parameters. One that has no gradient is left alone."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float,
        weight_decay: float = 0.0,
        *,
        momentum: float = MOMENTUM,
        memory: float = MEMORY,
    ) -> None:
        self.param_groups = [{"lr": learning_rate}]
        self.weight_decay, self.momentum, self.memory = weight_decay, momentum, memory
        self._states = [
            (weights, torch.zeros_like(weights), torch.zeros_like(weights), torch.zeros((), device=weights.device))
            for weights in parameters
        ]

    @torch.no_grad()
    def step(self) -> None:
        if states := [(weights, weights.grad, *rest) for weights, *rest in self._states if weights.grad is not None]:
            parameters, gradients, means, squares, n_steps = map(list, zip(*states, strict=True))
            adam(
                parameters,
                gradients,
                means,
                squares,
                [],
                n_steps,
                fused=True,
                amsgrad=False,
                beta1=self.momentum,
                beta2=self.memory,
                lr=self.param_groups[0]["lr"],
                weight_decay=self.weight_decay,
                eps=EPSILON,
                maximize=False,
            )

    def zero_grad(self) -> None:
        for weights, *_ in self._states:
            weights.grad = None
