"""A binary restricted Boltzmann machine: its conditionals, its draws and its partition function."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, softplus

from dpgm.inference.annealing import annealed_weights
from dpgm.inference.evidence import summarise

# Enumeration takes the states of the smaller layer times the units of the other, about a second for this many.
_MOST_ENUMERATED = 2**30
_CELLS_AT_ONCE = 1 << 19
_FEWEST_PROBED, _PROBED_WEIGHTS = 8, 2048
_ANNEALED_SHARE = 0.8


class Partition(NamedTuple):
    """log Z. If it `is_exact`, the error is 0 and there were no chains."""

    log_partition: float
    standard_error: float
    effective_sample_size: float
    is_exact: bool


class Machine(nn.Module):
    """E(v, h) = -visible_bias.v - hidden_bias.h - v' weights h. Annealing starts from the data's `base_logits`."""

    weights: Tensor
    visible_bias: Tensor
    hidden_bias: Tensor
    base_logits: Tensor

    def __init__(self, n_visible: int, n_hidden: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(n_visible, n_hidden))
        self.register_buffer("visible_bias", torch.zeros(n_visible))
        self.register_buffer("hidden_bias", torch.zeros(n_hidden))
        self.register_buffer("base_logits", torch.zeros(n_visible))

    def hidden_logits(self, visible: Tensor) -> Tensor:
        return torch.addmm(self.hidden_bias, visible, self.weights)

    def visible_logits(self, hidden: Tensor) -> Tensor:
        return torch.addmm(self.visible_bias, hidden, self.weights.T)

    def free_energy(self, visible: Tensor) -> Tensor:
        """Return -log p(v) - log Z for each row."""
        return -(visible @ self.visible_bias) - softplus(self.hidden_logits(visible)).sum(1)

    def sweep(self, visible: Tensor) -> Tensor:
        """Draw the hidden units given the visible ones, and then those again."""
        return draw(self.visible_logits(draw(self.hidden_logits(visible))))

    def pseudo_likelihood(self, visible: Tensor) -> Tensor:
        """Estimate each row's sum of log p(a unit | the others), from evenly spaced units at a random offset."""
        (n_visible, n_hidden), logits = self.weights.shape, self.hidden_logits(visible)
        n_probed = min(n_visible, max(_FEWEST_PROBED, _PROBED_WEIGHTS // n_hidden))
        units = (
            torch.randint(n_visible, (len(visible), 1)) + torch.arange(n_probed) * n_visible // n_probed
        ) % n_visible
        units, own, terms = units.to(visible.device), softplus(logits).sum(1), []
        for unit, sign in zip(units.T, 1 - 2 * visible.gather(1, units).T, strict=True):
            flipped = softplus(torch.addcmul(logits, sign[:, None], self.weights.index_select(0, unit))).sum(1)
            terms.append(logsigmoid(own - flipped - sign * self.visible_bias[unit]))
        return torch.stack(terms).mean(0) * n_visible

    def sample(self, n: int, n_steps: int, *, mean: bool) -> Tensor:
        """Run a Gibbs chain for each row. Most sweeps anneal, since a plain chain keeps to its first mode."""
        logits = self._base_state(n)[1]
        for number in range(1, n_steps):
            logits = self._tempered_sweep(logits, min(1, number / (_ANNEALED_SHARE * n_steps)))[1]
        visible_logits = self.visible_logits(draw(logits))
        return visible_logits.sigmoid() if mean else draw(visible_logits)

    def partition(self, n_chains: int, n_steps: int) -> Partition:
        if 2 ** min(self.weights.shape) * max(self.weights.shape) <= _MOST_ENUMERATED:
            return Partition(self.exact_log_partition(), 0.0, math.nan, is_exact=True)
        return self.annealed_partition(n_chains, n_steps)

    def exact_log_partition(self) -> float:
        """Sum over the states of the smaller layer."""
        weights, own, other = self.weights, self.visible_bias, self.hidden_bias
        if len(own) > len(other):
            weights, own, other = weights.T, other, own
        bits, size = 2 ** torch.arange(len(own), device=own.device), max(1, _CELLS_AT_ONCE // len(other))
        sums = []
        for start in range(0, 2 ** len(own), size):
            numbers = torch.arange(start, min(start + size, 2 ** len(own)), device=own.device)
            states = (numbers[:, None] & bits).bool().to(own.dtype)
            sums.append((states @ own + softplus(torch.addmm(other, states, weights)).sum(1)).logsumexp(0))
        return torch.stack(sums).cpu().double().logsumexp(0).item()

    def annealed_partition(self, n_chains: int, n_steps: int) -> Partition:
        """Anneal from independent units with the data's means (Salakhutdinov and Murray, 2008)."""
        shift = self.visible_bias - self.base_logits

        def log_ratio(state: tuple[Tensor, Tensor], earlier: float, later: float) -> Tensor:
            visible, logits = state
            return (later - earlier) * (visible @ shift) + (softplus(later * logits) - softplus(earlier * logits)).sum(
                1
            )

        logs = annealed_weights(
            self._base_state(n_chains),
            (number / n_steps for number in range(n_steps + 1)),
            log_ratio,
            lambda state, temperature: self._tempered_sweep(state[1], temperature),
        )
        found = summarise([logs[:, None]])
        base = softplus(self.base_logits).sum().item() + len(self.hidden_bias) * math.log(2)
        error, size = found.standard_error.item(), found.effective_sample_size.item()
        return Partition(base + found.log_likelihood.item(), error, size, is_exact=False)

    def _base_state(self, n: int) -> tuple[Tensor, Tensor]:
        visible = draw(self.base_logits.repeat(n, 1))
        return visible, self.hidden_logits(visible)

    def _tempered_sweep(self, hidden_logits: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        bias = self.base_logits.lerp(self.visible_bias, temperature)
        visible = draw(torch.addmm(bias, draw(temperature * hidden_logits), self.weights.T, alpha=temperature))
        return visible, self.hidden_logits(visible)


def draw(logits: Tensor) -> Tensor:
    """Toss a coin for each logit. torch's own `bernoulli` takes four times as long."""
    return torch.rand_like(logits).lt_(logits.sigmoid())
