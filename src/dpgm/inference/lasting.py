"""torch's part of a checkpoint: tensors, modules, random states, and an epoch that can be taken up in its middle."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dpgm.inference import seeding
from dpgm.training import pause
from dpgm.training.state import CODECS, Codec


class Epochs:
    """Iterating gives (epochs so far, batch) for one epoch, or for the rest of one that a checkpoint cut short.

    `batches` deals an epoch's batches, with no other randomness than torch's. A checkpoint may be taken between any
    two of them. Restoring this object sets torch's random state to what it was then.
    """

    LASTING = ("done", "position", "dealt_from", "random_state")

    def __init__(self, batches: Callable[[], Sequence[Any]]) -> None:
        self._deal = batches
        self.done = self.position = 0
        self.dealt_from: list[Tensor] = []
        self.batches: Sequence[Any] = ()

    def __iter__(self) -> Iterator[tuple[float, Any]]:
        if self.position:
            now, self.random_state = self.random_state, self.dealt_from
            self.batches, self.random_state = self._deal(), now
        else:
            self.dealt_from = self.random_state
            self.batches = self._deal()
        while self.position < len(self.batches):
            yield self.done + self.position / len(self.batches), self.batches[self.position]
            self.position += 1
            pause()
        self.done, self.position = self.done + 1, 0

    @property
    def random_state(self) -> list[Tensor]:
        return seeding.random_state()

    @random_state.setter
    def random_state(self, states: list[Tensor]) -> None:
        seeding.set_random_state(states)


def _plain_tensor(tensor: Tensor) -> tuple[Any, str, bool]:
    # NumPy has no bfloat16, and float32 holds it exactly.
    wide = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return wide.detach().cpu().numpy(), str(tensor.dtype).removeprefix("torch."), not tensor.is_cpu


@torch.no_grad()
def _restore_tensor(current: Any, plain: tuple[Any, str, bool]) -> Tensor:
    array, kind, was_on_gpu = plain
    tensor = torch.tensor(array, dtype=getattr(torch, kind))
    if isinstance(current, Tensor) and (current.shape, current.dtype) == (tensor.shape, tensor.dtype):
        return current.copy_(tensor)
    return tensor.to(seeding.running_device()) if was_on_gpu else tensor


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    """Unlike `state_dict`, this has the buffers that are not persistent."""
    return dict(module.named_parameters()) | dict(module.named_buffers())


@torch.no_grad()
def _restore_module(module: nn.Module, saved: dict[str, Tensor]) -> nn.Module:
    for name, tensor in _tensors(module).items():
        tensor.copy_(saved[name])
    return module


def _optimised(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [weights for group in optimizer.param_groups for weights in group["params"]]


def _plain_optimizer(optimizer: torch.optim.Optimizer) -> list[dict[str, Any]]:
    return [optimizer.state.get(weights, {}) for weights in _optimised(optimizer)]


def _restore_optimizer(optimizer: torch.optim.Optimizer, saved: list[dict[str, Any]]) -> torch.optim.Optimizer:
    # `load_state_dict` would replace the groups, in which a learner sets the rates.
    optimizer.state.update(zip(_optimised(optimizer), saved, strict=True))
    return optimizer


CODECS["optimizer"] = Codec(torch.optim.Optimizer, _plain_optimizer, _restore_optimizer)
CODECS["tensor"] = Codec(Tensor, _plain_tensor, _restore_tensor)
CODECS["module"] = Codec(nn.Module, _tensors, _restore_module)
CODECS["torch generator"] = Codec(torch.Generator, torch.Generator.get_state, torch.Generator.set_state)
