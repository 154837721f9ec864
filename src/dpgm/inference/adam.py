"""torch's fused Adam without its optimizer class, which imports the compiler: over a second, and 60 MB."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

MOMENTUM, MEMORY, EPSILON = 0.9, 0.999, 1e-8
LONGEST_STRIDE, _GROWTH, _SHRINKAGE = 1e12, 1.2, 0.5


class Adam:
    """As `torch.optim.Adam`, or AdamW if `decoupled`, for one group of parameters. One with no gradient stays."""

    LASTING: tuple[str, ...] = ("moments",)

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


class StridingAdam(Adam):
    """Adam for rows of `values` in unknown units. Their common stride grows for as long as a column heads downhill.

    `limits` returns the least and the most stride, as multiples of Adam's step. Rows move apart by the least.
    """

    LASTING = ("moments", "_strides")

    def __init__(self, values: Tensor, learning_rate: float, limits: Callable[[], tuple[Tensor, Tensor]]) -> None:
        # A short memory lets the steps grow again once the first, steep gradients have passed.
        super().__init__([torch.zeros_like(values)], learning_rate, memory=0.95)
        self.values, self.limits, self._strides = values, limits, torch.ones_like(values[0])

    @torch.no_grad()
    def step(self) -> None:
        (change,), ((heading, _, _),), (least, most) = self.parameters, self.moments, self.limits()
        if (gradient := self.values.grad) is not None:
            change.zero_().grad, is_downhill = gradient, gradient.sum(0) * heading.sum(0) > 0
            super().step()
            self.values += change * least + change.mean(0) * (self._strides.clamp_(least, most) - least)
            self._strides *= torch.where(is_downhill, _GROWTH, _SHRINKAGE)

    def zero_grad(self) -> None:
        self.values.grad = None
