"""Ways to watch and to steer what a device does, real or simulated."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .rules import tensors_in

# The host needs their result, or its size, or a status that says whether they succeeded.
_READS = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount", "_unique2", "_linalg_check_errors"}


class Traffic(TorchDispatchMode):
    """`waits` names each operation for which the host waits until the device has caught up."""

    def __init__(self):
        super().__init__()
        self.bytes_sent, self.waits, self.operators = 0, [], set()

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Otherwise torch imports its compiler.

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        keywords = keywords or {}
        result, name = operator(*arguments, **keywords), operator._opname
        given = list(tensors_in(arguments))
        if name in ("copy_", "_to_copy"):
            source, is_queued = given[-1], keywords.get("non_blocking") or arguments[2:] == (True,)
            if source.is_cpu != result.is_cpu and source.numel():
                self._note(name, source.nbytes * source.is_cpu, waits=not is_queued)
        elif name == "lift_fresh" and not result.is_cpu:
            self._note("tensor", result.nbytes)
        elif not all(tensor.is_cpu for tensor in given):
            self.operators.add(name)
            indices = list(tensors_in(arguments[1])) if name in ("index", "index_put_", "index_put") else []
            n_bytes = sum(index.nbytes for index in indices if index.is_cpu)
            is_sized = name != "repeat_interleave" or keywords.get("output_size") is not None
            is_masked = any(index.dtype == torch.bool for index in indices)
            self._note(name, n_bytes, waits=bool(n_bytes) or name in _READS or is_masked or not is_sized)
        return result

    def _note(self, name, n_bytes, waits=True):
        self.bytes_sent += n_bytes
        if waits:
            self.waits.append(name)


class HostNoise(TorchDispatchMode):
    """Draws every random number on the host, so that a fit on a device can be compared with the CPU's, step by step."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if torch.Tag.nondeterministic_seeded not in operator.tags or "cudnn" in operator._opname:
            return operator(*arguments, **keywords)
        device = keywords.get("device") or next((tensor.device for tensor in tensors_in(arguments)), "cpu")
        moved = [value.cpu() if isinstance(value, torch.Tensor) else value for value in arguments]
        result = operator(*moved, **keywords | ({"device": "cpu"} if "device" in keywords else {}))
        if operator._schema.is_mutable:
            return arguments[0].copy_(result)
        return tuple(part.to(device) for part in result) if isinstance(result, tuple) else result.to(device)
