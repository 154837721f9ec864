"""What the neural models of rows share: tables, images or, for the VAE, texts."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from dpgm.errors import InputError, require_count
from dpgm.models.networks.neural_model import Curves, NeuralModel
from dpgm.models.observations import Observations, as_numbers, observe, observe_like

if TYPE_CHECKING:
    import torch

    from dpgm.neural.holder import Holder

Held = TypeVar("Held", bound="Holder")

_PARTICLES, _CHAINS = 1000, 16


class GenerativeModel(ClassNamePrefixFeaturesOutMixin, NeuralModel[Held]):
    """A model of rows of numbers, or of images (N x height x width, with channels last), through latents.

    Attributes
    ----------
    kind_, input_shape_, n_components_
        "table", "images" or "texts"; the shape of one row; and the number of latents.
    """

    # The options that may hold the user's own modules.
    _roles: ClassVar[tuple[str, ...]] = ()
    _takes_texts: ClassVar[bool] = False
    _has_prior: ClassVar[bool] = True

    def fit(self, X: Any, y: Any = None, *, times: Any = None) -> Self:
        """Fit the model to `X`. If a loss stops being finite, raise an error and keep the last good state."""
        self._check_options()
        data = observe(X, takes_texts=self._takes_texts, least_rows=2)
        with self._running(self._random()) as device:
            self._fit(data, device)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return each row's mean latents, or an autoencoder's code. An RBM's are the chances that its units are on."""
        coder: Any
        with self._using() as coder:
            return coder.encode(self._to_encode(X))

    def inverse_transform(self, X: Any) -> Any:
        """Return the mean row, or the most probable one, for each row of latents."""
        coder: Any
        with self._using() as coder:
            latents = as_numbers(X)
            if latents.shape[1:] != (self.n_components_,):
                raise InputError(f"The latents must be N x {self.n_components_}, not {latents.shape}.")
            return coder.decode(latents, mean=True)

    def reconstruct(self, X: Any) -> Any:
        """Return each row as the model sees it: the decoding of its latents."""
        return self.inverse_transform(self.transform(X))

    @available_if(lambda model: model._has_prior)
    def sample(self, n_samples: int = 1, random_state: Any = None, *, mean: bool = False) -> Any:
        """Draw new rows. With `mean`, only the latents are drawn. The seed is the model's, unless one is given."""
        n_samples = require_count(n_samples, "The number of samples")
        coder: Any
        with self._using(random_state) as coder:
            return coder.decode(coder.draw_latents(n_samples), mean=mean)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`."""
        model: Any = self
        return float(model.score_samples(X).mean())

    @property
    def kind_(self) -> str:
        return self._coder.codec.kind

    @property
    def input_shape_(self) -> tuple[int, ...]:
        return self._coder.codec.shape

    @property
    def n_components_(self) -> int:
        return self._coder.n_latents

    @property
    def n_features_in_(self) -> int:
        return math.prod(self.input_shape_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if (names := getattr(self._coder.codec, "names", None)) is None:
            raise AttributeError("The model was not fitted on named columns.")
        return np.array(names, object)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    @abstractmethod
    def _fit(self, data: Observations, device: torch.device) -> None:
        """Build a coder and its learner and, `_once_trained`, `_keep` it."""

    @abstractmethod
    def _untrained(self, state: Mapping[str, Any]) -> Held:
        """Build the coder of a saved model, without its weights."""

    def _to_encode(self, X: Any) -> Any:
        return observe_like(X, self)

    def _own_modules(self) -> dict[str, Any]:
        return {role: module for role in self._roles if (module := getattr(self, role, None)) is not None}

    def _module(self, role: str) -> Any:
        """A part of the network or, if that wraps the user's own module, the module."""
        part = getattr(self._coder.network, role)
        return getattr(part, "module", part)

    def _keep(self, coder: Held, curves: Curves, converged: bool) -> None:
        super()._keep(coder, curves, converged)
        self._fitted_options |= dict.fromkeys(self._own_modules())
        self._module_names = {role: type(module).__name__ for role, module in self._own_modules().items()}

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"modules": self._module_names}

    def _rebuild(self, state: Mapping[str, Any]) -> Held:
        from dpgm.neural.runtime import load_weights, seeded

        if state["modules"].keys() != self._own_modules().keys():
            needed = ", ".join(f'"{role}": {name}(...)' for role, name in state["modules"].items())
            remedy = f"Load it with dpgm.load(path, modules={{{needed}}})." if needed else "Leave out modules=."
            raise InputError(f"A model file holds the weights of your own modules, if any, but no code. {remedy}")
        with seeded(0):
            coder = self._untrained(state)
        try:
            load_weights(coder.network, state)
        except ValueError as error:
            if state["modules"]:
                raise InputError(f"These modules do not match the ones that were fitted. {error}") from error
            raise
        return coder


def count_particles(n_particles: int | None, anneal: int) -> int:
    """Check the effort of a likelihood's estimate, and return its particles."""
    usual = _CHAINS if require_count(anneal, "The number of annealing steps", 0) else _PARTICLES
    return require_count(usual if n_particles is None else n_particles, "The number of particles")
