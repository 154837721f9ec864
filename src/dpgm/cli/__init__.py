"""The `dpgm` command. Each subcommand imports what it needs when it runs, so that help comes at once."""

import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

from dpgm import __version__
from dpgm.cli import (
    demo,
    documents,
    edit,
    effects,
    embed,
    evaluate,
    figures,
    fit,
    repeat,
    report,
    sample,
    stability,
    startup,
    sweep,
    topics,
    transform,
    update,
)
from dpgm.cli.flags import ModelFlags
from dpgm.errors import InputError, TeamError


def application(model: ModelFlags) -> App:
    """Return the parser of every command. `fit` takes the flags of one model."""
    app = App(
        name="dpgm",
        help="Find the topics in your documents. Start with: dpgm fit posts.csv --out results",
        version=__version__,
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    commands: list[Callable[..., None]] = [
        fit.command(model),
        topics.topics,
        documents.documents,
        effects.effects,
        edit.edit,
        update.update,
        sweep.sweep,
        stability.stability,
        report.report,
        figures.figures,
        transform.transform,
        evaluate.evaluate,
        sample.sample,
        embed.embed,
        repeat.repeat,
        demo.demo,
    ]
    for place, command in enumerate(commands):
        app.command(command, sort_key=place)
    return app


def _run(arguments: list[str], *, is_alone: bool) -> None:
    model = ModelFlags.asked_for(arguments[1:] if arguments[:1] == ["fit"] else [])
    try:
        command, bound, _ = application(model).parse_args(arguments, print_error=False, exit_on_error=False)
    except UnknownOptionError as error:
        if arguments[:1] == ["fit"] and (misplaced := model.misplaced(error.token.keyword or error.token.value)):
            raise misplaced from error
        raise
    if is_alone and command.__module__.startswith("dpgm."):  # The help is cyclopts' own.
        startup.import_sklearn()
    command(*bound.args, **bound.kwargs)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Without `arguments`, it has the process to itself."""
    if arguments is None:
        startup.tune_interpreter()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would write to a file or a pipe in a code page that lacks most letters.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run(list(sys.argv[1:] if arguments is None else arguments), is_alone=arguments is None)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"dpgm: {error}", file=sys.stderr)
        return 2
    except TeamError as error:
        print(f"dpgm: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print(
            "dpgm: There is not enough memory. Ask for fewer --topics or --latents, or give less data.", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"dpgm: Stopped. {str(interrupt) or 'Earlier results are whole.'}", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
