"""The processes that share a fit. This knows no way to reach them: `dpgm.neural.distributed` supplies one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from dpgm.errors import TeamError

Value = TypeVar("Value")


class Team:
    """One process by itself. In a larger team, every process must make the same calls in the same order."""

    rank, size = 0, 1

    def sum(self, values: Value) -> Value:
        """Add up an array or tensor over the processes, in place, and return it."""
        return values

    def copy_from(self, source: int, values: Any) -> None:
        """Overwrite a contiguous array or tensor with that of the process `source`."""

    def first(self, value: Value) -> Value:
        """Return the first process's value."""
        return value

    def collect(self, value: Value) -> list[Value]:
        """Return each process's value."""
        return [value]

    def share(self, length: int, rank: int | None = None) -> slice:
        """Return this process's part of range(length), or that of `rank`."""
        rank = self.rank if rank is None else rank
        return slice(length * rank // self.size, length * (rank + 1) // self.size)

    def total(self, *numbers: float) -> list[float]:
        """Return each number summed over the processes."""
        return list(self.sum(np.array(numbers, np.float64)).tolist())

    def check_agreement(self, array: np.ndarray) -> None:
        """Make sure that work which each process has repeated came out alike."""
        if self.size > 1 and not np.allclose(self.sum(array.copy()), self.size * array, rtol=1e-3, atol=0):
            raise TeamError("The processes' models have drifted apart. Use machines with one kind of processor.")

    def exchange(self, array: np.ndarray, blocks: Sequence[slice]) -> None:
        """Each process has written its share of these consecutive blocks of rows. Give all of them to all."""
        for rank in range(self.size if self.size > 1 else 0):
            if theirs := blocks[self.share(len(blocks), rank)]:
                self.copy_from(rank, array[theirs[0].start : theirs[-1].stop])


ALONE = Team()
_CURRENT: ContextVar[Team] = ContextVar("team", default=ALONE)


def current() -> Team:
    return _CURRENT.get()


@contextmanager
def working_in(team: Team) -> Iterator[Team]:
    token = _CURRENT.set(team)
    try:
        yield team
    finally:
        _CURRENT.reset(token)
