"""The options that every model has, and how a model says that an option is of no use in some settings."""

import warnings
from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar

from dpgm.models.options import needed, number

# For each option that acts only in some settings: the options that decide it, and the values that they must have.
Needs = dict[str, dict[str, tuple[Any, ...]]]


def only_with(names: Any, **settings: tuple[Any, ...]) -> Needs:
    """Say that some options, given by name or as their class, act only in these settings."""
    return dict.fromkeys([option.name for option in fields(names)] if isinstance(names, type) else names, settings)


@dataclass(eq=False, repr=False)
class Options:
    NEEDS: ClassVar[Needs] = {}

    def unused_options(self) -> set[str]:
        """Return the options that have no effect, given the others."""
        return {
            name
            for name, settings in self.NEEDS.items()
            if any(getattr(self, other) not in values for other, values in settings.items())
        }


@dataclass(eq=False, repr=False)
class ModelOptions(Options):
    """The options of every model.

    Parameters
    ----------
    random_state
        The seed.
    max_epochs
        The most passes through the data. By default enough for about 20,000 steps, from 20 to 200.
        A PixelCNN on a CPU takes fewer.
    n_jobs
        The number of threads. By default, one for each core.
    callbacks
        Functions that are called with a `Progress` after each epoch. One that returns True stops the fit.
    """

    n_components: Any = None
    _: KW_ONLY
    random_state: Any = field(default=0, metadata={"flag_type": int})
    max_epochs: int | None = number(None, Integral, 1)
    n_jobs: int | None = number(None, Integral, -1024, 1024)
    callbacks: Any = None


def warn_of_unused(options: Options, stacklevel: int) -> None:
    """Point out each option that was set to no effect."""
    unused = options.unused_options()
    for option in fields(options):
        value = getattr(options, option.name)
        is_default = isinstance(value, Real | str | None) and value == option.default
        if option.name in unused and not is_default:
            remedy = ". Leave it out"
            if found := needed(options, option.name):
                other, values = found
                remedy = f": it needs {other}" + ("" if values == [True] else f"={' or '.join(map(repr, values))}")
            warnings.warn(f"{option.name} has no effect here{remedy}.", stacklevel=stacklevel + 1)
