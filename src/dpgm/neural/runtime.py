"""Where and how torch runs for a model: its device, seed and threads, and its weights as plain arrays."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import nn

from dpgm.devices import CPU, choose_device
from dpgm.inference.seeding import seeded

__all__ = ["choose_device", "load_weights", "on_host", "seeded", "shuffled_batches", "weights_as_arrays"]


def on_host(module: nn.Module) -> nn.Module:
    """Return the module, or from a GPU a copy of it, so that its pickle opens on any machine."""
    return module if all(tensor.is_cpu for tensor in module.state_dict().values()) else deepcopy(module).to(CPU)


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
