"""What every estimator shares: the seed, the training loop's record, and the model file."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dpgm import __version__, store, team
from dpgm.errors import DivergenceError, InputError
from dpgm.models import options
from dpgm.models.options.base import ModelOptions, warn_of_unused
from dpgm.training import Learner, train
from dpgm.training.checkpoints import Checkpoints


class Model(BaseEstimator, ModelOptions, ABC):
    """An estimator that is fitted by the one loop, and saved as arrays and JSON."""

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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def _format_version(self) -> int:
        return 1

    def _stored_options(self) -> dict[str, Any]:
        """The options as numbers, strings and tuples of those."""
        given = self.get_params(deep=False)
        # Threads, callbacks and the device belong to a run, and a generator is no longer what it was at the fit.
        changes: dict[str, Any] = {"n_jobs": None, "callbacks": None, "device": "auto"}
        if not isinstance(self.random_state, Integral):
            changes["random_state"] = None
        return {name: changes.get(name, None if callable(value) else value) for name, value in given.items()}

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """What was learned, as arrays and JSON values."""

    def _restore(self, state: Mapping[str, Any]) -> None:
        """Take back what `save` wrote. Raise ValueError if it does not hang together."""
        self._record([float(value) for value in state["history"]], bool(state["converged"]))

    def _check_options(self) -> None:
        """Refuse an option that is out of range, and warn of one that was set to no effect."""
        options.check(self)
        warn_of_unused(self, stacklevel=3)

    def _random(self, given: Any = None) -> np.random.Generator:
        return generator(self.random_state if given is None else given)

    def _train(self, learner: Learner, tolerance: float, usual_max_epochs: int = 200) -> tuple[list[float], bool]:
        """Run the loop, and return the arguments of `_record`."""
        callbacks = list(self.callbacks) if isinstance(self.callbacks, Iterable) else [self.callbacks]
        callbacks = [callback for callback in callbacks if callback is not None]
        if not all(map(callable, callbacks)):
            raise InputError(f"callbacks must be a function or a list of functions, not {self.callbacks!r}.")
        max_epochs = self.max_epochs or usual_max_epochs
        history = train(
            learner, max_epochs=max_epochs, tolerance=tolerance, callbacks=callbacks, checkpoints=self._checkpoints
        )
        return [epoch.objective for epoch in history], history[-1].converged

    @contextmanager
    def _once_trained(self, learner: Learner, max_epochs: int) -> Iterator[bool]:
        """Train a network, and then run the block, which keeps the result and is told whether the fit converged.

        If the fit diverges, the block still runs, on the last sound state, and the error is raised after it.
        """
        from dpgm.inference.learner import TOLERANCE

        try:
            _, converged = self._train(learner, TOLERANCE, max_epochs)
        except DivergenceError:
            yield False
            raise
        del learner
        yield converged

    def _record(self, history: list[float], converged: bool) -> None:
        self.history_, self.n_epochs_, self.converged_ = history, len(history), converged


def generator(seed: Any) -> np.random.Generator:
    """Read a `random_state`: a whole number, one of NumPy's generators, or None. Several processes get the same."""
    if seed is None and team.current().size > 1:
        seed = team.current().first(np.random.SeedSequence().entropy)
    try:
        return np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)
    except (TypeError, ValueError) as error:
        raise InputError(f"--seed (random_state) must be a whole number of at least 0, not {seed!r}.") from error


def _lasting(data: Any) -> Any:
    """Both the fit and the digest read the data."""
    return list(data) if isinstance(data, Iterator) else data
