"""Where the topics came from, told without anything that describes the author's computer."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from numbers import Number
from pathlib import PureWindowsPath
from typing import Any

from dpgm.data.corpus import Corpus
from dpgm.errors import counted
from dpgm.report.text import clip

_WITHOUT_EFFECT = {"n_jobs", "verbose", "callbacks"}
_MOST_WARNINGS = 20
# The folders of an absolute path within a sentence. A name may hold spaces, but does not end in one.
_FOLDERS = re.compile(r"(?<![\w/\\:.])(?:[A-Za-z]:|\\)?[/\\](?:[^/\\:\n]{0,254}[^/\\:\s][/\\]+)+")


def account(corpus: Corpus, excerpts: bool, n_shown: int) -> dict[str, Any]:
    """Return the corpus's account and its warnings. The page draws on `n_shown` of its rows."""
    # Warnings about the files quote ids and cells, so they go wherever the excerpts go.
    withheld = set() if excerpts else set(corpus.notes.warnings)
    sample = [("Examples and coherence", f"from a random sample of {n_shown:,}")] if n_shown < len(corpus) else []
    return told(corpus.account.lines() + sample, corpus.account.warnings, withheld)


def told(lines: Iterable[tuple[str, Any]], warnings: Sequence[str], withheld: Collection[str]) -> dict[str, Any]:
    """Fit labelled lines and warnings for the page, and count the warnings that are left out."""
    shown = [warning for warning in warnings if warning not in withheld][:_MOST_WARNINGS]
    if missing := len(warnings) - len(shown):
        reason = "since warnings can quote the input" if withheld else "for lack of room"
        shown.append(f"Reading the input gave {counted(missing, 'warning')} that this page leaves out, {reason}.")
    return {
        "lines": [(clip(label, 100), clip(value, 400)) for label, value in lines],
        "warnings": [clip(_FOLDERS.sub("", warning), 600) for warning in shown],
    }


def public_ids(ids: list[str]) -> list[str]:
    """Shorten the ids that are absolute paths to what follows their common folder, or else to the file's name."""
    folders = [match[0] if (match := _FOLDERS.match(name)) else "" for name in ids]
    rooted = list(filter(None, folders))
    pairs = zip(min(rooted, default=""), max(rooted, default=""), strict=False)
    common = _FOLDERS.match("".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)))
    return [name.removeprefix(common[0] if common else folder) for name, folder in zip(ids, folders, strict=True)]


def settings(model: Any) -> list[tuple[str, str]]:
    """Return the model's options that bear on the result."""
    unused = _WITHOUT_EFFECT | model.unused_options()
    return [(name, _setting(value)) for name, value in model.get_params(deep=False).items() if name not in unused]


def _setting(value: object) -> str:
    if value is None:
        return "automatic"
    if isinstance(value, str | os.PathLike):
        return clip(PureWindowsPath(value).name, 100)  # which knows both kinds of slash
    if isinstance(value, tuple | list) and all(isinstance(part, Number) for part in value):
        return clip(", ".join(map(str, value)) or "none", 100)
    # The text of other objects may hold data, paths or a memory address.
    return str(value) if isinstance(value, Number) else f"given ({type(value).__name__})"
