"""Each model's options, declared once for Python, the command line and the model file. No heavy import is here."""

import math
from dataclasses import Field, field, fields, replace
from numbers import Integral
from typing import Any

from dpgm.errors import InputError

# The command's names for the options that scikit-learn names otherwise.
FLAGS = {"random_state": "--seed", "n_jobs": "--jobs", "n_components": "--topics"}
# Of the models and of the readers.
MAY_NAME_FILES = {"stop_words", "keep_words", "variants", "seed_words", "embeddings", "labels"}


def number(default: Any, kind: type, least: float, most: float = math.inf, **metadata: Any) -> Any:
    """Declare a numeric option and its range. It may be None if that is its default. `flag=` renames its flag."""
    return field(default=default, metadata={"kind": kind, "range": (least, most), **metadata})


def choice(default: str | None, *others: str, or_function: bool = False) -> Any:
    """Declare an option that is one of some names."""
    return field(default=default, metadata={"choices": (default, *others), "or_function": or_function})


def flag(name: str) -> str:
    return FLAGS.get(name, "--" + name.replace("_", "-"))


def check(options: Any) -> None:
    """Refuse an option that is outside its declared range or choices."""
    for option in fields(options):
        value = getattr(options, option.name)
        if wanted := _unmet(value, option):
            name = option.metadata.get("flag") or flag(option.name)
            raise InputError(f"{name} ({option.name}) must be {wanted}, not {value!r}.")


def are_in_range(options: Any) -> bool:
    """Whether every number is of its kind and within its range."""
    given = ((getattr(options, option.name), option) for option in fields(options) if "range" in option.metadata)
    return not any(_unmet(value, option) for value, option in given)


def needed(options: Any, unused: str) -> tuple[str, list[Any]] | None:
    """Find another option, and its values under which an `unused` one would act. [True] means that it must be set."""
    for other in fields(options):
        is_switch = isinstance(other.default, bool) or other.metadata.get("is_switch")
        tried = [one for one in other.metadata.get("choices", [True] if is_switch else []) if one not in (None, "auto")]
        if values := [one for one in tried if unused not in replace(options, **{other.name: one}).unused_options()]:
            return other.name, values
    return None


def _unmet(value: Any, option: Field) -> str | None:
    declared = option.metadata
    if value is None and option.default is None:
        return None
    if isinstance(option.default, bool):
        return None if value in (True, False) else "True or False"
    if isinstance(value, str) and value == declared.get("or_word"):
        return None
    if "range" in declared:
        kind, (least, most) = declared["kind"], declared["range"]
        if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
            noun = "a whole number" if kind is Integral else "a number"
            span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
            return f"{noun} {span}" + (f", or {declared['or_word']}" if "or_word" in declared else "")
    elif "choices" in declared:
        is_named = isinstance(value, str) and value in declared["choices"]
        if not (is_named or (declared["or_function"] and callable(value))):
            return "one of " + ", ".join(filter(None, declared["choices"]))
    return None
