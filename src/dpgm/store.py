"""Arrays and a versioned JSON header, to and from one safetensors file. Reading runs no code."""

import json
import os
import secrets
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from dpgm.errors import InputError

StrPath = str | os.PathLike[str]

# safetensors caps its own header at 100 MB and orders its keys at random, so ours is stored as bytes.
_HEADER = "dpgm.header"
# The only key of safetensors' metadata. Files from before 0.4 lack it.
_CHECKSUM = "dpgm.crc32"
# What code raises when it is handed other values than were stored. torch raises RuntimeError.
_MISFITS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` only once the block has succeeded."""
    path = Path(path)
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write(path: StrPath, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Store `header` and `arrays` atomically, as format `version` of a `kind` of file such as "model"."""
    text = json.dumps({"kind": kind, "version": version, **header})
    tensors = {name: np.ascontiguousarray(array, array.dtype.newbyteorder("<")) for name, array in arrays.items()}
    tensors[_HEADER] = np.frombuffer(text.encode(), np.uint8)
    with replacing(path) as draft:
        # `save_file` makes no copy of the arrays, but its file is private, unlike the user's other new files.
        draft.touch()
        mode = draft.stat().st_mode
        try:
            save_file(tensors, draft, {_CHECKSUM: _checksum(tensors)})
        except SafetensorError as error:
            raise OSError(str(error).partition("I/O error: ")[2].partition(" (os error")[0] or error) from error
        draft.chmod(mode)


def read(path: StrPath, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and arrays of a `kind` of file whose format is `version` or older."""
    if not Path(path).is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            arrays, expected = file.get_tensors(), (file.metadata() or {}).get(_CHECKSUM)
        is_whole = expected is None or expected == _checksum(arrays)
        header = json.loads(arrays.pop(_HEADER).tobytes())
        found_kind, is_newer = header["kind"], header["version"] > version
        if not (is_whole or is_newer):
            raise ValueError("The checksum differs.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (SafetensorError, *_MISFITS) as error:
        raise InputError(f"{path} is truncated, damaged or not a dpgm {kind} file. Copy it again, or refit.") from error
    if found_kind == "checkpoint" != kind:
        raise InputError(f"{path} is the checkpoint of an unfinished fit. Run that fit again with --resume.")
    if found_kind != kind:
        raise InputError(f"{path} holds a {found_kind}, not a {kind}.")
    if is_newer:
        raise InputError(
            f"{path} was written by a newer dpgm (format {header['version']}; this one reads up to {version}). "
            "Upgrade dpgm."
        )
    return header, arrays


@contextmanager
def restoring(path: StrPath) -> Iterator[None]:
    """Within this, objects are made of what `read` returned, and a failure is the file's fault."""
    try:
        yield
    except InputError:
        raise
    except _MISFITS as error:
        raise InputError(f"{path} is damaged: its parts do not fit together. Copy it again, or refit.") from error


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(
            array.data, zlib.crc32(json.dumps([name, array.dtype.name, array.shape]).encode(), checksum)
        )
    return f"{checksum:08x}"
