"""What a latent-variable model with a prior can do: draw latents, and estimate its likelihood."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dpgm.errors import require_count
from dpgm.models.networks.generative_model import count_particles
from dpgm.models.networks.latent_model import LatentModel

if TYPE_CHECKING:
    from dpgm.inference.collapse import Collapse
    from dpgm.inference.evidence import Evidence
    from dpgm.neural.autoencoders.parts import Rows

# Mutual information compares every pair of rows, which is one product of matrices only for diagonal Gaussians.
_ROWS_AFTER_A_FIT, _ROWS_IN_EVALUATION = 1000, 10_000


class VariationalModel(LatentModel):
    """A generative model with a proposal.

    Attributes
    ----------
    collapse_
        The KL, mutual information and active units on up to 1,000 training rows, and a `remark` if they have collapsed.
    noise_variance_
        Each feature's variance given the latents, if the decoder gives the mean of a Gaussian. Otherwise None.
    """

    proposal: str

    @property
    def noise_variance_(self) -> np.ndarray | None:
        return self._coder.noise_variance()

    def sample_latents(self, X: Any, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Draw from each row's proposal, as rows x `n_samples` x latents."""
        n_samples = require_count(n_samples, "The number of samples")
        with self._using(random_state) as coder:
            return coder.draw_posterior(self._to_encode(X), n_samples)

    def evidence(self, X: Any, n_particles: int | None = None, *, anneal: int = 0) -> Evidence:
        """Estimate each row's log-likelihood by importance sampling, with its error and diagnostics.

        With `anneal`, each particle takes that many steps of HMC from the proposal to the posterior. There are then 16
        particles by default, and otherwise 1,000.
        """
        n_particles = count_particles(n_particles, anneal)
        with self._using() as coder:
            return coder.evidence(self._rows(X), n_particles, int(anneal))

    def score_samples(self, X: Any, n_particles: int | None = None, *, anneal: int = 0) -> np.ndarray:
        """Return each row's log p(x) in nats; higher is better. `evidence` also says how far to trust it."""
        return self.evidence(X, n_particles, anneal=anneal).log_likelihood

    def evaluate(self, X: Any, n_particles: int | None = None, *, anneal: int = 0) -> dict[str, float]:
        """Return a row's mean log-likelihood and ELBO, the estimate's diagnostics, and the measures of collapse.

        "standard_error" is that of the mean over these rows. The effective sample size and Pareto k are medians, and
        "unreliable_share" is the share of rows whose k is above 0.7.
        """
        n_particles = count_particles(n_particles, anneal)
        with self._using() as coder:
            rows = self._rows(X)
            found = coder.evidence(rows, n_particles, int(anneal))
            is_slow = self.proposal in ("flow", "wild")
            collapse = coder.collapse(rows, _ROWS_AFTER_A_FIT if is_slow else _ROWS_IN_EVALUATION)
        scores = found.summary(n_particles) | {
            "kl": collapse.kl,
            "mutual_information": collapse.mutual_information,
            "mutual_information_ceiling": math.log(collapse.n_rows),
            "active_units": collapse.active_units,
        }
        if n_tokens := getattr(rows, "n_tokens", 0):
            scores["perplexity"] = math.exp(-found.log_likelihood.sum() / n_tokens)
        return {name: float(value) for name, value in scores.items()}

    def _describe(self, rows: Rows) -> None:
        self.collapse_ = self._coder.collapse(rows, _ROWS_AFTER_A_FIT)

    def _state(self) -> dict[str, Any]:
        collapse: Collapse | None = self.collapse_
        assert collapse is not None
        return super()._state() | {f"collapse.{name}": value for name, value in collapse._asdict().items()}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        from dpgm.inference.collapse import Collapse

        self.collapse_ = Collapse(*(state[f"collapse.{name}"] for name in Collapse._fields))
