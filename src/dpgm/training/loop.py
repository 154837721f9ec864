"""Run a learner until it settles, and tell callbacks how it goes."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from dpgm.errors import DivergenceError


class Step(NamedTuple):
    """One epoch's objective, and how far it moved the model, in the units of the tolerance."""

    objective: float
    change: float


class Learner(Protocol):
    """What differs between training methods."""

    def step(self) -> Step:
        """Make one pass over the data."""

    def revise(self) -> bool:
        """Mend a model that has settled. Return whether it changed, so that training must go on."""


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each epoch. `expected_epochs` is an estimate of the fit's whole length."""

    epoch: int
    expected_epochs: int
    objective: float
    seconds: float
    converged: bool

    @property
    def seconds_left(self) -> float:
        return self.seconds * (self.expected_epochs / self.epoch - 1)


Callback = Callable[[Progress], bool | None]


def train(learner: Learner, *, max_epochs: int, tolerance: float, callbacks: Iterable[Callback] = ()) -> list[Progress]:
    """Step until the change falls below `tolerance`, `max_epochs` have passed or a callback returns True."""
    history: list[Progress] = []
    start = time.perf_counter()
    for epoch in range(1, max_epochs + 1):
        objective, change = learner.step()
        if not math.isfinite(objective):
            raise DivergenceError(f"The objective became {objective} in epoch {epoch}.")
        converged = change < tolerance and (epoch == max_epochs or not learner.revise())
        expected = epoch if converged else _expected_epochs(epoch, change, tolerance, max_epochs)
        history.append(Progress(epoch, expected, objective, time.perf_counter() - start, converged))
        wishes_to_stop = [callback(history[-1]) is True for callback in callbacks]
        if converged or any(wishes_to_stop):
            break
    return history


def _expected_epochs(epoch: int, change: float, tolerance: float, max_epochs: int) -> int:
    """Extrapolate from the change, which falls roughly as epoch ** -1.5."""
    if tolerance <= 0:
        return max_epochs
    return round(min(max_epochs, max(epoch + 1, epoch * (change / tolerance) ** (2 / 3))))
