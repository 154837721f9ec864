"""Two pretended GPUs, "sim:0" and "sim:1", which compute on the CPU and are as strict as CUDA.

They use torch's slot for an outside backend, so that dpgm's code takes the same branches as for CUDA. Each has its own
random numbers, and recurrent layers have cuDNN's limits. Speed, rounding and memory are the CPU's.
"""

from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from .rules import aten, check

NAME = "sim"
_MEMORY = 2**34


class Driver:
    """Stands where `torch.cuda` does."""

    def __init__(self):
        self.index, self.free_bytes, self.is_on = 0, _MEMORY, False
        self.generators = [torch.Generator(), torch.Generator()]
        self.memory = SimpleNamespace(
            mem_get_info=lambda device: (self.free_bytes, _MEMORY),
            memory_reserved=lambda device: 0,
            memory_allocated=lambda device: 0,
        )

    def is_available(self):
        return self.is_on

    is_initialized = is_available

    def _is_in_bad_fork(self):
        return False

    def device_count(self):
        return len(self.generators) * self.is_on

    def current_device(self):
        return self.index

    def resolved(self, device):
        index = self.index if (device := torch.device(device)).index is None else device.index
        if index >= self.device_count():
            raise RuntimeError("invalid device ordinal")
        return torch.device(NAME, index)

    @contextmanager
    def device(self, device):
        before, self.index = self.index, self.resolved(device).index
        try:
            yield
        finally:
            self.index = before

    def allocate(self, n_bytes):
        if n_bytes > self.free_bytes:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate too much")

    def manual_seed(self, seed):
        # A GPU does not give the CPU's numbers for a seed.
        self.generators[self.index].manual_seed(seed ^ 1234)

    def manual_seed_all(self, seed):
        for index in range(self.device_count()):
            with self.device(f"{NAME}:{index}"):
                self.manual_seed(seed)

    def get_rng_state(self, device=NAME):
        return self._generator(device).get_state()

    def set_rng_state(self, state, device=NAME):
        self._generator(device).set_state(state)

    @contextmanager
    def drawing(self, device):
        host = torch.get_rng_state()
        torch.set_rng_state(self.get_rng_state(device))
        try:
            yield
        finally:
            self.set_rng_state(torch.get_rng_state(), device)
            torch.set_rng_state(host)

    def _generator(self, device):
        return self.generators[device if isinstance(device, int) else self.resolved(device).index]


DRIVER = Driver()


class Simulated(torch.Tensor):
    """A tensor that says it is on the device, and whose `contents` are on the CPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, contents, device):
        DRIVER.allocate(contents.untyped_storage().nbytes())
        layout = contents.shape, contents.stride(), contents.storage_offset()
        with torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext():
            tensor = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=contents.dtype, device=device)
        tensor.contents = contents
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments, keywords=None):
        keywords = dict(keywords or {})
        device = check(operator, arguments, keywords)
        if keywords.get("device") is not None:
            device = keywords["device"] if keywords["device"].type == "cpu" else DRIVER.resolved(keywords["device"])
            keywords["device"] = torch.device("cpu")
        plain = {name: _unwrapped(value) for name, value in keywords.items()}
        if torch.Tag.nondeterministic_seeded in operator.tags:
            with DRIVER.drawing(device):
                result = operator(*_unwrapped(arguments), **plain)
        else:
            result = operator(*_unwrapped(arguments), **plain)
        if not operator._schema.is_mutable:
            return result if device.type == "cpu" else _wrapped(result, device)
        written = [value for value in (arguments[0], *keywords.values()) if isinstance(value, Simulated)]
        for tensor in written:
            if (tensor.shape, tensor.stride()) != (tensor.contents.shape, tensor.contents.stride()):
                tensor.data = Simulated(tensor.contents, device)
        return _same(result, written, device)

    def new_tensor(self, data):
        # torch tells an outside backend that is written in Python the device's type alone.
        return torch.tensor(data, dtype=self.dtype).to(self.device)

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        return self.detach().cpu().numpy()

    def __reduce_ex__(self, protocol):
        raise RuntimeError("A pickle of this tensor would not open on a machine without the device.")

    def __deepcopy__(self, memo):
        twin = self.detach().clone()
        return torch.nn.Parameter(twin, self.requires_grad) if isinstance(self, torch.nn.Parameter) else twin

    def __format__(self, form):
        return format(self.detach().cpu(), form)

    def __repr__(self):
        return f"{self.contents} on {self.device}"


def _unwrapped(value):
    if isinstance(value, list | tuple):
        return [_unwrapped(item) for item in value]
    return value.contents if isinstance(value, Simulated) else value


def _wrapped(value, device):
    if isinstance(value, list | tuple):
        return type(value)(_wrapped(item, device) for item in value)
    return Simulated(value, device) if isinstance(value, torch.Tensor) else value


def _same(result, written, device):
    """An operator that writes into a tensor returns that tensor."""
    if isinstance(result, tuple):
        return tuple(_same(item, written, device) for item in result)
    for tensor in written:
        if tensor.contents is result:
            return tensor
    return result if device.type == "cpu" else _wrapped(result, device)


class _Recurrence(torch.autograd.Function):
    """cuDNN's recurrent layers have no second derivative, and no first one outside training."""

    @staticmethod
    def forward(context, run, is_training, *inputs):
        with torch.enable_grad():
            context.inputs = [tensor.contents.detach().requires_grad_() for tensor in inputs]
            context.outputs, context.is_training, context.device = run(*context.inputs), is_training, inputs[0].device
        return tuple(Simulated(output.detach().clone(), context.device) for output in context.outputs)

    @staticmethod
    def backward(context, *gradients):
        if not context.is_training:
            raise RuntimeError("cudnn RNN backward can only be called in training mode")
        if torch.is_grad_enabled():
            raise RuntimeError("the derivative for '_cudnn_rnn_backward' is not implemented")
        found = torch.autograd.grad(context.outputs, context.inputs, _unwrapped(gradients), retain_graph=True)
        return None, None, *_wrapped(found, context.device)


def _recur(operator, values, state, weights, *settings):
    states = state if isinstance(state, list) else [state]
    check(operator, [values, states, weights], {})
    if not all(part.is_contiguous() for part in states):
        raise RuntimeError("rnn: hx is not contiguous")

    def run(values, *others):
        own = list(others[: len(states)])
        return operator(values, own if states is state else own[0], others[len(states) :], *settings)

    return _Recurrence.apply(run, settings[3], values, *states, *weights)


def _make(operator, *arguments, device, **keywords):
    DRIVER.allocate(np.prod(arguments[0]))
    return Simulated(operator(*arguments, **keywords), DRIVER.resolved(device))


def _copy(source, target, non_blocking=False):
    _unwrapped(target).copy_(_unwrapped(source))
    return target


@contextmanager
def switched_on():
    """torch cannot forget a backend, so outside this block it is merely not available."""
    if not hasattr(torch, NAME):
        _setup_privateuseone_for_python_backend(NAME, DRIVER)
        DRIVER.library = library = torch.library.Library("aten", "IMPL")
        makers = aten.empty_strided, aten.tril_indices, aten.triu_indices
        for operator in (aten.empty.memory_format, *(maker.default for maker in makers)):
            library.impl(operator, partial(_make, operator), "PrivateUse1")
        library.impl(aten._copy_from.default, _copy, "PrivateUse1")
        for operator in (aten.lstm.input, aten.gru.input, aten.rnn_tanh.input):
            library.impl(operator, partial(_recur, operator), "AutogradPrivateUse1")
    DRIVER.is_on = True
    try:
        # torch's own thread for a device's gradients is started once, perhaps before this device was known.
        with torch.autograd.set_multithreading_enabled(False):
            yield DRIVER
    finally:
        DRIVER.is_on, DRIVER.free_bytes = False, _MEMORY
