"""Naming several topics after one flag, by their numbers or names."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Parameter, Token


def _groups(_: Any, tokens: Sequence[Token]) -> list[list[str]]:
    """Keep the topics that follow one flag together. Numbers may be joined by commas."""
    groups: list[list[str]] = []
    for token in tokens:
        groups += [[]] if token.index == 0 else []
        groups[-1] += re.findall(r"\d+", token.value) if re.fullmatch(r"[\d,\s]+", token.value) else [token.value]
    return groups


Topics = Annotated[list[str] | None, Parameter(converter=_groups, consume_multiple=1)]


def flattened(groups: Any) -> list[str] | None:
    return None if groups is None else [topic for group in groups for topic in group]
