"""Training a restricted Boltzmann machine by contrastive divergence."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from dpgm.inference.adam import Adam
from dpgm.inference.conditioned import Losses
from dpgm.inference.contrastive import ContrastiveDivergence
from dpgm.inference.learner import GradientLearner
from dpgm.inference.seeding import seeded
from dpgm.neural.autoencoders.fitting import plan_fit
from dpgm.neural.autoencoders.parts import Rows
from dpgm.neural.energy.machine import Machine
from dpgm.neural.layers import HAS_BFLOAT16

_BATCH_SIZE, _LEARNING_RATE, _FIRST_WEIGHTS = 100, 0.015, 0.01
_WATCHED_ROWS, _ROWS_FOR_MEANS = 1000, 10_000
# A smaller product does not repay the change of format.
_LEAST_ROUGH_WEIGHTS = 16_384


class CentredMachine(nn.Module):
    """The machine as it is trained. Its weights act on units less their means, so they need not undo the biases.

    A state is a row of centred visible units, followed by the hidden units' logits, which sweeps and gradients need.
    """

    centre: Tensor
    base_logits: Tensor

    def __init__(self, sample: Tensor, n_hidden: int) -> None:
        super().__init__()
        means = (sample.sum(0) + 0.5) / (len(sample) + 1)
        self.weights = nn.Parameter(_FIRST_WEIGHTS * torch.randn(len(means), n_hidden).to(means))
        self.visible_bias, self.hidden_bias = nn.Parameter(means.logit()), nn.Parameter(means.new_zeros(n_hidden))
        self.register_buffer("base_logits", means.logit())
        # With multiples of 1/256, bfloat16 holds a centred unit exactly.
        self.register_buffer("centre", (256 * means).round() / 256)
        is_rough = HAS_BFLOAT16 and sample.is_cpu and self.weights.numel() >= _LEAST_ROUGH_WEIGHTS
        self.product_type = torch.bfloat16 if is_rough else sample.dtype
        self._gradient = torch.empty_like(self.weights)

    @torch.no_grad()
    def plain(self) -> Machine:
        machine = Machine(*self.weights.shape).to(self.weights)
        machine.load_state_dict(self.state_dict(), strict=False)
        machine.hidden_bias -= self.centre @ self.weights
        return machine

    def refresh(self) -> None:
        """Take up the last step's weights."""
        self._factor = self.weights.detach().to(self.product_type)
        self._offset = self.hidden_bias.detach().to(self.product_type)

    def state_of(self, visible: Tensor) -> Tensor:
        centred = (visible - self.centre).to(self.product_type)
        return torch.cat([centred, torch.addmm(self._offset, centred, self._factor)], 1)

    def sweep(self, states: Tensor) -> Tensor:
        hidden = _quick_draw(states[:, len(self.centre) :].contiguous().to(self.centre.dtype, copy=True))
        inputs = hidden.to(self.product_type) @ self._factor.T
        return self.state_of(_quick_draw(inputs.to(hidden.dtype).add_(self.visible_bias)))

    def free_energy(self, states: Tensor) -> Tensor:
        """Up to a constant, by plain operations."""
        centred = states[:, : len(self.centre)].to(self.centre.dtype)
        return -(centred @ self.visible_bias) - softplus(centred @ self.weights + self.hidden_bias).sum(1)

    @torch.no_grad()
    def set_gradients(self, data: Tensor, chains: Tensor) -> None:
        """Write the gradient of the data's mean free energy less the chains'. Autograd would take twice as long."""
        sizes = list(self.weights.shape)
        visible, logits = (torch.cat(parts) for parts in zip(data.split(sizes, 1), chains.split(sizes, 1), strict=True))
        shares = self.centre.new_full((len(visible), 1), 1 / len(chains))
        shares[: len(data)] = -1 / len(data)
        pulls = logits.to(shares.dtype).sigmoid_().mul_(shares)
        self.weights.grad = self._gradient.copy_(visible.T @ pulls.to(visible.dtype))
        self.visible_bias.grad = (shares.T.to(visible.dtype) @ visible)[0].to(shares.dtype)
        self.hidden_bias.grad = pulls.sum(0)


class _Batch(NamedTuple):
    numbers: Tensor
    is_last: bool


def make_learner(
    rows: Rows, n_hidden: int, options: Any, device: torch.device
) -> tuple[CentredMachine, GradientLearner]:
    """The learner's "bound" is the pseudo-likelihood of some training rows at the end of each epoch.

    Several processes each take whole batches, since summing a gradient takes longer than finding it.
    """
    plan = plan_fit(len(rows), options, _BATCH_SIZE)
    machine = CentredMachine(rows.take(plan.training[:_ROWS_FOR_MEANS]).flatten(1), n_hidden)
    rule = ContrastiveDivergence(machine.free_energy, machine.sweep, options.gibbs_steps, options.persistent)

    def score(numbers: Tensor) -> Tensor:
        # The same draws in every epoch leave only the model's own change.
        with seeded(0, device=device):
            return machine.plain().pseudo_likelihood(rows.take(numbers).flatten(1))

    def batches() -> list[_Batch]:
        dealt = rows.shuffled(plan.training, plan.batch_size)
        return [_Batch(numbers, numbers is dealt[-1]) for numbers in dealt]

    def losses(batch: _Batch, epochs: float) -> Losses:
        machine.refresh()
        data = machine.state_of(rows.take(batch.numbers).flatten(1))
        machine.set_gradients(data, rule.advance(data))
        watched = score(plan.training[:_WATCHED_ROWS]) if batch.is_last else machine.centre[:0]
        # The gradients are in place, so this loss only says whether the fit is still finite.
        loss = watched.sum().requires_grad_()
        return Losses(loss, loss, watched, torch.zeros_like(watched), {"pseudo-likelihood": watched})

    rate = options.learning_rate or _LEARNING_RATE
    groups = [([machine.weights, machine.visible_bias, machine.hidden_bias], 0.0)]
    if options.weight_decay:
        groups = [([machine.weights], options.weight_decay), ([machine.visible_bias, machine.hidden_bias], 0.0)]
    return machine, GradientLearner(
        machine,
        batches,
        losses,
        # The chains lag behind the weights already. With momentum as well, the two chase each other in circles.
        [Adam(parameters, rate, decay, momentum=0.0) for parameters, decay in groups],
        max_epochs=plan.max_epochs,
        schedule=options.schedule,
        validate=(lambda: score(plan.held)) if len(plan.held) else None,
        patience=plan.patience,
        carried=rule,
    )


def _quick_draw(logits: Tensor) -> Tensor:
    """Overwrite logits with tosses that take 16 random bits each. Finer chances do not matter to a gradient."""
    words = torch.empty(math.ceil(logits.numel() / 4), dtype=torch.int64, device=logits.device).random_(-(2**63), None)
    noise = words.view(torch.int16)[: logits.numel()].view(logits.shape).to(logits.dtype)
    return logits.sigmoid_().add_(noise, alpha=2**-16).gt_(0.5 - 2**-17)
