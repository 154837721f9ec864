"""All that a GRU does at one word but its matrix products. Gates are in torch's order: reset, update, candidate."""

import numpy as np

from dpgm.kernels.compiling import kernel
from dpgm.kernels.softmax import exp

_ONE, _TWO = np.float32(1), np.float32(2)


@kernel
def advance(read: np.ndarray, recalled: np.ndarray, before: np.ndarray, gates: np.ndarray, after: np.ndarray) -> None:
    """From the products of the input (`read`) and of the state (`recalled`), fill in `gates` and the state `after`."""
    size = before.shape[1]
    for row in range(len(before)):
        own, inputs, memories, old, new = gates[row], read[row], recalled[row], before[row], after[row]
        for unit in range(2 * size):
            own[unit] = _ONE / (_ONE + exp(-inputs[unit] - memories[unit]))
        update, candidate, inputs, memories = own[size:], own[2 * size :], inputs[2 * size :], memories[2 * size :]
        for unit in range(size):
            candidate[unit] = _ONE - _TWO / (_ONE + exp(_TWO * (inputs[unit] + own[unit] * memories[unit])))
        for unit in range(size):
            new[unit] = candidate[unit] + update[unit] * (old[unit] - candidate[unit])


@kernel
def retreat(
    gates: np.ndarray,
    recalled: np.ndarray,
    before: np.ndarray,
    to_output: np.ndarray,
    to_state: np.ndarray,
    to_read: np.ndarray,
    to_recalled: np.ndarray,
) -> None:
    """Send the gradient of a state, `to_output` + `to_state`, to the products. `to_state` keeps its direct part."""
    size = before.shape[1]
    for row in range(len(before)):
        reset, update, candidate = gates[row], gates[row, size:], gates[row, 2 * size :]
        to_reset, to_update, to_candidate = to_read[row], to_read[row, size:], to_read[row, 2 * size :]
        memories, to_memories = recalled[row, 2 * size :], to_recalled[row, 2 * size :]
        old, state, output, to_gates = before[row], to_state[row], to_output[row], to_recalled[row]
        for unit in range(size):
            state[unit] += output[unit]
        for unit in range(size):
            to_candidate[unit] = state[unit] * (_ONE - update[unit]) * (_ONE - candidate[unit] * candidate[unit])
        for unit in range(size):
            to_update[unit] = state[unit] * (old[unit] - candidate[unit]) * update[unit] * (_ONE - update[unit])
        for unit in range(size):
            to_memories[unit] = to_candidate[unit] * reset[unit]
        for unit in range(size):
            to_reset[unit] = to_memories[unit] * memories[unit] * (_ONE - reset[unit])
        for unit in range(size):
            state[unit] *= update[unit]
        for unit in range(2 * size):
            to_gates[unit] = to_reset[unit]
