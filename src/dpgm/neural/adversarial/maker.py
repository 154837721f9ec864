"""A fitted adversarial network, from arrays to arrays."""

import math

import numpy as np
import torch
from torch import Tensor

from dpgm.neural.adversarial.network import Network, encode
from dpgm.neural.adversarial.units import Units
from dpgm.neural.holder import Holder

_CELLS_AT_ONCE = 200_000


class Maker(Holder):
    codec: Units
    network: Network

    @property
    def rows_at_once(self) -> int:
        return min(4096, max(16, _CELLS_AT_ONCE // math.prod(self.codec.shape)))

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
        means = [encode(self.network.encoder, piece)[0] for piece in self.flat(data).split(self.rows_at_once)]
        return torch.cat(means).cpu().double().numpy()
