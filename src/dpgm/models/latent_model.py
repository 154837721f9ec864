"""What the models with an encoder and a decoder share. torch is imported only once one of them is used."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from dpgm.errors import DivergenceError, InputError
from dpgm.models import options
from dpgm.models.generative_model import GenerativeModel
from dpgm.models.observations import Observations, as_numbers, observe, observe_like
from dpgm.models.options.latent import LatentOptions
from dpgm.neural import require_torch

if TYPE_CHECKING:
    from dpgm.inference.collapse import Collapse
    from dpgm.neural.autoencoders.coder import Coder
    from dpgm.neural.autoencoders.parts import Codec, Rows

_DEFAULT_LATENTS = 20


class LatentModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GenerativeModel["Coder"], LatentOptions):
    """A model of rows of numbers, or of images (N x height x width, with channels last), through a few latents.

    Attributes
    ----------
    kind_, input_shape_, likelihood_, n_components_
        "table", "images" or "texts"; the shape of one row; and what was chosen for them.
    encoder_, decoder_
        The fitted modules. If you gave your own, these are their trained copies.
    curves_
        For each epoch, a training row's mean "bound" on its log-likelihood and its "kl", and the "validation" bound.
    n_epochs_, history_, converged_
        The epochs run, their bounds, and whether validation ended the fit.
    """

    _roles = ("encoder", "decoder", "prior")
    _takes_texts: ClassVar[bool] = False
    # A prior switches spare latents off. With none, codes must be fewer than the features.
    _features_per_latent: ClassVar[int] = 1
    objective_ = "bound"
    collapse_: Collapse | None

    def fit(self, X: Any, y: Any = None, *, times: Any = None) -> Self:
        """Fit the model to `X`. If the loss stops being finite, raise an error and keep the last good state."""
        options.check(self)
        require_torch(type(self).__name__)
        from dpgm.inference.learner import TOLERANCE
        from dpgm.neural.autoencoders.fitting import make_learner
        from dpgm.neural.runtime import choose_device, seeded

        data, device = observe(X, takes_texts=self._takes_texts, least_rows=2), choose_device(self.device)
        with seeded(self._seed(), self.n_jobs, device):
            codec = self._codec(data)
            coder = self._build(codec, self.n_components or self._default_latents(codec)).to(device)
            rows = coder.rows(data.values)
            learner = make_learner(coder.network, codec, rows, self, device)
            converged, failure = False, None
            try:
                converged = self._train(learner, TOLERANCE, learner.max_epochs)[1]
            except DivergenceError as error:
                failure = error
            learner.finish()
            coder.network.cache = None
            self._keep(coder)
            self._record_curves(learner.curves, converged)
            self._describe(rows)
        if failure:
            raise failure
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return each row's latents: the mean of its proposal, or an autoencoder's code."""
        with self._using() as coder:
            return coder.encode(self._rows(X, draw=False))

    def inverse_transform(self, X: Any) -> Any:
        """Return the mean row, or the most probable one, for each row of latents."""
        with self._using() as coder:
            latents = as_numbers(X)
            if latents.shape[1:] != (self.n_components_,):
                raise InputError(f"The latents must be N x {self.n_components_}, not {latents.shape}.")
            return coder.decode(latents, mean=True)

    def reconstruct(self, X: Any) -> Any:
        """Return each row as the model sees it: the decoding of its latents."""
        return self.inverse_transform(self.transform(X))

    @property
    def likelihood_(self) -> str:
        return self._coder.codec.likelihood

    @property
    def encoder_(self) -> Any:
        return getattr(self._coder.network.encoder, "module", self._coder.network.encoder)

    @property
    def decoder_(self) -> Any:
        return getattr(self._coder.network.decoder, "module", self._coder.network.decoder)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _default_latents(self, codec: Codec) -> int:
        room = math.prod(codec.shape) // self._features_per_latent
        return _DEFAULT_LATENTS if codec.kind == "texts" else min(_DEFAULT_LATENTS, max(1, room))

    def _fixed_shape(self, codec: Codec) -> dict[str, Any]:
        """The part of the architecture that the class decides."""
        return {}

    def _describe(self, rows: Rows) -> None:
        """Measure a model that has just been fitted."""
        self.collapse_ = None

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

    def _record_curves(self, curves: Mapping[str, list[float]], converged: bool) -> None:
        self.curves_ = {"bound": [], "kl": []}
        for name, values in curves.items():
            change = 0.0 if name == "kl" else self._coder.codec.log_jacobian
            self.curves_[name] = [value + change for value in values]
        self._record(self.curves_["bound"], converged)

    def _rows(self, X: Any, *, draw: bool = True) -> Rows:
        """With `draw`, a Bernoulli model's grey values are binarised, as a likelihood needs."""
        rows = self._coder.rows(observe_like(X, self))
        if not draw and hasattr(rows, "binarise"):
            rows.binarise = False
        return rows

    def _rebuild(self, state: Mapping[str, Any]) -> Coder:
        from dpgm.neural.autoencoders.coder import codec_from_state

        return self._build(codec_from_state(state), state["n_latents"])

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self.collapse_ = None
