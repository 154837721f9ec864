"""Running torch with a seed, a number of threads and a device, and leaving the caller's settings as they were."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from dpgm.devices import CPU, watching_memory
from dpgm.parallel import thread_count

# torch's seed and threads belong to the process, so models in different threads take turns.
_TURN = threading.RLock()
_DEVICE: ContextVar[torch.device | None] = ContextVar("device", default=None)


@contextmanager
def seeded(seed: int, n_jobs: int | None = None, device: torch.device = CPU) -> Iterator[None]:
    with _TURN, ExitStack() as stack:
        if device.type != "cpu" and device != _DEVICE.get():
            stack.enter_context(_working_on(device))
        stack.callback(_DEVICE.reset, _DEVICE.set(device))
        stack.callback(set_random_state, random_state())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            torch.get_device_module(device).manual_seed(seed)
        if n_jobs is not None:
            torch.set_num_threads(thread_count(n_jobs))
        yield


def running_device() -> torch.device:
    """Return the device of the innermost `seeded`. Outside any, it is the GPU that the caller uses, if there is one."""
    return _DEVICE.get() or (torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_initialized() else CPU)


def random_state() -> list[Tensor]:
    """Return the state of the host's generator and, unless that is the same, of the running device's."""
    device = running_device()
    own = [] if device.type == "cpu" else [torch.get_device_module(device).get_rng_state(device)]
    return [torch.get_rng_state(), *own]


def set_random_state(states: list[Tensor]) -> None:
    torch.set_rng_state(states[0])
    if len(states) > 1 and (device := running_device()).type != "cpu":
        torch.get_device_module(device).set_rng_state(states[1], device)


@contextmanager
def _working_on(device: torch.device) -> Iterator[None]:
    """Make a GPU the current one, and hold cuDNN to full precision and to one choice of algorithm.

    Its default, TF32, keeps three digits. Importance weights and HMC's acceptance rest on differences of large sums.
    """
    cudnn: Any = torch.backends.cudnn
    settings = [
        (cudnn.conv, "fp32_precision", "ieee"),
        (cudnn.rnn, "fp32_precision", "ieee"),
        (cudnn, "deterministic", True),
        (cudnn, "benchmark", False),
    ]
    with watching_memory(device), torch.get_device_module(device).device(device), ExitStack() as stack:
        for owner, name, value in settings:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
