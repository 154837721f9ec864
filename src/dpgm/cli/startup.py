"""What shortens the start and the end of a process that does nothing but one command."""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_UNUSED = "scipy.stats"


def tune_interpreter() -> None:
    # Imports and rows make many objects and few cycles. The last search for those, at exit, takes half a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A thread that comes back from a kernel waits this long for one that runs Python.
    sys.setswitchinterval(0.0005)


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
    """Leave out scipy.stats, which takes a third of a second. SciPy imports it if it is ever used."""
    sys.modules.setdefault(_UNUSED, stand_in := _StandIn(_UNUSED))
    try:
        import_module("sklearn.base")
    finally:
        stand_in.withdraw()
