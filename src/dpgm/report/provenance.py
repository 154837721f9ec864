"""What was read and how it was fitted, without anything that describes the author's computer."""

import os
from numbers import Number
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

from dpgm.report.text import clip

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus

_WITHOUT_EFFECT = {"n_jobs", "verbose", "callbacks"}
_MOST_WARNINGS = 20


def account(corpus: "Corpus", excerpts: bool) -> dict[str, Any]:
    """Return the corpus's account and its warnings."""
    warnings = corpus.account.warnings
    return {
        "lines": [(label, clip(value, 400)) for label, value in corpus.account.lines()],
        "warnings": [clip(warning, 600) for warning in warnings[:_MOST_WARNINGS]],
    }


def settings(model: Any) -> list[tuple[str, str]]:
    """Return the model's options that bear on the result."""
    return [(name, _setting(value)) for name, value in model.get_params().items() if name not in _WITHOUT_EFFECT]


def _setting(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return clip(PureWindowsPath(value).name, 100)  # this class splits at either kind of slash
    # The text of other objects may hold data, paths or a memory address.
    return str(value) if value is None or isinstance(value, Number) else f"given ({type(value).__name__})"
