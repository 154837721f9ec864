"""What is asked of a page, whatever the model."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Request(NamedTuple):
    """The keywords of `write_report`. `told` is its account and warnings, and `record` its record, fit for a page."""

    title: str | None
    excerpts: bool
    told: dict[str, Any]
    record: list[dict[str, Any]] | None
    findings: Iterable[Any]
    proportions: Any
    labels: Any
    latents: Any
    scores: Mapping[str, float] | None
