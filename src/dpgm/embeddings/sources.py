"""What the option `embeddings` can name outside the corpus: a file, an encoder, a mapping or an array."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpgm.embeddings import files
from dpgm.embeddings.matching import Matcher
from dpgm.errors import InputError
from dpgm.parallel import Workers

METHODS = ("spectral", "skipgram", "cbow")
# What a saved model calls the array or mapping that it was fitted with.
GIVEN = "(given vectors)"
_HUB_ID = re.compile(r"\w[\w-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIXES = {".bin", ".bz2", ".gz", ".txt", ".vec", ".xz", ".zip"}
# An encoder's settings, tokenizer and weights. Code and pickles are never fetched.
_FETCHED = [
    *("config.json", "1_Pooling/config.json", "model*.safetensors", "model.safetensors.index.json"),
    *("tokenizer*.json", "*_tokens*.json", "vocab.txt", "vocab.json", "merges.txt", "*.model"),
]
_TOKENS_IN_WORD = 32


class Source(ABC):
    """`name` tells it from other sources, and holds no path."""

    name = GIVEN
    needs_words = True

    def look_up(self, words: Sequence[str], workers: Workers) -> np.ndarray:
        """Return a row for each word: zeros if the source lacks it."""
        vectors = self._look_up(words, workers)
        # Squares of larger numbers would overflow.
        if len(bad := np.flatnonzero(~(np.abs(vectors) < 1e15).all(axis=1))):
            raise InputError(
                f"The vector of {words[bad[0]]!r} in {self.name} holds NaN, infinite or huge numbers. "
                "Mend it, or leave the word out."
            )
        return vectors

    @abstractmethod
    def _look_up(self, words: Sequence[str], workers: Workers) -> np.ndarray: ...


def method(given: Any) -> str | None:
    """The method of learning from the corpus that `given` names, if it names one."""
    name = "spectral" if given is None else given.lower().replace("-", "") if isinstance(given, str) else None
    return name if name in METHODS else None


def open_source(given: Any, *, download: bool = False, device: str = "cpu") -> Source:
    """Only with `download`, and only for a hub id, is the network used. An encoder runs on the `device`."""
    if isinstance(given, pd.DataFrame):
        return _Table(dict(zip(given.index, given.to_numpy(), strict=True)))
    if isinstance(given, Mapping) or hasattr(given, "key_to_index"):  # gensim's KeyedVectors has the second.
        return _Table(given)
    if not isinstance(given, str | os.PathLike):
        return _Rows(given)
    if (name := os.fspath(given)) in (GIVEN, ""):
        raise InputError("--embeddings names no source. A saved model does not hold the vectors it was given.")
    path = Path(os.path.expanduser(name))  # noqa: PTH111  # Unlike Path's, it leaves an unknown user alone.
    try:
        is_folder, is_file = path.is_dir(), files.holder(path) is not None
    except OSError as error:
        raise InputError(f"Cannot read {name[:200]}: {error.strerror or error}.") from error
    if is_folder:
        return EncoderSource(path, path.resolve().name, device)
    if is_file:
        return _File(path)
    if isinstance(given, str) and _HUB_ID.fullmatch(name) and path.suffix.lower() not in _FILE_SUFFIXES:
        return EncoderSource(_from_hub(name, download), name, device)
    raise InputError(
        f"There is no file or folder {name}.\n--embeddings takes {', '.join(METHODS)}, a file of word vectors, "
        "an encoder's folder, or a hub id such as sentence-transformers/all-MiniLM-L6-v2."
    )


class EncoderSource(Source):
    """A pretrained encoder, which has a vector for any word in a script that it knows."""

    def __init__(self, folder: Path, name: str, device: str) -> None:
        if not (folder / "config.json").is_file():
            raise InputError(f"{folder} has no config.json, so it is no encoder. For word vectors, name their file.")
        _require_libraries()
        from dpgm.embeddings.encoder import Encoder

        self.name, self.encoder = name, Encoder(folder, name, device)

    def _look_up(self, words: Sequence[str], workers: Workers) -> np.ndarray:
        return self.encoder.encode([word.replace("_", " ") for word in words], _TOKENS_IN_WORD, workers)


class _File(Source):
    def __init__(self, path: Path) -> None:
        self.name, self._path = path.name, path

    def _look_up(self, words: Sequence[str], workers: Workers) -> np.ndarray:
        return files.read(self._path, words)


class _Table(Source):
    def __init__(self, table: Any) -> None:
        self._table = table

    def _look_up(self, words: Sequence[str], workers: Workers) -> np.ndarray:
        matcher = Matcher.of(getattr(self._table, "key_to_index", self._table), words)
        matcher.found = {word: _numbers(self._table[word], 1, f"The vector of {word!r}") for word in matcher.found}
        sizes = {len(vector): word for word, vector in matcher.found.items()}
        if len(sizes) > 1:
            (one, first), (other, second), *_ = sizes.items()
            raise InputError(
                f"The vectors must be of one size, but {first!r} has {one} numbers and {second!r} {other}."
            )
        return matcher.matrix(max(sizes, default=1))


class _Rows(Source):
    needs_words = False

    def __init__(self, array: Any) -> None:
        self._matrix = _numbers(array, 2, "`embeddings`, unless it is a name, a path or a mapping,")

    def _look_up(self, words: Sequence[str], workers: Workers) -> np.ndarray:
        if len(self._matrix) != len(words):
            raise InputError(
                f"The embeddings have {len(self._matrix):,} rows, but there are {len(words):,} words.\n"
                "Give a row for each word of the corpus's vocabulary, in its order, or a mapping from words to vectors."
            )
        return self._matrix


def _numbers(given: Any, n_axes: int, subject: str) -> np.ndarray:
    complaint = f"{subject} must be {'a row' if n_axes == 1 else 'rows'} of two or more numbers."
    try:
        with np.errstate(over="ignore"):
            array = np.require(np.asarray(given), np.float32, ["C", "W"])
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(complaint) from error
    if array.ndim != n_axes or array.shape[-1] < 2:
        raise InputError(complaint)
    return array


def _require_libraries() -> None:
    if not (find_spec("transformers") and find_spec("torch")):
        raise InputError(
            'An encoder needs the extra [encoder]. Install it with: pip install "torch>=2.11" "transformers>=5.27"'
        )


def _from_hub(name: str, download: bool) -> Path:
    """The encoder's folder in Hugging Face's cache. A copy that is there is used as it is, so results repeat."""
    _require_libraries()
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, local_files_only=True, allow_patterns=["config.json", "tokenizer*.json"]))
        if any(folder.glob("*.safetensors")):
            return folder
    if not download:
        raise InputError(
            f"There is no file or folder {name}, and no encoder with that id on this computer.\n"
            "If it is an id on the Hugging Face hub, add --download to fetch it."
        )
    try:
        return Path(snapshot_download(name, local_files_only=False, allow_patterns=_FETCHED))
    except Exception as error:  # Its HTTP client has errors of its own.
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise InputError(f"Cannot download {name} ({cause}).\nCheck the id and the connection.") from error
