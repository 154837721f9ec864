"""What every estimator shares: the seed, the training loop's record, and the model file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dpgm import __version__, store, team
from dpgm.errors import InputError
from dpgm.models.catalog import FORMAT_VERSION as FORMAT_VERSION
from dpgm.training import Learner, train
from dpgm.training.checkpoints import Checkpoints


class Model(BaseEstimator, ABC):
    """An estimator that is fitted by the one loop, and saved as arrays and JSON."""

    random_state: Any
    max_epochs: int | None
    callbacks: Any
    _reads_word_order: ClassVar[bool] = False
    _checkpoints: Checkpoints | None = None

    @abstractmethod
    def fit(self, X: Any, y: Any = None, *, times: Any = None) -> Self:
        """Learn from `X`."""

    def fit_resumably(
        self, X: Any, checkpoint: store.StrPath, *, times: Any = None, keep: bool = False, **keywords: Any
    ) -> Self:
        """Fit, and keep the fit's state in the file `checkpoint`. If that file is there, go on from it.

        The result is that of an unbroken `fit`. A checkpoint of other data or options is refused. Ctrl-C writes one
        before it stops the fit. Unless `keep` is set, the file is removed once the fit has ended. Other `keywords`
        go to `fit`.
        """
        from dpgm.models.identity import describe

        data, keywords = _lasting(X), {name: _lasting(value) for name, value in keywords.items()}
        checkpoints = Checkpoints(checkpoint, lambda: describe(self, data, times, **keywords))
        given = self.random_state
        if not isinstance(given, Integral):
            # A resumed fit starts as the first did, so its seed is in the file.
            drawn = int(self._random().integers(2**63)) if checkpoints.seed is None else checkpoints.seed
            self.random_state = checkpoints.seed = drawn
        self._checkpoints = checkpoints
        try:
            checkpoints.check()
            self.fit(data, times=times, **keywords)
        finally:
            self.random_state = given
            del self._checkpoints
        if not keep and team.current().rank == 0:
            Path(checkpoint).unlink(missing_ok=True)
        return self

    def save(self, path: store.StrPath) -> None:
        """Write the model to one file, which `dpgm.load` reads. It holds no documents."""
        check_is_fitted(self)
        state = self._state() | {"history": self.history_, "converged": self.converged_}
        header = {
            "written_by": __version__,
            "model": type(self).__name__,
            "options": {name: np.asarray(value).tolist() for name, value in self._stored_options().items()},
            "state": {name: value for name, value in state.items() if not isinstance(value, np.ndarray)},
        }
        arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
        store.write(path, "model", self._format_version(), header, arrays)

    def _format_version(self) -> int:
        return 1

    def _stored_options(self) -> dict[str, Any]:
        """The options as numbers, strings and tuples of those."""
        options = self.get_params(deep=False)
        # Threads, callbacks and the device belong to a run, and a generator is no longer what it was at the fit.
        changes: dict[str, Any] = {"n_jobs": None, "callbacks": None, "device": "auto"}
        if not isinstance(self.random_state, Integral):
            changes["random_state"] = None
        return {name: changes.get(name, None if callable(value) else value) for name, value in options.items()}

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """What was learned, as arrays and JSON values."""

    def _restore(self, state: Mapping[str, Any]) -> None:
        """Take back what `save` wrote. Raise ValueError if it does not hang together."""
        self._record([float(value) for value in state["history"]], bool(state["converged"]))

    def _random(self, given: Any = None) -> np.random.Generator:
        seed = self.random_state if given is None else given
        if seed is None and team.current().size > 1:
            seed = team.current().first(np.random.SeedSequence().entropy)
        try:
            return np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)
        except (TypeError, ValueError) as error:
            raise InputError(f"--seed (random_state) must be a whole number of at least 0, not {seed!r}.") from error

    def _train(self, learner: Learner, tolerance: float, usual_max_epochs: int = 200) -> tuple[list[float], bool]:
        """Run the loop, and return the arguments of `_record`."""
        callbacks = [self.callbacks] if callable(self.callbacks) else list(self.callbacks or ())
        max_epochs = self.max_epochs or usual_max_epochs
        history = train(
            learner, max_epochs=max_epochs, tolerance=tolerance, callbacks=callbacks, checkpoints=self._checkpoints
        )
        return [epoch.objective for epoch in history], history[-1].converged

    def _record(self, history: list[float], converged: bool) -> None:
        self.history_, self.n_epochs_, self.converged_ = history, len(history), converged


def _lasting(data: Any) -> Any:
    """Both the fit and the digest read the data."""
    return list(data) if isinstance(data, Iterator) else data
