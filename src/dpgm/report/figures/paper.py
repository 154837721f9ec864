"""One style for all figures: sizes for print, colours that survive colour blindness, and text that stays text."""

import textwrap
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

# The palette of Okabe and Ito.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS, _DASHES = "osD", ("-", "--", ":", "-.")
INK, FAINT, RULE = "#222222", "#666666", "#dddddd"
PAGE_HEIGHT = 8.6  # inches
LINE = 0.15  # the height of a row of a list
_LETTERS_IN_AN_INCH = 17
_LEGEND_COLUMNS = 4

_FONTS = ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "dpgm",
    "pdf.fonttype": 42,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "figure.labelsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "grid.color": RULE,
    **dict.fromkeys(["axes.linewidth", "grid.linewidth", "xtick.major.width", "ytick.major.width"], 0.5),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7.5),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], FAINT),
    **dict.fromkeys(["figure.facecolor", "axes.facecolor", "savefig.facecolor"], "white"),
}


class Brief(NamedTuple):
    """What is to be drawn. `places` are rows of the model's topics."""

    model: Any
    places: list[int]
    n_words: int
    width: float

    def label(self, place: int, inches: float, n_lines: int = 1) -> str:
        return fitted(f"{self.model.topic_numbers_[place]}: {self.model.topic_names_[place]}", inches, n_lines)


class PaperFigure(Figure):
    """Ticks are made and files written long after the figure, so it takes its style along."""

    style = _STYLE

    def draw(self, renderer: Any) -> None:
        with _styled(self):
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with _styled(self):
            super().savefig(*args, **options)


@contextmanager
def _styled(figure: Figure) -> Iterator[None]:
    with rc_context(getattr(figure, "style", None)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # `sheet` has said so once
        yield


@contextmanager
def laid_out(figure: Figure) -> Iterator[None]:
    """Place a figure's parts once. Otherwise each file takes a layout and a trial drawing of its own."""
    if (engine := figure.get_layout_engine()) is None:
        yield
        return
    with _styled(figure):
        engine.execute(figure)
        figure.set_layout_engine(None)
        try:
            yield
        finally:
            figure.set_layout_engine(engine)


@contextmanager
def sheet(width: float, height: float) -> Iterator[PaperFigure]:
    """Yield an empty figure. Afterwards, give it fonts that have all its letters."""
    with rc_context(_STYLE):
        figure = PaperFigure((width, height), layout="constrained")
        yield figure
        texts = figure.findobj(Text)
        fonts = _fonts_for({letter for text in texts for letter in text.get_text() if not letter.isspace()})
        for text in texts:
            text.set_fontfamily(fonts)
        figure.style = _STYLE | {"font.family": fonts}


def pages(items: Sequence[Any], most: int) -> Iterator[list[Any]]:
    """Share items evenly among as few pages as hold them."""
    for page in np.array_split(np.arange(len(items)), -(-len(items) // max(1, most))) if len(items) else ():
        yield [items[place] for place in page]


def panels(
    brief: Brief, size: tuple[float, float], draw: Any, caption: str, *, legend: Any = (), margin: float = 0
) -> Iterator[Figure]:
    """Yield pages with a panel of about this `size` for each topic, which `draw(axes, place)` fills.

    `legend` names the lines in a panel, and `margin` is the room that the first column's labels take.
    """
    n_columns, around = count_columns(brief, size[0], margin), 0.3 + 0.2 * -(-len(legend) // _LEGEND_COLUMNS)
    width = (brief.width - margin) / n_columns
    height = size[1] * max(1, width / size[0] / 1.6)
    most = n_columns * max(1, int((PAGE_HEIGHT - around) // height))
    for first in range(0, len(brief.places), most):
        page = brief.places[first : first + most]
        n_rows = -(-len(page) // n_columns)
        with sheet(brief.width, n_rows * height + around) as figure:
            grid = figure.add_gridspec(n_rows, n_columns)
            for cell, place in enumerate(page):
                axes = figure.add_subplot(grid[cell])
                axes.set_title(brief.label(place, 0.9 * width - 0.25 * (size[0] > 2), 2))
                draw(axes, place)
            if len(legend):
                add_legend(axes, legend, brief.width)
            figure.supxlabel(fitted(caption, brief.width, 3), color=FAINT)
        yield figure


def count_columns(brief: Brief, least_width: float, margin: float = 0) -> int:
    return max(1, min(int((brief.width - margin) // least_width), len(brief.places)))


def add_legend(axes: Axes, names: Any, width: float) -> None:
    """Name the lines of these axes, above the figure."""
    n_columns = min(len(names), _LEGEND_COLUMNS)
    labels = [fitted(name, width / n_columns - 0.5) for name in names]
    axes.figure.legend(list(axes.lines), labels, loc="outside upper center", ncols=n_columns)


@contextmanager
def listed(brief: Brief, places: Sequence[int], line: float = LINE, margin: float = 0.55) -> Iterator[Axes]:
    """Yield axes with a labelled row for each topic, from the top down at 0, 1, ..."""
    with sheet(brief.width, line * len(places) + margin) as figure:
        axes = figure.add_subplot()
        axes.set_yticks(range(len(places)), [brief.label(place, 0.45 * brief.width) for place in places])
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        yield axes
        axes.set_ylim(len(places) - 0.4, -0.6)


def figure_of(axes: Axes) -> Figure:
    return cast(Figure, axes.figure)


def as_percent(axis: Any, n_ticks: int = 6, sign: str = "%") -> None:
    axis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6) + 0:g}{sign}".replace("-", "−")))


def band(axes: Axes, x: Any, middle: Any, low: Any, high: Any, series: int = 0) -> None:
    """Draw a share with its interval."""
    colour = COLOURS[series % len(COLOURS)]
    axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(x, middle, color=colour, linestyle=_DASHES[series % len(_DASHES)])
    axes.margins(x=0)
    as_percent(axes.yaxis, 4)


def reach(middle: Any, high: Any, most: float = 2) -> float:
    """Where to end an axis that starts at zero. One wide interval must not flatten the rest."""
    ends = [np.nan_to_num(np.asarray(values, float)).max(initial=0) for values in (middle, high)]
    return float(1.05 * min(ends[1], most * (ends[0] or ends[1])) or 1)


def fitted(text: Any, inches: float, n_lines: int = 1) -> str:
    """Wrap and cut a user's text to a width, without the control characters that no file can hold."""
    text = "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in str(text))
    size = np.mean([1.8 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text or " "])
    room = max(4, int(inches * _LETTERS_IN_AN_INCH / size))
    lines = textwrap.wrap(text, room) if n_lines > 1 else [text]
    last = " ".join(lines[n_lines - 1 :])
    return "\n".join([*lines[: n_lines - 1], last if len(last) <= room else last[: room - 1].rstrip() + "…"]).strip()


def _fonts_for(letters: set[str]) -> list[str]:
    """The usual font, and then for what it lacks, whichever of this computer's fonts have that."""
    installed = {
        font.name: font
        for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.weight == 400, font.fname))
        if font.style == "normal" and "last resort" not in font.name.lower()
    }
    others = sorted(installed, key=lambda name: ("Sans" not in name, "Mono" in name, name))
    fonts, missing = [], {ord(letter) for letter in letters if unicodedata.category(letter) != "Cf"} | {ord("0")}
    for name in [*(name for name in _FONTS if name in installed), *others]:
        if found := missing & _letters_of(installed[name].fname):
            fonts.append(name)
            missing -= found
        if not missing:
            break
    if missing:
        warnings.warn(
            f"No font that matplotlib knows has the letters {''.join(map(chr, sorted(missing)[:5]))}, so PNG and PDF "
            "show boxes for them. Use the SVG, or install a font for them and delete matplotlib's font cache.",
            stacklevel=2,
        )
    # An SVG names its fonts, and may be opened where they are not installed.
    return [*fonts, "sans-serif"]


@cache
def _letters_of(file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(file).get_charmap())
    except (OSError, RuntimeError):  # matplotlib's list can name fonts that are gone
        return frozenset()
