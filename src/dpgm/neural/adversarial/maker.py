"""A fitted adversarial network, from arrays to arrays."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dpgm.errors import InputError
from dpgm.inference.evidence import Evidence
from dpgm.neural.adversarial.density import Density
from dpgm.neural.adversarial.likelihood import estimate_evidence
from dpgm.neural.adversarial.network import Network, encode
from dpgm.neural.adversarial.starts import fit_by_elbo, fit_inverse
from dpgm.neural.adversarial.units import Units
from dpgm.neural.holder import Holder

_CELLS_AT_ONCE = 200_000


class Scoring(NamedTuple):
    """As `PresGAN.evidence` describes."""

    n_particles: int
    proposal: str
    start: str
    anneal: int
    truncate: bool
    training: np.ndarray | None


class Maker(Holder):
    codec: Units
    network: Network

    @property
    def rows_at_once(self) -> int:
        return min(4096, max(16, _CELLS_AT_ONCE // math.prod(self.codec.shape)))

    def state(self) -> dict[str, Any]:
        return super().state() | {"dense_size": self.network.design.dense_size}

    def flat(self, data: np.ndarray) -> Tensor:
        return self.codec.rows(data, self.device).values.flatten(1)

    def noise(self) -> np.ndarray:
        assert self.network.log_noise is not None
        return (self.network.log_noise.detach().exp().cpu().numpy() * self.codec.scale).reshape(self.codec.shape)

    def draw_latents(self, n_rows: int) -> np.ndarray:
        return torch.randn(n_rows, self.n_latents).numpy()

    @torch.no_grad()
    def decode(self, latents: np.ndarray, *, mean: bool) -> np.ndarray:
        outputs = []
        for piece in torch.tensor(latents, dtype=torch.float32, device=self.device).split(self.rows_at_once):
            means = self.network.generator(piece)
            outputs.append(self.codec.output(means if mean else self.network.noised(means)))
        return np.concatenate(outputs)

    @torch.no_grad()
    def encode(self, data: np.ndarray) -> np.ndarray:
        assert self.network.encoder
        pieces = self.flat(data).split(self.rows_at_once)
        means = [encode(self.network.encoder, piece.to(self.device))[0] for piece in pieces]
        return torch.cat(means).cpu().double().numpy()

    @torch.no_grad()
    def evidence(self, data: np.ndarray, how: Scoring) -> Evidence:
        network, rows = self.network, self.flat(data).to(self.device)
        assert network.log_noise is not None
        truncates = self.codec.is_bounded and how.truncate
        if truncates and rows.abs().max() > 1 + 1e-6:
            low, high = self.codec.shift[0] + np.array([-1, 1]) * self.codec.scale[0]
            raise InputError(
                f"The model's pixels run from {low:g} to {high:g}, and these go beyond.\n"
                "Rescale them, or set truncate=False."
            )
        density = Density(network.generator, network.log_noise, self.n_latents, truncates=truncates)
        encoder = network.encoder if how.start == "joint" else None
        if how.start == "elbo":
            training = rows if how.training is None else self.flat(how.training).to(self.device)
            encoder = fit_by_elbo(density, network.design, training)
        elif how.start == "inverse":
            encoder = fit_inverse(density, network.design)
        found = estimate_evidence(density, rows, how.proposal, encoder, how.n_particles, how.anneal)
        change = self.codec.log_jacobian
        return found._replace(log_likelihood=found.log_likelihood + change, elbo=found.elbo + change)
