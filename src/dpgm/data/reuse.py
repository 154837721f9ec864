"""Reading into a store that a later reading takes up, as long as the inputs and the settings are the same.

Inputs are known by their content. Sizes and times would miss an edit that keeps them.
"""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dpgm.data import folder, spool
from dpgm.data.corpus import Corpus
from dpgm.data.records import SourceOptions
from dpgm.data.sources.folders import folder_members
from dpgm.data.sources.formats import vocabulary_beside
from dpgm.data.sources.inputs import expanded
from dpgm.data.sources.job import Files, Job
from dpgm.data.text.options import TextOptions, files_named
from dpgm.errors import InputError


@dataclass
class Survey:
    """What was seen of some inputs: the `files`, a description of each input, and whether one changed `since`."""

    since: float = float("inf")
    files: Files = field(default_factory=Files)
    inputs: list[dict[str, Any]] = field(default_factory=list)
    has_changed: bool = False
    names: Any = field(default_factory=hashlib.sha256)

    def describe(self, path: Path, suffixes: Collection[str] | None = None) -> dict[str, Any]:
        """Describe a file, or a folder by its files. With `suffixes`, only those that end so are looked at."""
        if not path.is_dir():
            return dict(zip(("bytes", "sha256"), self._look_at(path), strict=True))
        digest, n_files, n_bytes = hashlib.sha256(b"["), 0, 0
        for name in sorted(folder_members(path, Job(SourceOptions()))):
            self.names.update(os.fsencode(name) + b"\0")
            if ((file := path / name).suffix in (suffixes or ()) or suffixes is None) and os.access(file, os.R_OK):
                size, sha256 = self._look_at(file)
                digest.update((", " * bool(n_files) + json.dumps([name, sha256])).encode())
                n_files, n_bytes = n_files + 1, n_bytes + size
        digest.update(b"]")
        kinds = {} if suffixes is None else {"suffixes": sorted(suffixes)}
        return {"files": n_files, "bytes": n_bytes, **kinds, "sha256": digest.hexdigest()}

    def _look_at(self, path: Path) -> tuple[int, str]:
        try:
            with path.open("rb") as file:
                sha256, status = hashlib.file_digest(file, "sha256").hexdigest(), os.fstat(file.fileno())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
        self.files.append(path)
        self.has_changed |= any(self.since <= moment <= time.time() for moment in (status.st_mtime, status.st_ctime))
        return status.st_size, sha256


class Kept(NamedTuple):
    """A corpus, the `folder` that holds it, whether that was there already, and the inputs if they are files."""

    corpus: Corpus
    folder: Path
    is_reused: bool
    survey: Survey | None


class Task(NamedTuple):
    """All that decides what a reading gives. `like` is a fitted model, or None."""

    inputs: Sequence[Any]
    source: SourceOptions
    words: TextOptions
    like: Any = None

    def read_into(self, store: Path, read: Callable[[], tuple[Corpus, Files]], others: Iterable[Path] = ()) -> Kept:
        """Take the corpus in `store` or in one of the `others` if it is this task's. Otherwise `read` and store it."""
        seen: dict[str, tuple[dict[str, Any], Survey] | None] = {}
        for place in filter(folder.is_stored, [store, *others]):
            # A damaged store is made again, and the reading says what is wrong with an input.
            with suppress(InputError, KeyError, TypeError):
                stored = folder.read_header(place)["origin"]
                if (key := str(stored["suffixes"])) not in seen:
                    seen[key] = self._origin(stored["suffixes"], Survey())
                if (found := seen[key]) and found[0] == stored:
                    if folder.is_large(place):
                        folder.verify(place)
                    return Kept(Corpus.load(place), place, True, found[1])
        folder.check_replaceable(store)
        start = time.time()
        with spool.spilling_to(store.absolute().parent):
            corpus, files = read()
            origin, survey = self._origin(files.suffixes, Survey(start)) or (None, None)
            corpus.save(store, origin=None if survey and survey.has_changed else origin)
        return Kept(Corpus.load(store) if folder.is_large(store) else corpus, store, False, survey)

    def _origin(self, suffixes: Collection[str], survey: Survey) -> tuple[dict[str, Any], Survey] | None:
        """Return None if something cannot be read twice, as a pipe or a table in memory."""
        named = [source for name in self.inputs for source in expanded(name)]
        lists = [*files_named(self.words), *([Path(path)] if (path := self.source.vocabulary_file) else [])]
        if not all(map(is_on_disk, [*named, *lists])):
            return None
        survey.inputs = [survey.describe(path, suffixes) for path in named]
        if len(named) == 1 and named[0].is_file() and (beside := vocabulary_beside(named[0])):
            lists.append(beside)
        task = {
            "version": sys.modules["dpgm"].__version__,
            # Ids, columns and warnings are made of these names.
            "names": [[str(path), path.resolve().name] for path in named]
            + [[Path.cwd().name, survey.names.hexdigest()]],
            "inputs": [*survey.inputs, *map(survey.describe, lists)],
            "options": [asdict(self.source), asdict(self.words)],
            "like": self.like
            and [list(self.like.vocabulary_), self.like.tokenizer_ and self.like.tokenizer_.to_json()],
        }
        digest = hashlib.sha256(json.dumps(task, default=_plain).encode()).hexdigest()
        return {"sha256": digest, "suffixes": sorted(suffixes)}, survey


def is_on_disk(source: Any) -> bool:
    """Standard input and pipes cannot be read again."""
    return isinstance(source, Path) and str(source) != "-" and (source.is_file() or source.is_dir())


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return list(value) if isinstance(value, Iterable) else str(value)
