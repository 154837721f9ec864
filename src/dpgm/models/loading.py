"""Reading a model file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dpgm import store
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.base import FORMAT_VERSION

MODEL_FILE = "model.dpgm"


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
    try:
        estimator = catalog.estimator(header["model"])
        options = {name: tuple(value) if type(value) is list else value for name, value in header["options"].items()}
        known = estimator().get_params().keys() if estimator else set()
        if not estimator or options.keys() - known:
            raise InputError(f"{path} needs a newer dpgm: it was written by {header['written_by']}. Upgrade dpgm.")
        if unknown := (modules or {}).keys() - known:
            raise InputError(f"{header['model']} takes no module called {min(unknown)!r}.")
        model = estimator(**options | dict(modules or {}))
        model._restore(header["state"] | arrays)
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its parts do not fit together. Copy it again, or refit.") from error
    return model
