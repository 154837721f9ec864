"""Tuning HMC to a target that all chains share: its mass, its step size and the length of its trajectories."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from dpgm.inference.draws import Draws, Transition
from dpgm.inference.hmc import HMC
from dpgm.inference.rotation import Frame, RotatingHMC
from dpgm.inference.targets import Chains, Target

# The shares of the warm-up after which the mass is estimated again, and in which each chain has a step of its own.
_WINDOW_ENDS, _OWN_STEPS = (0.04, 0.08, 0.16, 0.3, 0.5, 0.75), 0.3
_CAUTION = 1000
_MOST_ROWS, _FEWEST_ROWS = 5000, 8
_MOST_DENSE, _ROWS_PER_DENSE = 500, 2
_RIDGE = 1e-6
# A quarter turn of a standard normal's orbit, after which a draw is independent of the last.
_FIRST_LENGTH = math.pi / 2
_LENGTH_RATE, _LENGTH_MEMORY, _ENOUGH_CHAINS = 0.05, 0.95, 64
# Rotations are tried with up to this many steps, on about so many trajectories, and may have this share of the
# rejections that leapfrog is allowed.
_MOST_TURNS, _TRIED_ROWS, _MOST_TRIALS, _REJECTION_SHARE = 4, 400, 50, 0.75
_TURN_JITTER, _RAREST_LEAPFROG = 0.3, 50
_GOLDEN = (math.sqrt(5) - 1) / 2


class TunedHMC:
    """HMC on vectors, whose trajectories vary about a `length` that `warm_up` learns.

    If the target is near enough to a Gaussian, most draws come from rotations in `n_turns` steps.
    """

    def __init__(self, target: Target, target_acceptance: float, max_leapfrog: int, dense: bool | None) -> None:
        self.target, self.max_leapfrog, self.dense = target, max_leapfrog, dense
        self.hmc = HMC(target_acceptance=target_acceptance, jitter=0.2)
        self.length, self._n_steps, self._n_lessons, self._squares = _FIRST_LENGTH, 0, 0, 0.0
        self.frame: Frame | None = None
        self.n_turns = self._leapfrog_period = 0

    def step(self, chains: Chains, most_leapfrog: float = math.inf) -> Transition:
        self.hmc.n_leapfrog = self._n_leapfrog(most_leapfrog)
        return self.hmc.step(self.target, chains)

    def draw(self, chains: Chains, n_draws: int) -> Draws:
        if self.frame is None or not self.n_turns:
            return Draws.collect(self.step, chains, n_draws)
        target, rotating = self.frame.target(self.target), RotatingHMC(n_leapfrog=self.n_turns)
        plain = replace(self.hmc, scale=None, covariance_root=None)

        def step(chains: Chains) -> Transition:
            if (self._n_steps + 1) % self._leapfrog_period:
                return self._turn(rotating, target, chains)
            # Rotations can stick where the target is least Gaussian, and leapfrog frees them.
            plain.n_leapfrog = self._n_leapfrog()
            return plain.step(target, chains)

        draws = Draws.collect(step, target.at(self.frame.inside(chains.position)), n_draws)
        return draws._replace(positions=self.frame.outside(draws.positions))

    @property
    def step_size(self) -> float:
        size = self.hmc.step_size
        return size.median().item() if isinstance(size, Tensor) else size

    @torch.no_grad()
    def warm_up(self, chains: Chains, n_steps: int) -> Chains:
        hmc, window, since = self.hmc, list[Chains](), 0
        ends = {math.ceil(share * n_steps) for share in _WINDOW_ENDS}
        stride = max(1, min(n_steps // 25, n_steps // 4 * len(chains.position) // _MOST_ROWS))
        # A step that suits most chains would hold still one that starts where the target is steep.
        hmc.step_size, centre = self._first_sizes(chains), chains.position.mean(0)
        for number in range(1, n_steps + 1):
            # Long trajectories are wasted until the mass is roughly right.
            transition = self.step(chains, 2 + number * max(1, 10 * number // n_steps) / 4)
            since += 1
            if number <= _OWN_STEPS * n_steps:
                hmc.adaptation_rate = 1.0
                hmc.adapt(transition.acceptance)
            else:
                hmc.step_size, hmc.adaptation_rate = self.step_size, since**-0.6
                self._adapt_length(chains, transition, centre)
                hmc.adapt(_cautious(transition))
            chains = transition.chains
            centre = centre.lerp(chains.position.mean(0), min(1.0, 0.05 + len(chains.position) / 100))
            if number % stride == 0:
                window.append(chains)
            if number in ends and len(window) * len(chains.position) >= _FEWEST_ROWS:
                self._adapt_mass(Chains(*map(torch.cat, zip(*window, strict=True))))
                window, since = [], 0
        hmc.step_size = self.step_size
        if self.frame is not None and self.length < 2 * _FIRST_LENGTH:
            self._try_rotations(self.frame, chains)
        return chains

    def _stretch(self) -> float:
        """Return a number from -1/2 to 1/2. Multiples of the golden ratio spread more evenly than chance would."""
        self._n_steps += 1
        return self._n_steps * _GOLDEN % 1 - 0.5

    def _n_leapfrog(self, most: float = math.inf) -> int:
        return max(1, round(min((1 + self._stretch()) * self.length / self.step_size, most, self.max_leapfrog)))

    def _turn(self, hmc: RotatingHMC, target: Target, chains: Chains) -> Transition:
        hmc.step_size = (1 + _TURN_JITTER * self._stretch()) * max(self.length, _FIRST_LENGTH) / hmc.n_leapfrog
        return hmc.step(target, chains)

    def _try_rotations(self, frame: Frame, chains: Chains) -> None:
        """Find the fewest steps, if they are no more than leapfrog's, with which rotations are accepted more often."""
        target, n_trials = frame.target(self.target), min(_MOST_TRIALS, math.ceil(_TRIED_ROWS / len(chains.position)))
        start = target.at(frame.inside(chains.position))
        for n_turns in range(1, min(_MOST_TURNS, round(self.length / self.step_size), self.max_leapfrog) + 1):
            tried = Draws.collect(partial(self._turn, RotatingHMC(n_leapfrog=n_turns), target), start, n_trials)
            rejection = 1 - tried.acceptance.mean().item()
            if rejection <= _REJECTION_SHARE * (1 - self.hmc.target_acceptance) and not tried.diverged.any():
                self.n_turns, self._leapfrog_period = n_turns, math.ceil(1 / max(rejection, 1 / _RAREST_LEAPFROG))
                return

    def _first_sizes(self, chains: Chains) -> Tensor:
        """Return for each chain the largest power of 4 with which one leapfrog step is usually accepted."""
        sizes = torch.ones(len(chains.position)).to(chains.position)
        is_open, grows = torch.ones_like(sizes, dtype=torch.bool), None
        for _ in range(20):
            is_good = HMC(sizes, 1).step(self.target, chains).acceptance > 0.5
            grows = is_good if grows is None else grows
            is_open &= is_good == grows
            if not is_open.any():
                break
            sizes = sizes * torch.where(is_open, torch.where(grows, 4.0, 0.25), 1.0)
        return sizes / 4

    def _adapt_length(self, start: Chains, transition: Transition, centre: Tensor) -> None:
        """Ascend the mean squared change of the squared distance from the centre: ChEES (Hoffman et al., 2021)."""
        frame = Frame(centre, torch.ones_like(centre) if self.frame is None else self.frame.root)
        before, after = frame.inside(torch.cat([start.position, transition.proposal])).chunk(2)
        slopes = (after.square() - before.square()).sum(1) * (after * transition.momentum).sum(1)
        slope = (slopes * transition.acceptance).nan_to_num(0, 0, 0).double().mean().item()
        slope *= self.hmc.n_leapfrog * self.step_size / self.length
        self._n_lessons += 1
        self._squares += max(1 / self._n_lessons, 1 - _LENGTH_MEMORY) * (slope**2 - self._squares)
        # The slope of a few chains is mostly noise.
        rate = _LENGTH_RATE * min(1, math.sqrt(len(slopes) / _ENOUGH_CHAINS))
        length = self.length * math.exp(rate * slope / (math.sqrt(self._squares) or 1))
        self.length = min(max(length, self.step_size), self.max_leapfrog * self.step_size)

    def _adapt_mass(self, seen: Chains) -> None:
        """Match the positions' covariance with the inverse of the gradients', by their geometric mean.

        For a Gaussian target that is its covariance, wherever the chains have been, so a short warm-up is enough.
        """
        hmc, position, gradient = self.hmc, seen.position.double(), seen.gradient.double()
        mean, mean_gradient = position.mean(0), gradient.mean(0)
        position, gradient = position - mean, gradient - mean_gradient
        spread, steepness = position.std(0), gradient.std(0)
        scale = (spread / steepness).sqrt().where(steepness > 0, spread).where(spread > 0, 1.0)
        if not scale.isfinite().all():
            return
        n_rows, size = position.shape
        stiffness = self._stiffness(gradient)
        if (size <= _MOST_DENSE if self.dense is None else self.dense) and n_rows >= _ROWS_PER_DENSE * size:
            of_position, of_gradient = (_covariance(values) for values in (position / scale, gradient * scale))
            half = _power(of_gradient, 0.5)
            root = scale[:, None] * torch.linalg.solve(half, _power(half @ of_position @ half, 0.25))
            hmc.scale, hmc.covariance_root = None, root.to(seen.position)
            step = root @ (root.T @ mean_gradient)
        else:
            hmc.scale, hmc.covariance_root = scale.to(seen.position), None
            root, step = scale, scale.square() * mean_gradient
        # For a Gaussian, Newton's step from the chains' mean ends at its own.
        self.frame = Frame((mean + step).to(seen.position), root.to(seen.position))
        if 0 < (change := (stiffness / self._stiffness(gradient)).item()) < math.inf:
            hmc.step_size = hmc.step_size * change

    def _stiffness(self, gradient: Tensor) -> Tensor:
        """The size of the force on the momentum. The longest stable step is about inverse to it."""
        return (gradient if self.frame is None else self.frame.force(gradient.to(self.frame.root))).double().norm()


def _cautious(transition: Transition) -> Tensor:
    """Return the acceptance to adapt to. Divergences bias the draws but hardly lower the mean, so they count more.

    They multiply the other chains' rejections, which vanish with the step, so a wall in the density cannot stall it.
    """
    share = transition.diverged.float().mean()
    rejection = (1 - transition.acceptance[~transition.diverged].mean()).nan_to_num(1)
    return (1 - rejection * (1 + _CAUTION * share)).clamp(min=0)[None]


def _covariance(centred: Tensor) -> Tensor:
    matrix = centred.T @ centred / len(centred)
    matrix.diagonal().add_(_RIDGE * (matrix.diagonal().mean().item() or 1 / _RIDGE))
    return matrix


def _power(matrix: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values.clamp(min=values[-1] * 1e-15).pow(exponent) @ vectors.T
