"""The error that a user can mend."""


class InputError(ValueError):
    """A mistake in the input or the options.

    The message is one or two plain lines that name the cause and the remedy. The command prints it
    without a traceback and exits with status 2.
    """


class DivergenceError(InputError, FloatingPointError):
    """A fit's objective stopped being a number. The message names the term at fault."""


class TeamError(RuntimeError):
    """Another of the processes that share a fit has died, or cannot be reached."""
