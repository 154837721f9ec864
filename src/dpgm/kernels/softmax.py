"""The softmax over a vocabulary and its gradient, in two passes over a row that stays in the cache.

Logits are float32, or bfloat16 viewed as uint16, since NumPy has no such type.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from dpgm.kernels.compiling import kernel

f32, u32 = np.float32, np.uint32

# Powers of 2 within which a sum over a million words stays finite.
_MOST_POWER = f32(100)
_LOG2_E = f32(np.log2(np.e))
# Adding this rounds a float32 to a whole number, which is then in its last bits.
_ROUNDER = f32(1.5 * 2**23)
# 2 ** x from -1/2 to 1/2, to a relative error of 3e-7.
_POWER_OF_2: Any = np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5)).convert(kind=np.polynomial.Polynomial)
_C0, _C1, _C2, _C3, _C4, _C5 = _POWER_OF_2.coef.astype(f32)


def widened(value: Any) -> Any:
    """Inside a kernel: a logit as float32."""


def _write(row: Any, place: Any, value: Any) -> Any:
    """Inside a kernel: row[place] = value, in the row's own type."""


@overload(widened, strict=False)
def _widen(value: Any) -> Any:
    if value == types.uint16:
        return lambda value: u32(u32(value) << u32(16)).view(f32)
    return lambda value: value


@overload(_write, strict=False)
def _narrow(row: Any, place: Any, value: Any) -> Any:
    def rounded(row: Any, place: Any, value: Any) -> None:
        row[place] = u32(f32(value).view(u32) + u32(0x8000)) >> u32(16)

    def whole(row: Any, place: Any, value: Any) -> None:
        row[place] = value

    return rounded if row.dtype == types.uint16 else whole


@numba.njit(fastmath={"contract"})
def exp(value: Any) -> Any:
    """Unlike the library's, this is vectorised."""
    power = value * _LOG2_E
    power = _MOST_POWER if power > _MOST_POWER else power
    power = -_MOST_POWER if power < -_MOST_POWER else power
    rounded = f32(power + _ROUNDER)
    x = power - (rounded - _ROUNDER)
    scale = u32(u32(rounded.view(u32) + u32(127)) << u32(23)).view(f32)
    return scale * (_C0 + x * (_C1 + x * (_C2 + x * (_C3 + x * (_C4 + x * _C5)))))


@numba.njit(fastmath={"reassoc"})
def _total(values: np.ndarray) -> Any:
    total = f32(0)
    for place in range(len(values)):
        total += values[place]
    return total


@kernel
def softmax_errors(
    logits: np.ndarray, biases: np.ndarray, rows: np.ndarray, words: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """Put in `out` the log-probability of words[i] under softmax(logits[i] + biases[rows[i]]).

    Its gradient with respect to the logits replaces them, and is added to sums[rows[i]].
    """
    odds = np.empty(logits.shape[1], f32)
    for token in range(len(logits)):
        own, bias, summed, word = logits[token], biases[rows[token]], sums[rows[token]], words[token]
        # Measuring from the word's own logit saves the search for the largest.
        level = widened(own[word]) + bias[word]
        for place in range(len(own)):
            odds[place] = exp(widened(own[place]) + bias[place] - level)
        total = _total(odds)
        out[token] = -np.log(total)
        odds[word] -= total
        factor = f32(-1) / total
        for place in range(len(own)):
            error = odds[place] * factor
            summed[place] += error
            _write(own, place, error)
