"""What the estimators that keep a torch network share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from dpgm.models import options
from dpgm.models.base import Model
from dpgm.models.options.base import warn_of_unused
from dpgm.neural import require_torch

if TYPE_CHECKING:
    import torch

    from dpgm.neural.holder import Holder
    from dpgm.neural.sequences.language_model import LanguageModel

Held = TypeVar("Held", bound="Holder | LanguageModel")
Curves = Mapping[str, list[float]]


class NeuralModel(TransformerMixin, Model, Generic[Held]):
    """A fit builds a coder, which is a network with what takes data to it and back, and hands it to `_keep`.

    This class then lends, saves and loads it.

    Attributes
    ----------
    curves_
        Some values for each epoch, by name. `history_` is one of them.
    """

    device: str
    curves_: dict[str, list[float]]
    _coder: Held
    _objective_curve: ClassVar[str] = "bound"

    def unused_options(self) -> set[str]:
        """Return the options that have no effect, given the others and, after a fit, its data."""
        return self._as_settled(self._coder).unused_options() if hasattr(self, "_coder") else super().unused_options()

    @abstractmethod
    def _rebuild(self, state: Mapping[str, Any]) -> Held:
        """Return the coder of a saved model, with its weights."""

    def _settled(self, coder: Held) -> dict[str, Any]:
        """What the data made of the options that were left to them."""
        return {}

    def _as_settled(self, coder: Held) -> Model:
        return replace(self, **self._settled(coder))

    @contextmanager
    def _running(self, random: np.random.Generator) -> Iterator[torch.device]:
        require_torch(type(self).__name__)
        from dpgm.neural.runtime import choose_device, seeded

        device = choose_device(self.device)
        with seeded(int(random.integers(2**63)), self.n_jobs, device):
            yield device

    @contextmanager
    def _using(self, random_state: Any = None) -> Iterator[Held]:
        check_is_fitted(self)
        with self._running(self._random(random_state)) as device:
            self._coder.to(device)
            yield self._coder

    def _check_options(self) -> None:
        """Some options have a use only with some data, so their warning waits for `_warn_of_unused`."""
        options.check(self)

    def _warn_of_unused(self, coder: Held) -> None:
        warn_of_unused(self._as_settled(coder), stacklevel=4)

    def _keep(self, coder: Held, curves: Curves, converged: bool) -> None:
        self._coder = coder
        self.curves_ = {str(name): [float(value) for value in values] for name, values in curves.items()}
        self._record(self.curves_[self._objective_curve], converged)
        # The file rebuilds the network from its options, so it takes them as they were at the fit.
        self._fitted_options = super()._stored_options()

    def _stored_options(self) -> dict[str, Any]:
        return self._fitted_options

    def _state(self) -> dict[str, Any]:
        return self._coder.state() | {"curves": self.curves_}

    def _restore(self, state: Mapping[str, Any]) -> None:
        require_torch(type(self).__name__)
        if not options.are_in_range(self):
            raise ValueError("An option is one that no fit could have had.")
        self._keep(self._rebuild(state), state["curves"], bool(state["converged"]))
