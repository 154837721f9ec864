"""Reading a model file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dpgm import store
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.catalog import FORMAT_VERSION

MODEL_FILE = "model.dpgm"
# The settings from which a network is built, and a size that is harmless whatever the file holds.
_SIZES = ("hidden_size", "dense_size", "n_layers", "encoder_layers", "pack", "n_latents", "n_topics", "codec.shape")
_HARMLESS_SIZE = 4096


def model_file(path: store.StrPath) -> Path:
    """The model file in a folder of results, or `path` itself."""
    return Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)


def load(path: store.StrPath, modules: Mapping[str, Any] | None = None) -> Any:
    """Read a saved model, or the one in a folder of results. No code in the file is run.

    If the model was fitted with your own "encoder", "decoder" or "prior", give fresh ones by those names in `modules`.
    Copies of them receive the stored weights.
    """
    path = model_file(path)
    header, arrays = store.read(path, "model", FORMAT_VERSION)
    with store.restoring(path):
        estimator = catalog.estimator(header["model"])
        options = {name: tuple(value) if type(value) is list else value for name, value in header["options"].items()}
        known = estimator().get_params().keys() if estimator else set()
        if not estimator or options.keys() - known:
            raise InputError(f"{path} needs a newer dpgm: it was written by {header['written_by']}. Upgrade dpgm.")
        if unknown := (modules or {}).keys() - known:
            raise InputError(f"{header['model']} takes no module called {min(unknown)!r}.")
        _check_network(options | header["state"], arrays)
        model = estimator(**options | dict(modules or {}))
        model._restore(header["state"] | arrays)
    return model


def _check_network(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """A network is built before its weights can be compared with it, so an absurd size would fill the memory."""
    weights = [array for name, array in arrays.items() if name.startswith(("network.", "codec."))]
    if not weights or settings.get("modules"):
        return
    settings |= settings.get("shape", {})
    sizes = [size for name in _SIZES if settings.get(name) is not None for size in np.ravel(settings[name])]
    if max(sizes, default=0) > max(_HARMLESS_SIZE, sum(array.size for array in weights)):
        raise ValueError("The network is larger than its weights.")
    if any(np.isnan(array).any() for array in weights):
        raise ValueError("A weight is not a number.")
