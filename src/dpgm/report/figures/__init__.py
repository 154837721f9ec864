"""Figures for print. Only these modules import matplotlib, and they leave its global settings alone."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from dpgm.errors import InputError
from dpgm.report.figures import checks, effects, topics
from dpgm.report.figures.paper import Brief, laid_out
from dpgm.report.findings import kind_of
from dpgm.store import StrPath, replacing

__all__ = ["figures", "save_figures"]

FORMATS = ("svg", "png", "pdf")

_OF_MODELS = {"words": topics.words, "shares": topics.shares, "timeline": topics.timeline, "tree": topics.tree}
_OF_FINDINGS = {"effects": effects.effects, "sweep": checks.sweep, "stability": checks.stability}
_WIDTHS = (3, 12)  # inches
_MOST_WORDS = 50
_RESOLUTIONS = (50, 1200)
# Without a date, the same figure gives the same file.
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def figures(
    model: Any,
    findings: Iterable[Any] = (),
    *,
    topics: Iterable[int | str] | None = None,
    only: Iterable[str] | None = None,
    n_words: int = 10,
    width: float = 6.5,
) -> dict[str, Figure]:
    """Return matplotlib figures of a topic model and its findings, by name. One that outgrows a page is several.

    Parameters
    ----------
    findings
        What `dpgm.effects`, `dpgm.sweep` and `dpgm.stability` returned.
    topics
        The numbers or names of those to draw. By default, all. The tree always has all.
    only
        Some of "words", "shares", "timeline", "tree", "effects", "sweep" and "stability".
    width
        In inches. The type is sized for print at that width.
    """
    if not hasattr(model, "topic_index"):
        raise InputError(f"Figures need a topic model, such as dpgm.ETM, not a {type(model).__name__}.")
    if not (_WIDTHS[0] <= width <= _WIDTHS[1] and 1 <= n_words <= _MOST_WORDS):
        raise InputError(f"--width runs from {_WIDTHS[0]} to {_WIDTHS[1]} inches, and --words from 1 to {_MOST_WORDS}.")
    kinds = [*_OF_MODELS, *_OF_FINDINGS]
    wanted = kinds if only is None else _listed(only)
    if unknown := [kind for kind in wanted if kind not in kinds]:
        raise InputError(f"There is no figure called {unknown[0]!r}. Choose among: {', '.join(kinds)}.")
    places = range(model.n_components_) if topics is None else map(model.topic_index, _listed(topics))
    brief = Brief(model, list(dict.fromkeys(places)), n_words, width)
    groups = [(kind, list(draw(brief))) for kind, draw in _OF_MODELS.items() if kind in wanted]
    for finding in _listed(findings):
        if (kind := kind_of(finding)) in wanted:
            groups += _OF_FINDINGS[kind](finding, brief)
    found: dict[str, Figure] = {}
    for name, pages in groups:
        while name in found or f"{name}-1" in found:
            name += "_"
        found |= {name + f"-{number}" * (len(pages) > 1): page for number, page in enumerate(pages, 1)}
    return found


def save_figures(
    figures: Mapping[str, Figure], folder: StrPath, formats: Iterable[str] = FORMATS[:2], *, dpi: int = 300
) -> list[Path]:
    """Write each figure as NAME.svg and NAME.png, or in other `formats`, over any such file. Return the paths."""
    if not _RESOLUTIONS[0] <= dpi <= _RESOLUTIONS[1]:
        raise InputError(f"--dpi runs from {_RESOLUTIONS[0]} to {_RESOLUTIONS[1]}, not {dpi}.")
    paths = paths_of(figures, folder, formats)
    for name, figure in figures.items():
        with laid_out(figure):
            for path in (path for path in paths if path.stem == name):
                with replacing(path) as draft:
                    figure.savefig(draft, dpi=dpi, metadata=_UNDATED.get(path.suffix[1:]))
    return paths


def paths_of(names: Iterable[str], folder: StrPath, formats: Iterable[str]) -> list[Path]:
    formats = list(dict.fromkeys(name.lower().lstrip(".") for name in _listed(formats)))
    if unknown := [name for name in formats if name not in FORMATS]:
        raise InputError(f"--format is one of {', '.join(FORMATS)}, not {unknown[0]!r}.")
    return [Path(folder) / f"{name}.{suffix}" for name in names for suffix in formats]


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
