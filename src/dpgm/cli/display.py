"""What the commands print: results on standard output, progress on standard error."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus
    from dpgm.training import Callback, Progress

_SECONDS_BETWEEN_LINES = 5


def printable(text: str) -> str:
    """Keep the user's text from sending commands to the terminal."""
    return "".join(letter if letter >= " " and not "\x7f" <= letter <= "\x9f" else "\ufffd" for letter in text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def topics_as_json(model: Any, n_words: int) -> dict[str, Any]:
    parts = zip(model.topic_names_, model.topic_shares_.tolist(), model.top_words(n_words), strict=True)
    rows = [
        {"topic": topic, "name": name, "share": share, "words": words}
        for topic, (name, share, words) in enumerate(parts)
    ]
    return {"topics": rows, "background_share": model.background_share_}


def print_topics(model: Any, n_words: int, *, cut: bool = False) -> None:
    """List the topics. With `cut`, each gets at most one line of a terminal."""
    table = model.topic_table(n_words)
    width = max(40, shutil.get_terminal_size().columns - 15) if cut and sys.stdout.isatty() else sys.maxsize
    print("Topic  Share  Words")
    for row in table.itertuples():
        print(f"{row.topic:5}  {row.share:5.1%}  {textwrap.shorten(printable(row.words), width, placeholder=' ...')}")
    if model.background_ is not None:
        print(f"The background, {model.background_share_:.0%} of the words counted, is left out of these shares.")


class Narrator:
    """Tells the user what is happening, unless `quiet`."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet

    def say(self, line: str) -> None:
        if not self.quiet:
            print(printable(line), file=sys.stderr, flush=True)

    def account(self, corpus: Corpus) -> None:
        for label, value in corpus.account.lines():
            self.say(f"  {label}: {value}")
        for warning in corpus.account.warnings:
            print(printable(f"Warning: {warning}"), file=sys.stderr)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        from dpgm.kernels.compiling import on_first_compile

        with on_first_compile(lambda: self.say("Compiling for this machine. Only the first run takes these seconds.")):
            yield

    @contextmanager
    def fitting(self) -> Iterator[Callback]:
        """Yield a callback that draws a bar on a terminal, and elsewhere prints a line now and then."""
        if sys.stderr.isatty() and not self.quiet:
            from rich import console, progress

            columns = progress.BarColumn(20), progress.TextColumn("{task.description}")
            with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
                task = bar.add_task("Learning word vectors", total=None)
                yield lambda now: bar.update(
                    task, completed=now.epoch, total=now.expected_epochs, description=_describe(now)
                )
            return
        next_line = 0.0

        def log(now: Progress) -> None:
            nonlocal next_line
            # The first epochs are a poor guide to the rest.
            if now.seconds >= next_line and now.epoch >= 3:
                self.say(f"  {_describe(now)}")
                next_line = now.seconds + _SECONDS_BETWEEN_LINES

        yield log


def _describe(now: Progress) -> str:
    left = f"{now.seconds_left / 60:.0f} min" if now.seconds_left > 120 else f"{max(1, now.seconds_left):.0f} s"
    return f"Pass {now.epoch} of about {now.expected_epochs}, about {left} left"
