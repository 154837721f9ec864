"""Putting several new files in place together, and never over the user's own."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from dpgm.errors import InputError


def check(targets: Sequence[Path], *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse `targets`, which share a folder, if they cannot be written or would replace what must stay."""
    folder = targets[0].parent
    with _explaining(folder):
        taken = [target for target in targets if os.path.lexists(target)]
        for source in inputs if taken else ():
            places = [place for place in (source, *source.resolve().parents) if place.exists()]
            for target in filter(Path.exists, taken):
                if any(map(target.samefile, places)):
                    raise InputError(f"Writing {target} would replace the input {source}. Choose another --out.")
        if taken and not overwrite:
            raise InputError(f"{taken[0]} exists already. Choose another --out, or add --overwrite to replace it.")
        for target in taken:
            if target.suffix and target.is_dir():
                raise InputError(f"{target} is a folder, where a file must go. Choose another --out.")
        nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {folder}: {nearest} is not a folder. Choose another --out.")
        tempfile.TemporaryFile(dir=nearest).close()


def check_file(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    check([path], overwrite=overwrite, inputs=inputs)


def check_suffix(path: Path, *suffixes: str) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--out must name a {' or '.join(suffixes)} file, not {path}.")


@contextmanager
def staged(folder: Path, *, overwrite: bool, stale: Sequence[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose contents move into `folder` if the block succeeds: all of them, or none.

    The `stale` names leave the folder in the same move.
    """
    is_new = not folder.exists()
    with _explaining(folder):
        folder.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".dpgm-draft-", dir=folder))
        try:
            yield draft
            names = sorted(path.name for path in draft.iterdir())
            # Another run may have finished here in the meantime.
            check([folder / name for name in names], overwrite=overwrite)
            _swap(draft, folder, names, stale)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


def _swap(draft: Path, folder: Path, names: Sequence[str], stale: Sequence[str]) -> None:
    earlier = Path(tempfile.mkdtemp(prefix=".dpgm-earlier-", dir=folder))
    moves = [(folder / name, earlier / name) for name in (*names, *stale) if os.path.lexists(folder / name)]
    moves += [(draft / name, folder / name) for name in names]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
        earlier.rmdir()
        raise
    shutil.rmtree(earlier, ignore_errors=True)


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}. Choose another --out.") from error
