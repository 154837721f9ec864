"""Putting several new files in place together, one run at a time, and never over the user's own.

A draft holds `new/`, and in `leaving/` an empty file for each name that is to go. Once it is whole it gets `earlier/`,
into which the old files move before the new ones take their places. So the next run can tell a killed run's draft that
must be finished from one that must be deleted.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dpgm.data.folder import is_stored
from dpgm.errors import InputError
from dpgm.models.loading import MODEL_FILE

_LOCK_FILE, _DRAFT = ".dpgm-lock", ".dpgm-draft-"
# What `store.replacing` calls a file until it is whole.
_HALF_WRITTEN = re.compile(r"\.[0-9a-f]{8}\.(.+\.dpgm|report\.html)")
_HALF_STORED = re.compile(r"\.[0-9a-f]{8}\.\.dpgm-corpus(-2)?")
# One without its header was half deleted: Windows cannot delete a file that is mapped.
_CORPUS = re.compile(r"\.dpgm-corpus(-2)?")


def check(targets: Sequence[Path], *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse `targets`, which share a folder, if they cannot be written or would replace what must stay."""
    folder = targets[0].parent
    with _explaining(folder):
        taken = [target for target in targets if os.path.lexists(target)]
        _check_inputs(taken, inputs)
        if taken and not overwrite:
            raise InputError(f"{taken[0]} exists already. Choose another --out, or add --overwrite to replace it.")
        for target in taken:
            if target.suffix and target.is_dir():
                raise InputError(f"{target} is a folder, where a file must go. Choose another --out.")
        tempfile.TemporaryFile(dir=_nearest(folder)).close()


def _check_inputs(targets: Sequence[Path], inputs: Iterable[Path]) -> None:
    """No target may be an input, or a folder that holds one. There may be millions of inputs."""
    known = {identity: target for target in targets if (identity := _identity(target))}

    @cache
    def holder(folder: Path) -> Path | None:
        whole = folder.resolve()
        return next(filter(None, (known.get(_identity(place)) for place in (whole, *whole.parents))), None)

    for source in inputs if known else ():
        if target := known.get(_identity(source)) or holder(
            (source.resolve() if source.is_symlink() else source).parent
        ):
            raise InputError(f"Writing {target} would replace the input {source}. Choose another --out.")


def _identity(path: Path) -> Any:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def check_file(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    check([path], overwrite=overwrite, inputs=inputs)


def check_suffix(path: Path, *suffixes: str) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--out must name a {' or '.join(suffixes)} file, not {path}.")


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keep other runs from writing to `folder`, and tidy up after any that was killed there. Calls may nest.

    The lock is the operating system's, so it dies with its process. A folder that was made for it, and is still empty
    at the end, is removed.
    """
    with _explaining(folder):
        _nearest(folder)
        made = [place for place in (folder, *folder.parents) if not os.path.lexists(place)]
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.resolve() / _LOCK_FILE, timeout=0, is_singleton=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    is_outermost = lock.lock_counter == 1
    try:
        if is_outermost:
            with _explaining(folder):
                _tidy(folder)
        yield
    finally:
        if is_outermost:
            # Windows refuses, and deletes the file on release. Elsewhere, filelock sees that its file has gone.
            with suppress(OSError):
                (folder / _LOCK_FILE).unlink()
        lock.release()
        with suppress(OSError):
            for place in made:
                place.rmdir()


def recover(folder: Path) -> None:
    """Finish the work of a run that was killed while it put its results in place."""
    if any(folder.glob(f"{_DRAFT}*/earlier")):
        with held(folder):
            pass


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder that goes at the end, or else at the start of the next run."""
    with held(folder):
        with _explaining(folder):
            draft = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=folder))
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def staged(folder: Path, *, leaving: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose contents move into `folder` if the block succeeds: all of them, or none.

    The names that are in `leaving` by then go from the folder in the same move.
    """
    with held(folder), _explaining(folder):
        draft = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=folder))
        try:
            for part in ("new", "leaving"):
                (draft / part).mkdir()
            yield draft / "new"
            for name in set(leaving) - set(_names(draft / "new")):
                (draft / "leaving" / name).touch()
            (draft / "earlier").mkdir()
            _swap(draft, folder)
        finally:
            # A swap that could be neither made nor undone is left for the next run.
            if not (_names(draft / "earlier") and _names(draft / "new")):
                shutil.rmtree(draft, ignore_errors=True)


def _swap(draft: Path, folder: Path) -> None:
    # The model goes first and comes last, so that a folder with a model is never a mix of two fits.
    new = sorted(_names(draft / "new"), key=MODEL_FILE.__eq__)
    old = [name for name in (*reversed(new), *_names(draft / "leaving")) if os.path.lexists(folder / name)]
    moves = [(folder / name, draft / "earlier" / name) for name in old]
    moves += [(draft / "new" / name, folder / name) for name in new]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
        with suppress(OSError):
            (draft / "earlier").rmdir()
        raise


def _tidy(folder: Path) -> None:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(_DRAFT) and path.is_dir() and not path.is_symlink():
            if (path / "earlier").is_dir() and _names(path / "new"):
                _swap(path, folder)
            shutil.rmtree(path, ignore_errors=True)
        elif _HALF_WRITTEN.fullmatch(path.name) and path.is_file():
            path.unlink()
        elif _HALF_STORED.fullmatch(path.name) or (_CORPUS.fullmatch(path.name) and not is_stored(path)):
            shutil.rmtree(path, ignore_errors=True)


def _names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else []


def _nearest(folder: Path) -> Path:
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}: {nearest} is not a folder. Choose another --out.")
    return nearest


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    """Name the user's folder in a failure to write, and not a draft in it."""
    try:
        yield
    except (OSError, InputError) as error:
        cause = error.__cause__ if isinstance(error, InputError) and _DRAFT in str(error) else error
        if not isinstance(cause, OSError):
            raise
        raise InputError(f"Cannot write to {folder}: {cause.strerror or cause}. Nothing was replaced.") from cause
