"""A formula as people type it -> its terms. It is read by a fixed grammar, and nothing in it is ever evaluated."""

import re
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple, NoReturn

from dpgm.data.sources.job import listing
from dpgm.data.sources.table import name_key, tidy
from dpgm.errors import InputError

PARTS = ("year", "decade", "quarter", "month", "weekday")
# Each function, and its size where it takes one and none is given.
FUNCTIONS = {"C": 0, "log": 0, "log1p": 0, "sqrt": 0, "poly": 2, "bs": 5}
_OTHER_NAMES = {"factor": "C", "as.factor": "C", "s": "bs"}
_MOST_SIZE = {"poly": 10, "bs": 100}
_MOST_CHARACTERS, _MOST_DEPTH, _MOST_TERMS = 2000, 10, 64
_SIGNS = "+*:(),=~"
_QUOTED = r"`[^`]*`|\"[^\"]*\"|'[^']*'|“[^”]*”"


class Factor(NamedTuple):
    """`function(part(column), size)`, where the function and the part may be ""."""

    column: str
    part: str = ""
    function: str = ""
    size: int = 0

    @property
    def variable(self) -> str:
        return f"{self.part}({self.column})" if self.part else self.column


Term = tuple[Factor, ...]


def parse(formula: str, columns: Iterable[str]) -> list[Term]:
    """Return the terms beside the constant, lowest order first. An interaction brings its parts with it."""
    if not isinstance(formula, str) or len(formula) > _MOST_CHARACTERS:
        raise InputError(f"A formula is a text of at most {_MOST_CHARACTERS:,} characters, such as 'party + bs(year)'.")
    written = _Parser(tidy(formula), list(columns)).formula()
    parts = (part for term in written for size in range(1, len(term) + 1) for part in combinations(term, size))
    return sorted(_distinct(parts), key=len)


def find_column(wanted: str, columns: Iterable[str]) -> str:
    """Return the column of this name, in any case, and with spaces or underscores."""
    names = list(columns)
    found = [name for name in names if name == wanted] or [n for n in names if name_key(n) == name_key(wanted)]
    if len(found) == 1:
        return found[0]
    remedy = f"Its columns are: {listing(names, 30)}." if names else "Read a table with other columns beside the text."
    raise InputError(f"The corpus has {'more than one' if found else 'no'} column {wanted[:80]!r}. {remedy}")


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Factor], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > _MOST_TERMS:
            raise InputError(f"The formula has more than {_MOST_TERMS} terms. Leave out some interactions.")
    return list(found.values())


class _Parser:
    def __init__(self, text: str, columns: list[str]) -> None:
        self.text, self.columns = text, columns
        # A column's whole name is taken before any sign in it, so that `age (years)` needs no quotes.
        signs = re.escape(_SIGNS)
        odd = sorted((name for name in columns if re.search(f"[{signs}]", name)), key=len, reverse=True)
        whole = "".join(rf"{re.escape(name)}(?=\s*(?:[+*:),]|$))|" for name in odd)
        found = re.findall(rf"\s*({whole}(?:{_QUOTED})(?=\s*(?:[{signs}]|$))|[{signs}]|[^{signs}]+)", text)
        self.tokens = [token.strip() for token in found if token.strip()]

    def formula(self) -> list[Term]:
        if "~" in self.tokens:  # What is explained is always the topics' shares.
            del self.tokens[: self.tokens.index("~") + 1]
        terms = self.sum(0)
        if self.tokens:
            self.fail("+, * or :")
        return terms

    def sum(self, depth: int) -> list[Term]:
        terms = self.product(depth)
        while self.take("+"):
            terms = _distinct(terms + self.product(depth))
        return terms

    def product(self, depth: int) -> list[Term]:
        terms = self.atom(depth)
        while self.take("*") or self.take(":"):
            others = self.atom(depth)
            terms = _distinct(term + other for term in terms for other in others)
        return terms

    def atom(self, depth: int) -> list[Term]:
        if depth < _MOST_DEPTH and self.take("("):
            terms = self.sum(depth + 1)
            self.expect(")")
            return terms
        return [()] if self.take("1") else [(self.factor(),)]

    def factor(self) -> Factor:
        if self.tokens[1:2] != ["("] or self.tokens[0] in PARTS:
            return self.variable()
        name = self.name()
        if (function := _OTHER_NAMES.get(name, name)) not in FUNCTIONS:
            known = ", ".join([*FUNCTIONS, *PARTS])
            raise InputError(f"A formula has no function {name[:80]!r}. Use one of {known}, or add a column.")
        self.expect("(")
        factor = self.variable()._replace(function=function, size=FUNCTIONS[function])
        if factor.size and self.take(","):
            if self.take("df" if function == "bs" else "degree"):
                self.expect("=")
            if not (self.tokens and self.tokens[0].isdecimal() and 1 <= int(self.tokens[0]) <= _MOST_SIZE[function]):
                self.fail(f"a whole number from 1 to {_MOST_SIZE[function]}")
            factor = factor._replace(size=int(self.tokens.pop(0)))
        self.expect(")")
        return factor

    def variable(self) -> Factor:
        name = self.name()
        if name not in PARTS or not self.take("("):
            return Factor(self.column(name))
        column = self.column(self.name())
        self.expect(")")
        return Factor(column, part=name)

    def column(self, name: str) -> str:
        is_quoted = name not in self.columns and re.fullmatch(_QUOTED, name)
        return find_column(name[1:-1] if is_quoted else name, self.columns)

    def name(self) -> str:
        if not self.tokens or self.tokens[0] in list(_SIGNS):
            self.fail("a column")
        return self.tokens.pop(0)

    def take(self, token: str) -> bool:
        is_next = self.tokens[:1] == [token]
        del self.tokens[:is_next]
        return is_next

    def expect(self, token: str) -> None:
        if not self.take(token):
            self.fail(repr(token))

    def fail(self, expected: str) -> NoReturn:
        place = f"before {' '.join(self.tokens)[:40]!r}" if self.tokens else "at its end"
        raise InputError(
            f"The formula {self.text[:200]!r} needs {expected} {place}.\n"
            "Join columns with + or *, as in 'party + bs(year, 5)', and put an unusual name between backticks."
        )
