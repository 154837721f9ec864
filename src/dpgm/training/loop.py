"""Run a learner until it settles, and tell callbacks how it goes."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from dpgm import team
from dpgm.errors import DivergenceError
from dpgm.training.checkpoints import Checkpoints


class Step(NamedTuple):
    """One epoch's objective, and how far it moved the model, in the units of the tolerance."""

    objective: float
    change: float


class Learner(Protocol):
    """What differs between training methods.

    For checkpoints, a learner lists what its steps change in `LASTING`: see `dpgm.training.state`. If several
    processes each hold a part of that, its method `gather` brings the parts together. One that works in stages has a
    method `outlook`, from the epochs left in this stage to those left in all, and their `Progress.pace`.
    """

    def step(self) -> Step:
        """Make one pass over the data."""

    def revise(self) -> bool:
        """Mend a model that has settled. Return whether it changed, so that training must go on."""


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each epoch.

    `expected_epochs` is an estimate of the fit's whole length, and `pace` of how many times as long as the past epochs
    those to come will take.
    """

    epoch: int
    expected_epochs: int
    objective: float
    seconds: float
    converged: bool
    pace: float = 1.0

    @property
    def seconds_left(self) -> float:
        return self.pace * self.seconds * (self.expected_epochs / self.epoch - 1)


Callback = Callable[[Progress], bool | None]

_PAUSE: ContextVar[Callable[[], None] | None] = ContextVar("pause", default=None)


def pause() -> None:
    """Say that the running learner's state is whole, and that its `step` could go on from here if it were restored."""
    if action := _PAUSE.get():
        action()


class _Run:
    LASTING = ("learner", "epochs", "is_over")

    def __init__(self, learner: Learner) -> None:
        self.learner, self.is_over = learner, False
        self.epochs: list[tuple[Any, ...]] = []

    def gather(self) -> None:
        if gather := getattr(self.learner, "gather", None):
            gather()


def train(
    learner: Learner,
    *,
    max_epochs: int,
    tolerance: float,
    callbacks: Iterable[Callback] = (),
    checkpoints: Checkpoints | None = None,
) -> list[Progress]:
    """Step until the change falls below `tolerance`, `max_epochs` have passed or a callback returns True."""
    run = _Run(learner)
    with checkpoints.keeping(run) if checkpoints else nullcontext() as action:
        token = _PAUSE.set(action)
        try:
            _go_on(run, max_epochs, tolerance, list(callbacks))
        finally:
            _PAUSE.reset(token)
    return [Progress(*epoch) for epoch in run.epochs]


def _go_on(run: _Run, max_epochs: int, tolerance: float, callbacks: list[Callback]) -> None:
    start = time.perf_counter() - (Progress(*run.epochs[-1]).seconds if run.epochs else 0)
    members, n_settled = team.current(), 0
    while not run.is_over:
        epoch = len(run.epochs) + 1
        objective, change = run.learner.step()
        if not math.isfinite(objective):
            raise DivergenceError(f"The objective became {objective} in epoch {epoch}.")
        converged = bool(change < tolerance and (epoch == max_epochs or not run.learner.revise()))
        # A model that has been revised begins to settle afresh.
        left, pace = 0 if converged else _epochs_left(epoch - n_settled, change, tolerance), 1.0
        if 0 < left < math.inf and (outlook := getattr(run.learner, "outlook", None)):
            left, pace = outlook(left)
        n_settled, expected = epoch if change < tolerance else n_settled, round(min(epoch + left, max_epochs))
        progress = Progress(epoch, expected, float(objective), time.perf_counter() - start, converged, pace)
        run.epochs.append(astuple(progress))
        answers = [callback(progress) for callback in callbacks]
        is_stopped = any(answer is True or answer is np.True_ for answer in answers)
        run.is_over = bool(members.total(converged or epoch >= max_epochs or is_stopped)[0])
        pause()


def _epochs_left(n_epochs: int, change: float, tolerance: float) -> float:
    """Extrapolate from the change, which falls roughly as n_epochs ** -1.5."""
    return math.inf if tolerance <= 0 else max(1, n_epochs * (max(change / tolerance, 0) ** (2 / 3) - 1))
