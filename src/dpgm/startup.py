"""Importing scikit-learn without scipy.stats, which takes three quarters of the time and which no estimator needs."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_UNUSED = "scipy.stats"


class _StandIn(ModuleType):
    """Satisfies `import scipy.stats`, and gives way to the real module if anything is asked of it."""

    def __getattr__(self, name: str) -> Any:
        if name == "__file__":  # Whatever looks through all the loaded modules asks for this.
            raise AttributeError(name)
        self.withdraw()
        return getattr(import_module(_UNUSED), name)

    def withdraw(self) -> None:
        if sys.modules.get(_UNUSED) is self:
            del sys.modules[_UNUSED]


def import_sklearn() -> None:
    """Nothing of the stand-in stays: SciPy imports a submodule when `scipy.stats` is first used."""
    if "sklearn" in sys.modules:
        return
    sys.modules.setdefault(_UNUSED, stand_in := _StandIn(_UNUSED))
    try:
        import_module("sklearn.base")
    finally:
        stand_in.withdraw()
