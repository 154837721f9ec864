"""Tables and images: their likelihood, the units in which the networks see them, and their checks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from dpgm.devices import home_for, sent
from dpgm.errors import InputError
from dpgm.inference import families, sharing
from dpgm.neural.autoencoders.mlp import MLPDecoder, MLPEncoder
from dpgm.neural.autoencoders.parts import Decoder, Encoder, Shape
from dpgm.neural.runtime import shuffled_batches
from dpgm.parallel import slices

_FAMILIES: dict[str, type[families.Family]] = {
    "bernoulli": families.Bernoulli,
    "gaussian": families.Gaussian,
    "poisson": families.Poisson,
    "categorical": families.Categorical,
    "gamma": families.Gamma,
    "dirichlet": families.Dirichlet,
}
_CELLS_AT_ONCE = 1 << 20
_WHITE = 255.0
# Bernoulli suits values of which this share is nearly 0 or 1, and Poisson counts of which this share is 0.
_EXTREME_SHARE, _ZERO_SHARE = 0.7, 0.1


@dataclass
class ArrayRows:
    """With `binarise`, values are chances, and every batch is a fresh draw from them.

    Batches go to the `device`, if that is not where the values are.
    """

    values: Tensor
    binarise: bool
    device: torch.device | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, numbers: Tensor) -> Tensor:
        batch = sent(self.values.index_select(0, sent(numbers, self.values.device)), self.device or self.values.device)
        return sharing.uniform(batch.shape, batch).lt_(batch) if self.binarise else batch

    def on_host(self) -> "ArrayRows":
        return ArrayRows(self.values.cpu(), binarise=False)

    def shuffled(self, numbers: Tensor, batch_size: int) -> Sequence[Tensor]:
        return [numbers[places] for places in shuffled_batches(len(numbers), batch_size)]

    def in_turn(self, numbers: Tensor, batch_size: int) -> Sequence[Tensor]:
        return numbers.split(batch_size)


@dataclass
class ArrayCodec:
    """The networks see (value - shift) / scale. `n_classes` is 0 but for class numbers."""

    likelihood: str
    shape: tuple[int, ...]
    shift: np.ndarray
    scale: np.ndarray
    n_classes: int = 0
    shares_scale: bool = False
    names: list[str] | None = None

    batch_size: ClassVar[int] = 100
    learning_rate: ClassVar[float] = 2e-3
    max_gradient_norm: ClassVar[float | None] = None

    @classmethod
    def learn(
        cls, data: np.ndarray, names: list[str] | None, likelihood: str, *, keep_units: bool, shares_scale: bool
    ) -> Self:
        """`keep_units` is for the user's own networks, which expect the data as it was given."""
        values, is_images = data.reshape(len(data), -1), data.ndim > 2
        white = white_level(data)
        if likelihood == "auto":
            likelihood = _usual_likelihood(values, white, is_images)
        codec = cls(
            likelihood, data.shape[1:], np.zeros(1), np.ones(1), shares_scale=shares_scale or is_images, names=names
        )
        if likelihood == "bernoulli":
            codec.scale[:] = white
        elif likelihood == "categorical" and not families.OneHot(1).holds(values).all():
            codec.n_classes = int(np.clip(values.max(), 1, families.MAX_CLASSES - 1)) + 1
        codec._check_support(values)
        if likelihood == "gamma" and not keep_units:
            codec.scale = values.mean(axis=0, dtype=np.float64)
        elif likelihood == "gaussian" and not keep_units:
            codec.shift, codec.scale = _standard_units(values, is_images)
        return codec

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        codec = cls(**{**state, "shape": tuple(map(int, state["shape"]))})
        if not {len(codec.shift), len(codec.scale)} <= {1, math.prod(codec.shape)} or not (codec.scale > 0).all():
            raise ValueError("The units do not fit the data's shape.")
        return codec

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def kind(self) -> str:
        return "images" if len(self.shape) > 1 else "table"

    @property
    def log_jacobian(self) -> float:
        is_density = self.likelihood in ("gaussian", "gamma")
        return -float(np.log(self.scale).mean()) * math.prod(self.shape) if is_density else 0.0

    @property
    def n_outputs(self) -> int:
        return self.family().n_outputs

    def family(self) -> families.Family:
        n_features = math.prod(self.shape)
        if self.likelihood == "gaussian":
            return families.Gaussian(n_features, shared=self.shares_scale)
        if self.likelihood == "categorical":
            return families.Categorical(n_features, self.n_classes) if self.n_classes else families.OneHot(n_features)
        return _FAMILIES[self.likelihood](n_features)

    def rows(self, data: np.ndarray, device: torch.device) -> ArrayRows:
        values = data.reshape(len(data), -1)
        self._check_support(values)
        scale = self.scale
        if self.likelihood == "bernoulli" and values.max() <= 1:
            # Images that were fitted from 0 to 255 may come again from 0 to 1, or as zeros and ones.
            scale = np.ones(1)
        with np.errstate(over="ignore"):
            if self.shift.any() or (scale != 1).any():
                converted = np.empty(values.shape, np.float32)
                for rows in _blocks(values):
                    converted[rows] = (values[rows] - self.shift) / scale
            else:
                # This may be the caller's own array, so nothing writes to it.
                converted = np.require(values, np.float32, ["C", "W", "A"])
        if self.likelihood in ("gamma", "dirichlet"):
            converted = np.maximum(converted, np.finfo(np.float32).tiny)
        blocks = (converted[rows] for rows in _blocks(values))
        is_grey = self.likelihood == "bernoulli" and any(((block != 0) & (block != 1)).any() for block in blocks)
        stored = torch.from_numpy(converted).view(len(data), *self.shape).to(home_for(converted.nbytes, device))
        return ArrayRows(stored, is_grey, device)

    def output(self, batch: Tensor) -> np.ndarray:
        return (batch.flatten(1).cpu().numpy() * self.scale + self.shift).reshape(len(batch), *self.shape)

    def encoder(self, shape: Shape, n_outputs: int) -> Encoder:
        if self._is_convolutional(shape):
            from dpgm.neural.autoencoders.resnet import ResNetEncoder

            return ResNetEncoder(self.family(), self.shape, shape, n_outputs)
        return MLPEncoder(self.family(), shape, n_outputs)

    def decoder(self, shape: Shape) -> Decoder:
        if self._is_convolutional(shape):
            from dpgm.neural.autoencoders.pixels import PixelDecoder

            return PixelDecoder(self.family(), self.shape, shape)
        return MLPDecoder(self.family(), shape)

    def _is_convolutional(self, shape: Shape) -> bool:
        if shape.network == "lstm" or (shape.network == "pixelcnn" and self.kind != "images"):
            needed = "texts" if shape.network == "lstm" else "images, as N x height x width (x channels)"
            raise InputError(f"--network {shape.network} is for {needed}. Leave it out for these data.")
        return shape.network == "pixelcnn"

    def _check_support(self, values: np.ndarray) -> None:
        family, unit = self.family(), self.scale[0] if self.likelihood == "bernoulli" else 1
        for rows in _blocks(values):
            if not (holds := family.holds(values[rows] if unit == 1 else values[rows] / unit)).all():
                row, column = np.argwhere(~holds)[0] + (rows.start, 0)
                name = repr(self.names[column]) if self.names else column
                raise InputError(
                    f"The {self.likelihood} likelihood needs {family.support}, but row {row} has "
                    f"{values[row, column]:g} in column {name} (counting from 0).\n{_advice(values, self.likelihood)}"
                )


def white_level(data: np.ndarray) -> float:
    """Return the value that stands for a certain 1."""
    return _WHITE if data.ndim > 2 and data.dtype == np.uint8 and data.max() > 1 else 1.0


def _blocks(values: np.ndarray) -> list[slice]:
    return list(slices(len(values), max(1, _CELLS_AT_ONCE // values.shape[1])))


def _supports(likelihood: str, values: np.ndarray) -> bool:
    family = _FAMILIES[likelihood](values.shape[1])
    return all(family.holds(values[rows]).all() for rows in _blocks(values))


def _usual_likelihood(values: np.ndarray, white: float, is_images: bool) -> str:
    some = values[:: max(1, values.size // _CELLS_AT_ONCE)] / white
    is_extreme = np.abs(some - 0.5) > 0.48
    # Small positive numbers lie near 0 as well, but those have no ones.
    has_ends = is_extreme.all() or np.mean(some == 0) + np.mean(some == 1) > _EXTREME_SHARE
    if values.min() >= 0 and 0.98 * white < values.max() <= white and is_extreme.mean() > _EXTREME_SHARE and has_ends:
        return "bernoulli"
    # The zeros of a few yes-or-no columns do not make counts of the ages and incomes beside them.
    has_zeros = np.mean(some == 0) > _ZERO_SHARE and 2 * np.sum(values.min(axis=0) > 0) <= np.sum(
        values.max(axis=0) > 1
    )
    if not is_images and has_zeros and _supports("poisson", values):
        return "poisson"
    return "gaussian"


def _advice(values: np.ndarray, refused: str) -> str:
    candidates = ("dirichlet", "bernoulli", "poisson", "gamma", "gaussian")
    suited = next(name for name in candidates if name != refused and _supports(name, values))
    is_pixels = refused == "bernoulli" and suited == "poisson" and _WHITE / 2 < values.max() <= _WHITE
    hint = " If they are pixels, divide them by 255." if is_pixels else ""
    return f'These data suit likelihood="{suited}" (--likelihood {suited}).{hint}'


def _standard_units(values: np.ndarray, is_images: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. Pixels share one deviation, as they share one unit."""
    mean, least, most = values.mean(axis=0, dtype=np.float64), values.min(axis=0), values.max(axis=0)
    reach = np.maximum(most - mean, mean - least)
    # A power of two divides exactly, and keeps the squares of very large or small values in range.
    unit = np.ldexp(1.0, np.frexp(reach.max(keepdims=True) if is_images else reach)[1])
    variance = sum(np.square((values[rows] - mean) / unit).sum(axis=0) for rows in _blocks(values)) / len(values)
    variance = np.where(least == most, 0, variance)
    deviation = unit * np.sqrt(variance.mean(keepdims=True) if is_images else variance)
    return mean, np.where(deviation > 0, deviation, 1.0)
