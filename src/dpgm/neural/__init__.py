"""Networks, one folder for each family of models. Everything below this package imports torch."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib.util import find_spec

from dpgm.errors import InputError
from dpgm.team import ALONE, Team

_OLDEST_TORCH = (2, 11)


def require_torch(user: str) -> None:
    """Say what to install, if torch is missing or too old: without the extra, pip leaves a user's own as it is."""
    remedy = 'Install the extra [torch] with: pip install "torch>=2.11" zuko'
    if find_spec("torch") is None:
        raise InputError(f"{user} needs PyTorch. {remedy}")
    if (version := _torch_version()) and tuple(map(int, version.split(".")[:2])) < _OLDEST_TORCH:
        raise InputError(f"{user} needs a later PyTorch than {version}. {remedy}")


@cache
def _torch_version() -> str | None:
    from importlib.metadata import distributions

    return next((found.version for found in distributions(name="torch")), None)


def distributed() -> AbstractContextManager[Team]:
    """Share every fit inside the block among the processes that torchrun has started. Each must run the same fits.

    The block gets an object with `rank` and `size`. Without torchrun it does nothing, and needs no torch.
    """
    is_set_up = "torch" in sys.modules and sys.modules["torch"].distributed.is_initialized()
    if not is_set_up and int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return nullcontext(ALONE)
    require_torch("A fit in several processes")
    from dpgm.neural.processes import joined

    return joined()
