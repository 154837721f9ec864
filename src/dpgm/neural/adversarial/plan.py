"""The settings of a fit: the options, with their defaults filled in to suit the network and the data."""

import math
from typing import Any, NamedTuple

from torch import Tensor

from dpgm.errors import InputError
from dpgm.neural.adversarial.network import Design
from dpgm.neural.adversarial.spacing import spacing


class _Usual(NamedTuple):
    n_steps: int
    batch_size: int
    generator_rate: float
    critic_rate: float


_USUAL = {
    "residual": _Usual(3000, 128, 1e-3, 5e-3),
    "mlp": _Usual(8000, 64, 5e-4, 1e-3),
    "dcgan": _Usual(8000, 64, 1e-3, 2e-3),
}
# Rates that suit networks of which nothing is known: those of Radford et al.
_CAUTIOUS_RATE = 2e-4
_MOST_NOISE, _LEAST_PENALISED_GAP = 0.2, 0.03
# Entropy is a sum over the features, so they share this weight, within the thesis's range.
_ENTROPY_WEIGHT, _ENTROPY_WEIGHTS = 0.2, (0.01, 0.1)
_FALLING_SHARE = 0.5
_ROWS_PER_CHAIN = 4
_MOST_PRIMING_STEPS = 500


class Prescription(NamedTuple):
    """A prescribed model's noise and regulariser."""

    weight: float
    regulariser: str
    least_noise: float
    first_ceiling: float
    last_ceiling: float
    noise_rate: float
    n_chains: int
    n_leapfrog: int
    n_burn_in: int
    n_draws: int

    def log_bounds(self, share_done: float) -> tuple[float, float]:
        """Under much noise the critic sees where the modes lie, and under little what shape they have."""
        fall = min(1.0, share_done / _FALLING_SHARE) * math.log(self.first_ceiling / self.last_ceiling)
        return math.log(self.least_noise), math.log(self.first_ceiling) - fall


class Plan(NamedTuple):
    batch_size: int
    n_batches: int
    max_epochs: int
    priming_steps: int
    generator_rate: float
    critic_rate: float
    schedule: str
    averaging: float
    gradient_penalty: float
    pi: float
    generator_loss: str
    reconstructs: bool
    prescription: Prescription | None


def make_plan(options: Any, design: Design, n_rows: int, some_rows: Tensor) -> Plan:
    usual = _USUAL[design.name]
    batch_size = int(math.ceil((options.batch_size or usual.batch_size) / options.pack) * options.pack)
    n_batches = math.ceil(n_rows / batch_size)
    reconstructs, loss = bool(getattr(options, "veegan", False)), options.generator_loss
    if loss == "auto":
        loss = "ratio" if reconstructs else "non-saturating" if options.pi == 0.5 else "minimax"
    is_prescribed = hasattr(options, "entropy_weight")
    max_epochs, priming_steps = options.max_epochs or math.ceil(usual.n_steps / n_batches), options.priming_steps
    if priming_steps is None:
        needs_priming = options.generator is None
        priming_steps = needs_priming * min(_MOST_PRIMING_STEPS, max_epochs * n_batches)
    # A critic that is steep between neighbouring rows learns the rows themselves, and the generator collapses.
    gap = spacing(some_rows)
    usual_penalty = min(1.0, gap**2) if options.critic is None and gap > _LEAST_PENALISED_GAP else 0.0
    return Plan(
        batch_size,
        n_batches,
        max_epochs,
        priming_steps,
        options.learning_rate or (usual.generator_rate if options.generator is None else _CAUTIOUS_RATE),
        options.critic_learning_rate or (usual.critic_rate if options.critic is None else _CAUTIOUS_RATE),
        options.schedule,
        options.averaging,
        usual_penalty if options.gradient_penalty is None else options.gradient_penalty,
        options.pi,
        loss,
        reconstructs,
        _prescribe(options, design, batch_size, gap) if is_prescribed else None,
    )


def _prescribe(options: Any, design: Design, batch_size: int, gap: float) -> Prescription:
    least, first, last = options.min_noise, options.max_noise, options.max_noise
    n_features = math.prod(design.units.shape)
    if last is None:
        first = last = _MOST_NOISE
        if design.units.kind == "table":
            # Noise widens the samples, and in more columns the neighbours are farther than a mode is wide.
            last = min(last, math.sqrt(2) * gap / n_features)
    elif last < least:
        raise InputError(f"--max-noise (max_noise) is {last:g}, below --min-noise (min_noise), {least:g}. Raise it.")
    weight = options.entropy_weight
    if weight is None:
        weight = min(max(_ENTROPY_WEIGHT / n_features, _ENTROPY_WEIGHTS[0]), _ENTROPY_WEIGHTS[1])
    return Prescription(
        weight,
        options.regulariser,
        least,
        max(least, first),
        max(least, last),
        options.noise_learning_rate,
        int(options.n_chains or math.ceil(batch_size / _ROWS_PER_CHAIN)),
        options.n_leapfrog,
        options.n_burn_in,
        options.n_draws,
    )
