"""The state that one reading shares among its formats."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dpgm.data.records import SourceOptions
from dpgm.data.sources.limits import Expansion


@dataclass
class Job:
    options: SourceOptions
    wants_numbers: bool = False
    earlier: Mapping[str, Any] = field(default_factory=dict)  # the columns that a fit chose, by their roles
    files: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    guessed_encodings: dict[str, list[str]] = field(default_factory=dict)  # encoding -> file names
    expansion: Expansion = field(default_factory=Expansion)

    def all_warnings(self) -> list[str]:
        guesses = [
            f"{listing(names, 3)}: read as {encoding}. If letters look wrong, give --encoding."
            for encoding, names in self.guessed_encodings.items()
        ]
        return self.warnings + guesses


def as_list(option: Any) -> list[str]:
    """Turn an option that takes no, one or several names into a list."""
    if option is None:
        return []
    return [str(name) for name in option] if isinstance(option, list | tuple) else [str(option)]


def listing(items: Iterable[object], most: int = 5) -> str:
    """Name the first few items in a message, each cut to a readable length."""
    names = [" ".join(str(item)[:200].split()) for item in items]
    shown = ", ".join(name if len(name) <= 80 else name[:77] + "..." for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
