"""Running torch with a seed and a number of threads, and leaving the caller's as they were."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dpgm.parallel import thread_count

CPU = torch.device("cpu")
# torch's seed and threads belong to the process, so models in different threads take turns.
_TURN = threading.RLock()


@contextmanager
def seeded(seed: int, n_jobs: int | None = None, device: torch.device = CPU) -> Iterator[None]:
    with _TURN, torch.random.fork_rng([device] if device.type == "cuda" else [], device_type="cuda"):
        n_threads = torch.get_num_threads()
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        if n_jobs is not None:
            torch.set_num_threads(thread_count(n_jobs))
        try:
            yield
        finally:
            torch.set_num_threads(n_threads)
