"""A codec and a network together: everything that an estimator does with torch, from arrays to arrays."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from dpgm.inference.collapse import Collapse, measure_collapse
from dpgm.inference.conditioned import Conditioned
from dpgm.inference.evidence import Evidence, importance_sample
from dpgm.inference.proposals import mean_of
from dpgm.neural.autoencoders.arrays import ArrayCodec
from dpgm.neural.autoencoders.fitting import Network
from dpgm.neural.autoencoders.network import Batch, PlainNetwork, VariationalNetwork
from dpgm.neural.autoencoders.parts import Codec, Rows
from dpgm.neural.runtime import weights_as_arrays

_MOST_ROWS = 1024
_WEIGHTS_AT_ONCE = 250_000


def codec_class(kind: str) -> Any:
    if kind == "texts":
        from dpgm.neural.autoencoders.text import TextCodec

        return TextCodec
    return ArrayCodec


def codec_from_state(state: Mapping[str, Any]) -> Codec:
    parts = {name.removeprefix("codec."): value for name, value in state.items() if name.startswith("codec.")}
    return codec_class(state["kind"]).from_state(parts)


class Coder:
    """Call its methods inside `seeded`. None of them builds a graph, or holds more than a batch's work."""

    def __init__(self, codec: Codec, network: Network, n_latents: int) -> None:
        self.codec, self.network, self.n_latents = codec, network, n_latents
        self.device = torch.device("cpu")

    def to(self, device: torch.device) -> Self:
        self.device, self.network = device, self.network.to(device)
        return self

    def state(self) -> dict[str, Any]:
        codec = {f"codec.{name}": value for name, value in self.codec.state().items()}
        return {"kind": self.codec.kind, "n_latents": self.n_latents} | codec | weights_as_arrays(self.network)

    def rows(self, data: Any) -> Rows:
        return self.codec.rows(data, self.device)

    def encode(self, rows: Rows) -> np.ndarray:
        """Return each row's code, or the mean of its proposal."""
        network = self.network
        if isinstance(network, PlainNetwork):
            return self._by_row(rows, network.encoder)
        return self._by_row(rows, lambda batch: mean_of(network.condition(Batch(batch)).proposal).flatten(1))

    def reconstruction(self, rows: Rows) -> np.ndarray:
        return self._by_row(rows, self.network) + self.codec.log_jacobian

    def evidence(self, rows: Rows, n_particles: int) -> Evidence:
        def estimate(batch: Tensor) -> Tensor:
            return torch.from_numpy(np.stack(importance_sample(self._condition(batch), n_particles), axis=1))

        found = Evidence(*self._by_row(rows, estimate, _WEIGHTS_AT_ONCE // n_particles).T)
        change = self.codec.log_jacobian
        return found._replace(log_likelihood=found.log_likelihood + change, elbo=found.elbo + change)

    @torch.no_grad()
    def collapse(self, rows: Rows, most_rows: int) -> Collapse:
        numbers = torch.randperm(len(rows))[:most_rows]
        return measure_collapse(self._condition(rows.take(some)) for some in rows.in_turn(numbers, self._batch_size))

    @torch.no_grad()
    def draw_latents(self, n: int) -> np.ndarray:
        assert isinstance(self.network, VariationalNetwork)
        prior = self.network.prior()
        if not prior.event_shape:
            prior = prior.expand([self.n_latents])
        return prior.sample((n,)).reshape(n, -1).cpu().numpy()

    @torch.no_grad()
    def decode(self, latents: np.ndarray, *, mean: bool) -> Any:
        pieces = torch.tensor(latents, dtype=torch.float32, device=self.device).split(self._batch_size)
        outputs = [self.codec.output(self.network.decoder.generate(piece, mean=mean)) for piece in pieces]
        return list(chain(*outputs)) if self.codec.kind == "texts" else np.concatenate(outputs)

    @property
    def _batch_size(self) -> int:
        return min(_MOST_ROWS, self.network.decoder.particles_at_once)

    def _condition(self, batch: Tensor) -> Conditioned:
        assert isinstance(self.network, VariationalNetwork)
        return self.network.condition(Batch(batch))

    @torch.no_grad()
    def _by_row(self, rows: Rows, function: Callable[[Tensor], Tensor], most_rows: int = _MOST_ROWS) -> np.ndarray:
        batches = rows.in_turn(torch.arange(len(rows)), max(1, min(most_rows, self._batch_size)))
        values = torch.cat([function(rows.take(numbers)).cpu() for numbers in batches])
        return values[torch.cat(list(batches)).argsort()].double().numpy()
