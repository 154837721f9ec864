"""What training does with rows of binary units: tossing them, and multiplying by them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dpgm.inference.native import as_array, suits_kernels
from dpgm.kernels import bags, coins
from dpgm.kernels.lanes import WIDTH
from dpgm.neural.energy.machine import draw
from dpgm.neural.layers import product_type

# A smaller machine does not repay the loading of the kernels.
_LEAST_WEIGHTS = 2**15
# Adding the weights' rows beats a product while few units are on, and the weights stay in a core's cache.
_MOST_SPARSE_SHARE, _MOST_SPARSE_WEIGHTS = 0.2, 2**20


class Units:
    """Rows of zeros and ones, on any device."""

    def __init__(self, states: Tensor) -> None:
        self.states = states

    def times(self, matrix: Tensor, bias: Tensor) -> Tensor:
        return self.product(self.states, matrix) + bias

    def transposed_times(self, matrix: Tensor, out: Tensor) -> Tensor:
        """Return states.T @ matrix + out, which may take the place of `out`."""
        return out.add_(self.product(self.states.T, matrix))

    @staticmethod
    def product(left: Tensor, right: Tensor) -> Tensor:
        return left @ right

    @staticmethod
    def toss(logits: Tensor, bias: Tensor) -> Tensor:
        return draw(logits + bias)


class NativeUnits(Units):
    """On the CPU."""

    @staticmethod
    def product(left: Tensor, right: Tensor) -> Tensor:
        """On AMD, NumPy multiplies float32 twice as fast as torch. With several threads, their pools would compete."""
        if (kind := product_type(left)) != left.dtype or torch.get_num_threads() > 1:
            return left.to(kind) @ right.to(kind)
        return torch.from_numpy(left.numpy() @ right.numpy(force=True))

    @staticmethod
    def toss(logits: Tensor, bias: Tensor) -> Tensor:
        states = torch.empty(logits.shape)
        coins.toss(as_array(logits), as_array(bias), int(torch.randint(2**32, ())), states.numpy())
        return states


class SparseUnits(NativeUnits):
    """Held as the places of the ones."""

    def __init__(self, states: Tensor) -> None:
        super().__init__(states)
        self._by_row, self._by_column = coins.find_ones(as_array(states))

    def times(self, matrix: Tensor, bias: Tensor) -> Tensor:
        return _add_rows(self._by_row, matrix, bias.expand(len(self.states), -1).clone())

    def transposed_times(self, matrix: Tensor, out: Tensor) -> Tensor:
        return _add_rows(self._by_column, matrix, out)


def units_for(sample: Tensor, n_weights: int) -> type[Units]:
    """Choose the quickest kind for data like `sample`."""
    if not suits_kernels(sample) or n_weights < _LEAST_WEIGHTS:
        return Units
    return SparseUnits if n_weights <= _MOST_SPARSE_WEIGHTS and sample.mean() <= _MOST_SPARSE_SHARE else NativeUnits


def _add_rows(ones: coins.Places, matrix: Tensor, out: Tensor) -> Tensor:
    (starts, places), width = ones, out.shape[1]
    if missing := -width % WIDTH:
        matrix, out = (functional.pad(part, (0, missing)) for part in (matrix, out))
    bags.sum_rows(starts, places, np.ones(len(places), np.float32), as_array(matrix), as_array(out))
    return out[:, :width].contiguous()
