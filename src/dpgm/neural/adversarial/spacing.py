"""How fine the data's detail is."""

import torch
from torch import Tensor

_NEIGHBOUR, _MOST_ROWS = 5, 500
_FINEST = 1e-6


def spacing(rows: Tensor) -> float:
    """Return the median distance from a row to its fifth nearest."""
    distances = torch.cdist(rows[:_MOST_ROWS].double(), rows.double())
    return max(_FINEST, distances.kthvalue(min(_NEIGHBOUR + 1, len(rows))).values.median().item())
