"""The number type of the large matrix products."""

import torch
from torch import Tensor

from dpgm.neural.layers import HAS_BFLOAT16


def product_type(like: Tensor, is_training: bool) -> torch.dtype:
    """Training multiplies in bfloat16 where that is faster. Weights and sums stay float32, and so does all scoring."""
    return torch.bfloat16 if is_training and HAS_BFLOAT16 and like.is_cpu else like.dtype
