"""Two different jobs at once, such as one in Python and one in kernels."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from dpgm.parallel import serial_blas

Result = TypeVar("Result")


@contextmanager
def beside(
    job: Callable[[], Result], *, is_at_once: bool, release: Callable[[], object] = lambda: None
) -> Iterator[Callable[[], Result]]:
    """Start a short `job` on another thread, and yield the function that waits for its result.

    Unless `is_at_once`, that function does the job. Either way, nothing runs on once the block has ended.
    If the job waits for something that the block may fail to give it, `release` must end that wait.
    """
    if not is_at_once:
        yield job
        return
    # Two threads that each set and restore the filters of warnings may leave them changed.
    # And `serial_blas` lists the loaded libraries at its first use, which can hang if another thread is loading one.
    with warnings.catch_warnings(), serial_blas, ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(job).result
        finally:
            release()
