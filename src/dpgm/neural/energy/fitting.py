"""Training a restricted Boltzmann machine by contrastive divergence."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dpgm.inference.adam import Adam
from dpgm.inference.conditioned import Losses
from dpgm.inference.learner import GradientLearner
from dpgm.inference.seeding import seeded
from dpgm.neural.autoencoders.fitting import plan_fit
from dpgm.neural.autoencoders.parts import Rows
from dpgm.neural.energy.machine import Machine
from dpgm.neural.energy.units import units_for
from dpgm.parallel import serial_blas
from dpgm.training import Step

_BATCH_SIZE, _LEARNING_RATE, _FIRST_WEIGHTS = 100, 0.015, 0.01
_WATCHED_ROWS, _ROWS_FOR_MEANS = 1000, 10_000


class CentredMachine(nn.Module):
    """The machine as it is trained. Its weights act on units less their means, so they need not undo the biases."""

    centre: Tensor

    def __init__(self, sample: Tensor, n_hidden: int) -> None:
        super().__init__()
        means = (sample.sum(0) + 0.5) / (len(sample) + 1)
        self.weights = nn.Parameter(_FIRST_WEIGHTS * torch.randn(len(means), n_hidden).to(means))
        self.visible_bias, self.hidden_bias = nn.Parameter(means.logit()), nn.Parameter(means.new_zeros(n_hidden))
        self.register_buffer("centre", means)
        self.units = units_for(sample, self.weights.numel())

    @torch.no_grad()
    def plain(self) -> Machine:
        machine = Machine(*self.weights.shape).to(self.weights)
        plain = {"hidden_bias": self._plain_bias(), "base_logits": self.centre.logit()}
        machine.load_state_dict(self.state_dict() | plain, strict=False)
        return machine

    def upward(self, visible: Tensor) -> Tensor:
        """Return the hidden units' logits."""
        return self.units(visible).times(self.weights, self._plain_bias())

    def downward(self, logits: Tensor) -> Tensor:
        """Draw the hidden units, and then the visible ones."""
        hidden = self.units.toss(logits, torch.zeros_like(self.hidden_bias))
        return self.units.toss(self.units.product(hidden, self.weights.T), self.visible_bias)

    @torch.no_grad()
    def set_gradients(self, data: Tensor, chains: Tensor) -> Tensor:
        """Write the gradient of the data's mean free energy less the chains', and return the chains' logits.

        One product takes both upward. Autograd would take twice as long.
        """
        visible = self.units(torch.cat([data, chains]))
        logits = visible.times(self.weights, self._plain_bias())
        shares = logits.new_full((len(logits),), 1 / len(chains))
        shares[: len(data)].fill_(-1 / len(data))
        pulls = logits.sigmoid().mul_(shares[:, None])
        self.visible_bias.grad, self.hidden_bias.grad = shares @ visible.states, pulls.sum(0)
        self.weights.grad = visible.transposed_times(pulls, torch.outer(self.centre, -self.hidden_bias.grad))
        return logits[len(data) :]

    def _plain_bias(self) -> Tensor:
        return torch.addmv(self.hidden_bias, self.weights.T, self.centre, alpha=-1)


class Chains:
    """Contrastive divergence, on chains that are held as their hidden units' logits."""

    LASTING = ("logits",)

    def __init__(self, machine: CentredMachine, n_steps: int, persistent: bool) -> None:
        self.machine, self.n_steps, self.persistent = machine, n_steps, persistent
        self.logits: Tensor | None = None

    @torch.no_grad()
    def set_gradients(self, data: Tensor) -> None:
        machine = self.machine
        logits = self.logits if self.persistent and self.logits is not None else machine.upward(data)
        for _ in range(self.n_steps - 1):
            logits = machine.upward(machine.downward(logits))
        self.logits = machine.set_gradients(data, machine.downward(logits))


class _Batch(NamedTuple):
    numbers: Tensor
    is_last: bool


class _Learner(GradientLearner):
    def step(self) -> Step:
        with serial_blas:
            return super().step()

    def _differentiate(self, loss: Tensor) -> None:
        """The chains have set the gradients, so the loss only says whether the fit is still finite."""


def make_learner(
    rows: Rows, n_hidden: int, options: Any, device: torch.device
) -> tuple[CentredMachine, GradientLearner]:
    """The learner's "bound" is the pseudo-likelihood of some training rows at the end of each epoch.

    Several processes each take whole batches, since summing a gradient takes longer than finding it.
    """
    plan = plan_fit(len(rows), options, _BATCH_SIZE)
    machine = CentredMachine(rows.take(plan.training[:_ROWS_FOR_MEANS]).flatten(1), n_hidden)
    chains = Chains(machine, options.gibbs_steps, options.persistent)

    def score(numbers: Tensor) -> Tensor:
        # The same draws in every epoch leave only the model's own change.
        with seeded(0, device=device):
            return machine.plain().pseudo_likelihood(rows.take(numbers).flatten(1))

    def batches() -> list[_Batch]:
        dealt = rows.shuffled(plan.training, plan.batch_size)
        return [_Batch(numbers, numbers is dealt[-1]) for numbers in dealt]

    def losses(batch: _Batch, epochs: float) -> Losses:
        chains.set_gradients(rows.take(batch.numbers).flatten(1))
        watched = score(plan.training[:_WATCHED_ROWS]) if batch.is_last else machine.centre[:0]
        loss = watched.sum()
        return Losses(loss, loss, watched, torch.zeros_like(watched), {"pseudo-likelihood": watched})

    rate = options.learning_rate or _LEARNING_RATE
    groups = [([machine.weights, machine.visible_bias, machine.hidden_bias], 0.0)]
    if options.weight_decay:
        groups = [([machine.weights], options.weight_decay), ([machine.visible_bias, machine.hidden_bias], 0.0)]
    return machine, _Learner(
        machine,
        batches,
        losses,
        # The chains lag behind the weights already. With momentum as well, the two chase each other in circles.
        [Adam(parameters, rate, decay, momentum=0.0) for parameters, decay in groups],
        max_epochs=plan.max_epochs,
        schedule=options.schedule,
        validate=(lambda: score(plan.held)) if len(plan.held) else None,
        patience=plan.patience,
        carried=chains,
    )
