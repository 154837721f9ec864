"""What a model hands to a rule, and what the rule hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.distributions import Distribution, Independent, kl_divergence

from dpgm.errors import InputError

_PARTICLES_AT_ONCE = 2048


class Densities(NamedTuple):
    """The three logarithms that make an importance weight, each (particles, batch)."""

    proposal: Tensor
    prior: Tensor
    likelihood: Tensor

    def log_weights(self, kl_weight: float = 1.0) -> Tensor:
        return torch.add(self.likelihood, self.prior - self.proposal, alpha=kl_weight)


@dataclass
class Conditioned:
    """A model that has seen a batch, and has done the work that no particle changes.

    Attributes
    ----------
    prior, proposal
        p(z) and q(z | x). The proposal's first batch dimension is the rows; any others are taken as part of z.
    log_likelihood
        From latents (particles, batch, ...) to log p(x | z), of shape (particles, batch).
    particles_at_once
        The most latents, over all rows, that `log_likelihood` is given when no gradient is needed. It bounds memory.
    rough_log_likelihood
        A cheaper approximation, for weighing many particles of which a few are then scored exactly.
    """

    prior: Distribution
    proposal: Distribution
    log_likelihood: Callable[[Tensor], Tensor]
    particles_at_once: int = _PARTICLES_AT_ONCE
    rough_log_likelihood: Callable[[Tensor], Tensor] | None = None

    def __post_init__(self) -> None:
        if not self.proposal.batch_shape:
            raise InputError("The proposal needs a batch dimension, with a distribution for each row.")
        if n_extra := len(self.proposal.batch_shape) - 1:
            self.proposal = Independent(self.proposal, n_extra, validate_args=False)
        n_missing = len(self.proposal.event_shape) - len(self.prior.event_shape)
        if n_missing > 0:
            shape = self.proposal.batch_shape + self.proposal.event_shape[:n_missing]
            self.prior = Independent(self.prior.expand(shape), n_missing, validate_args=False)

    @classmethod
    def from_log_joint(cls, log_joint: Callable[[Tensor], Tensor], proposal: Distribution) -> Self:
        """Take a model that gives log p(x, z) in one piece. Its "KL" is then minus the proposal's entropy."""
        return cls(_Flat(proposal.batch_shape[1:] + proposal.event_shape), proposal, log_joint)

    @property
    def n_rows(self) -> int:
        return self.proposal.batch_shape[0]

    def roughly(self) -> Self:
        """Return the model with its rough likelihood, if it has one, in place of the exact one."""
        rough = self.rough_log_likelihood
        return self if rough is None else replace(self, log_likelihood=rough, rough_log_likelihood=None)

    def likelihood(self, latents: Tensor) -> Tensor:
        """Call `log_likelihood`: in pieces if no gradient is needed, and refusing a shape that would broadcast."""
        size = len(latents) if torch.is_grad_enabled() else max(1, self.particles_at_once // self.n_rows)
        pieces = [self.log_likelihood(piece) for piece in latents.split(size)] if len(latents) > size else None
        values = self.log_likelihood(latents) if pieces is None else torch.cat(pieces)
        if values.shape != latents.shape[:2]:
            raise InputError(
                f"The log-likelihood has shape {tuple(values.shape)}, but it must have one value for each particle "
                f"and row: {tuple(latents.shape[:2])}. Sum it over the features."
            )
        return values

    def log_joint(self, latents: Tensor) -> Tensor:
        return self.prior.log_prob(latents) + self.likelihood(latents)

    def densities(self, latents: Tensor, source: Distribution | None = None) -> Densities:
        """Score latents that were drawn from `source`, which is by default the proposal."""
        source = self.proposal if source is None else source
        return Densities(source.log_prob(latents), self.prior.log_prob(latents), self.likelihood(latents))

    def exact_kl(self) -> Tensor | None:
        """Return each row's KL(q || p), if torch knows its closed form."""
        try:
            return kl_divergence(self.proposal, self.prior.expand(self.proposal.batch_shape))
        except NotImplementedError:
            return None


@dataclass
class Losses:
    """A rule's result for one batch. The losses are means over rows, and only their gradients have a meaning.

    Attributes
    ----------
    generative, recognition
        What the model's parameters and the proposal's descend. Reparameterised rules give one tensor for both.
    bound, kl
        For each row, in nats and with no graph: an estimate of a lower bound on log p(x), and of KL(q || p).
    terms
        The parts of the losses by name, causes before effects, to find which one is not finite.
    """

    generative: Tensor
    recognition: Tensor
    bound: Tensor
    kl: Tensor
    terms: dict[str, Tensor] = field(default_factory=dict)

    @property
    def total(self) -> Tensor:
        """The one loss whose gradient is right for both sets of parameters."""
        return self.generative if self.generative is self.recognition else self.generative + self.recognition


class _Flat(Distribution):
    def __init__(self, event_shape: torch.Size) -> None:
        super().__init__(event_shape=event_shape, validate_args=False)

    def log_prob(self, value: Tensor) -> Tensor:
        return value.new_zeros(value.shape[: value.dim() - len(self.event_shape)])
