"""What the models that are one network over rows share. torch is imported only once one of them is used."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dpgm.errors import InputError
from dpgm.models.base import Model
from dpgm.neural import require_torch

if TYPE_CHECKING:
    from dpgm.neural.holder import Holder

Held = TypeVar("Held", bound="Holder")

_PARTICLES, _CHAINS = 1000, 16


class GenerativeModel(Model, Generic[Held]):
    """A fit hands its network to `_keep` and sets `curves_`. This class then describes, lends, saves and loads it.

    Attributes
    ----------
    kind_, input_shape_, n_components_
        "table", "images" or "texts"; the shape of one row; and the number of latents.
    """

    n_jobs: int | None
    device: str
    curves_: dict[str, list[float]]
    # The options that may hold the user's own modules.
    _roles: ClassVar[tuple[str, ...]] = ()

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    @abstractmethod
    def _rebuild(self, state: Mapping[str, Any]) -> Held:
        """Build the codec and the network of a saved model. Its weights are loaded afterwards."""

    def _seed(self, given: Any = None) -> int:
        return int(self._random(given).integers(2**63))

    def _own_modules(self) -> dict[str, Any]:
        return {role: module for role in self._roles if (module := getattr(self, role, None)) is not None}

    def _keep(self, coder: Held) -> None:
        # The file rebuilds the network from its options, so it takes them as they were at the fit.
        self._coder, self._fitted_options = coder, super()._stored_options() | dict.fromkeys(self._own_modules())
        self._module_names = {role: type(module).__name__ for role, module in self._own_modules().items()}

    @contextmanager
    def _using(self, random_state: Any = None) -> Iterator[Held]:
        check_is_fitted(self)
        from dpgm.neural.runtime import choose_device, seeded

        device = choose_device(self.device)
        with seeded(self._seed(random_state), self.n_jobs, device):
            yield self._coder.to(device)

    def _stored_options(self) -> dict[str, Any]:
        return self._fitted_options

    def _state(self) -> dict[str, Any]:
        return self._coder.state() | {"modules": self._module_names, "curves": self.curves_}

    def _restore(self, state: Mapping[str, Any]) -> None:
        require_torch(type(self).__name__)
        from dpgm.neural.runtime import load_weights, seeded

        super()._restore(state)
        if state["modules"].keys() != self._own_modules().keys():
            needed = ", ".join(f'"{role}": {name}(...)' for role, name in state["modules"].items())
            remedy = f"Load it with dpgm.load(path, modules={{{needed}}})." if needed else "Leave out modules=."
            raise InputError(f"A model file holds the weights of your own modules, if any, but no code. {remedy}")
        with seeded(0):
            coder = self._rebuild(state)
        try:
            load_weights(coder.network, state)
        except ValueError as error:
            if state["modules"]:
                raise InputError(f"These modules do not match the ones that were fitted. {error}") from error
            raise
        self._keep(coder)
        self.curves_ = {str(name): [float(value) for value in values] for name, values in state["curves"].items()}


def count_particles(n_particles: int | None, anneal: int) -> int:
    """Check the effort of a likelihood's estimate, and return its particles."""
    if anneal != 0:
        require_count(anneal, "annealing steps")
    n_particles = (_CHAINS if anneal else _PARTICLES) if n_particles is None else n_particles
    require_count(n_particles, "particles")
    return int(n_particles)


def require_count(value: Any, noun: str) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise InputError(f"The number of {noun} must be a whole number of at least 1, not {value!r}.")
