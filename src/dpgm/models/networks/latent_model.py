"""What the models with an encoder and a decoder share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from dpgm.models.networks.generative_model import GenerativeModel
from dpgm.models.observations import Observations, observe_like
from dpgm.models.options.latent import LatentOptions

if TYPE_CHECKING:
    import torch

    from dpgm.inference.collapse import Collapse
    from dpgm.neural.autoencoders.coder import Coder
    from dpgm.neural.autoencoders.parts import Codec, Rows

_DEFAULT_LATENTS = 20


class LatentModel(GenerativeModel["Coder"], LatentOptions):
    """An encoder from rows to a few latents, and a decoder that gives a row's distribution from them.

    Attributes
    ----------
    likelihood_
        The one that was given, or chosen for the data.
    encoder_, decoder_
        The fitted modules. If you gave your own, these are their trained copies.
    curves_
        For each epoch, a training row's mean "bound" on its log-likelihood and its "kl", and the "validation" bound.
    n_epochs_, history_, converged_
        The epochs run, their bounds, and whether validation ended the fit.
    """

    _roles = ("encoder", "decoder", "prior")
    # A prior switches spare latents off. With none, codes must be fewer than the features.
    _features_per_latent: ClassVar[int] = 1
    objective_ = "bound"
    collapse_: Collapse | None = None

    @property
    def likelihood_(self) -> str:
        return self._coder.codec.likelihood

    @property
    def encoder_(self) -> Any:
        return self._module("encoder")

    @property
    def decoder_(self) -> Any:
        return self._module("decoder")

    def _fit(self, data: Observations, device: torch.device) -> None:
        from dpgm.neural.autoencoders.fitting import make_learner

        codec = self._codec(data)
        coder = self._build(codec, self.n_components or self._default_latents(codec)).to(device)
        self._warn_of_unused(coder)
        rows = coder.rows(data.values)
        learner = make_learner(coder.network, codec, rows, self, device)
        with self._once_trained(learner, learner.max_epochs) as converged:
            learner.finish()
            coder.network.cache = None
            curves: dict[str, list[float]] = {"bound": [], "kl": []}
            for name, values in learner.curves.items():
                curves[name] = values if name == "kl" else [value + codec.log_jacobian for value in values]
            self._keep(coder, curves, converged)
            self._describe(rows)

    def _default_latents(self, codec: Codec) -> int:
        room = math.prod(codec.shape) // self._features_per_latent
        return _DEFAULT_LATENTS if codec.kind == "texts" else min(_DEFAULT_LATENTS, max(1, room))

    def _fixed_shape(self, codec: Codec) -> dict[str, Any]:
        """The part of the architecture that the class decides."""
        return {}

    def _describe(self, rows: Rows) -> None:
        """Measure a model that has just been fitted."""

    def _codec(self, data: Observations) -> Codec:
        from dpgm.neural.autoencoders.coder import codec_class

        if data.kind == "texts":
            return codec_class(data.kind).learn(data.values, self)
        keep_units = bool(self._own_modules().keys() - {"prior"})
        # One scale for all features makes an autoencoder's loss the squared error.
        shares_scale = not hasattr(self, "proposal")
        return codec_class(data.kind).learn(
            data.values, data.names, self.likelihood, keep_units=keep_units, shares_scale=shares_scale
        )

    def _build(self, codec: Codec, n_latents: int) -> Coder:
        from dpgm.neural.autoencoders.coder import Coder
        from dpgm.neural.autoencoders.fitting import build_network

        return Coder(codec, build_network(codec, self, int(n_latents), **self._fixed_shape(codec)), int(n_latents))

    def _rows(self, X: Any) -> Rows:
        return self._coder.rows(observe_like(X, self))

    def _to_encode(self, X: Any) -> Rows:
        """Only a likelihood needs a Bernoulli model's grey values to be binarised."""
        rows = self._rows(X)
        if hasattr(rows, "binarise"):
            rows.binarise = False
        return rows

    def _untrained(self, state: Mapping[str, Any]) -> Coder:
        from dpgm.neural.autoencoders.coder import codec_from_state

        return self._build(codec_from_state(state), state["n_latents"])
