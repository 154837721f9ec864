"""A fitted restricted Boltzmann machine with its codec: what the estimator does with torch, from arrays to arrays."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from dpgm.errors import InputError
from dpgm.neural.autoencoders.arrays import ArrayCodec, ArrayRows, white_level
from dpgm.neural.autoencoders.row_seeds import settled
from dpgm.neural.energy.machine import Machine, Partition, draw
from dpgm.neural.holder import Holder

_ROWS_AT_ONCE = 512


class MachineHolder(Holder):
    codec: Any
    network: Machine

    def __init__(self, codec: Any, n_hidden: int) -> None:
        super().__init__(codec, Machine(int(np.prod(codec.shape)), n_hidden), n_hidden)
        self._partitions: dict[tuple[int, int, int], Partition] = {}

    @classmethod
    def for_data(cls, data: np.ndarray, names: list[str] | None, n_hidden: int) -> Self:
        return cls(
            ArrayCodec("bernoulli", data.shape[1:], np.zeros(1), np.full(1, white_level(data)), names=names), n_hidden
        )

    def rows(self, data: Any) -> ArrayRows:
        try:
            rows = self.codec.rows(data, self.device)
        except InputError as error:
            # The codec's remedy is another likelihood, and an RBM has only the one.
            cause = str(error).splitlines()[0].replace("The bernoulli likelihood", "An RBM")
            raise InputError(
                f"{cause}\nBring the data into that range (divide pixels by 255), or use the VAE."
            ) from None
        return ArrayRows(rows.values.flatten(1), rows.binarise, self.device)

    def encode(self, data: Any) -> np.ndarray:
        chances = self._by_row(self.rows(data).values, lambda rows: self.network.hidden_logits(rows).sigmoid())
        return chances.astype(float)

    def decode(self, hidden: np.ndarray, *, mean: bool = True) -> np.ndarray:
        """Return the mean rows. `sample` draws rows."""
        units = torch.tensor(hidden, dtype=torch.float32, device=self.device)
        return self.codec.output(self.network.visible_logits(units).sigmoid())

    def free_energy(self, data: Any) -> np.ndarray:
        rows = self.rows(data)
        drawn = settled(rows)[0] if rows.binarise else rows
        assert isinstance(drawn, ArrayRows)
        return self._by_row(drawn.values, self.network.free_energy).astype(float)

    def gibbs(self, data: Any, n_steps: int) -> np.ndarray:
        def run(chances: Tensor) -> Tensor:
            visible = draw(chances.logit())
            for _ in range(n_steps):
                visible = self.network.sweep(visible)
            return visible

        return self.codec.output(torch.from_numpy(self._by_row(self.rows(data).values, run)))

    def sample(self, n: int, n_steps: int, *, mean: bool) -> np.ndarray:
        counts = (min(_ROWS_AT_ONCE, n - start) for start in range(0, n, _ROWS_AT_ONCE))
        return np.concatenate([self.codec.output(self.network.sample(count, n_steps, mean=mean)) for count in counts])

    def partition(self, n_chains: int, n_steps: int) -> Partition:
        """An estimate is made once for each setting and seed."""
        if (key := (n_chains, n_steps, torch.initial_seed())) not in self._partitions:
            self._partitions[key] = self.network.partition(n_chains, n_steps)
        return self._partitions[key]

    def _by_row(self, values: Tensor, function: Callable[[Tensor], Tensor]) -> np.ndarray:
        return torch.cat([function(rows.to(self.device)).cpu() for rows in values.split(_ROWS_AT_ONCE)]).numpy()
