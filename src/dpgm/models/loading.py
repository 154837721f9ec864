"""Reading a model file."""

from pathlib import Path
from typing import Any

from dpgm import store
from dpgm.errors import InputError
from dpgm.models.base import FORMAT_VERSION
from dpgm.models.etm import ETM
from dpgm.models.lda import LDA

MODEL_FILE = "model.dpgm"
MODELS: dict[str, Any] = {"ETM": ETM, "LDA": LDA}


def model_file(path: store.StrPath) -> Path:
    """The model file in a folder of results, or `path` itself."""
    return Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)


def load(path: store.StrPath) -> Any:
    """Read a saved model, or the one in a folder of results. No code in the file is run."""
    path = model_file(path)
    header, arrays = store.read(path, "model", FORMAT_VERSION)
    try:
        kind, options = header["model"], header["options"]
        if kind not in MODELS or options.keys() - MODELS[kind]().get_params().keys():
            raise InputError(f"{path} needs a newer dpgm: it was written by {header['written_by']}. Upgrade dpgm.")
        model = MODELS[kind](**options)
        model._restore(header["state"] | arrays)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its parts do not fit together. Copy it again, or refit.") from error
    return model
