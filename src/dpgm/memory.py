"""Refusing, before it starts, a job that this machine's memory cannot hold."""

from contextlib import suppress
from pathlib import Path

from dpgm.errors import InputError

_NEVER_TOO_MUCH = 200e6
# A container's limit on Linux. The system's own figures are those of the whole host.
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available() -> float:
    import psutil

    room = psutil.virtual_memory().available + psutil.swap_memory().free
    with suppress(OSError, ValueError):
        room = min(room, int(_CONTAINER_LIMIT.read_text()))
    return float(room)


def require(n_bytes: float, job: str, remedy: str) -> None:
    if n_bytes > _NEVER_TOO_MUCH and n_bytes > (room := available()):
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {room / 1e9:,.1f} GB is free.\n{remedy}"
        )
