"""Threads for work that releases the GIL, with results that do not depend on their number."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """A thread pool that returns results in order.

    `n_jobs` is a number of threads; None or -1 means every core, -2 all but one, and so on. Cut the
    work into pieces that depend on the data alone, and the result is the same on any machine.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = n_jobs if n_jobs and n_jobs > 0 else max(1, cpu_count() + 1 + (n_jobs or -1))
        self._pool = ThreadPoolExecutor(self.count)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        run = self._pool.map if self.count > 1 and len(items) > 1 else map
        return list(run(function, items))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)


def slices(length: int, size: int) -> Iterator[slice]:
    """Cover range(length) with consecutive slices of at most `size`."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
