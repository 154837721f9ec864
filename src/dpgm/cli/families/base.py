"""What a family of models must state for the commands. A family's module imports nothing heavy until it is used."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from dpgm.cli.arguments import Sampling, Scoring
from dpgm.data.records import NumberOptions, SourceOptions
from dpgm.models import options

if TYPE_CHECKING:
    import pandas as pd

    from dpgm.cli.display import Narrator
    from dpgm.cli.reading import Fit, Reader


class Family(ABC):
    """`data` is what `read` returns: a `Corpus` or a `Dataset`.

    Attributes
    ----------
    readers
        The groups of flags that apply, besides those for any input: "time", "words", "numbers" and "refits".
    scoring, sampling
        The fields of `Scoring` and of `Sampling` that apply. Without the latter, the family draws no samples.
    title
        What the report's title has before the input's name.
    """

    readers: ClassVar[tuple[str, ...]] = ()
    scoring: ClassVar[tuple[str, ...]] = ()
    sampling: ClassVar[tuple[str, ...]] = ()
    title: ClassVar[str]
    needs_torch: ClassVar[bool] = True

    def check(self, name: str, source: SourceOptions | None) -> None:
        """Refuse a fit before anything is read."""
        from dpgm.neural import require_torch

        if self.needs_torch:
            require_torch(f"--model {name}")

    def warming_up(self, model: Any) -> AbstractContextManager[Any]:
        """Get ready for the fit, on a core that reading leaves idle."""
        return nullcontext()

    @abstractmethod
    def read(self, reader: Reader, inputs: Sequence[Any], how: Any) -> Any:
        """Read the inputs of a fit. `how` is its `TextOptions` or `NumberOptions`, or None."""

    @abstractmethod
    def read_like(
        self, reader: Reader, fit: Fit, inputs: Sequence[Any], numbers: NumberOptions | None, split: str | None
    ) -> Any:
        """Read inputs as a fitted model needs them. `split` is part of the name of the array to prefer."""

    @abstractmethod
    def announce(self, model: Any, data: Any, narrator: Narrator) -> None:
        """Say what is about to be fitted, or refuse it."""

    def require_room(self, model: Any, data: Any, out: Path, parquet: bool) -> None:  # noqa: B027
        """Refuse a fit whose results the disk cannot take, if they can be large."""

    def to_fit(self, data: Any) -> Any:
        """Return what the estimator's `fit` takes."""
        return data

    def outcome(self, model: Any) -> str:
        """Return the words for how a fit ended."""
        # A fit by gradients plans its passes, and needs no excuse for running them all.
        if "tol" not in model.get_params().keys() - model.unused_options():
            return "Finished"
        return "Settled" if model.converged_ else "Stopped by --max-epochs, not yet settled,"

    def account(self, model: Any, narrator: Narrator) -> None:  # noqa: B027 - most have nothing to add
        """Say what else a fit has to tell of its own work."""

    @abstractmethod
    def summary(self, model: Any) -> dict[str, Any]:
        """Describe a model that has just been fitted, for --json."""

    @abstractmethod
    def print_summary(self, model: Any) -> None:
        """The same, for a reader."""

    def advise(self, data: Any) -> None:  # noqa: B027 - most have no advice
        """Print what a reader of the summary may want to try next."""

    @abstractmethod
    def evaluate(self, fit: Fit, data: Any, asked: Scoring, narrator: Narrator, *, held_out: bool, json: bool) -> None:
        """Print the model's scores on the data."""

    @abstractmethod
    def table(self, fit: Fit, data: Any, particles: int | None) -> pd.DataFrame | Iterator[pd.DataFrame]:
        """Return what `dpgm transform` writes, whole or in parts: a row for each record, with an id and a status."""

    def sample(self, fit: Fit, asked: Sampling, out: Path | None, *, overwrite: bool, json: bool) -> None:
        """Draw from the model, and write or print the samples. `dpgm.cli.drawing.deliver` does the latter."""
        raise fit.refuse("dpgm sample", "To see its topics, try dpgm topics.")

    def takes(self, fit: Fit, option: str) -> bool:
        """Whether a field of `Scoring` or `Sampling` applies to this model."""
        return option in (*self.scoring, *self.sampling)

    def check_asked(self, fit: Fit, asked: Scoring | Sampling) -> None:
        for option in fields(asked):
            if getattr(asked, option.name) != option.default and not self.takes(fit, option.name):
                raise fit.refuse(options.flag(option.name), "Leave it out.")
        options.check(asked)
