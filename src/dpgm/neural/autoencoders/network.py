"""An encoder, a decoder and a prior, joined into the distributions that a rule needs."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from dpgm.devices import sent
from dpgm.errors import InputError
from dpgm.inference import sharing
from dpgm.inference.conditioned import Conditioned
from dpgm.inference.families import LOG_PACE
from dpgm.inference.proposals import Diagonal, fixed_noise
from dpgm.inference.refinement import RowBound, optimise, refine, row_bound
from dpgm.neural.autoencoders.parts import Decoder, Encoder
from dpgm.neural.variational import LatentNetwork

Likelihood = Callable[[Tensor], Tensor]

_FIRST_STEP_SIZE = 1 / 32
# The steps and the rate that find a proposal with no encoder.
_NEW_ROW, _FIRST_VISIT, _LATER_VISIT = (300, 0.3), (40, 0.6), (12, 0.25)


class Batch(NamedTuple):
    """Rows of data and, during a fit, their numbers."""

    values: Tensor
    numbers: Tensor | None = None


class VariationalNetwork(LatentNetwork):
    """With no `encoder`, each row's proposal is found by optimisation. A fit keeps those in `cache` between epochs."""

    def __init__(
        self, encoder: Encoder | None, decoder: Decoder, family: Diagonal, prior: nn.Module | None, refine_steps: int
    ) -> None:
        super().__init__()
        self.encoder, self.decoder, self.family, self.own_prior = encoder, decoder, family, prior
        self.refine_steps = refine_steps
        self.refines_exactly = True
        self.cache: Tensor | None
        self.register_buffer("cache", None, persistent=False)
        self.remembers_rows = encoder is None
        # The steps are differentiated anyway, so their size is learned: a fixed one overshoots narrow posteriors.
        self.log_step_size = nn.Parameter(torch.zeros(1))

    def prior(self) -> Distribution:
        return self.family.prior(self.log_step_size) if self.own_prior is None else self.own_prior()

    def condition(self, batch: Batch) -> Conditioned:
        prior, likelihood = self.prior(), self.decoder.likelihood(batch.values)
        return self._joined(batch.values, prior, likelihood, self._proposals(batch, prior, likelihood))

    def condition_singly(self, values: Tensor, singles: Iterable[Tensor]) -> Iterator[Conditioned]:
        """Yield a model for each of a batch's rows, which `singles` gives in turn. One pass finds their proposals."""
        prior = self.prior()
        found = self._proposals(Batch(values), prior, self.decoder.likelihood(values))
        for place, single in enumerate(singles):
            if isinstance(found, Distribution):
                yield self.condition(Batch(single))
            else:
                yield self._joined(single, prior, self.decoder.likelihood(single), found[place : place + 1])

    def sampler(self, values: Tensor) -> Distribution:
        """Return the proposal itself. Outside training, `condition` has a Gaussian in place of a wild one."""
        found = self._proposals(Batch(values), self.prior(), self.decoder.likelihood(values))
        return found if isinstance(found, Distribution) else self.family(found)

    def global_kl(self) -> Tensor | None:
        return self.decoder.global_kl()

    def _joined(
        self, values: Tensor, prior: Distribution, likelihood: Likelihood, proposal: Tensor | Distribution
    ) -> Conditioned:
        if isinstance(proposal, Tensor):
            proposal = self.family(proposal) if self.training else self.family.tractable(proposal)
        assert isinstance(proposal, Distribution)
        rough = self.decoder.rough_likelihood(values)
        return Conditioned(prior, proposal, likelihood, self.decoder.particles_at_once, rough)

    def _proposals(self, batch: Batch, prior: Distribution, likelihood: Likelihood) -> Tensor | Distribution:
        """Return the parameters of the rows' proposals, or the proposals if the encoder gives those."""
        bound = row_bound(self.family, prior, likelihood)
        parameters = self._optimised(batch, bound) if self.encoder is None else self.encoder(batch.values)
        if isinstance(parameters, Distribution):
            if self.refine_steps:
                raise InputError("Refinement needs the proposal's parameters, so the encoder must return those.")
            return parameters
        if not self.training:
            parameters = self.family.bounded(parameters)
        if self.refine_steps:
            step_size = _FIRST_STEP_SIZE * (LOG_PACE * self.log_step_size).exp()
            noise = self._noise(self.refine_steps, len(parameters))
            parameters = refine(parameters, bound, noise, step_size=step_size, exact=self.refines_exactly)
        return parameters

    def _optimised(self, batch: Batch, bound: RowBound) -> Tensor:
        cache = self.cache
        numbers = None if cache is None or batch.numbers is None else sent(batch.numbers, cache.device)
        if cache is None or numbers is None:
            start, (n_steps, rate) = self.log_step_size.new_zeros(len(batch.values), self.family.n_parameters), _NEW_ROW
        else:
            start = cache[numbers]
            n_steps, rate = _LATER_VISIT if start.any() else _FIRST_VISIT
        # Opposite draws cancel the noise in the mean's gradient, wholly so for a Gaussian posterior.
        noise = self._noise(n_steps, len(start))
        parameters = optimise(start, bound, torch.cat([noise, -noise], 1), rate=rate)
        if cache is not None and numbers is not None:
            cache[numbers] = parameters
        return parameters

    def _noise(self, n_steps: int, n_rows: int) -> Tensor:
        """Outside training all rows share their noise, so that a row's proposal depends on that row alone."""
        if self.training:
            return sharing.normal((n_steps, 1, n_rows, self.family.size), self.log_step_size, row_axis=2)
        return fixed_noise(n_steps, 1, 1, self.family.size, like=self.log_step_size).expand(-1, -1, n_rows, -1)


class PlainNetwork(nn.Module):
    """An autoencoder whose encoder gives one code for a row."""

    def __init__(self, encoder: Encoder, decoder: Decoder) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def forward(self, values: Tensor, corrupted: Tensor | None = None) -> Tensor:
        """Return the log-likelihood of each row under its reconstruction."""
        return self.decoder.likelihood(values)(self.encoder(values if corrupted is None else corrupted)[None])[0]
