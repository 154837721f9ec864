"""A researcher's own modules as the parts of an autoencoder."""

import re
import weakref
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, Transform
from torch.distributions.constraints import Constraint

from dpgm.errors import InputError
from dpgm.inference.families import Family, Gaussian
from dpgm.neural.autoencoders.parts import Decoder, Encoder

_FEW_INPUTS = 32
# As autograd names them.
_LINKS = re.compile("(Sigmoid|Hardsigmoid|Softmax|Softplus|Exp)Backward")
_ARRANGING = re.compile("(View|UnsafeView|Reshape|Squeeze|Unsqueeze|Permute|Transpose|Clone|Clamp)")


def copy_of(module: Any, role: str) -> nn.Module:
    """The fit must leave its options as they were given."""
    if not isinstance(module, nn.Module):
        raise InputError(f"The {role} must be a torch.nn.Module, not {type(module).__name__}.")
    return deepcopy(module).float()


def refuse_link(outputs: Tensor, role: str) -> None:
    """Refuse chances or rates where logits or logarithms are read. Their fit would run, and be wrong."""
    step: Any = outputs.grad_fn
    while step is not None and _ARRANGING.match(step.name()):
        step = step.next_functions[0][0]
    if step is not None and (link := _LINKS.match(step.name())):
        raise InputError(
            f"The {role} ends in {link[1].lower()}, but its outputs are read as logits or logarithms. "
            "Leave that last step out."
        )


class OwnEncoder(Encoder):
    """A module that returns the proposal's parameters, as one tensor or as several, or the proposal itself."""

    def __init__(self, module: Any, n_outputs: int) -> None:
        super().__init__()
        self.module, self.n_outputs = copy_of(module, "encoder"), n_outputs

    def forward(self, batch: Tensor) -> Tensor | Distribution:
        outputs = self.module(batch)
        if isinstance(outputs, Distribution):
            return outputs
        outputs = torch.cat(list(outputs), -1) if isinstance(outputs, tuple | list) else outputs
        if outputs.shape != (len(batch), self.n_outputs):
            raise InputError(
                f"The encoder's output has shape {tuple(outputs.shape)}, but {(len(batch), self.n_outputs)} is needed."
                "\nSet n_components to suit it. A diagonal proposal takes the means and then the log-variances."
            )
        return outputs


class OwnDecoder(Decoder):
    """A module from latents (n, size) to the family's outputs, or to a distribution of rows."""

    particles_at_once = 1024

    def __init__(self, module: Any, family: Family, *, has_own_rate: bool) -> None:
        super().__init__()
        self.module, self.family, self.has_own_rate = copy_of(module, "decoder"), family, has_own_rate

    def fast_weights(self) -> list[nn.Parameter]:
        """The data keep their units, so biases, scales and the weights of a narrow layer may have far to go."""
        weights = [] if self.has_own_rate else self.module.parameters()
        return [part for part in weights if part.ndim < 2 or (part.ndim == 2 and part.shape[1] <= _FEW_INPUTS)]

    def start(self, batch: Tensor) -> None:
        self.family.start(batch.flatten(1))

    def likelihood(self, batch: Tensor) -> Callable[[Tensor], Tensor]:
        def log_likelihood(latents: Tensor) -> Tensor:
            outputs = self._outputs(latents.flatten(0, 1))
            if not isinstance(outputs, Distribution):
                return self.family.log_prob(outputs.unflatten(0, latents.shape[:2]), batch.flatten(1))
            rows = batch.expand(len(latents), *batch.shape).reshape(outputs.batch_shape + outputs.event_shape)
            return outputs.log_prob(rows).reshape(*latents.shape[:2], -1).sum(-1)

        return log_likelihood

    def generate(self, latents: Tensor, *, mean: bool) -> Tensor:
        outputs = self._outputs(latents)
        if isinstance(outputs, Distribution):
            return (outputs.mean if mean else outputs.sample()).flatten(1).float()
        return (self.family.mean if mean else self.family.sample)(outputs)

    def _outputs(self, latents: Tensor) -> Tensor | Distribution:
        try:
            outputs = self.module(latents)
        except RuntimeError as error:
            if not re.search("shape|must match", str(error)):
                raise
            raise InputError(
                f"The decoder cannot take {latents.shape[1]} latents a row: {error}\nSet n_components to suit it."
            ) from error
        if isinstance(outputs, Distribution):
            shape, needed = outputs.batch_shape + outputs.event_shape, self.family.n_features
        elif isinstance(outputs, Tensor):
            if self.training and not isinstance(self.family, Gaussian):
                refuse_link(outputs, "decoder")
            shape, needed, outputs = outputs.shape, self.family.n_outputs, outputs.reshape(len(outputs), -1)
        else:
            raise InputError(f"The decoder must return a tensor or a distribution, not {type(outputs).__name__}.")
        if shape[0] != len(latents) or shape[1:].numel() != needed:
            raise InputError(
                f"The decoder's output has shape {tuple(shape)}, but {needed} numbers for each of {len(latents)} "
                "latents are needed."
            )
        return outputs


class OwnPrior(nn.Module):
    """A distribution, or a module that returns one when it is called with no argument."""

    def __init__(self, prior: Any) -> None:
        super().__init__()
        self.source = prior if isinstance(prior, Distribution) else copy_of(prior, "prior")

    def forward(self) -> Distribution:
        return self.source if isinstance(self.source, Distribution) else self.source()

    def _apply(self, function: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """`to` knows only parameters and buffers."""
        self.source = _converted(self.source, function, {})
        return super()._apply(function, recurse)


def _converted(value: Any, function: Callable[[Tensor], Tensor], twins: dict[int, Any]) -> Any:
    """Return a copy of a distribution, with `function` applied to the tensors in all its parts."""
    if isinstance(value, Tensor):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)(_converted(item, function, twins) for item in value)
    if isinstance(value, Distribution | Transform | Constraint):
        if id(value) not in twins:
            twins[id(value)] = twin = object.__new__(type(value))
            vars(twin).update({name: _converted(item, function, twins) for name, item in vars(value).items()})
        return twins[id(value)]
    # A transform may remember its inverse by a weak reference, and makes a new one if it has none.
    return None if isinstance(value, weakref.ref) else value
