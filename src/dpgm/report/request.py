"""What is asked of a page, whatever the model."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dpgm.errors import InputError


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

    def check_shapes(self, **expected: tuple[int, ...]) -> None:
        for name, shape in expected.items():
            if (values := getattr(self, name)) is not None and (found := np.shape(values)) != shape:
                raise InputError(f"The {name} have shape {found}, but these data and this model need {shape}.")
