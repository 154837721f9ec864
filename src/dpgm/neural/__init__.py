"""Networks, one folder for each family of models. Everything below this package imports torch."""

from importlib.util import find_spec

from dpgm.errors import InputError


def require_torch(user: str) -> None:
    """Say what to install, if torch is missing."""
    if find_spec("torch") is None:
        raise InputError(f'{user} needs PyTorch. Install it, from the folder of dpgm, with: pip install ".[torch]"')
