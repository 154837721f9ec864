"""The one adversarial learner: GAN, PacGAN, VEEGAN and PresGAN differ only in their network and their plan."""

import math
from collections import defaultdict
from copy import deepcopy
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from dpgm.devices import sent
from dpgm.errors import DivergenceError
from dpgm.inference import sharing
from dpgm.inference.adam import Adam
from dpgm.inference.hmc import HMC
from dpgm.inference.learner import Epochs, rate_factor
from dpgm.neural.adversarial.entropy import estimate_entropy, is_rough
from dpgm.neural.adversarial.losses import generator_loss, information_bound, steepness
from dpgm.neural.adversarial.network import Network, draw_encoded
from dpgm.neural.adversarial.parts import Part
from dpgm.neural.adversarial.plan import Plan, Prescription, make_plan
from dpgm.neural.adversarial.priming import prime
from dpgm.neural.layers import product_type
from dpgm.training import Step

_MOMENTUM, _MEMORY = 0.5, 0.99
_RISING_STEPS = 50
_STARTING_ROWS = 2000
_STEP_ADAPTATION = 0.1
# The penalty needs second derivatives, so it is paid seldom, and in full.
_PENALTY_INTERVAL = 8


def make_learner(network: Network, rows: Tensor, options: Any) -> "AdversarialLearner":
    """Start the networks from the data, which are flat rows in their units, and fill in the options' defaults."""
    some_rows = rows[torch.randperm(len(rows))[:_STARTING_ROWS]].to(next(network.parameters()).device)
    with torch.no_grad():
        for part in _parts(network):
            part.start(some_rows)
    return AdversarialLearner(network, rows, make_plan(options, network.design, len(rows), some_rows))


class AdversarialLearner:
    """Trains a copy of `network`, which is given the result of each good epoch, with the generator averaged.

    Attributes
    ----------
    curves
        Each epoch's "divergence", the critic's bound; VEEGAN's "reconstruction"; and a prescribed model's mean "noise",
        with its sampler's "acceptance", "mixing" and "step_size".
    """

    LASTING = ("kept", "network", "average", "optimizers", "hmc", "epochs", "curves", "_sums")

    def __init__(self, network: Network, rows: Tensor, plan: Plan) -> None:
        self.kept, self.rows, self.plan = network, rows, plan
        # Rows that are too many for the network's device are on the host.
        self._like = rows[:0].to(next(network.parameters()).device)
        self._bound_noise(network, 0.0)
        self.network = deepcopy(network).train()
        network.eval()
        for part in _parts(self.network):
            part.precision = product_type(self._like)
        if plan.priming_steps:
            prime(self.network.generator, rows, network.design.n_latents, plan.priming_steps)
        self.average = deepcopy(self.network.generator)
        live, prescription = self.network, plan.prescription
        encoding = _trained(live.encoder) if live.encoder else []
        groups = [(_trained(live.critic), plan.critic_rate), (_trained(live.generator) + encoding, plan.generator_rate)]
        if prescription and live.log_noise is not None:
            groups.append(([live.log_noise], prescription.noise_rate))
        self.optimizers = [Adam(weights, rate, momentum=_MOMENTUM, memory=_MEMORY) for weights, rate in groups]
        self._rates = [rate for _, rate in groups]
        self._generative = [weights for group, _ in groups[1:] for weights in group]
        self._averaged: tuple[Any, Any] = list(self.average.parameters()), list(live.generator.parameters())
        self.hmc = prescription and HMC(
            1 / live.design.n_latents, prescription.n_leapfrog, adaptation_rate=_STEP_ADAPTATION
        )
        self.epochs = Epochs(self._deal)
        self.curves: dict[str, list[float]] = defaultdict(list)
        self._sums: dict[str, float] = {}

    def step(self) -> Step:
        for epochs, numbers in self.epochs:
            self.play(sent(self.rows[numbers], self._like.device), epochs)
        for name, weights in self.network.named_parameters():
            if not weights.isfinite().all():
                self._fail(f"weight {name}", self.epochs.done)
        self.kept.load_state_dict(self.network.state_dict())
        with torch.no_grad():
            for kept, average in zip(self.kept.generator.parameters(), self.average.parameters(), strict=True):
                kept.copy_(average)
        for name, total in self._sums.items():
            self.curves[name].append(total / self.plan.n_batches)
        self._sums = {}
        if self.network.log_noise is not None:
            self.curves["noise"].append(self.network.log_noise.exp().mean().item())
        # A game has no objective that settles, so the fit runs its whole schedule.
        return Step(self.curves["divergence"][-1], math.inf)

    def revise(self) -> bool:
        return False

    def play(self, real: Tensor, epochs: float) -> None:
        """Take a step for the critic, and then one for the generator."""
        plan, n_steps = self.plan, round(epochs * self.plan.n_batches) + 1
        factor = rate_factor(plan.schedule, epochs, plan.max_epochs)
        factor *= min(1, n_steps / _RISING_STEPS) if plan.schedule == "cosine" else 1
        for optimizer, rate in zip(self.optimizers, self._rates, strict=True):
            optimizer.param_groups[0]["lr"] = rate * factor
        if plan.prescription and plan.prescription.weight:
            self._raise_entropy(plan.prescription)
        packs = real.unflatten(0, (-1, self.network.pack))
        with sharing.rows(len(packs)) as mine:
            penalty = plan.gradient_penalty * _PENALTY_INTERVAL * (n_steps % _PENALTY_INTERVAL == 0)
            self._contest(packs[mine].flatten(0, 1), penalty)
        for optimizer in self.optimizers[1:]:
            optimizer.step()
            optimizer.zero_grad()
        self._bound_noise(self.network, epochs / plan.max_epochs)
        horizon = plan.averaging * min(5 * n_steps, plan.max_epochs * plan.n_batches)
        with torch.no_grad():
            torch._foreach_lerp_(*self._averaged, 1 / max(1.0, horizon))

    def _contest(self, real: Tensor, penalty: float) -> None:
        network, plan = self.network, self.plan
        latents = network.draw_latents(len(real), real)
        generated = network.noised(network.generator(latents))
        # The same noise on real rows keeps the critic from telling them by its absence.
        real = network.noised(real).detach()
        with torch.set_grad_enabled(not plan.reconstructs):
            encoded = None if network.encoder is None else draw_encoded(network.encoder, real)

        self._improve_critic(real, encoded, generated, latents, penalty)
        loss = generator_loss(network.judge(generated, latents), plan.pi, plan.generator_loss)
        if network.encoder and plan.reconstructs:
            error = (draw_encoded(network.encoder, generated) - latents).square().sum(1).mean()
            self._note("reconstruction", sharing.mean(error))
            loss = loss + error
        elif network.encoder:
            # The encoder's aim mirrors the generator's: that real pairs be taken for generated ones.
            loss = loss + generator_loss(-network.judge(real, encoded), 1 - plan.pi, plan.generator_loss)
        loss.backward(inputs=self._generative)
        sharing.sum_gradients(self._generative)

    def _improve_critic(
        self, real: Tensor, encoded: Tensor | None, generated: Tensor, latents: Tensor, penalty: float
    ) -> None:
        optimizer, shown = self.optimizers[0], torch.cat([real, generated]).detach().requires_grad_(penalty > 0)
        logits = self.network.judge_halves(shown, None if encoded is None else torch.cat([encoded, latents]).detach())
        bound = information_bound(logits[: len(logits) // 2], logits[len(logits) // 2 :], self.plan.pi)
        self._note("divergence", sharing.mean(bound))
        loss = penalty * steepness(logits, shown) - bound if penalty else -bound
        loss.backward(inputs=optimizer.parameters)
        sharing.sum_gradients(optimizer.parameters)
        optimizer.step()
        optimizer.zero_grad()

    def _raise_entropy(self, prescription: Prescription) -> None:
        network = self.network
        assert network.log_noise is not None and self.hmc
        quick = product_type(self._like)
        network.generator.precision = torch.float32 if is_rough(network.log_noise, quick) else quick
        with sharing.rows(prescription.n_chains) as mine:
            latents = network.draw_latents(mine.stop - mine.start, self._like)
            found = estimate_entropy(
                network.generator, network.log_noise, latents, self.hmc, prescription.n_burn_in, prescription.n_draws
            )
            (
                -prescription.weight * (found.entropy if prescription.regulariser == "entropy" else found.information)
            ).backward()
            sharing.sum_gradients(self._generative)
        self._note("acceptance", found.acceptance)
        self._note("mixing", found.mixing)
        self._note("step_size", self.hmc.step_size)

    def _bound_noise(self, network: Network, share_done: float) -> None:
        if self.plan.prescription and network.log_noise is not None:
            network.log_noise.data.clamp_(*self.plan.prescription.log_bounds(share_done))

    def _deal(self) -> tuple[Tensor, ...]:
        """Every batch is full: the last is filled from a further shuffle."""
        n_dealt, n_rows = self.plan.n_batches * self.plan.batch_size, len(self.rows)
        numbers = torch.cat([torch.randperm(n_rows) for _ in range(math.ceil(n_dealt / n_rows))])
        return numbers[:n_dealt].to(self.rows.device).split(self.plan.batch_size)

    def _note(self, name: str, value: Tensor | float) -> None:
        self._sums[name] = self._sums.get(name, 0.0) + float(value)
        if not math.isfinite(self._sums[name]):
            self._fail(name, self.epochs.done + 1)

    def _fail(self, culprit: str, epoch: int) -> NoReturn:
        kept = f"after epoch {epoch - 1}" if epoch > 1 else "at the start"
        raise DivergenceError(
            f"The {culprit} stopped being finite in epoch {epoch}. The model is as it was {kept}.\n"
            "Lower --learning-rate (learning_rate) and --critic-learning-rate."
        )


def _parts(network: Network) -> list[Part]:
    return [part for part in network.children() if isinstance(part, Part)]


def _trained(module: nn.Module) -> list[Tensor]:
    return [weights for weights in module.parameters() if weights.requires_grad]
