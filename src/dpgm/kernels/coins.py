"""Rows of independent coins, given by their logits: float32, or bfloat16 viewed as uint16."""

import numba
import numpy as np

from dpgm.kernels.compiling import kernel
from dpgm.kernels.softmax import exp, widened

f32, u32 = np.float32, np.uint32
# Pointers and indices, as in a compressed sparse matrix.
Places = tuple[np.ndarray, np.ndarray]

# So many factors from 1 to 2 have a product that float32 holds.
_FACTORS = 112


@kernel
def toss(logits: np.ndarray, bias: np.ndarray, seed: int, out: np.ndarray) -> None:
    """Set `out` to 1 with the chance sigmoid(logits + bias), else 0. The noise is a hash of the seed and the place."""
    for row in range(len(logits)):
        own, drawn, first = logits[row], out[row], u32(seed + row * len(bias))
        for unit in range(len(bias)):
            # Wellons's "lowbias32".
            bits = u32(first + u32(unit))
            bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x7FEB352D))
            bits = u32(u32(bits ^ (bits >> u32(15))) * u32(0x846CA68B))
            chance = f32(np.int32(bits >> u32(9))) + f32(0.5)
            drawn[unit] = chance * (f32(1) + exp(-widened(own[unit]) - bias[unit])) < f32(2**23)


@kernel
def find_ones(states: np.ndarray) -> tuple[Places, Places]:
    """Return the pointers and indices of the nonzero entries, first by row and then by column."""
    n_rows, n_columns = states.shape
    row_starts, columns, n_found = np.zeros(n_rows + 1, np.int32), np.empty(states.size + 1, np.int32), u32(0)
    for row in range(n_rows):
        own = states[row]
        for column in range(n_columns):
            columns[n_found] = column
            n_found = u32(n_found + (own[column] != 0))
        row_starts[row + 1] = n_found
    column_starts, rows = np.zeros(n_columns + 2, np.int32), np.empty(n_found, np.int32)
    for column in columns[:n_found]:
        column_starts[u32(column + 2)] += 1
    for column in range(n_columns):
        column_starts[column + 2] += column_starts[column + 1]
    for row in range(n_rows):
        for column in columns[row_starts[row] : row_starts[row + 1]]:
            rows[u32(column_starts[u32(column + 1)])] = row
            column_starts[u32(column + 1)] += 1
    return (row_starts, columns[:n_found]), (column_starts[:-1], rows)


@numba.njit(fastmath={"reassoc", "contract"})
def _log_chance(logits: np.ndarray, signs: np.ndarray, factors: np.ndarray) -> np.floating:
    linear, product = f32(0), f32(1)
    for place in range(len(signs)):
        logit = widened(logits[place]) * signs[place]
        linear += logit if logit < 0 else f32(0)
        product *= factors[place]
    return linear - np.log(product)


@kernel
def log_likelihoods(logits: np.ndarray, signs: np.ndarray, out: np.ndarray) -> None:
    """Sum log sigmoid(logits * signs) over each row. The rows of `logits` run through those of `signs` repeatedly.

    Logarithms would be most of the cost, so one is taken for a product of many chances.
    """
    factors = np.empty(logits.shape[1], f32)
    for row in range(len(logits)):
        own, turned, total = logits[row], signs[row % len(signs)], 0.0
        for place in range(len(own)):
            factors[place] = f32(1) + exp(-abs(widened(own[place]) * turned[place]))
        for start in range(0, len(own), _FACTORS):
            part = slice(start, start + _FACTORS)
            total += _log_chance(own[part], turned[part], factors[part])
        out[row] = total
