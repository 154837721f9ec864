"""Handing tensors to Numba's kernels."""

import numpy as np
import torch
from torch import Tensor


def suits_kernels(tensor: Tensor) -> bool:
    """Other devices and precisions take a path of plain torch, with the same result."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def as_array(tensor: Tensor) -> np.ndarray:
    """Share the memory of a contiguous tensor, or copy another. NumPy has no bfloat16, so that is seen as uint16."""
    plain = tensor.detach().contiguous()
    return (plain.view(torch.uint16) if plain.dtype == torch.bfloat16 else plain).numpy()
