"""The prescribed generative adversarial network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dpgm.errors import InputError
from dpgm.models.networks.adversarial_model import AdversarialModel
from dpgm.models.networks.generative_model import count_particles
from dpgm.models.observations import observe_like
from dpgm.models.options.adversarial import PresGANOptions

if TYPE_CHECKING:
    from dpgm.inference.evidence import Evidence

_ENCODERS = ("elbo", "inverse", "joint")
# The starts that each proposal can take. The first is its usual one.
_STARTS = {"laplace": ("nearest", *_ENCODERS), "map": _ENCODERS, "encoder": _ENCODERS, "hmc": ("nearest", *_ENCODERS)}


class PresGAN(AdversarialModel, PresGANOptions):
    """A generator with Gaussian noise, and so a density, whose entropy is raised against collapse (Dieng et al., 2019).

    >>> model = PresGAN().fit(x)
    >>> model.sample(64, mean=True), model.score_samples(held_out)

    `PresGANOptions` and its bases describe the options, and `AdversarialModel` most attributes.

    Attributes
    ----------
    noise_
        The noise's standard deviation, in the data's units and the shape of a row.
    curves_
        Also each epoch's mean "noise", in the units of `max_noise`, and the sampler's "acceptance", "step_size" and
        "mixing". Mixing is 0 for chains that stay where they start, and 1 for independent draws.
    """

    _has_noise, _encoder_option = True, "joint_encoder"

    @property
    def noise_(self) -> np.ndarray:
        return self._coder.noise()

    def evidence(
        self,
        X: Any,
        n_particles: int | None = None,
        *,
        proposal: str = "laplace",
        start: str | None = None,
        training: Any = None,
        anneal: int = 0,
        truncate: bool = True,
    ) -> Evidence:
        """Estimate each row's log-likelihood by importance sampling, with its error and diagnostics.

        Parameters
        ----------
        n_particles
            The draws for each row. By default 1,000, or with `anneal` 16.
        proposal
            "laplace": Gaussians with the posterior's curvature at its peaks. "map", the thesis's: one at the peak, with
            1.2 times an encoder's variance. "encoder": that encoder's own. "hmc": one with the moments of a chain.
        start
            The first guess at the latents. "nearest": those of the nearest of many samples. Or an encoder: "elbo",
            fitted now to `training` or else to `X`; "inverse", fitted now to samples; "joint", from `joint_encoder`.
        anneal
            The steps of HMC that each particle takes from the proposal to the posterior.
        truncate
            For images with a usual range, such as 0 to 255, renormalise each pixel's Gaussian to that range.
        """
        n_particles = count_particles(n_particles, anneal)
        if proposal not in _STARTS:
            raise InputError(f"--proposal (proposal) must be one of {', '.join(_STARTS)}, not {proposal!r}.")
        if (start := start or _STARTS[proposal][0]) not in _STARTS[proposal]:
            raise InputError(f"For {proposal!r}, --start (start) must be one of {', '.join(_STARTS[proposal])}.")
        with self._using() as maker:
            from dpgm.neural.adversarial.maker import Scoring

            if start == "joint" and maker.network.encoder is None:
                raise InputError("The model has no encoder. Fit it with --joint-encoder, or take another --start.")
            training = None if training is None else observe_like(training, self)
            how = Scoring(n_particles, proposal, start, int(anneal), truncate, training)
            return maker.evidence(observe_like(X, self), how)

    def score_samples(self, X: Any, n_particles: int | None = None, **how: Any) -> np.ndarray:
        """Return each row's log p(x) in nats; higher is better. `evidence` lists the keywords, and gives errors too."""
        return self.evidence(X, n_particles, **how).log_likelihood

    def evaluate(self, X: Any, n_particles: int | None = None, **how: Any) -> dict[str, float]:
        """Return a row's mean log-likelihood, with the diagnostics of its estimate. The keywords are `evidence`'s."""
        return self.evidence(X, n_particles, **how).summary(count_particles(n_particles, how.get("anneal", 0)))
