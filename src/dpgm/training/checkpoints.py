"""When a fit's state is written down, and what makes sure that it is taken up only by the same fit."""

import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from dpgm import store, team
from dpgm.errors import InputError
from dpgm.training import state

FORMAT_VERSION = 1
# Work between checkpoints takes this many times as long as writing one, and at least so many seconds.
_WORK_PER_WRITE, _LEAST_SECONDS = 50, 1.0
# A cautious guess, until a write has been timed.
_BYTES_PER_SECOND = 300e6


class Checkpoints:
    """The file in which one fit keeps its state. Only the first of several processes reads and writes it.

    Parameters
    ----------
    describe
        Returns the fit's settings by name, and a digest of its "data". It is called only if it is needed.
    """

    def __init__(self, path: store.StrPath, describe: Callable[[], Mapping[str, str]]) -> None:
        self.path, self._describe, self._team = Path(path), describe, team.current()
        saved = self._team.first(self._read() if self._team.rank == 0 else None)
        if isinstance(saved, InputError):
            raise saved
        self._saved = saved
        self.seed: int | None = self._saved[0]["seed"] if self._saved else None
        self._stage = 0
        self._is_interrupted = False
        self._write_seconds: float | None = None
        self._last_time = time.perf_counter()

    def check(self) -> None:
        """Refuse a checkpoint of another fit, and a team whose members were given different fits."""
        if self._team.size > 1:
            require_same_fit(self._description)
        if self._saved and (differences := _differences(self._saved[0]["fit"], self._description)):
            raise InputError(
                f"{self.path} is the checkpoint of another fit. {differences}\n"
                "Resume with the same input and options, or start afresh elsewhere."
            )

    @contextmanager
    def keeping(self, run: Any) -> Iterator[Callable[[], None]]:
        """Restore `run` if it was saved, and yield a function to call wherever its state is whole.

        A fit may have several stages. Those before the saved one are run again, and are not written down.
        """
        self._stage += 1
        if self._saved and self._stage < self._saved[0]["stage"]:
            yield lambda: None
            return
        if self._saved:
            (header, arrays), self._saved = self._saved, None
            try:
                state.restore(run, header["state"], arrays)
            except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
                raise InputError(f"{self.path} does not fit this model. Delete it, and start afresh.") from error
            del arrays
        with self._deferring_interrupts():
            yield lambda: self._pause(run)
        if self._is_interrupted:
            raise KeyboardInterrupt

    @cached_property
    def _description(self) -> dict[str, str]:
        return dict(self._describe())

    def _read(self) -> tuple[dict[str, Any], state.Arrays] | InputError | None:
        try:
            return store.read(self.path, "checkpoint", FORMAT_VERSION) if self.path.exists() else None
        except InputError as error:
            return error

    def _pause(self, run: Any) -> None:
        is_due, is_interrupted = self._team.total(self._team.rank == 0 and self._is_due(run), self._is_interrupted)
        if is_due or is_interrupted:
            run.gather()
            if self._team.rank == 0:
                self._write(run)
        if is_interrupted:
            raise KeyboardInterrupt

    def _is_due(self, run: Any) -> bool:
        waited = time.perf_counter() - self._last_time
        if waited < _LEAST_SECONDS:
            return False
        if self._write_seconds is None:
            arrays: state.Arrays = {}
            state.capture(run, arrays)
            self._write_seconds = sum(array.nbytes for array in arrays.values()) / _BYTES_PER_SECOND
        return waited >= _WORK_PER_WRITE * self._write_seconds

    def _write(self, run: Any) -> None:
        header: dict[str, Any] = {"fit": self._description, "seed": self.seed, "stage": self._stage}
        start = time.perf_counter()
        arrays: state.Arrays = {}
        try:
            store.write(self.path, "checkpoint", FORMAT_VERSION, header | {"state": state.capture(run, arrays)}, arrays)
        except InputError as error:
            # The fit itself is sound, and there may be room again before it ends.
            warnings.warn(f"{error} The fit has no new checkpoint.", stacklevel=1)
        self._last_time = time.perf_counter()
        self._write_seconds = self._last_time - start

    @contextmanager
    def _deferring_interrupts(self) -> Iterator[None]:
        """Hold a first Ctrl-C back until the state is whole. A second one acts at once."""

        def defer(*_: object) -> None:
            if self._is_interrupted:
                raise KeyboardInterrupt
            self._is_interrupted = True

        signals = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
        taken = [number for number in signals if signal.getsignal(number) is signal.default_int_handler]
        for number in taken:
            signal.signal(number, defer)
        try:
            yield
        finally:
            for number in taken:
                signal.signal(number, signal.default_int_handler)


def require_same_fit(description: Mapping[str, str]) -> None:
    """Refuse, in every process, a fit that any of them describes otherwise."""
    first, *others = team.current().collect(description)
    for other in others:
        if differences := _differences(first, other):
            raise InputError(f"The processes were not given the same fit. {differences}")


def _differences(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    changed = [name for name in {**before, **now} if before.get(name) != now.get(name)]
    if "model" in changed:
        changed = ["model"]
    parts = [name if name == "data" else f"{name} ({before.get(name)}, against {now.get(name)})" for name in changed]
    return f"They differ in {', '.join(parts)}." if parts else ""
