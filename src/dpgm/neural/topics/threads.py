"""Threads for a topic network on the CPU.

The heavy work is cut into blocks that depend on the data alone, and runs in kernels and NumPy on one pool. torch keeps
to one thread, so that its own do not compete with the pool, and a seed gives one result on any number of cores.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from dpgm.neural.runtime import seeded
from dpgm.parallel import Item, Result, Workers, serial_blas

_WORKERS: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def running(seed: int, n_jobs: int | None, device: torch.device) -> Iterator[None]:
    """Run with this seed and these threads, and give the caller's back afterwards."""
    with seeded(seed, 1, device), serial_blas, Workers(n_jobs) as workers:
        was_flushing = (torch.tensor(torch.finfo(torch.float32).tiny) / 2).item() == 0
        # The moments of idle units decay into denormal numbers, on which many processors crawl.
        torch.set_flush_denormal(True)
        token = _WORKERS.set(workers)
        try:
            yield
        finally:
            _WORKERS.reset(token)
            torch.set_flush_denormal(was_flushing)


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map on the pool of `running`, or outside it on this thread."""
    workers = _WORKERS.get()
    return [function(item) for item in items] if workers is None else workers.map(function, items)
