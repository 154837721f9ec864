"""The players of the game, built from an estimator's options."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dpgm.errors import InputError
from dpgm.inference import sharing
from dpgm.neural.adversarial.dcgan import DCGANGenerator, DCGANReader
from dpgm.neural.adversarial.dense import MLPGenerator, MLPReader, ResidualGenerator
from dpgm.neural.adversarial.own import OwnGenerator, OwnReader
from dpgm.neural.adversarial.parts import Generator, Reader
from dpgm.neural.adversarial.units import Units

_MOST_RESIDUAL_COLUMNS = 32
_MOST_LOG_VARIANCE = 20.0
# The hidden size and the layers. A model file is rebuilt from these, so a change is a change of format.
_SIZES = {"residual": (64, 4), "mlp": (256, 2), "dcgan": (32, 0)}
# The DCGAN's dense layers have so many units for each colour. All that an image holds must pass through them.
_DENSE_SIZE, _MOST_COLOURS = 128, 3


class Design(NamedTuple):
    """The built-in networks for some data."""

    name: str
    units: Units
    n_latents: int
    hidden_size: int
    n_layers: int
    activation: str
    dense_size: int

    @classmethod
    def of(cls, options: Any, units: Units, n_latents: int, dense_size: int | None = None) -> "Design":
        name, is_image = options.network, len(units.shape) in (2, 3)
        if name == "auto":
            is_narrow = math.prod(units.shape) <= _MOST_RESIDUAL_COLUMNS
            name = "residual" if is_narrow else "dcgan" if is_image else "mlp"
        if name == "dcgan" and not is_image:
            raise InputError("--network dcgan is for images, as N x height x width (x channels). Leave it out here.")
        hidden_size, n_layers = _SIZES[name]
        n_layers = n_layers if options.n_layers is None else options.n_layers
        n_colours = min(units.shape[2], _MOST_COLOURS) if name == "dcgan" and len(units.shape) == 3 else 1
        hidden_size, dense_size = int(options.hidden_size or hidden_size), dense_size or n_colours * _DENSE_SIZE
        return cls(name, units, n_latents, hidden_size, int(n_layers), options.activation, dense_size)

    def generator(self) -> Generator:
        n_features = math.prod(self.units.shape)
        if self.name == "dcgan":
            return DCGANGenerator(self.n_latents, self.units.shape, self.hidden_size, self.dense_size)
        if self.name == "residual":
            return ResidualGenerator(self.n_latents, n_features, self.hidden_size, self.n_layers)
        sizes = [self.n_latents, *[self.hidden_size] * self.n_layers, n_features]
        return MLPGenerator(sizes, self.activation, squashes=self.units.kind == "images")

    def reader(self, n_outputs: int, pack: int = 1, n_latents: int = 0) -> Reader:
        if self.name == "dcgan":
            return DCGANReader(self.units.shape, pack, n_latents, self.hidden_size, self.dense_size, n_outputs)
        has_waves = self.name == "residual"
        sizes = [*[self.hidden_size] * (2 if has_waves else self.n_layers), n_outputs]
        return MLPReader(math.prod(self.units.shape), pack, n_latents, sizes, self.activation, has_waves=has_waves)


class Network(nn.Module):
    """A generator and a critic; a prescribed model's noise, as the logarithm of each feature's; perhaps an encoder."""

    def __init__(self, design: Design, options: Any, *, has_noise: bool, has_encoder: bool) -> None:
        super().__init__()
        self.design, self.pack, units, size = design, int(options.pack), design.units, design.n_latents
        self.generator = (
            design.generator() if options.generator is None else OwnGenerator(options.generator, "generator", units)
        )
        self.critic = (
            design.reader(1, self.pack, has_encoder * size)
            if options.critic is None
            else OwnReader(options.critic, "critic", units, 1)
        )
        self.encoder: Reader | None = None
        if options.encoder is not None:
            self.encoder = OwnReader(options.encoder, "encoder", units, 2 * size)
        elif has_encoder:
            self.encoder = design.reader(2 * size)
        self.log_noise = nn.Parameter(torch.zeros(math.prod(units.shape))) if has_noise else None

    def draw_latents(self, n_rows: int, like: Tensor) -> Tensor:
        return sharing.normal((n_rows, self.design.n_latents), like)

    def noised(self, rows: Tensor) -> Tensor:
        if self.log_noise is None:
            return rows
        return torch.addcmul(rows, self.log_noise.exp(), sharing.normal(rows.shape, rows))

    def judge(self, rows: Tensor, latents: Tensor | None) -> Tensor:
        """Return the logit that each pack of consecutive rows is real. Only with an encoder do their latents count."""
        paired = None if self.encoder is None or latents is None else latents.unflatten(0, (-1, self.pack))
        return self.critic(rows.unflatten(0, (-1, self.pack)), paired)[:, 0]

    def judge_halves(self, rows: Tensor, latents: Tensor | None) -> Tensor:
        """As `judge`, for real rows followed by as many generated ones."""
        if not isinstance(self.critic, OwnReader):
            return self.judge(rows, latents)
        # If it has batch-norm, a mixed batch would have other statistics than the generator's step will show it.
        return torch.cat(list(map(self.judge, rows.chunk(2), (None, None) if latents is None else latents.chunk(2))))


def encode(encoder: Reader, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the means and the log-variances of each row's latents."""
    means, log_variances = encoder(rows[:, None]).chunk(2, 1)
    return means, log_variances.clamp(-_MOST_LOG_VARIANCE, _MOST_LOG_VARIANCE)


def draw_encoded(encoder: Reader, rows: Tensor) -> Tensor:
    means, log_variances = encode(encoder, rows)
    return torch.addcmul(means, (log_variances / 2).exp(), sharing.normal(means.shape, means))
