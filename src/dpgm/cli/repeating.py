"""Running the steps of a record again. A record chooses options and inputs, but never where anything is written."""

import inspect
import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path, PurePosixPath
from pkgutil import resolve_name
from typing import Any, NamedTuple

from dpgm import results
from dpgm.cli.fitting import Fitting
from dpgm.cli.refitting import RefitOptions
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset
from dpgm.data.records import NumberOptions, SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError
from dpgm.models import catalog, options
from dpgm.models.loading import load
from dpgm.models.options import MAY_NAME_FILES
from dpgm.results import Record, Step, checksums
from dpgm.results.record import FILE, OBJECT, OF_THE_RUN, describe
from dpgm.store import StrPath

_GROUPS = {"source": SourceOptions, "words": TextOptions, "numbers": NumberOptions, "refits": RefitOptions}
_LATER_STEPS = ("edit", "update")
_NEVER_FROM_A_RECORD = {"out", "overwrite", "json", "quiet", *OF_THE_RUN}


class Repetition(NamedTuple):
    """The new model, whether it is the recorded one to the last bit, and sentences on what differs."""

    model: Any
    is_same: bool
    notes: list[str]


def repeat(
    record: StrPath,
    *places: StrPath,
    out: StrPath,
    overwrite: bool = False,
    download: bool = False,
    quiet: bool = True,
    n_jobs: int | None = None,
) -> Repetition:
    """Repeat a fit, with its edits, updates and effects, and write the results into the folder `out`.

    Parameters
    ----------
    record
        A folder of results, or its record.json. No code in it is run.
    places
        The inputs, or folders that hold them. The working folder and the record's surroundings are searched too.
        An input whose checksum has changed is refused before any work is done.
    download
        Whether an encoder that the fit used may be fetched from its hub.
    """
    path, out = Path(record) / results.RECORD_FILE if Path(record).is_dir() else Path(record), Path(out)
    recorded = Record.read(path)
    planner = _Planner(path, [Path(place) for place in places], out, quiet, {"n_jobs": n_jobs, "download": download})
    steps = [planner.fit(recorded, overwrite), *map(planner.later_step, recorded.steps[1:])]
    # Values that were given in Python in place of a column are recorded only as True.
    effects = [own for own in recorded.effects if True not in (own.get("cluster"), own.get("weights"))]
    steps += map(planner.effects, effects)
    with results.held(out):
        results.check_file(out / results.RECORD_FILE, overwrite=overwrite, inputs=[path])
        for step in steps:
            step()
        before, after = recorded.steps[-1], results.record_of(out).steps[-1]
        notes = _notes(recorded, after)
        if len(effects) < len(recorded.effects):
            notes.append("Effects whose clusters or weights were in no column have not been repeated.")
        return Repetition(load(out), before.model == after.model, notes)


class _Planner:
    """Turns steps into calls, having found their files. `machine` are the options that belong to this run."""

    def __init__(self, record: Path, places: Sequence[Path], out: Path, quiet: bool, machine: dict[str, Any]) -> None:
        if absent := [place for place in places if not place.exists()]:
            raise InputError(f"There is no file or folder {absent[0]}.")
        self._record, self._places, self._out, self._quiet, self._machine = record, places, out, quiet, machine

    def fit(self, record: Record, overwrite: bool) -> Callable[[], object]:
        step = self._checked(record.steps[0], ("fit",))
        settings = self._keywords(step.settings, {"model", "options", *_GROUPS})
        name, chosen = settings.pop("model", None), settings.pop("options", None)
        if not (isinstance(name, str) and name in catalog.MODELS and isinstance(chosen, dict)):
            raise self._unknown(f"the model {name!r}")
        model = catalog.MODELS[name].estimator()
        known = model.get_params(deep=False).keys()
        chosen = self._keywords(chosen, set(known))
        model.set_params(**chosen, **{key: value for key, value in self._machine.items() if key in known})
        options.check(model)
        inputs = [str(self._find(file)) for file in step.inputs or ()]
        settings |= {"title": record.title, "excerpts": record.excerpts, "parquet": record.parquet}
        settings |= {"data": None if inputs else self._stored(step, catalog.MODELS[name].family)}
        return Fitting(model, inputs, self._out, overwrite=overwrite, quiet=self._quiet, **settings).finish

    def later_step(self, step: Step) -> Callable[[], object]:
        name = self._checked(step, _LATER_STEPS).command
        if step.inputs is None:
            raise InputError(f"The {name} in {self._record} read standard input, so it cannot be repeated.")
        return self._command(name, [str(self._find(file)) for file in step.inputs], step.settings)

    def effects(self, settings: dict[str, Any]) -> Callable[[], object]:
        formula = str(settings.get("formula", ""))
        return self._command("effects", [formula], {key: value for key, value in settings.items() if key != "formula"})

    def _command(self, name: str, arguments: list[str], settings: dict[str, Any]) -> Callable[[], object]:
        command = resolve_name(f"dpgm.cli.{name}:{name}")
        parameters = inspect.signature(command).parameters.values()
        known = {parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}
        keywords = self._keywords(settings, known) | {"quiet": self._quiet}
        keywords |= {key: value for key, value in self._machine.items() if key in known}
        call = partial(command, self._out, *arguments, **keywords)

        def silently() -> None:
            with redirect_stdout(io.StringIO()):
                call()

        return silently

    def _checked(self, step: Step, commands: Sequence[str]) -> Step:
        if step.command not in commands:
            raise InputError(
                f"The model of {self._record} was made or changed in a way that was not recorded, such as in Python "
                "or by an older dpgm, so that cannot be repeated."
            )
        return step

    def _keywords(self, settings: dict[str, Any], known: set[str]) -> dict[str, Any]:
        if unknown := settings.keys() - (known - _NEVER_FROM_A_RECORD):
            raise self._unknown(f"the setting {min(unknown)!r}")
        return {name: value if name == "options" else self._decoded(name, value) for name, value in settings.items()}

    def _decoded(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            parts = [self._decoded(name, part) for part in value]
            return tuple(parts) if name.endswith("_sizes") else parts
        if not isinstance(value, dict):
            return value
        if OBJECT in value:
            raise InputError(f"The fit's {name} was a Python object or a lost file, which no record can hold.")
        if FILE in value:
            path = self._find(value[FILE]) / str(value.get("member", ""))
            return str(path) if name in MAY_NAME_FILES else path
        if name in _GROUPS:
            return _GROUPS[name](**self._keywords(value, set(inspect.signature(_GROUPS[name]).parameters)))
        return {key: self._decoded("", part) for key, part in value.items()}

    def _find(self, file: dict[str, Any]) -> Path:
        """Return the file or folder with this checksum. It is looked for by its name, and among the named places."""
        name, home = PurePosixPath(file["name"]), self._record.parent
        folders = [*self._places, Path(), home, home.absolute().parent]
        namesakes = [folder / end for folder in folders for end in (name, name.name) if (folder / end).exists()]
        for path in dict.fromkeys([*namesakes, *self._places]):
            if _matches(path, file):
                return path
        if changed := namesakes or [place for place in self._places if place.name == name.name]:
            raise InputError(
                f"{changed[0]} has changed since the run: its SHA-256 is no longer {file['sha256']}.\n"
                "Name the original after the record, or fit the new one with dpgm fit."
            )
        raise InputError(f"The input {name} is not here, or has changed. Name it, or its folder, after the record.")

    def _stored(self, step: Step, family: str) -> Corpus | Dataset:
        path = self._record.with_name(results.contents_of(family).data)
        data = (Corpus if path.name == results.CORPUS_FOLDER else Dataset).load(path) if path.exists() else None
        if data is None or checksums.of_data(data) != step.data:
            raise InputError(
                f"The fit's data came from no file, so repeating it needs {path} as the fit left it. "
                "That is missing, or has changed."
            )
        return data

    def _unknown(self, what: str) -> InputError:
        return InputError(f"{self._record} has {what}, which this dpgm does not take. Use the version that it names.")


def _matches(path: Path, file: dict[str, Any]) -> bool:
    if not (path.is_dir() if "files" in file else path.is_file() and path.stat().st_size == file["bytes"]):
        return False
    try:
        return bool(describe(path, file.get("suffixes"))["sha256"] == file["sha256"])
    except InputError:  # It is a folder of results, or cannot be read.
        return False


def _notes(recorded: Record, now: Step) -> list[str]:
    pairs = dict.fromkeys(pair for step in recorded.steps for pair in step.versions.items())
    changes = [f"{name} {was}, now {now.versions[name]}" for name, was in pairs if now.versions.get(name, was) != was]
    notes = [f"Versions have changed: {'; '.join(changes)}."] if changes else []
    if now.model == recorded.steps[-1].model:
        return [*notes, "The model is the same as the recorded one, to the last bit."]
    if now.data != recorded.steps[-1].data:
        cause = "The inputs are the same, but were read differently."
    elif recorded.steps[0].settings["options"].get("random_state", 0) is None:
        cause = "The fit had no seed."
    elif recorded.steps[0].inputs is None:
        cause = "It may have been fitted to other data than those stored with it, or changed in Python."
    else:
        cause = "Other versions, processors or, for a network, numbers of threads round differently."
    return [*notes, f"The model differs from the recorded one. {cause}"]
