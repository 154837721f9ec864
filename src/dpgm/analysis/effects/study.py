"""The documents that a formula is fitted to: the cell, the weight and the cluster of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dpgm.analysis.effects.authors import find_authors
from dpgm.analysis.effects.summary import label
from dpgm.data.corpus import Corpus
from dpgm.data.design import Design
from dpgm.data.formula import find_column
from dpgm.data.periods import as_times
from dpgm.data.sources.job import listing
from dpgm.data.variables import Wish, level_of, read_cells, read_column, refuse_missing
from dpgm.em import sampling
from dpgm.errors import InputError

_REMEDY = "Fill them in, or leave those documents out with --drop-missing."
_GRID, _FEW_VALUES = 41, 12
# A spline may be asked about values this far beyond the documents', as a share of their range.
_MARGIN = 0.05
# A sample of a large corpus keeps about so many documents of every group, or all that it has.
_LEAST_IN_GROUP = 100


@dataclass(frozen=True, eq=False)
class Study:
    """`table` has the distinct values of the variables. The arrays have an entry for each of the corpus's `rows`.

    A text that was split into passages is one document: its weight is shared among them, and they are in one cluster.
    `authors` is the column of the clusters, if none was given and one was found.
    """

    design: Design
    table: pd.DataFrame
    rows: np.ndarray
    cells: np.ndarray
    records: np.ndarray
    clusters: np.ndarray
    weights: np.ndarray
    n_left_out: int
    authors: str | None
    n_sampled_from: int | None = None

    @classmethod
    def of(cls, corpus: Corpus, formula: str, cluster: Any, weights: Any, drop_missing: bool) -> Self:
        lengths = corpus.weighed(np.ones(corpus.shape[1]))
        records = np.arange(len(corpus)) if corpus.parents is None else corpus.parents
        is_used, clusters, given = lengths > 0, records, np.ones(len(corpus))
        if not is_used.any():
            raise InputError("No document has a word that the model knows. Give the corpus that it was fitted to.")
        if is_named := not (cluster is None or cluster is False):
            clusters = _per_row(corpus, cluster, "cluster", "label", drop_missing).cat.codes.to_numpy()
            is_used &= clusters >= 0
        if weights is not None:
            given = _per_row(corpus, weights, "weights", "quantity", drop_missing).to_numpy()
            if given.dtype.kind != "f" or (given[is_used] < 0).any() or not (given[is_used] > 0).any():
                raise InputError("Weights must be numbers, none below 0 and some above. Check --weights.")
            is_used &= given > 0
            given = given / given[is_used].mean() if is_used.any() else given

        design = Design.of(formula, corpus, allow_missing=drop_missing, remedy=_REMEDY)
        table, cells = design.cells(corpus)
        rows, authors = np.flatnonzero(is_used & (cells >= 0)), None
        if cluster is None and (found := find_authors(corpus, design, table, np.where(is_used, cells, -1))):
            authors, clusters = found
        if not len(rows) or not np.ptp(clusters[rows]):
            unit = "clusters" if is_named else "documents with words"
            raise InputError(f"Intervals need at least two {unit}, and there are fewer.")
        kept, cells = np.unique(cells[rows], return_inverse=True)
        shares = lengths[rows] / np.bincount(records[rows], lengths[rows])[records[rows]]
        n_left_out = _n_distinct(records[lengths > 0]) - _n_distinct(records[rows])
        table = table.iloc[kept].reset_index(drop=True)
        return cls(design, table, rows, cells, records[rows], clusters[rows], given[rows] * shares, n_left_out, authors)

    def sampled(self, corpus: Corpus, n_topics: int) -> tuple[Corpus, Self]:
        """Return both as they are, or a random part if the scores of all are too many. Small groups are kept whole."""
        share = sampling.MOST_CELLS / max(len(corpus) * n_topics, corpus.counts.nnz, 1)
        if share >= 1:
            return corpus, self
        chances, firsts = np.full(len(self.rows), share), np.unique(self.records, return_index=True)[1]
        for _, values in self.table.select_dtypes("category").items():
            groups = values.cat.codes.to_numpy()[self.cells]
            chances = np.maximum(chances, np.minimum(1, _LEAST_IN_GROUP / np.bincount(groups[firsts])[groups]))
        is_kept = np.random.default_rng(0).random(self.records.max() + 1)[self.records] < chances
        kept, cells = np.unique(self.cells[is_kept], return_inverse=True)
        return corpus[self.rows[is_kept]], replace(
            self,
            table=self.table.iloc[kept].reset_index(drop=True),
            rows=np.arange(len(cells)),
            cells=cells,
            records=self.records[is_kept],
            clusters=self.clusters[is_kept],
            weights=(self.weights * share / chances)[is_kept],
            n_sampled_from=corpus.n_records,
        )

    @property
    def n_documents(self) -> int:
        return _n_distinct(self.records)

    def variable(self, wanted: Any) -> str:
        """Return the variable that a user means. A column stands for the one calendar part of it in the formula."""
        variables = self.design.variables
        parts = [name for name, coding in variables.items() if coding.factor.column == wanted]
        try:
            return parts[0] if len(parts) == 1 else find_column(str(wanted).strip("`"), variables)
        except InputError:
            known = f"Its variables are: {listing(variables, 30)}." if variables else "It has none."
            raise InputError(f"The formula has no variable {str(wanted)[:80]!r}. {known}") from None

    def value(self, name: str, given: Any) -> Any:
        """Return a value of a variable as `table` has it."""
        coding, column = self.design.variables[name], self.table[name]
        if coding.levels:
            return level_of(given, coding.levels, name)
        if coding.kind == "date":
            value = as_times([given])[0]
            value = np.datetime64(f"{value:04.0f}", "s") if value.dtype.kind == "f" and 0 < value < 1e4 else value
        else:
            value = read_cells(pd.Series([given]), name, "quantity").to_numpy()[0]
        if pd.isna(value) or value.dtype.kind != column.dtype.kind:
            raise InputError(
                f"{name} holds {coding.kind}s, such as {label(column.iloc[0])}, so it cannot be {given!r}."
            )
        codings = [other for other in self.design.codings if other.factor.variable == name]
        low, high = column.min(), column.max()
        is_near = low - _MARGIN * (high - low) <= value <= high + _MARGIN * (high - low)
        is_defined = all(np.isfinite(other.block(pd.Series([value]))[1]).all() for other in codings)
        if not is_defined or (not is_near and any(other.factor.function == "bs" for other in codings)):
            raise InputError(f"The documents' {name} runs from {label(low)} to {label(high)}. Give such a value.")
        return value

    def settings(self, given: Mapping[str, Any] | None) -> dict[str, Any]:
        named = {self.variable(name): value for name, value in (given or {}).items()}
        return {name: self.value(name, value) for name, value in named.items()}

    def grid(self, name: str) -> list[Any]:
        """The groups, the values of a number that has few, or else even steps through its range."""
        values = self.table[name].drop_duplicates().sort_values()
        if values.dtype == "category" or len(values) <= _FEW_VALUES:
            return list(values.to_numpy())
        ends = values.to_numpy()[[0, -1]]
        if values.dtype.kind == "M":
            unit = "D" if (values == values.dt.normalize()).all() else "s"
            first, last = ends.astype(f"datetime64[{unit}]").astype(np.int64)
            ticks = np.linspace(first, last, _GRID).round()
            return list(np.unique(ticks).astype(np.int64).astype(f"datetime64[{unit}]").astype("datetime64[s]"))
        steps = np.linspace(ends[0], ends[1], _GRID)
        return list(steps if (values % 1).any() else np.unique(steps.round()))

    def high_and_low(self, name: str) -> tuple[Any, Any]:
        """The ninth and the first decile of a number, or its extremes if those are the same."""
        values = self.table[name].to_numpy()
        order = np.argsort(values)
        totals = np.bincount(self.cells, self.weights)[order].cumsum()
        high, low = values[order[np.searchsorted(totals, np.array([0.9, 0.1]) * totals[-1])]]
        return (values.max(), values.min()) if high == low else (high, low)

    def count_documents(self, name: str) -> dict[str, int]:
        """The number of documents in each group."""
        groups = pd.Series(self.records).groupby(self.table[name].array[self.cells], observed=True)
        return {str(group): int(count) for group, count in groups.nunique().items()}


def _n_distinct(numbers: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(numbers)))


def _per_row(corpus: Corpus, given: Any, option: str, wish: Wish, drop_missing: bool) -> pd.Series:
    """Read a column by its name, or values for each row or each input record."""
    if isinstance(given, str):
        values = read_column(corpus, given, wish)
        if not drop_missing:
            refuse_missing(corpus, given, values.isna().to_numpy(), _REMEDY)
        return values
    n_records = corpus.n_records
    if np.ndim(given) != 1 or len(given) not in (len(corpus), n_records):
        raise InputError(
            f"`{option}` must be a column's name, or have a value for each of the {n_records:,} documents."
        )
    values = read_cells(pd.Series(given).reset_index(drop=True), f"`{option}`", wish)
    if len(lacking := np.flatnonzero(values.isna())) and not drop_missing:
        raise InputError(f"`{option}` has no value in rows {listing(lacking + 1)}, counting from 1.\n{_REMEDY}")
    return values if len(values) == len(corpus) else values.take(corpus.parents).reset_index(drop=True)
