"""How every kernel is compiled, and a way to tell the user that it is happening."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_CHECKSUM = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("[a-z]*.py"))))
_UNCACHED: list[str] = []


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the machine code on disk if there is a place for it."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    # This names the cache. Numba watches only a kernel's own file, and would keep stale code of what that calls.
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither the install folder nor the user's cache folder can be written.
        _UNCACHED.append(function.__name__)
        return numba.njit(function, **options)


@contextmanager
def on_first_compile(tell: Callable[[str], None]) -> Iterator[None]:
    """Say so once if a kernel has to be compiled inside the block."""
    pending = [tell]

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if pending:
                pending.pop()(
                    "Compiling, as every run must: set NUMBA_CACHE_DIR to a folder that you can write to."
                    if _UNCACHED
                    else "Compiling for this machine. Only the first run takes these seconds."
                )

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
