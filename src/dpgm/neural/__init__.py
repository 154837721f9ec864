"""Networks, one folder for each family of models. Everything below this package imports torch."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

from dpgm.errors import InputError
from dpgm.team import ALONE, Team


def require_torch(user: str) -> None:
    """Say what to install, if torch is missing."""
    if find_spec("torch") is None:
        raise InputError(f'{user} needs PyTorch. Install it, from the folder of dpgm, with: pip install ".[torch]"')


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
