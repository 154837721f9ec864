"""Choosing torch's device, and getting data to it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from dpgm.errors import InputError

CPU = torch.device("cpu")
PREFERRED = "cuda"

# The rest of a device's free memory is left for the network and its steps.
_SHARE_FOR_DATA = 0.5
# Only torch's own allocator has an error class. The driver, cuBLAS and cuDNN say it in words.
_SIGNS_OF_FULL_MEMORY = ("out of memory", "_ALLOC_FAILED", "ALLOCATION_FAILED")


def choose_device(name: Any) -> torch.device:
    """Return the device, with its index. "auto" is a GPU if there is one that works."""
    if name == "auto" and not torch.get_device_module(PREFERRED).is_available():
        return CPU
    try:
        # A GPU may be listed, and yet be full or too old for this build of torch. Weights and sums need float64.
        probe = torch.ones((), dtype=torch.float64, device=PREFERRED if name == "auto" else name)
        probe.item()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        if name != "auto":
            raise InputError(
                f'There is no device {name!r} here that works ({cause}).\nLeave --device (device) at "auto".'
            ) from error
        warnings.warn(f"The GPU cannot be used ({cause}), so this runs on the CPU.", stacklevel=1)
        return CPU
    return probe.device


@contextmanager
def watching_memory(device: torch.device) -> Iterator[None]:
    """Turn a GPU's lack of memory into a message."""
    try:
        yield
    except RuntimeError as error:
        if device.type == "cpu" or not any(sign in str(error) for sign in _SIGNS_OF_FULL_MEMORY):
            raise
        raise InputError(
            f"The GPU ({device}) has run out of memory.\n"
            "Lower --batch-size, --particles or the network's size, or run with --device cpu."
        ) from None


def home_for(n_bytes: int, device: torch.device) -> torch.device:
    """Return where a data set of this size lives: on the device, unless it is too large for that."""
    memory: Any = getattr(torch.get_device_module(device), "memory", None)
    if not hasattr(memory, "mem_get_info"):
        return device
    free = memory.mem_get_info(device)[0] + memory.memory_reserved(device) - memory.memory_allocated(device)
    return device if n_bytes <= _SHARE_FOR_DATA * free else CPU


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """As `tensor.to(device)`, which would wait for all the work that a GPU has been given."""
    return tensor.to(device, non_blocking=device.type == PREFERRED and tensor.is_cpu)
