"""Where the samples of any model go. Their `kind` is "images", "table" or "texts"."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpgm.cli import display
from dpgm.errors import InputError

if TYPE_CHECKING:
    from dpgm.cli.reading import Fit

_PICTURE = Path("samples.png")
_MOST_IN_A_PICTURE = 10_000


def checked_file(fit: Fit, kind: str, count: int, out: Path | None, *, overwrite: bool) -> Path | None:
    """Return the file for the samples, or None if they are to be printed. Refuse one that cannot take them."""
    from dpgm import results
    from dpgm.results import samples

    out = out or (_PICTURE if kind == "images" else None)
    if out is not None:
        results.check_suffix(out, *samples.SUFFIXES[kind])
        results.check_file(out, overwrite=overwrite, inputs=[fit.file])
        if out.suffix.lower() == ".png" and count > _MOST_IN_A_PICTURE:
            raise InputError(f"A picture takes at most {_MOST_IN_A_PICTURE:,} images. Give --out a .npy file.")
    return out


def deliver(kind: str, drawn: Any, out: Path | None, *, json: bool, names: Any = None) -> None:
    """Write the samples to `out`, or print them. `names` are those of a table's columns."""
    from dpgm import results
    from dpgm.results import samples

    if out is not None:
        samples.write_samples(kind, drawn, out, names)
        if json:
            display.print_json({"out": str(out), "samples": len(drawn)})
        else:
            print(f"Wrote {out}, with {display.counted(len(drawn), 'sample')}.")
    elif json:
        display.print_json(samples.sample_table(kind, drawn, names).to_dict("records"))
    elif kind == "texts":
        print(*map(display.printable, drawn), sep="\n")
    else:
        print(results.as_csv(samples.sample_table(kind, drawn, names).rename(columns=display.printable)), end="")
