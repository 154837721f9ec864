"""The flags of the model that a command line asks for, made from its declared options."""

import argparse
import inspect
import re
from collections.abc import Sequence
from dataclasses import Field, field, fields, make_dataclass
from typing import Annotated, Any, Literal, get_type_hints

from cyclopts import Group, Parameter

from dpgm.cli.families import family_named
from dpgm.cli.refitting import RefitOptions
from dpgm.data.records import NO_TIME, NumberOptions, SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.options import check, flag, needed

MODEL_GROUP = Group("Model", sort_key=1)
_GROUPS = {"embeddings": Group("Word embeddings", sort_key=4), "gradients": Group("Networks", sort_key=5)}
_READERS: dict[str, Any] = {
    "time": SourceOptions,
    "words": TextOptions,
    "numbers": NumberOptions,
    "refits": RefitOptions,
}
_SHORT_FLAGS = {"n_particles": ["--particles"]}
_PARAMETER = re.compile(r"^(\w[\w, ]*)\n((?: {4}.*\n?)+)", re.M)


def default_model(time: str | None) -> str:
    return "etm" if time in (None, NO_TIME) else "dynamic-etm"


class ModelFlags:
    """The options of one model, as the command takes them.

    Parameters
    ----------
    name
        A name in the catalog.
    inference
        The value of that flag, if it was given. The help leaves out the options that it has no use for.
    """

    def __init__(self, name: str, inference: str | None = None) -> None:
        self.name, self._entry, self._inference = name, catalog.MODELS[name], inference
        hints = get_type_hints(self._entry.options)
        self._options = {option.name: option for option in fields(self._entry.options)}
        types = {name: _type(option, hints[name]) for name, option in self._options.items()}
        self._types = {name: kind for name, kind in types.items() if kind is not None}

    @classmethod
    def asked_for(cls, arguments: Sequence[str]) -> "ModelFlags":
        """Look ahead in a command line. Its mistakes are left for the real parser to explain."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for name in ("--model", "--time", "--inference"):
            parser.add_argument(name, nargs="?", const="" if name == "--time" else None)
        given, _ = parser.parse_known_args(arguments)
        if given.model is not None and given.model not in catalog.MODELS:
            raise InputError(f"--model must be one of {', '.join(catalog.MODELS)}, not {given.model!r}.")
        return cls(given.model or default_model(given.time), given.inference)

    def annotation(self) -> Any:
        """Return a type for cyclopts, with a field for each flag. One that is not given stays None."""
        method = self._inference or getattr(self._entry.options, "inference", None)
        needs = self._entry.options.NEEDS
        hidden = {name for name, settings in needs.items() if method not in settings.get("inference", [method])}
        columns = [
            (name, Annotated[kind | None, self._parameter(name, show=name not in hidden)], field(default=None))
            for name, kind in self._types.items()
        ]
        flags = make_dataclass("Flags", columns, kw_only=True)
        flags.__module__ = __name__  # cyclopts does not look into a class of the standard library's
        return Annotated[flags | None, Parameter(name="*")]

    def build(self, **given: Any) -> Any:
        """Return the estimator, having checked that every option given has an effect on it."""
        given = {name: value for name, value in given.items() if value is not None}
        options = self._entry.options(**given)
        check(options)
        if unused := sorted(options.unused_options() & given.keys()):
            raise InputError(
                f"{self._flag(unused[0])} has no effect as things are set. {self._remedy(options, unused[0])}"
            )
        return self._entry.estimator(**given)

    def misplaced(self, word: str) -> InputError | None:
        """Explain a flag that only other models take."""
        word = word.partition("=")[0]
        takers = [name for name in catalog.MODELS if ModelFlags(name)._takes(word)]
        message = f"{word} does not apply to --model {self.name}. It is an option of: {', '.join(takers)}."
        return InputError(message) if takers and self.name not in takers else None

    def _remedy(self, options: Any, name: str) -> str:
        if (found := needed(options, name)) is None:
            return "Leave it out."
        other, values = found
        return f"It needs {self._flag(other)}{'' if values == [True] else ' ' + ' or '.join(values)}."

    def _takes(self, word: str) -> bool:
        readers = [_READERS[name] for name in family_named(self._entry.family).readers]
        own = [*map(self._flag, self._types), *(flag(option.name) for kind in readers for option in fields(kind))]
        own += [short for name in self._types for short in _SHORT_FLAGS.get(name, ())]
        return word in own or word.replace("--no-", "--", 1) in own

    def _flag(self, name: str) -> str:
        return self._options[name].metadata.get("flag") or flag(name)

    def _parameter(self, name: str, *, show: bool) -> Parameter:
        owners = [owner for owner in self._entry.options.__mro__ if name in inspect.get_annotations(owner)]
        default = self._options[name].default
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else str(default)
        is_list = self._types[name] == tuple[int, ...]
        return Parameter(
            name=[*_SHORT_FLAGS.get(name, ()), self._flag(name)],
            help=_descriptions(self._entry.options).get(name),
            group=_GROUPS.get(owners[-1].__module__.rpartition(".")[2], MODEL_GROUP),
            show=show,
            show_default=False if default is None else shown,
            consume_multiple=is_list,
        )


def _type(option: Field, hint: Any) -> Any:
    """Return what the option's flag takes, or None if the option is for Python alone."""
    declared = option.metadata
    if declared.get("python_only"):
        return None
    if "flag_type" in declared:
        return declared["flag_type"]
    if "choices" in declared:
        return Literal[tuple(filter(None, declared["choices"]))]
    if hint is Any:
        return str if isinstance(option.default, str) else None
    return next((kind for kind in (bool, int, float, str, tuple[int, ...]) if hint in (kind, kind | None)), None)


def _descriptions(options: type) -> dict[str, str]:
    """Read the parameters in a class's docstring, and in those of its bases."""
    texts = [inspect.cleandoc(owner.__doc__ or "") for owner in reversed(options.__mro__)]
    entries = (entry for text in texts for entry in _PARAMETER.findall(text))
    return {name: " ".join(text.split()) for names, text in entries for name in names.split(", ")}
