"""A codec and a network together: everything that an estimator does with torch, from arrays to arrays."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dpgm.inference.annealing import N_SPARE, hmc_weights
from dpgm.inference.collapse import Collapse, measure_collapse
from dpgm.inference.conditioned import Conditioned
from dpgm.inference.evidence import Evidence, log_weights, summarise
from dpgm.inference.families import Gaussian
from dpgm.inference.proposals import mean_of
from dpgm.neural.autoencoders.arrays import ArrayCodec
from dpgm.neural.autoencoders.fitting import Network
from dpgm.neural.autoencoders.network import Batch, PlainNetwork, VariationalNetwork
from dpgm.neural.autoencoders.own import OwnDecoder
from dpgm.neural.autoencoders.parts import Codec, Rows
from dpgm.neural.autoencoders.row_seeds import settled
from dpgm.neural.holder import Holder
from dpgm.neural.runtime import seeded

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


class Coder(Holder):
    """Call its methods inside `seeded`. None of them builds a graph, or holds more than a batch's work."""

    network: Network

    def encode(self, rows: Rows) -> np.ndarray:
        """Return each row's code, or the mean of its proposal."""
        network = self.network
        if isinstance(network, PlainNetwork):
            return self._by_row(rows, network.encoder)
        return self._by_row(rows, lambda batch: mean_of(network.condition(Batch(batch)).proposal).flatten(1))

    def draw_posterior(self, rows: Rows, n: int) -> np.ndarray:
        """Return (rows, n, latents) from each row's proposal."""
        return self._by_row(
            rows, lambda batch: self._variational.sampler(batch).sample((n,)).transpose(0, 1).flatten(2)
        )

    @torch.no_grad()
    def noise_variance(self) -> np.ndarray | None:
        decoder, codec = self.network.decoder, self.codec
        if not (isinstance(codec, ArrayCodec) and isinstance(family := getattr(decoder, "family", None), Gaussian)):
            return None
        if isinstance(decoder, OwnDecoder):
            outputs = decoder.module(torch.zeros(1, self.n_latents, device=self.device))
            if not isinstance(outputs, Tensor):  # a distribution has a scale of its own
                return None
        return np.broadcast_to(family.scale.cpu().double().numpy() * codec.scale, family.n_features) ** 2

    def reconstruction(self, rows: Rows) -> np.ndarray:
        return self._by_row(settled(rows)[0], self.network) + self.codec.log_jacobian

    def evidence(self, rows: Rows, n_particles: int, anneal: int = 0) -> Evidence:
        """With `anneal`, each particle is a chain of that many steps."""
        rows, seeds = settled(rows)

        def each_row(numbers: Tensor, function: Callable[[Conditioned], Tensor]) -> Tensor:
            models, parts = self._variational.condition_singly(rows.take(numbers), map(rows.take, numbers.split(1))), []
            for number, model in zip(numbers.tolist(), models, strict=True):
                with seeded(seeds[number], device=self.device):
                    parts.append(function(model))
            return torch.cat(parts, 1)

        def estimate(numbers: Tensor) -> Tensor:
            if anneal:
                draws = each_row(numbers, lambda model: model.proposal.sample((N_SPARE + n_particles,)))
                generators = [torch.Generator().manual_seed(seeds[number] + 2) for number in numbers.tolist()]
                logs = hmc_weights(self._condition(rows.take(numbers)), draws, anneal, generators=generators)
            else:
                logs = each_row(numbers, lambda model: log_weights(model, n_particles))
            return torch.from_numpy(np.stack(summarise([logs]), axis=1))

        at_once = self.network.decoder.particles_at_once if anneal else _WEIGHTS_AT_ONCE
        found = Evidence(*self._by_number(rows, estimate, at_once // n_particles).T)
        change = self.codec.log_jacobian
        return found._replace(log_likelihood=found.log_likelihood + change, elbo=found.elbo + change)

    @torch.no_grad()
    def collapse(self, rows: Rows, most_rows: int) -> Collapse:
        numbers = torch.randperm(len(rows))[:most_rows]
        return measure_collapse(self._condition(rows.take(some)) for some in rows.in_turn(numbers, self._batch_size))

    @torch.no_grad()
    def draw_latents(self, n: int) -> np.ndarray:
        prior = self._variational.prior()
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

    @property
    def _variational(self) -> VariationalNetwork:
        assert isinstance(self.network, VariationalNetwork)
        return self.network

    def _condition(self, batch: Tensor) -> Conditioned:
        return self._variational.condition(Batch(batch))

    def _by_row(self, rows: Rows, function: Callable[[Tensor], Tensor]) -> np.ndarray:
        return self._by_number(rows, lambda numbers: function(rows.take(numbers)), _MOST_ROWS)

    @torch.no_grad()
    def _by_number(self, rows: Rows, function: Callable[[Tensor], Tensor], most_rows: int) -> np.ndarray:
        batches = rows.in_turn(torch.arange(len(rows)), max(1, min(most_rows, self._batch_size)))
        values = torch.cat([function(numbers).cpu() for numbers in batches])
        return values[torch.cat(list(batches)).argsort()].double().numpy()
