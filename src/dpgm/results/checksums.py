"""SHA-256 of data as they were read, and of what a model learned."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from dpgm import store
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset
from dpgm.models.catalog import FORMAT_VERSION

_BLOCK = 1 << 20


def of_data(data: Corpus | Dataset) -> str:
    """Of what a model is fitted to. It does not depend on the types in which the numbers are held."""
    if isinstance(data, Dataset):
        is_text = data.kind == "texts"
        return _digest(list(data.values)) if is_text else _digest(np.shape(data.values), (data.values, np.float64))
    counts = data.counts
    arrays: list[Any] = [(counts.indptr, np.int64), (counts.indices, np.int32), (counts.data, np.float32)]
    if data.times is not None and data.times.dtype.kind in "iufM":
        arrays.append((data.times, "datetime64[s]" if data.times.dtype.kind == "M" else np.float64))
    return _digest(data.vocabulary, *arrays)


def of_topics(model: Any) -> str:
    """Of the topics' words and numbers, but not of their names."""
    topics = model.mean_components_
    return _digest(np.asarray(model.topic_numbers_).tolist(), (topics, np.float32))


def of_model_file(path: Path) -> str:
    """Of what was learned, without the options and the version that wrote it."""
    header, arrays = store.read(path, "model", FORMAT_VERSION)
    return _digest(header.get("state"), *((arrays[name], arrays[name].dtype) for name in sorted(arrays)))


def _digest(plain: Any, *typed_arrays: tuple[Any, Any]) -> str:
    digest = hashlib.sha256(json.dumps(plain, sort_keys=True).encode())
    for array, kind in typed_arrays:
        flat = np.asarray(array).reshape(-1)
        for start in range(0, len(flat), _BLOCK):
            digest.update(np.ascontiguousarray(flat[start : start + _BLOCK], kind).view(np.uint8).data)
    return digest.hexdigest()
