"""The table that a command writes where --out says."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path


def guard_table(out: Path | None, overwrite: bool, *protected: Path) -> Callable[[Iterable[Path]], None]:
    """Refuse an `out` that cannot take a table. Return the check against inputs, for when those are known."""
    from dpgm import results

    def check(inputs: Iterable[Path]) -> None:
        if out is not None:
            results.check_suffix(out, *results.TABLE_SUFFIXES)
            results.check_file(out, overwrite=overwrite, inputs=chain(protected, inputs))

    check([])
    return check
