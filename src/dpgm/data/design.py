"""A formula over a corpus's columns -> a design matrix, which can be stored as JSON and rebuilt for new rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.data.formula import FUNCTIONS, PARTS, Factor, Term, parse
from dpgm.data.variables import Wish, calendar_part, column_names, read_column, refuse_missing
from dpgm.errors import InputError

MOST_COLUMNS = 2000
_MOST_ROW_ENTRIES = 256
_SCALES: dict[str, Callable[[np.ndarray], np.ndarray]] = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}
_DEGREE = 3
_WIDEST = 1e100  # Squares of numbers and of their differences must stay within floats.

# The columns of a row's entries, and their values: both rows x entries.
Block = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Coding:
    """What a factor learned from the corpus: a group's `levels`, a spline's `knots`, or else a mean and a spread."""

    factor: Factor
    kind: str
    levels: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()

    @classmethod
    def of(cls, factor: Factor, values: pd.Series) -> Self:
        if values.nunique() < 2:
            raise InputError(
                f"{factor.variable} is the same in every document, so nothing can depend on it. "
                "Leave it out of the formula."
            )
        if isinstance(values.dtype, pd.CategoricalDtype):
            return cls(factor, "group", levels=tuple(values.cat.remove_unused_categories().cat.categories))
        kind, numbers = "date" if values.dtype.kind == "M" else "number", _scaled(factor, values)
        if kind == "date" and factor.function in _SCALES:
            raise InputError(f"{factor.function} needs numbers, but {factor.variable} holds dates. Use bs or poly.")
        if not (np.abs(numbers).max() < _WIDEST and np.ptp(numbers) > 1 / _WIDEST):
            raise InputError(f"The numbers in {factor.variable} are too large or too close to work with. Rescale them.")
        if factor.function != "bs":
            return cls(factor, kind, knots=(float(numbers.mean()), float(numbers.std())))
        places = np.linspace(0, 1, max(factor.size - _DEGREE, 0) + 2)
        return cls(factor, kind, knots=tuple(np.unique(np.quantile(numbers, places)).tolist()))

    @property
    def degree(self) -> int:
        return min(self.factor.size, _DEGREE) if self.factor.function == "bs" else max(self.factor.size, 1)

    @property
    def width(self) -> int:
        return len(self.levels) or self.degree + (len(self.knots) - 1) * (self.factor.function == "bs")

    @property
    def n_entries(self) -> int:
        return 1 if self.levels else self.degree + (self.factor.function == "bs")

    def block(self, values: pd.Series) -> Block:
        if self.levels:
            codes = values.astype("category").cat.set_categories(self.levels).cat.codes.to_numpy(np.int64)
            return codes[:, None], np.ones((len(codes), 1))
        numbers = _scaled(self.factor, values)
        if self.factor.function != "bs":
            powers = ((numbers - self.knots[0]) / self.knots[1])[:, None] ** np.arange(1, self.degree + 1)
            return np.broadcast_to(np.arange(self.degree), powers.shape), powers
        from scipy.interpolate import BSpline

        knots = np.pad(self.knots, self.degree, mode="edge")
        basis = BSpline.design_matrix(np.clip(numbers, knots[0], knots[-1]), knots, self.degree)
        return basis.indices.reshape(len(numbers), -1), basis.data.reshape(len(numbers), -1)


@dataclass(frozen=True)
class Design:
    """A formula, and what it learned from a corpus.

    The matrix's first column is 1. Every group and every B-spline has a column, so that none is a reference, and the
    columns are redundant: solve with a ridge or a pseudo-inverse. Other numbers are standardised.
    """

    formula: str
    codings: tuple[Coding, ...]
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, formula: str, corpus: Corpus, *, allow_missing: bool = False, remedy: str = "") -> Self:
        """Learn groups and knots from the documents that have words. A text in passages counts once."""
        terms = parse(formula, column_names(corpus))
        wishes: dict[Factor, Wish] = {factor: _wish(factor) for term in terms for factor in term}
        table = _read(corpus, wishes)
        for factor in () if allow_missing else wishes:
            refuse_missing(corpus, factor.column, table[factor.variable].isna().to_numpy(), remedy)
        rows = np.flatnonzero(table.notna().all(axis=1) & (np.diff(corpus.counts.indptr) > 0))
        if not len(rows):
            raise InputError(f"No document has both words and a value in every column of {formula!r}.")
        table = table.iloc[rows]
        if corpus.parents is not None:
            with_parents = table.set_axis(range(table.shape[1]), axis=1).assign(parent=corpus.parents[rows])
            table = table[~with_parents.duplicated()]
        codings = tuple(Coding.of(factor, table[factor.variable]) for factor in wishes)
        return cls(formula, codings, tuple(terms))._checked()

    @property
    def variables(self) -> dict[str, Coding]:
        """A coding of each column, or calendar part of one, that the formula uses."""
        return {coding.factor.variable: coding for coding in self.codings}

    @property
    def widths(self) -> list[int]:
        """The number of columns of each term. They follow the constant, in order."""
        return [prod(coding.width for coding in self._codings_of(term)) for term in self.terms]

    @property
    def n_columns(self) -> int:
        return 1 + sum(self.widths)

    def table(self, corpus: Corpus) -> pd.DataFrame:
        """Return each row's `variables`. A value is missing if it cannot be read, or is a group that was not seen."""
        wishes = {coding.factor: _wish(coding.factor, coding.kind) for coding in self.codings}
        table = _read(corpus, wishes)
        for name, coding in self.variables.items():
            if coding.levels:
                table[name] = table[name].cat.set_categories(coding.levels)
            elif table[name].notna().any() and (table[name].dtype.kind == "M") != (coding.kind == "date"):
                raise InputError(f"The column {name} must hold {coding.kind}s, as it did for the formula at first.")
        return table

    def cells(self, corpus: Corpus) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the distinct rows of `table` that lack nothing, and each document's place among them, or -1."""
        table = self.table(corpus)
        rows, index = np.flatnonzero(table.notna().all(axis=1)), np.full(len(table), -1)
        index[rows] = table.iloc[rows].groupby(list(table), observed=True).ngroup() if list(table) else 0
        firsts = rows[np.unique(index[rows], return_index=True)[1]]
        return table.iloc[firsts].reset_index(drop=True), index

    def matrix(self, table: pd.DataFrame) -> csr_array:
        """Return rows x `n_columns`, for rows of `table` that lack nothing. Splines are flat beyond their ends."""
        n_rows = len(table)
        if not n_rows:
            return csr_array((0, self.n_columns))
        blocks = {coding: coding.block(table[coding.factor.variable]) for coding in self.codings}
        parts = [_product(self._codings_of(term), blocks, n_rows) for term in ((), *self.terms)]
        starts = np.cumsum([0, 1, *self.widths])
        columns = np.hstack([start + part[0] for start, part in zip(starts, parts, strict=False)])
        values = np.hstack([part[1] for part in parts])
        pointers = np.arange(n_rows + 1) * values.shape[1]
        return csr_array((values.ravel(), columns.ravel(), pointers), (n_rows, self.n_columns))

    def means(self, table: pd.DataFrame, weights: np.ndarray, settings: pd.DataFrame) -> np.ndarray:
        """For each row of `settings`, return the weighted mean row of the matrix if all of `table` had those values."""
        is_set = {coding: coding.factor.variable in settings for coding in self.codings}
        blocks = {
            coding: coding.block((settings if is_set[coding] else table)[coding.factor.variable]) for coding in is_set
        }
        n_rows, shares, parts = len(settings), weights[:, None] / weights.sum(), []
        for codings in map(self._codings_of, ((), *self.terms)):
            free_shape = [1 if is_set[coding] else coding.width for coding in codings]
            columns, values = _product([coding for coding in codings if not is_set[coding]], blocks, len(table))
            free = np.bincount(columns.ravel(), (shares * values).ravel(), prod(free_shape))
            set_shape = [coding.width if is_set[coding] else 1 for coding in codings]
            fixed = np.zeros((n_rows, prod(set_shape)))
            np.put_along_axis(
                fixed, *_product([coding for coding in codings if is_set[coding]], blocks, n_rows), axis=1
            )
            parts.append((fixed.reshape(n_rows, *set_shape) * free.reshape(free_shape)).reshape(n_rows, -1))
        return np.hstack(parts)

    def to_json(self) -> dict[str, Any]:
        factors = [coding.factor for coding in self.codings]
        return {
            "formula": self.formula,
            "factors": [
                coding.factor._asdict() | {"kind": coding.kind, "levels": [*coding.levels], "knots": [*coding.knots]}
                for coding in self.codings
            ],
            "terms": [[factors.index(factor) for factor in term] for term in self.terms],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Take back `to_json`, without reading the formula again. Raise ValueError if it is not a design."""
        codings = []
        for entry in stored["factors"]:
            factor = Factor(str(entry["column"]), entry["part"], entry["function"], int(entry["size"]))
            coding = Coding(factor, entry["kind"], tuple(map(str, entry["levels"])), tuple(map(float, entry["knots"])))
            is_known = factor.part in ("", *PARTS) and factor.function in ("", *FUNCTIONS) and factor.size >= 0
            is_whole = coding.levels if coding.kind == "group" else coding.knots[1:] and np.isfinite(coding.knots).all()
            if not (is_known and is_whole and coding.kind in ("group", "number", "date")):
                raise ValueError("A factor of the formula is not understood.")
            codings.append(coding)
        terms = tuple(tuple(codings[number].factor for number in term) for term in stored["terms"])
        return cls(str(stored["formula"]), tuple(codings), terms)._checked()

    def _codings_of(self, term: Term) -> list[Coding]:
        return [coding for coding in self.codings if coding.factor in term]

    def _checked(self) -> Self:
        n_entries = sum(prod(coding.n_entries for coding in self._codings_of(term)) for term in self.terms)
        if self.n_columns > MOST_COLUMNS:
            widest = max(self.codings, key=lambda coding: coding.width)
            raise InputError(
                f"The formula needs {self.n_columns:,} columns, and the limit is {MOST_COLUMNS:,}.\n"
                f"Leave out an interaction, or {widest.factor.variable}, which takes {widest.width:,} on its own."
            )
        if n_entries > _MOST_ROW_ENTRIES:
            raise InputError("The formula multiplies too many curves with each other. Leave out an interaction.")
        return self


def _product(codings: list[Coding], blocks: Mapping[Coding, Block], n_rows: int) -> Block:
    """Multiply the factors of a term, row by row."""
    columns, values = np.zeros((n_rows, 1), np.int64), np.ones((n_rows, 1))
    for coding in codings:
        own_columns, own_values = blocks[coding]
        columns = (coding.width * columns[:, :, None] + own_columns[:, None]).reshape(n_rows, -1)
        values = (values[:, :, None] * own_values[:, None]).reshape(n_rows, -1)
    return columns, values


def _wish(factor: Factor, kind: str | None = None) -> Wish:
    """How to read a factor's column. Once a `kind` is settled, new rows are read as that."""
    if factor.part or factor.function not in ("", "C"):
        return "quantity"
    return "label" if factor.function else "any" if kind is None else "group" if kind == "group" else "quantity"


def _read(corpus: Corpus, wishes: Mapping[Factor, Wish]) -> pd.DataFrame:
    table = pd.DataFrame(index=pd.RangeIndex(len(corpus)))
    for factor, wish in wishes.items():
        values, name = read_column(corpus, factor.column, wish), factor.variable
        if factor.part:
            values = calendar_part(values, factor.part, factor.column)
        if factor.function == "C" and values.dtype.kind == "f":
            values = values.astype("category").cat.rename_categories("{:.0f}".format)
        is_group = values.dtype == "category"
        if (name in table and is_group != (table[name].dtype == "category")) or (
            is_group and factor.function not in ("", "C")
        ):
            raise InputError(f"The formula uses {name} both as groups and as a number. Keep to one of them.")
        if factor.function in _SCALES:
            values = values.where(np.isfinite(_scaled(factor, values)))
        table[name] = values.where(table[name].notna()) if name in table else values
    return table


def _scaled(factor: Factor, values: pd.Series) -> np.ndarray:
    """Numbers on the factor's scale. Dates are seconds since 1970."""
    if values.dtype.kind == "M":
        return values.to_numpy("datetime64[s]").astype(np.int64).astype(float)
    with np.errstate(all="ignore"):
        return _SCALES.get(factor.function, np.asarray)(values.to_numpy(float))
