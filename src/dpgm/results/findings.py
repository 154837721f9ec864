"""Findings, such as effects and stability, kept in a folder of results with checksums of what they rest on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from dpgm import store
from dpgm.errors import InputError
from dpgm.report.findings import KINDS, kind_of
from dpgm.results import checksums
from dpgm.results.tables import starts_with_columns, write_table

VERSION = 1

_NAME = re.compile(r"[\w-]{1,100}")


class Finding(Protocol):
    """What was found out about a model or its corpus.

    One may also have a `name`, to stand beside others of its kind, and a method `recomputed(model, corpus)`, if that
    is cheap enough to be done unasked.
    """

    KIND: ClassVar[str]
    VERSION: ClassVar[int]
    RESTS_ON: ClassVar[tuple[str, ...]]  # "corpus", and perhaps "topics"

    def state(self) -> dict[str, Any]:
        """Arrays of numbers and JSON values."""

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self: ...

    def tables(self, model: Any) -> dict[str, pd.DataFrame]:
        """The tables to write, by name, with the topics' present names."""


@dataclass
class Review:
    """The findings that hold for a model and corpus, the files that go with the change, and what to tell the user."""

    basis: Any
    current: dict[str, Finding] = field(default_factory=dict)
    leaving: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def effects(self) -> list[dict[str, Any]]:
        """The keywords of the current effects, for the record."""
        return [finding.state()["settings"] for finding in self.current.values() if finding.KIND == "effects"]

    def write(self, model: Any, folder: Path, draft: Path) -> None:
        """Put the current findings and their tables in a draft for `folder`, but over no table of the user's."""
        for name, finding in self.current.items():
            tables, state = finding.tables(model), finding.state()
            for table, frame in tables.items():
                target = folder / f"{table}.csv"
                if target.exists() and target.name not in self.leaving:
                    self.notes.append(f"{target} is not from dpgm, and stays. Move it and run dpgm report for ours.")
                else:
                    write_table(frame, draft / target.name)
            header = {
                "finding": finding.KIND,
                "finding_version": finding.VERSION,
                "basis": {part: self.basis(part) for part in finding.RESTS_ON},
                "tables": {table: [str(column) for column in frame.columns[:2]] for table, frame in tables.items()},
                "state": {key: value for key, value in state.items() if not isinstance(value, np.ndarray)},
            }
            arrays = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}
            store.write(draft / _file(name), "finding", VERSION, header, arrays)


def review(
    folder: Path | None, model: Any, corpus: Any, new: Iterable[Finding] = (), *, recompute: bool = False
) -> Review:
    """Sort the findings in `folder` into those that still hold and those that do not, and add the `new` ones."""
    found = Review(cache(lambda part: checksums.of_topics(model) if part == "topics" else checksums.of_data(corpus)))
    added = {_name(finding): finding for finding in new}
    for path in _paths(folder) if folder else ():
        name = path.stem.removeprefix("finding-")
        found.leaving += _tables_of(path)
        if name in added:
            continue
        try:
            finding, basis = _read(path)
            changed = {part for part in finding.RESTS_ON if basis.get(part) != found.basis(part)}
            if not changed:
                with store.restoring(path):
                    finding.tables(model)  # Parts that disagree show here.
        except InputError as error:
            found.notes.append(f"{error} It is left out.")
            continue
        if not changed:
            found.current[name] = finding
        elif recompute and (fresh := _recomputed(finding, model, corpus, found.notes)):
            found.current[name] = fresh
        else:
            cause = "documents" if "corpus" in changed else "topics"
            found.notes.append(f"The {cause} have changed since dpgm {finding.KIND} ran. Run it again to see it here.")
            # While the documents are the same, undoing an edit makes it true again.
            found.leaving += [path.name] if recompute and "corpus" in changed else []
    found.notes = list(dict.fromkeys(found.notes))
    found.current = dict(sorted((found.current | added).items()))
    return found


def stored_findings(folder: store.StrPath, model: Any, corpus: Any) -> list[Any]:
    """Return the findings in a folder of results that hold for this model and corpus."""
    return list(review(Path(folder), model, corpus).current.values())


def files_in(folder: Path) -> list[str]:
    """Return the names of the stored findings and of their tables."""
    return [name for path in _paths(folder) for name in (path.name, *_tables_of(path))]


def _recomputed(finding: Any, model: Any, corpus: Any, notes: list[str]) -> Finding | None:
    if not hasattr(finding, "recomputed"):
        return None
    try:
        fresh: Finding = finding.recomputed(model, corpus)
    except InputError as error:
        notes.append(f"The results of dpgm {finding.KIND} could not be worked out again. {error}")
        return None
    notes.append(f"The results of dpgm {finding.KIND} have been worked out again.")
    return fresh


def _name(finding: Any) -> str:
    return str(getattr(finding, "name", kind_of(finding)))


def _file(name: str) -> str:
    return f"finding-{name}.dpgm"


def _paths(folder: Path) -> list[Path]:
    return sorted(folder.glob(_file("*")))


def _read(path: Path) -> tuple[Finding, dict[str, str]]:
    header, arrays = store.read(path, "finding", VERSION)
    with store.restoring(path):
        kind = resolve_name(KINDS[header["finding"]]) if header["finding"] in KINDS else None
        if kind is None or header["finding_version"] > kind.VERSION:
            raise InputError(f"{path} needs a newer dpgm.")
        return kind.from_state(header["state"] | arrays), dict(header["basis"])


def _tables_of(path: Path) -> list[str]:
    """Return the tables that were written with a finding, as far as they are still there."""
    try:
        tables = dict(store.read(path, "finding", VERSION)[0]["tables"])
        files = {f"{name}.csv": columns for name, columns in tables.items() if _NAME.fullmatch(name)}
        return [name for name, columns in files.items() if starts_with_columns(path.with_name(name), columns)]
    except (KeyError, TypeError, ValueError):
        return []
