"""Training a restricted Boltzmann machine by contrastive divergence."""

import math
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
from dpgm.neural.layers import HAS_BFLOAT16
from dpgm.parallel import serial_blas

_BATCH_SIZE, _LEARNING_RATE, _FIRST_WEIGHTS = 100, 0.015, 0.01
_WATCHED_ROWS, _ROWS_FOR_MEANS = 1000, 10_000
# A smaller product does not repay the change of format.
_LEAST_ROUGH_WEIGHTS = 16_384


class CentredMachine(nn.Module):
    """The machine as it is trained. Its weights act on units less their means, so they need not undo the biases."""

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

    def upward(self, visible: Tensor) -> tuple[Tensor, Tensor]:
        """Return the centred visible units, and the hidden units' logits."""
        centred = (visible - self.centre).to(self.product_type)
        return centred, _product(centred, self._factor, self._offset)

    def downward(self, logits: Tensor) -> Tensor:
        """Draw the hidden units, and then the visible ones."""
        hidden = _quick_draw(logits.to(self.centre.dtype, copy=True))
        inputs = _product(hidden.to(self.product_type), self._factor.T)
        return _quick_draw(inputs.to(hidden.dtype).add_(self.visible_bias))

    @torch.no_grad()
    def set_gradients(self, data: Tensor, chains: Tensor) -> Tensor:
        """Write the gradient of the data's mean free energy less the chains', and return the chains' logits.

        One product takes both upward. Autograd would take twice as long.
        """
        centred, logits = self.upward(torch.cat([data, chains]))
        shares = self.centre.new_full((len(centred), 1), 1 / len(chains))
        shares[: len(data)].fill_(-1 / len(data))
        pulls = logits.to(shares.dtype, copy=True).sigmoid_().mul_(shares)
        self.weights.grad = _product(centred.T, pulls.to(centred.dtype)).to(shares.dtype)
        self.visible_bias.grad = (shares.T.to(centred.dtype) @ centred)[0].to(shares.dtype)
        self.hidden_bias.grad = pulls.sum(0)
        return logits[len(data) :]


class Chains:
    """Contrastive divergence, on chains that are held as their hidden units' logits."""

    LASTING = ("logits",)

    def __init__(self, machine: CentredMachine, n_steps: int, persistent: bool) -> None:
        self.machine, self.n_steps, self.persistent = machine, n_steps, persistent
        self.logits: Tensor | None = None

    @torch.no_grad()
    def set_gradients(self, data: Tensor) -> None:
        machine = self.machine
        machine.refresh()
        logits = self.logits if self.persistent and self.logits is not None else machine.upward(data)[1]
        for _ in range(self.n_steps - 1):
            logits = machine.upward(machine.downward(logits))[1]
        self.logits = machine.set_gradients(data, machine.downward(logits))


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
        carried=chains,
    )


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """On AMD, NumPy multiplies float32 twice as fast as torch. With several threads, their pools would compete."""
    if left.is_cpu and left.dtype == torch.float32 and torch.get_num_threads() == 1:
        with serial_blas:
            product = torch.from_numpy(left.numpy() @ right.numpy())
        return product if bias is None else product.add_(bias)
    return left @ right if bias is None else torch.addmm(bias, left, right)


def _quick_draw(logits: Tensor) -> Tensor:
    """Overwrite logits with tosses that take 16 random bits each. Finer chances do not matter to a gradient."""
    words = torch.empty(math.ceil(logits.numel() / 4), dtype=torch.int64, device=logits.device).random_(-(2**63), None)
    noise = words.view(torch.int16)[: logits.numel()].view(logits.shape).to(logits.dtype)
    return logits.sigmoid_().add_(noise, alpha=2**-16).gt_(0.5 - 2**-17)
