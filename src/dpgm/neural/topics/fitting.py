"""From a topic network and counts to a learner for the one loop."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.inference.learner import GradientLearner
from dpgm.inference.rules import elbo
from dpgm.neural.runtime import shuffled_batches
from dpgm.neural.topics.bags import Shelf
from dpgm.neural.variational import LatentNetwork, named_rule, variational_losses
from dpgm.training import Step


class Plan(NamedTuple):
    """The course of a fit.

    Attributes
    ----------
    first_factor, model_factor
        How much faster than `learning_rate` the encoder's first layer and the model learn.
    held_steps
        The first steps, which train only the encoder, by the ELBO, so that its first guesses do not spoil a good start.
    """

    batch_size: int
    n_epochs: int
    learning_rate: float
    first_factor: float = 1.0
    model_factor: float = 1.0
    held_steps: int = 0


class Documents:
    """The documents that have words, and how an epoch deals them into batches. The counts may stay on disk."""

    def __init__(self, counts: csr_array) -> None:
        self.counts, self._used = counts, np.flatnonzero(np.diff(counts.indptr))

    def __len__(self) -> int:
        return len(self._used)

    def n_batches(self, batch_size: int) -> int:
        return int(-(-len(self) // batch_size))

    def batches(self, batch_size: int) -> Sequence[Tensor]:
        return shuffled_batches(len(self), batch_size)

    def losses(self, network: LatentNetwork, rule: Any, batch_size: int) -> Callable[[Tensor, float], Losses]:
        shelf = self.shelf(network)
        return variational_losses(network, rule, lambda rows: shelf.take(self._used[rows.numpy()]), len(self))

    def shelf(self, network: LatentNetwork) -> Shelf:
        return Shelf(self.counts, next(network.parameters()).device)


class NetworkLearner(GradientLearner):
    """Trains a `TopicNetwork`, or its like, by the rule in some `RuleOptions`. Its objective is the bound per token."""

    LASTING = (*GradientLearner.LASTING, "objectives")

    def __init__(self, network: Any, documents: Documents, options: Any, plan: Plan) -> None:
        self._mean_length = float(documents.counts.data.sum(dtype=np.float64)) / len(documents)
        self.objectives: list[float] = []
        chosen = named_rule(options, can_thin=network.can_thin)
        held_epochs = plan.held_steps / documents.n_batches(plan.batch_size)

        def rule(model: Conditioned, epochs: float) -> Losses:
            # Importance weights say little until the encoder is roughly right, and the ELBO gets it there soonest.
            return elbo(model) if epochs < held_epochs and options.rule != "elbo" else chosen(model, epochs)

        losses = documents.losses(network, rule, plan.batch_size)
        super().__init__(
            network,
            lambda: documents.batches(plan.batch_size),
            _holding(network.model_parameters(), held_epochs, losses),
            network.optimizers(plan, options),
            max_epochs=plan.n_epochs,
            schedule=options.schedule,
        )

    def step(self) -> Step:
        self.objectives.append(super().step().objective / self._mean_length)
        return Step(self.objectives[-1], 0.0 if self.epoch == self.max_epochs else np.inf)


def _holding(held: list[Any], n_epochs: float, losses: Callable[[Tensor, float], Losses]) -> Any:
    def hold(rows: Tensor, epochs: float) -> Losses:
        for weights in held:
            weights.requires_grad_(epochs >= n_epochs)
        return losses(rows, epochs)

    return hold
