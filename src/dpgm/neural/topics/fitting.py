"""From a topic network and counts to a learner for the one loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from dpgm.inference.conditioned import Losses
from dpgm.inference.learner import GradientLearner, adam
from dpgm.kernels.sparse import as_kernel_input
from dpgm.neural.runtime import shuffled_batches
from dpgm.neural.topics.bags import Bags
from dpgm.neural.topics.networks import TopicNetwork
from dpgm.neural.variational import named_rule, variational_losses
from dpgm.training import Step


class Plan(NamedTuple):
    """The course of a fit.

    Attributes
    ----------
    first_factor, model_factor
        How much faster than `learning_rate` the encoder's first layer and the model learn.
    held_steps
        The first steps, which train only the encoder, so that its first guesses do not spoil a good start.
    """

    batch_size: int
    n_epochs: int
    learning_rate: float
    first_factor: float = 1.0
    model_factor: float = 1.0
    held_steps: int = 0


class NetworkLearner(GradientLearner):
    """Trains a network by the rule in some `EncoderOptions`. Its objective is the bound per token."""

    def __init__(self, network: TopicNetwork, counts: csr_array, options: Any, plan: Plan) -> None:
        is_used = np.diff(counts.indptr) > 0
        counts = as_kernel_input(counts if is_used.all() else counts[is_used])
        n_rows, rule = counts.shape[0], named_rule(options, can_thin=network.can_thin)
        self._mean_length = float(counts.data.sum(dtype=np.float64)) / n_rows
        self.objectives: list[float] = []
        losses = variational_losses(network, rule, lambda rows: Bags(counts[rows.numpy()]), n_rows)
        held_epochs = plan.held_steps / -(-n_rows // plan.batch_size)
        model = network.model_parameters()
        super().__init__(
            network,
            lambda: shuffled_batches(n_rows, plan.batch_size),
            _holding(model, held_epochs, losses),
            [
                *network.encoder.optimizers(plan.learning_rate, options.weight_decay, plan.first_factor),
                adam(model, plan.model_factor * plan.learning_rate),
            ],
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
