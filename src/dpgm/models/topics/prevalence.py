"""What a fit with a `prevalence` formula keeps: how a document's columns tilt its prior."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.data.design import Design
from dpgm.data.variables import column_names
from dpgm.models.topics.posteriors import checked


class Prevalence(NamedTuple):
    """`slopes` has a row for each column of the design matrix, and a column for each fitted topic."""

    design: Design
    slopes: np.ndarray

    def tilts(self, corpus: Corpus) -> np.ndarray | None:
        """Documents x topics, or None without the formula's columns. A document that lacks a value gets zeros."""
        present = {name.casefold() for name in column_names(corpus)}
        needed = dict.fromkeys(coding.factor.column for coding in self.design.codings)
        if absent := [name for name in needed if name.casefold() not in present]:
            if len(absent) < len(needed):
                warnings.warn(f"The documents have no column {absent[0]}, so prevalence is not used.", stacklevel=4)
            return None
        cells, index = self.design.cells(corpus)
        return np.vstack([self.design.matrix(cells) @ self.slopes, np.zeros(self.slopes.shape[1])])[index]

    def state(self) -> dict[str, Any]:
        return {"prevalence.design": self.design.to_json(), "prevalence.slopes": self.slopes}

    @classmethod
    def restore(cls, state: Mapping[str, Any], n_topics: int) -> Self:
        design = Design.from_json(state["prevalence.design"])
        return cls(design, checked(state["prevalence.slopes"], design.n_columns, n_topics))
