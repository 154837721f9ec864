"""What the commands print: results on standard output, progress on standard error."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dpgm.errors import counted as counted

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus
    from dpgm.data.dataset import Dataset
    from dpgm.training import Callback, Progress

SECONDS_BETWEEN_LINES = 5


def printable(text: str) -> str:
    """Keep the user's text from sending commands to the terminal."""
    return "".join(letter if letter >= " " and not "\x7f" <= letter <= "\x9f" else "\ufffd" for letter in text)


def row_noun(model: Any) -> str:
    return "passage" if model.tokenizer_ is not None and model.tokenizer_.paragraphs else "document"


def duration(seconds: float) -> str:
    return f"{seconds / 60:,.0f} min" if seconds > 120 else f"{max(1, seconds):.0f} s"


def print_json(value: Any) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=lambda name: None), indent=2))


def topics_as_json(model: Any, n_words: int, *, topic: int | None = None, period: str | None = None) -> dict[str, Any]:
    """Describe all topics or one, over all time or in a period."""
    found: dict[str, Any] = {}
    if period is None:
        shares, words = model.topic_shares_, model.top_words(n_words)
    else:
        place = model.find_period(period)
        shares, words = model.shares_[place], model.top_words(n_words, period=period)
        found = {"period": model.period_labels_[place], "documents": int(model.period_counts_[place])}
    numbers = model.topic_numbers_.tolist()
    rows = [
        {"topic": number, "name": name, "share": float(share), "words": its_words}
        for number, name, share, its_words in zip(numbers, model.topic_names_, shares, words, strict=True)
        if topic in (None, number)
    ]
    found |= {"topics": rows, "background_share": model.background_share_}
    if period is None and hasattr(model, "periods_"):
        counts = zip(model.period_labels_, model.period_counts_.tolist(), strict=True)
        found |= {"period_unit": model.period_unit_, "periods": [{"period": p, "documents": n} for p, n in counts]}
    return found


def print_topics(model: Any, n_words: int, *, cut: bool = False, **choice: Any) -> None:
    """List the topics, with the `choice` of `topics_as_json`. With `cut`, each gets at most one line of a terminal."""
    found = topics_as_json(model, n_words, **choice)
    width = max(40, shutil.get_terminal_size().columns - 15) if cut and sys.stdout.isatty() else sys.maxsize
    if "period" in found:
        print(f"{found['period']}, with {counted(found['documents'], row_noun(model))}:")
    print("Topic  Share  Words")
    for row in found["topics"]:
        name = f"{row['name']}: " if row["topic"] in getattr(model, "given_names_", ()) else ""
        words = textwrap.shorten(printable(name + ", ".join(row["words"])), width, placeholder=" ...")
        print(f"{row['topic']:5}  {row['share']:5.1%}  {words}")
    if model.background_ is not None:
        print(f"The background, {model.background_share_:.0%} of the words counted, is left out of these shares.")
    if len(found.get("periods", ())) > 1:
        span = f"{model.period_labels_[0]} to {model.period_labels_[-1]}"
        print(f"This is the whole of {span}. To see what changed, give dpgm topics --changes, --topic or --period.")


class Narrator:
    """Tells the user what is happening, unless `quiet`. One that is `silent` does not even warn."""

    def __init__(self, quiet: bool, *, silent: bool = False) -> None:
        self.quiet, self._silent = quiet or silent, silent

    def say(self, line: str) -> None:
        if not self.quiet:
            print(printable(line), file=sys.stderr, flush=True)

    def warn(self, warning: str) -> None:
        if not self._silent:
            print(printable(f"Warning: {warning}"), file=sys.stderr)

    @contextmanager
    def passing_on_warnings(self) -> Iterator[None]:
        """Show the library's warnings as plain lines."""
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: self.warn(str(message))
            yield

    def account(self, data: Corpus | Dataset) -> None:
        self.say("Read:")
        for label, value in data.account.lines():
            self.say(f"  {label}: {value}")
        for warning in data.account.warnings:
            self.warn(warning)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        from dpgm.kernels.compiling import on_first_compile

        with on_first_compile(self.say):
            yield

    @contextmanager
    def fitting(self) -> Iterator[Callback]:
        """Yield a callback that draws a bar on a terminal, and elsewhere prints a line now and then."""
        if sys.stderr.isatty() and not self.quiet:
            from rich import console, progress

            columns = progress.BarColumn(20), progress.TextColumn("{task.description}")
            with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
                task = bar.add_task("Getting ready", total=None)
                yield lambda now: bar.update(
                    task, completed=now.epoch, total=now.expected_epochs, description=_describe(now)
                )
            return
        next_line = 0.0

        def log(now: Progress) -> None:
            nonlocal next_line
            # The first epochs are a poor guide to the rest, but slow ones must not pass in silence.
            if now.seconds >= next_line and (now.epoch >= 3 or now.seconds > SECONDS_BETWEEN_LINES):
                self.say(f"  {_describe(now)}")
                next_line = now.seconds + SECONDS_BETWEEN_LINES

        yield log


def _describe(now: Progress) -> str:
    return f"Pass {now.epoch} of about {now.expected_epochs}, about {duration(now.seconds_left)} left"
