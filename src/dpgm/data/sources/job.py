"""The state that one reading shares among its formats."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from dpgm.data.records import SourceOptions
from dpgm.data.sources.limits import Expansion


class Files:
    """The paths of the files that were read. There may be millions, so they are held as one run of bytes."""

    def __init__(self) -> None:
        self._names, self._count = bytearray(), 0
        self.suffixes: set[str] = set()

    def append(self, path: Path) -> None:
        self._names += os.fsencode(path) + b"\0"
        self._count += 1
        self.suffixes.add(path.suffix)

    def extend(self, paths: Iterable[Path]) -> None:
        if isinstance(paths, Files):
            self._names += paths._names
            self._count += paths._count
            self.suffixes |= paths.suffixes
        else:
            for path in paths:
                self.append(path)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Path]:
        start = 0
        for _ in range(self._count):
            end = self._names.index(0, start)
            yield Path(os.fsdecode(bytes(self._names[start:end])))
            start = end + 1


@dataclass
class Job:
    options: SourceOptions
    wants_numbers: bool = False
    earlier: Mapping[str, Any] = field(default_factory=dict)  # the columns that a fit chose, by their roles
    files: Files = field(default_factory=Files)
    warnings: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=dict)  # a remark -> the files of which it is true
    expansion: Expansion = field(default_factory=Expansion)

    def note(self, name: str, remark: str) -> None:
        """Warn of something in a file, and only once for all the files that share it."""
        self.remarks.setdefault(remark, []).append(name)

    def all_warnings(self) -> list[str]:
        return self.warnings + [f"{listing(names, 3)}: {remark}" for remark, names in self.remarks.items()]


def as_list(option: Any) -> list[str]:
    """Turn an option that takes no, one or several names into a list."""
    if option is None:
        return []
    return [str(name) for name in option] if isinstance(option, list | tuple) else [str(option)]


def listing(items: Iterable[object], most: int = 5) -> str:
    """Name the first few items in a message, each cut to a readable length."""
    rest = iter(items)
    names = [" ".join(str(item)[:200].split()) for item in islice(rest, most)]
    shown = ", ".join(name if len(name) <= 80 else name[:77] + "..." for name in names)
    return f"{shown} and {n_more:,} more" if (n_more := sum(1 for _ in rest)) else shown
