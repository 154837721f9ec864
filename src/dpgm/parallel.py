"""Threads for work that releases the GIL, with results that do not depend on their number."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from dpgm import team

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """None or -1 means every core, -2 all but one, and so on. torchrun's processes on a machine share its cores."""
    cores = cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return n_jobs if n_jobs and n_jobs > 0 else max(1, cores + 1 + (n_jobs or -1))


class Workers:
    """A thread pool that returns results in order.

    Cut the work into pieces that depend on the data alone, and the result is the same on any machine. Workers that
    are `shared` belong to the current team of processes, all of which must then give them the same work.
    """

    def __init__(self, n_jobs: int | None = None, *, shared: bool = False) -> None:
        self.count, self.team = thread_count(n_jobs), team.current() if shared else team.ALONE
        self._pool = ThreadPoolExecutor(self.count)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        run = self._pool.map if self.count > 1 and len(items) > 1 else map
        # A piece of work is this process's own, on whichever thread it runs.
        with team.working_in(team.ALONE):
            return list(run(function, items))

    def fill(self, function: Callable[[slice], object], blocks: Sequence[slice], *arrays: np.ndarray) -> None:
        """Call `function`, which writes some rows of the contiguous `arrays`, for each block, in any process."""
        self.map(function, blocks[self.team.share(len(blocks))])
        for array in arrays:
            self.team.exchange(array, blocks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)


def slices(length: int, size: int) -> Iterator[slice]:
    """Cover range(length) with consecutive slices of at most `size`."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def balanced_rows(indptr: np.ndarray, n_blocks: int) -> list[slice]:
    """Cut the rows of a CSR matrix into at most `n_blocks` slices with about as many entries each."""
    inner = np.searchsorted(indptr, np.arange(1, n_blocks) * int(indptr[-1]) // n_blocks)
    edges = np.unique([0, *inner, len(indptr) - 1]).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


class _SerialBlas:
    """Hold BLAS to one thread while any fit runs: its own threads would make sums depend on the core count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_users = 0

    @cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._n_users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()
