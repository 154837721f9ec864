"""What tells one fit from another: its options, and a digest of its data."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from dpgm import __version__
from dpgm.data.corpus import Corpus
from dpgm.embeddings.files import holder
from dpgm.models.options import MAY_NAME_FILES
from dpgm.neural import require_torch
from dpgm.parallel import slices

# These change how a fit is run, and not what it finds.
_OF_THE_RUN = ("n_jobs", "callbacks", "download")
_BY_NETWORK = (None, "amortized", "reparameterized")
_BLOCK = 1 << 16
_LONGEST_SHOWN = 60


def describe(model: Any, data: Any, times: Any, **keywords: Any) -> dict[str, str]:
    """The arguments are those of `fit`."""
    options = {name: value for name, value in model.get_params(deep=False).items() if name not in _OF_THE_RUN}
    if "device" in options and options.get("inference") in _BY_NETWORK:
        require_torch(type(model).__name__)
        from dpgm.devices import choose_device

        # Each kind of device has its own random numbers and its own optimisers.
        options["device"] = choose_device(options["device"]).type
    if isinstance(data, Corpus):
        uses_columns = any(options.get(name) is not None for name in ("pool", "prevalence"))
        texts = data.texts if model._reads_word_order or options.get("embeddings") is not None else None
        data = [data.counts, data.vocabulary, data.times, data.parents, texts, data.metadata if uses_columns else None]
    options |= {name: _by_content(options[name]) for name in MAY_NAME_FILES & options.keys()}
    shown = {name: _shown(value) for name, value in options.items()}
    digest = _digest([data, times, *sorted(keywords.items())])
    return {"version": __version__, "model": type(model).__name__, **shown, "data": digest}


def _by_content(value: Any) -> Any:
    """Put the digest of a file in the place of its name."""
    if isinstance(value, list | tuple):
        return tuple(map(_by_content, value))
    # A list of words may be too long for a file's name.
    with suppress(OSError):
        if isinstance(value, str | Path) and (path := holder(Path(value))) and path.is_file():
            with path.open("rb") as file:
                found = f"a file with the digest {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
            return found if path == Path(value) else f"{Path(value).relative_to(path).as_posix()} in {found}"
    return value


def _shown(value: Any) -> str:
    is_plain = value is None or isinstance(value, int | float | str | tuple)
    return repr(value) if is_plain and len(repr(value)) < _LONGEST_SHOWN else f"one with the digest {_digest(value)}"


def _digest(value: Any) -> str:
    digest = hashlib.sha256()
    _feed(digest, value)
    return digest.hexdigest()[:16]


def _feed(digest: Any, value: Any) -> None:
    if hasattr(value, "state_dict"):
        value = [[type(part).__name__ for part in getattr(value, "modules", list)()], value.state_dict()]
    elif isinstance(value, partial):
        value = [value.func, value.args, value.keywords]
    elif hasattr(value, "detach"):
        value = value.detach().cpu().double().numpy()
    elif isinstance(value, pd.DataFrame):
        value = list(value.items())
    elif isinstance(value, pd.Series):
        # pandas cannot hash cells that are lists, as tokens are.
        value = list(value) if value.dtype == object else pd.util.hash_pandas_object(value, index=False).to_numpy()
    elif issparse(value):
        matrix = csr_array(value)
        value = [matrix.shape, matrix.indptr, matrix.indices, matrix.data]
    elif isinstance(value, Mapping):
        value = list(value.items())
    elif isinstance(value, set | frozenset):
        value = sorted(value)

    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind not in "OT":
        digest.update(f"{value.dtype}{value.shape}".encode())
        for rows in slices(len(value), _BLOCK):
            digest.update(value[rows].tobytes())
    elif isinstance(value, str | bytes | int | float | np.generic | Path) or value is None:
        digest.update(f"{len(text := str(value))}:{text}".encode(errors="surrogatepass"))
    elif callable(value):
        _feed(digest, getattr(value, "__qualname__", type(value).__name__))
    elif hasattr(value, "__len__") and hasattr(value, "__iter__"):
        digest.update(f"[{len(value)}".encode())
        for item in value:
            _feed(digest, item)
    else:
        _feed(digest, [type(value).__name__, getattr(value, "__dict__", None) or str(value)])
