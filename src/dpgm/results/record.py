"""The record of how a folder's results came about. It is plain JSON, and names no folder of the author's computer."""

import getpass
import json
import os
import platform
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Self

import numpy as np

from dpgm import store
from dpgm.data.reuse import Survey, is_on_disk
from dpgm.data.sources.inputs import expanded
from dpgm.embeddings.files import holder
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.loading import MODEL_FILE
from dpgm.models.options import MAY_NAME_FILES
from dpgm.results import checksums

RECORD_FILE = "record.json"
VERSION = 1
# A setting that is a dictionary with one of these keys stands for a file, or for what cannot be written down.
FILE, OBJECT = "$file", "$object"
UNRECORDED = "unrecorded"

_KIND = "dpgm record"
_LIBRARIES = ("dpgm", "numpy", "scipy", "numba", "sklearn", "pandas", "pyarrow", "torch")
# They belong to a machine or a person, and do not bear on the result.
OF_THE_RUN = {"n_jobs", "callbacks", "device", "download"}


@dataclass(frozen=True)
class Step:
    """One command that made or changed the model.

    Attributes
    ----------
    command, settings
        "fit", "edit" or "update", and its keywords. `UNRECORDED` stands for whatever else was done to the model.
    inputs
        Each one's `name`, `bytes` and `sha256`, and for a folder the number of its `files` that have the `suffixes`
        that were read. None if the inputs were not files.
    data, model
        Checksums of the data as they were read, and of what the model had learned, after the step.
    """

    command: str
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: list[dict[str, Any]] | None = None
    data: str | None = None
    model: str | None = None
    versions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        command: str,
        settings: Mapping[str, Any],
        inputs: Sequence[Any] | None = (),
        files: Iterable[Path] | Survey = (),
    ) -> Self:
        """Describe a command. `inputs` are as the user named them, and `files` are all that were read from those.

        A survey of the inputs spares reading them again.
        """
        named = [source for name in inputs or () for source in expanded(name)]
        described = None
        if isinstance(files, Survey):
            described = [{"name": _public_name(path), **own} for path, own in zip(named, files.inputs, strict=True)]
        elif inputs is not None and all(map(is_on_disk, named)):
            suffixes = {file.suffix for file in files}
            described = [describe(path, suffixes) for path in named]
        return cls(command, _encoded(settings, "", describe), described)

    @classmethod
    def of_fit(
        cls,
        model: Any,
        settings: Mapping[str, Any] | None = None,
        inputs: Any = None,
        files: Iterable[Path] | Survey = (),
    ) -> Self:
        """Describe a fit of this estimator. Without `inputs`, it can be repeated from the stored data alone."""
        chosen = {"model": catalog.name_of(model), "options": model.get_params(deep=False)}
        return cls.of("fit", chosen | dict(settings or {}), inputs, files)

    def on(self, data: Any) -> Self:
        return self if self.data else replace(self, data=checksums.of_data(data))

    def finished(self, model_file: Path) -> Self:
        return replace(self, model=checksums.of_model_file(model_file), versions=versions())

    def task(self) -> str:
        """What was asked for, in a form that two runs share if they do the same work."""
        return json.dumps([self.command, self.settings, self.data], sort_keys=True)


@dataclass(frozen=True)
class Record:
    """The steps so far, and how the results are to be written whenever they are renewed.

    `effects` has the keywords of each result of `dpgm.effects` that the folder shows.
    """

    steps: tuple[Step, ...] = ()
    title: str | None = None
    excerpts: bool = True
    parquet: bool = False
    effects: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            found = json.loads(path.read_bytes())
            if found.pop("kind") != _KIND:
                raise ValueError("It is of another kind.")
            if (is_newer := found.pop("version") > VERSION) is False:
                record = cls(**found | {"steps": tuple(Step(**step) for step in found["steps"])})
                record._check()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{path} is damaged, or is no record of dpgm's. Copy it again, or move it.") from error
        if is_newer:
            raise InputError(f"{path} was written by a newer dpgm. Upgrade dpgm.")
        return record

    @classmethod
    def of_folder(cls, folder: Path, report: Path) -> Self:
        """Return the record as it is true of the folder now, even if it has none or its model has been replaced."""
        if (folder / RECORD_FILE).exists():
            record = cls.read(folder / RECORD_FILE)
        else:
            # Only a page with excerpts says how to do without them.
            record = cls(excerpts=not report.is_file() or b"<code>--no-excerpts</code>" in report.read_bytes())
        model = checksums.of_model_file(folder / MODEL_FILE)
        is_current = record.steps and record.steps[-1].model == model
        return record if is_current else record.then(Step(UNRECORDED, model=model))

    def then(self, step: Step) -> Self:
        return replace(self, steps=(*self.steps, step))

    def as_json(self) -> dict[str, Any]:
        return {"kind": _KIND, "version": VERSION} | asdict(self)

    def write(self, folder: Path) -> None:
        with store.replacing(folder / RECORD_FILE) as draft:
            draft.write_bytes(json.dumps(self.as_json(), indent=1).encode() + b"\n")

    def _check(self) -> None:
        files = [file for step in self.steps for file in (*(step.inputs or ()), *files_in(step.settings))]
        typed: list[tuple[Any, Any]] = [(self.title, str | None), (self.excerpts, bool), (self.parquet, bool)]
        typed += [(file[key], kind) for file in files for key, kind in [("name", str), ("sha256", str), ("bytes", int)]]
        typed += [(part, str) for file in files for part in file.get("suffixes", ())]
        typed += [(self.effects, list), *((settings, dict) for settings in self.effects)]
        for step in self.steps:
            typed += [(step.command, str), (step.settings, dict), (step.versions, dict)]
            typed += [(step.data, str | None), (step.model, str | None)]
            typed += [(version, str) for version in step.versions.values()]
        if not (self.steps and all(isinstance(value, kind) for value, kind in typed)):
            raise ValueError("A part has the wrong type.")


def versions() -> dict[str, str]:
    libraries = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    return libraries | {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}


def describe(path: Path, suffixes: Collection[str] | None = None) -> dict[str, Any]:
    """Describe a file, or a folder by its files. With `suffixes`, only those that end so are looked at."""
    return {"name": _public_name(path), **Survey().describe(path, suffixes)}


def files_in(setting: Any) -> list[dict[str, Any]]:
    """Return the descriptions of the files that settings name."""
    if isinstance(setting, dict) and FILE in setting:
        return [setting[FILE]]
    parts = setting.values() if isinstance(setting, dict) else setting if isinstance(setting, list) else ()
    return [file for part in parts for file in files_in(part)]


def _public_name(path: Path) -> str:
    """Return the path from the working folder, if it stays within that and tells of no user; otherwise its end."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name
    with suppress(ValueError, KeyError, OSError, RuntimeError):
        within, private = whole.relative_to(Path.cwd()), (getpass.getuser().lower(), Path.home().name.lower())
        is_from_root = Path.cwd().parent == Path.cwd()
        if not (is_from_root or any(name and name in within.parent.as_posix().lower() for name in private)):
            return within.as_posix()
    return whole.name


def named_files(settings: Any) -> list[Path]:
    """Return the files and folders that these settings name, such as lists of words."""
    found: list[Path] = []
    _encoded(settings, "", found.append)
    return found


def _encoded(value: Any, name: str, on_file: Callable[[Path], Any]) -> Any:
    """Return the setting `name` as JSON values, with what `on_file` makes of each file that it names."""
    if is_dataclass(value) and not isinstance(value, type):
        value = {option.name: getattr(value, option.name) for option in fields(value)}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        left_out = OF_THE_RUN if name in ("", "options") else ()
        return {str(key): _encoded(part, key, on_file) for key, part in value.items() if key not in left_out}
    if isinstance(value, list | tuple | set | frozenset):
        parts = value if isinstance(value, list | tuple) else sorted(value, key=str)
        # Among several words, a bare one is never a file's name.
        is_alone = len(parts) == 1 or name == "seed_words"
        return [_encoded(part, name if is_alone or set(str(part)) & set("./\\") else "", on_file) for part in parts]
    if isinstance(value, os.PathLike) or (isinstance(value, str) and name in MAY_NAME_FILES):
        return _as_file(value, name, on_file)
    return value if value is None or isinstance(value, bool | int | float | str) else {OBJECT: type(value).__name__}


def _as_file(value: Any, name: str, on_file: Callable[[Path], Any]) -> Any:
    def described(file: Path) -> Any:
        # As in the model file, word vectors go by their name alone.
        found = on_file(file)
        return found | {"name": PurePosixPath(found["name"]).name} if found and name == "embeddings" else found

    path, on_any_system = Path(value), PureWindowsPath(value)
    with suppress(OSError):  # A list of words may be too long for a file's name.
        if (file := holder(path)) and file.is_file() and (name != "labels" or path.suffix):
            return {FILE: described(file)} | ({} if file == path else {"member": path.relative_to(file).as_posix()})
        if name == "embeddings" and (path / "config.json").is_file():
            return {FILE: described(path)}
    is_path = isinstance(value, os.PathLike) or (on_any_system.root and len(on_any_system.parts) > 2)
    return {OBJECT: "file"} if is_path else value
