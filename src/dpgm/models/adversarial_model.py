"""What GAN and PresGAN share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dpgm.errors import DivergenceError, InputError
from dpgm.models import options
from dpgm.models.generative_model import GenerativeModel, require_count
from dpgm.models.observations import as_numbers, observe, observe_like
from dpgm.models.options.adversarial import AdversarialOptions
from dpgm.neural import require_torch

if TYPE_CHECKING:
    from dpgm.neural.adversarial.maker import Maker
    from dpgm.neural.adversarial.units import Units

_MOST_LATENTS = 32


def _has_encoder(model: AdversarialModel) -> bool:
    return model._coder.network.encoder is not None if hasattr(model, "_coder") else model._wants_encoder


class AdversarialModel(GenerativeModel["Maker"], AdversarialOptions):
    """A generator of rows of numbers, or of images (N x height x width, with channels last), fitted against a critic.

    Attributes
    ----------
    network_
        "residual", "mlp" or "dcgan".
    generator_, critic_, encoder_
        The fitted modules. If you gave your own, these are their trained copies.
    curves_
        For each epoch, the "divergence" that the critic finds between real and generated rows, in nats.
    n_epochs_, history_, converged_
        The epochs run, and their divergences. A game has no test of convergence, so `converged_` is False.
    """

    objective_ = "divergence"
    _roles = ("generator", "critic", "encoder")
    _has_noise: ClassVar[bool]
    _encoder_option: ClassVar[str]

    def fit(self, X: Any, y: Any = None, *, times: Any = None) -> Self:
        """Fit the model to `X`. If a loss stops being finite, raise an error and keep the last good state."""
        options.check(self)
        if self.encoder is not None and not self._wants_encoder:
            raise InputError(f"An encoder is trained only with {self._encoder_option}=True. Set that, or give none.")
        require_torch(type(self).__name__)
        from dpgm.neural.adversarial.learner import make_learner
        from dpgm.neural.adversarial.units import Units
        from dpgm.neural.runtime import choose_device, seeded

        data, device = observe(X, takes_texts=False, least_rows=2), choose_device(self.device)
        with seeded(self._seed(), self.n_jobs, device):
            units = Units.of(data.values, data.names)
            maker = self._build(units, self.n_components or min(_MOST_LATENTS, math.prod(units.shape))).to(device)
            learner = make_learner(maker.network, maker.flat(data.values), self)
            failure = None
            try:
                self._train(learner, 0.0, learner.plan.max_epochs)
            except DivergenceError as error:
                failure = error
        self._keep(maker)
        self.curves_ = {"divergence": [], **learner.curves}
        self._record(self.curves_["divergence"], False)
        if failure:
            raise failure
        return self

    def sample(self, n_samples: int = 1, random_state: Any = None, *, mean: bool = False) -> np.ndarray:
        """Draw new rows; with `mean`, without a PresGAN's noise. The seed is the model's, unless one is given."""
        require_count(n_samples, "samples")
        with self._using(random_state) as maker:
            return maker.decode(maker.draw_latents(int(n_samples)), mean=mean)

    @available_if(_has_encoder)
    def transform(self, X: Any) -> np.ndarray:
        """Return the encoder's mean latents for each row."""
        with self._using() as maker:
            return maker.encode(observe_like(X, self))

    @available_if(_has_encoder)
    def fit_transform(self, X: Any, y: Any = None, *, times: Any = None) -> np.ndarray:
        """Fit, and transform the same rows."""
        return self.fit(X).transform(X)

    @available_if(_has_encoder)
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"{type(self).__name__.lower()}{number}" for number in range(self.n_components_)], object)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the generator's output for each row of latents."""
        with self._using() as maker:
            latents = as_numbers(X)
            if latents.shape[1:] != (self.n_components_,):
                raise InputError(f"The latents must be N x {self.n_components_}, not {latents.shape}.")
            return maker.decode(latents, mean=True)

    def unused_options(self) -> set[str]:
        """The options that have no effect, given the others."""
        return {"n_layers", "activation"} if getattr(self, "network_", self.network) == "dcgan" else set()

    @property
    def network_(self) -> str:
        return self._coder.network.design.name

    @property
    def generator_(self) -> Any:
        return self._module("generator")

    @property
    def critic_(self) -> Any:
        return self._module("critic")

    @property
    def encoder_(self) -> Any:
        return self._module("encoder")

    @property
    def _wants_encoder(self) -> bool:
        return bool(getattr(self, self._encoder_option))

    def _module(self, role: str) -> Any:
        part = getattr(self._coder.network, role)
        return getattr(part, "module", part)

    def _build(self, units: Units, n_latents: int) -> Maker:
        from dpgm.neural.adversarial.maker import Maker
        from dpgm.neural.adversarial.network import Design, Network

        design = Design.of(self, units, int(n_latents))
        network = Network(design, self, has_noise=self._has_noise, has_encoder=self._wants_encoder)
        return Maker(units, network, design.n_latents)

    def _rebuild(self, state: Mapping[str, Any]) -> Maker:
        from dpgm.neural.adversarial.units import Units

        parts = {name.removeprefix("codec."): value for name, value in state.items() if name.startswith("codec.")}
        return self._build(Units.from_state(parts), state["n_latents"])
