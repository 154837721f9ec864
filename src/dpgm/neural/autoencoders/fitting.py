"""Building an autoencoder's network from its options, and the learner that trains it."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dpgm.errors import InputError
from dpgm.inference.adam import MEMORY, Adam
from dpgm.inference.conditioned import Losses
from dpgm.inference.evidence import log_weights
from dpgm.inference.families import LOG_PACE
from dpgm.inference.learner import GradientLearner
from dpgm.inference.proposals import PROPOSALS, Diagonal
from dpgm.inference.seeding import seeded
from dpgm.inference.weights import importance_bound
from dpgm.neural.autoencoders.arrays import ArrayCodec
from dpgm.neural.autoencoders.linear import BayesianLoadings, start_from_factors
from dpgm.neural.autoencoders.mlp import MLPDecoder
from dpgm.neural.autoencoders.network import Batch, PlainNetwork, VariationalNetwork
from dpgm.neural.autoencoders.own import OwnDecoder, OwnEncoder, OwnPrior
from dpgm.neural.autoencoders.parts import Budget, Codec, Decoder, Encoder, Rows, Shape
from dpgm.neural.variational import named_rule, variational_losses

Network = VariationalNetwork | PlainNetwork

_STARTING_ROWS, _STARTING_CELLS = 2000, 20_000_000
_VALIDATION_ROWS = (10, 2000)
_DEFAULT_STEPS, _DEFAULT_EPOCHS = 20_000, (20, 200)
_LEAST_BATCH, _BATCHES_WANTED = 16, 50
_LEAST_PATIENCE = 10
_MOST_ELBO_DRAWS = 8


class Plan(NamedTuple):
    """The numbers of the rows that are trained on and held out, and the options of the loop with their defaults."""

    training: Tensor
    held: Tensor
    batch_size: int
    max_epochs: int
    patience: int


def plan_fit(n_rows: int, options: Any, usual_batch_size: int, budget: Budget | None = None) -> Plan:
    n_held = min(int(options.validation_fraction * n_rows), _VALIDATION_ROWS[1])
    held, training = torch.randperm(n_rows).tensor_split([n_held if n_held >= _VALIDATION_ROWS[0] else 0])
    most_rows = budget.batch_size if budget else usual_batch_size
    batch_size = options.batch_size or min(most_rows, max(_LEAST_BATCH, len(training) // _BATCHES_WANTED))
    wanted_epochs = round(_DEFAULT_STEPS / math.ceil(len(training) / batch_size))
    wanted_epochs = max(1, round(budget.n_rows / len(training))) if budget else max(wanted_epochs, _DEFAULT_EPOCHS[0])
    max_epochs = options.max_epochs or min(wanted_epochs, _DEFAULT_EPOCHS[1])
    return Plan(training, held, batch_size, max_epochs, max(_LEAST_PATIENCE, max_epochs // 4))


def build_network(codec: Codec, options: Any, n_latents: int, **fixed: Any) -> Network:
    """`options` is an estimator, and `fixed` the part of the architecture that its class decides."""
    given = {name: getattr(options, name) for name in Shape._fields if hasattr(options, name)}
    shape = Shape(n_latents, **given | fixed)
    if not hasattr(options, "proposal"):
        return PlainNetwork(_encoder(codec, options, shape, n_latents), _decoder(codec, options, shape))
    has_encoder = options.proposal != "mean-field"
    if not has_encoder and getattr(options, "encoder", None) is not None:
        raise InputError('The "mean-field" proposal has no encoder. Leave out one or the other.')
    if options.proposal == "wild" and options.refine_steps:
        raise InputError("Refinement needs the proposal's density, and a wild one has none. Leave out --refine-steps.")
    family = PROPOSALS.get(options.proposal, Diagonal)(n_latents)
    encoder = _encoder(codec, options, shape, family.n_parameters) if has_encoder else None
    prior = None if options.prior is None else OwnPrior(options.prior)
    return VariationalNetwork(encoder, _decoder(codec, options, shape), family, prior, options.refine_steps)


def make_learner(network: Network, codec: Codec, rows: Rows, options: Any, device: torch.device) -> GradientLearner:
    """Start the network from the data, set rows aside for validation, and fill in the options' defaults."""
    budget = network.decoder.host_budget if device.type == "cpu" else None
    training, held, batch_size, max_epochs, patience = plan_fit(len(rows), options, codec.batch_size, budget)
    with torch.no_grad():
        sample = rows.take(training[: min(_STARTING_ROWS, max(2, _STARTING_CELLS // getattr(codec, "n_outputs", 1)))])
        network.decoder.start(sample)
        if network.encoder is not None:
            network.encoder.start(sample)
        if isinstance(network.decoder, MLPDecoder) and hasattr(options, "bayesian") and options.proposal != "binary":
            start_from_factors(network.encoder, network.decoder, sample)

    if isinstance(network, PlainNetwork):
        losses, score = _plain_objective(network, rows, options.noise, codec.likelihood == "gaussian")
    else:
        losses, score = _variational_objective(network, rows, options, len(training))
        if network.encoder is None:
            network.cache = torch.zeros(len(rows), network.family.n_parameters, device=device)

    @torch.no_grad()
    def validate() -> Tensor:
        # The same draws in every epoch leave only the model's own change.
        with seeded(0, device=device):
            return torch.cat([score(numbers) for numbers in rows.in_turn(held, 2 * codec.batch_size)])

    return GradientLearner(
        network,
        lambda: rows.shuffled(training, batch_size),
        losses,
        _optimizers(network, options.learning_rate or codec.learning_rate),
        max_epochs=max_epochs,
        schedule=options.schedule,
        validate=validate if len(held) else None,
        patience=patience,
        grace_epochs=getattr(options, "kl_warmup", 0),
        max_gradient_norm=codec.max_gradient_norm,
    )


def _optimizers(network: Network, rate: float) -> list[Adam]:
    fast = network.decoder.fast_weights()
    usual = [weights for weights in network.parameters() if all(weights is not other for other in fast)]
    # A linear model's gradients soon shrink, and a long memory of the first ones would stall it.
    memory = 0.95 if fast else MEMORY
    return [Adam(usual, rate, memory=memory), Adam(fast, LOG_PACE * rate, memory=memory)]


Objective = tuple[Callable[[Tensor, float], Losses], Callable[[Tensor], Tensor]]


def _variational_objective(network: VariationalNetwork, rows: Rows, options: Any, n_training: int) -> Objective:
    rule = named_rule(options, can_thin=network.decoder.can_thin)
    network.refines_exactly = rule.has_one_objective
    network.decoder.trains_roughly = options.thin and not options.refine_steps

    def fetch(numbers: Tensor) -> Batch:
        return Batch(rows.take(numbers), numbers)

    def score(numbers: Tensor) -> Tensor:
        model = network.condition(fetch(numbers))
        if options.rule in ("elbo", "score", "svgd"):
            n_draws = min(_MOST_ELBO_DRAWS, _VALIDATION_ROWS[1] // (len(rows) - n_training))
            return log_weights(model, n_draws).mean(0)
        return importance_bound(log_weights(model, rule.n_particles))

    return variational_losses(network, rule, fetch, n_training), score


def _plain_objective(network: PlainNetwork, rows: Rows, noise: float, is_gaussian: bool) -> Objective:
    if noise > 1 and not is_gaussian:
        raise InputError(f"--noise (noise) is a share of the values for these data, so it cannot be {noise:g}.")
    spread = rows.take(torch.arange(min(len(rows), _STARTING_ROWS))).var(0, correction=0).mean().sqrt()

    def score(numbers: Tensor) -> Tensor:
        values = corrupted = rows.take(numbers)
        if noise and is_gaussian:
            corrupted = values + noise * spread * torch.randn_like(values)
        elif noise:
            donors = torch.randint_like(values, len(values), dtype=torch.long)
            corrupted = values.gather(0, donors).where(torch.rand_like(values) < noise, values)
        return network(values, corrupted)

    def losses(numbers: Tensor, epochs: float) -> Losses:
        likelihood = score(numbers)
        loss, bound = -likelihood.mean(), likelihood.detach()
        return Losses(loss, loss, bound, torch.zeros_like(bound), {"log-likelihood": likelihood})

    return losses, score


def _encoder(codec: Codec, options: Any, shape: Shape, n_outputs: int) -> Encoder:
    own = getattr(options, "encoder", None)
    return codec.encoder(shape, n_outputs) if own is None else OwnEncoder(own, n_outputs)


def _decoder(codec: Codec, options: Any, shape: Shape) -> Decoder:
    own = getattr(options, "decoder", None)
    if own is None:
        if getattr(options, "bayesian", False) and isinstance(codec, ArrayCodec):
            return BayesianLoadings(codec.family(), shape)
        return codec.decoder(shape)
    if shape.skip:
        raise InputError("skip=True cannot rewire your own decoder. Feed the latents to its layers yourself.")
    if isinstance(own, Decoder):
        return deepcopy(own)
    if not isinstance(codec, ArrayCodec):
        raise InputError("A decoder of texts must be a dpgm.neural.autoencoders.parts.Decoder.")
    return OwnDecoder(own, codec.family(), has_own_rate=options.learning_rate is not None)
