"""torch's fused Adam without its optimizer class, which imports the compiler: over a second, and 60 MB."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

MOMENTUM, MEMORY, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """As `torch.optim.Adam`, or AdamW if `decoupled`, for one group of parameters. One with no gradient stays."""

    LASTING = ("moments",)

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float,
        weight_decay: float = 0.0,
        *,
        momentum: float = MOMENTUM,
        memory: float = MEMORY,
        decoupled: bool = False,
    ) -> None:
        self.param_groups = [{"lr": learning_rate}]
        self.weight_decay, self.momentum, self.memory = weight_decay, momentum, memory
        self.decoupled = decoupled
        self.parameters = list(parameters)
        self.moments = [
            (torch.zeros_like(weights), torch.zeros_like(weights), torch.zeros((), device=weights.device))
            for weights in self.parameters
        ]

    @torch.no_grad()
    def step(self) -> None:
        pairs = zip(self.parameters, self.moments, strict=True)
        if states := [(weights, weights.grad, *moments) for weights, moments in pairs if weights.grad is not None]:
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
                decoupled_weight_decay=self.decoupled,
                eps=EPSILON,
                maximize=False,
            )

    def zero_grad(self) -> None:
        for weights in self.parameters:
            weights.grad = None
