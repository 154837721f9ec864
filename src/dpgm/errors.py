"""The errors that a user can mend, and pieces of their messages."""

from numbers import Integral
from typing import Any


class InputError(ValueError):
    """A mistake in the input or the options.

    The message is one or two plain lines that name the cause and the remedy. The command prints it
    without a traceback and exits with status 2.
    """


class DivergenceError(InputError, FloatingPointError):
    """A fit's objective stopped being a number. The message names the term at fault."""


class TeamError(RuntimeError):
    """Another of the processes that share a fit has died, or cannot be reached."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def require_count(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number, or refuse what was given for it. `name` is the subject of the message."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
