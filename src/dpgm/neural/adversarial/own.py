"""A researcher's own modules, which see the data in its own shape and units."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from dpgm.errors import InputError
from dpgm.inference.seeding import seeded
from dpgm.neural.adversarial.parts import Generator, Pass, Pullback, Reader
from dpgm.neural.adversarial.units import Units
from dpgm.neural.autoencoders.own import copy_of, refuse_link


class _Own(nn.Module):
    module: Any
    shift: Tensor
    scale: Tensor

    def __init__(self, module: Any, role: str, units: Units) -> None:
        super().__init__()
        self.module, self.role, self.shape = copy_of(module, role), role, units.shape
        self.register_buffer("shift", torch.tensor(units.shift, dtype=torch.float32), persistent=False)
        self.register_buffer("scale", torch.tensor(units.scale, dtype=torch.float32), persistent=False)

    def _call(self, n_outputs: int, *inputs: Any) -> Tensor:
        try:
            outputs = self.module(*inputs)
        except (RuntimeError, TypeError) as error:
            shapes = " and ".join(str(tuple(value.shape)) for value in inputs if isinstance(value, Tensor))
            raise InputError(f"The {self.role} failed on input of shape {shapes}: {error}") from error
        outputs = torch.cat(list(outputs), -1) if isinstance(outputs, tuple | list) else outputs
        if not isinstance(outputs, Tensor) or outputs.numel() != len(inputs[0]) * n_outputs:
            found = f"shape {tuple(outputs.shape)}" if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
            raise InputError(f"The {self.role} returned {found}, but {(len(inputs[0]), n_outputs)} is needed.")
        return outputs


class OwnGenerator(_Own, Generator):
    """`module(latents)`, or `module(latents, module.draw_noise(n))` if it has that method."""

    needs_graph = True
    _noise_seed: int | None = None

    def forward(self, latents: Tensor) -> Tensor:
        with nullcontext() if self._noise_seed is None else seeded(self._noise_seed, device=latents.device):
            noise = [self.module.draw_noise(len(latents))] if hasattr(self.module, "draw_noise") else []
            rows = self._call(torch.Size(self.shape).numel(), latents, *noise)
        given, wanted = ([size for size in shape if size > 1] for shape in (rows.shape[1:], self.shape))
        if len(given) > 1 and len(wanted) > 1 and given != wanted:
            raise InputError(
                f"The generator returned images of shape {tuple(rows.shape[1:])}, but the data's have {self.shape}.\n"
                "Put its channels last, with permute(0, 2, 3, 1)."
            )
        return (rows.reshape(len(latents), -1) - self.shift) / self.scale

    def frozen(self) -> Pass:
        def run(latents: Tensor) -> tuple[Tensor, Pullback]:
            with torch.enable_grad():
                latents = latents.detach().requires_grad_()
                means = self(latents)
            return means.detach(), lambda gradient: torch.autograd.grad(means, latents, gradient)[0]

        return run

    def each(self, batches: list[Tensor]) -> list[Tensor]:
        return [self(latents) for latents in batches]

    @contextmanager
    def held_still(self) -> Iterator[None]:
        # One seed for every call holds whatever the module draws, in `draw_noise` or inside its layers.
        self._noise_seed, was_training = int(torch.randint(2**62, ())), self.training
        # Batch-norm would tie the chains together, and change the target under them.
        self.eval()
        try:
            yield
        finally:
            self._noise_seed = None
            self.train(was_training)


class OwnReader(_Own, Reader):
    """`module(rows)` or `module(rows, latents)`. A pack is joined along the columns, or the channels."""

    def __init__(self, module: Any, role: str, units: Units, n_outputs: int) -> None:
        super().__init__(module, role, units)
        self.n_outputs = n_outputs

    def forward(self, packs: Tensor, latents: Tensor | None = None) -> Tensor:
        members = (packs * self.scale + self.shift).unflatten(2, self.shape).unbind(1)
        needs_channels = len(self.shape) == 2 and len(members) > 1
        rows = torch.stack(members, -1) if needs_channels else torch.cat(members, -1)
        outputs = self._call(self.n_outputs, rows, *([] if latents is None else [latents.flatten(1)]))
        if self.training and self.role == "critic":
            refuse_link(outputs, "critic")
        return outputs.reshape(len(packs), -1)
