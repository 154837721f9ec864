"""The restricted Boltzmann machine."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dpgm.errors import require_count
from dpgm.models.networks.generative_model import GenerativeModel
from dpgm.models.observations import Observations, observe_like
from dpgm.models.options.energy import RBMOptions

if TYPE_CHECKING:
    import torch

    from dpgm.neural.energy.holder import MachineHolder
    from dpgm.neural.energy.machine import Partition

_HIDDEN_UNITS = 256
_CHAINS, _ANNEALING_STEPS = 100, 3000


class RBM(GenerativeModel["MachineHolder"], RBMOptions):
    """A model of rows of zeros and ones, or of black and white images, fitted by contrastive divergence.

    >>> rbm = RBM(n_components=256).fit(x)
    >>> rbm.transform(x), rbm.sample(64), rbm.score_samples(x)

    A value between 0 and 1 is the chance of a 1. `RBMOptions` describes the options.

    Attributes
    ----------
    components_, intercept_hidden_, intercept_visible_
        The weights (hidden units x features) and the biases.
    curves_
        For each epoch, the mean "pseudo_likelihood" of up to 1,000 training rows, and that of the "validation" rows.
    n_epochs_, history_, converged_
        The epochs run, their pseudo-likelihoods, and whether validation ended the fit.
    """

    objective_ = "pseudo-likelihood"
    _objective_curve = "pseudo_likelihood"

    def sample(self, n_samples: int = 1, random_state: Any = None, *, mean: bool = False, n_steps: int = 1000) -> Any:
        """Draw new rows, each by `n_steps` Gibbs sweeps of its own chain. With `mean`, the last gives its chances."""
        require_count(n_samples, "The number of samples")
        require_count(n_steps, "The number of steps")
        with self._using(random_state) as holder:
            return holder.sample(int(n_samples), int(n_steps), mean=mean)

    def gibbs(self, X: Any, n_steps: int = 1, random_state: Any = None) -> np.ndarray:
        """Return the rows after `n_steps` Gibbs sweeps. Unless a seed is given, each call has new random numbers."""
        require_count(n_steps, "The number of steps")
        # The model's own seed would repeat its tosses, so that a loop of calls would be no Markov chain.
        with self._using(np.random.default_rng() if random_state is None else random_state) as holder:
            return holder.gibbs(observe_like(X, self), int(n_steps))

    def free_energy(self, X: Any) -> np.ndarray:
        """Return each row's -log p(x) - log Z. It is exact and quick, and ranks rows as the likelihood does."""
        with self._using() as holder:
            return holder.free_energy(observe_like(X, self))

    def log_partition(self, n_particles: int = _CHAINS, *, anneal: int = _ANNEALING_STEPS) -> Partition:
        """Return log Z: exactly if a layer is small, and otherwise from `n_particles` chains of `anneal` steps."""
        require_count(n_particles, "The number of particles")
        require_count(anneal, "The number of annealing steps")
        with self._using() as holder:
            return holder.partition(int(n_particles), int(anneal))

    def score_samples(self, X: Any, n_particles: int = _CHAINS, *, anneal: int = _ANNEALING_STEPS) -> np.ndarray:
        """Return each row's log p(x) in nats; higher is better. Unless log Z is exact, it is too high on average."""
        return -self.free_energy(X) - self.log_partition(n_particles, anneal=anneal).log_partition

    def evaluate(self, X: Any, n_particles: int = _CHAINS, *, anneal: int = _ANNEALING_STEPS) -> dict[str, float]:
        """Return a row's mean log-likelihood and log Z. The first's "standard_error" counts the rows' and log Z's."""
        energies, partition = self.free_energy(X), self.log_partition(n_particles, anneal=anneal)
        of_rows = energies.std(ddof=1) / math.sqrt(len(energies)) if len(energies) > 1 else 0.0
        scores = {
            "log_likelihood": -energies.mean() - partition.log_partition,
            "standard_error": math.hypot(of_rows, partition.standard_error),
            "log_partition": partition.log_partition,
            "log_partition_error": partition.standard_error,
            "exact": partition.is_exact,
        }
        if not partition.is_exact:
            scores |= {"effective_sample_size": partition.effective_sample_size, "n_particles": n_particles}
        return {name: float(value) for name, value in scores.items()}

    @property
    def components_(self) -> np.ndarray:
        return self._coder.network.weights.T.cpu().double().numpy()

    @property
    def intercept_hidden_(self) -> np.ndarray:
        return self._coder.network.hidden_bias.cpu().double().numpy()

    @property
    def intercept_visible_(self) -> np.ndarray:
        return self._coder.network.visible_bias.cpu().double().numpy()

    def _fit(self, data: Observations, device: torch.device) -> None:
        from dpgm.neural.energy.fitting import make_learner
        from dpgm.neural.energy.holder import MachineHolder

        n_hidden = int(self.n_components or min(_HIDDEN_UNITS, data.values[0].size))
        holder = MachineHolder.for_data(data.values, data.names, n_hidden).to(device)
        machine, learner = make_learner(holder.rows(data.values), n_hidden, self, device)
        with self._once_trained(learner, learner.max_epochs) as converged:
            learner.finish()
            holder.network = machine.plain()
            curves = {"pseudo_likelihood": learner.curves["bound"]}
            if held_out := learner.curves["validation"]:
                curves["validation"] = held_out
            self._keep(holder, curves, converged)

    def _untrained(self, state: Mapping[str, Any]) -> MachineHolder:
        from dpgm.neural.autoencoders.arrays import ArrayCodec
        from dpgm.neural.autoencoders.coder import codec_from_state
        from dpgm.neural.energy.holder import MachineHolder

        codec = codec_from_state(state)
        if not isinstance(codec, ArrayCodec) or state["network.hidden_bias"].shape != (state["n_latents"],):
            raise ValueError("These are not the parts of an RBM.")
        return MachineHolder(codec, state["n_latents"])
