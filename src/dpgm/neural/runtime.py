"""Where and how torch runs for a model: its device, seed and threads, and its weights as plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from dpgm.errors import InputError
from dpgm.inference.seeding import CPU, seeded

__all__ = ["choose_device", "load_weights", "seeded", "shuffled_batches", "weights_as_arrays"]


def choose_device(name: Any) -> torch.device:
    if name == "auto":
        return torch.device("cuda") if torch.cuda.is_available() else CPU
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise InputError(f'There is no device {name!r} here. Leave --device (device) at "auto".') from error


def shuffled_batches(n_rows: int, batch_size: int) -> tuple[torch.Tensor, ...]:
    """Deal row numbers into batches of nearly equal size, so that no step rests on a few leftover rows."""
    return torch.randperm(n_rows).tensor_split(-(-n_rows // batch_size))


def weights_as_arrays(module: nn.Module, prefix: str = "network.") -> dict[str, np.ndarray]:
    return {prefix + name: np.atleast_1d(value.cpu().numpy()) for name, value in module.state_dict().items()}


def load_weights(module: nn.Module, state: Mapping[str, Any], prefix: str = "network.") -> None:
    """Take back what `weights_as_arrays` gave. Raise ValueError if it does not fit the module."""
    weights = {name.removeprefix(prefix): torch.tensor(state[name]) for name in state if name.startswith(prefix)}
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(str(error)) from error
    module.eval()
