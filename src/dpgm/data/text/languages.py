"""Which languages a corpus and each of its documents are in, told by their function words."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.text.stream import Stream
from dpgm.errors import InputError

# A document's languages, and the languages that drop a term, are bit sets. The top bit stands for "any".
_ANY = 1 << 63
_AFTER_LATIN = "\u0370"


@dataclass(frozen=True)
class Language:
    """A language's function words. Its `markers` are common ones that are content words in no other language."""

    code: str
    name: str
    markers: frozenset[str] = field(repr=False)
    others: frozenset[str] = field(repr=False)

    @property
    def stop_words(self) -> frozenset[str]:
        return self.markers | self.others

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "name": self.name, "markers": sorted(self.markers), "others": sorted(self.others)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["code"], stored["name"], frozenset(stored["markers"]), frozenset(stored["others"]))


@cache
def known() -> dict[str, Language]:
    tables = tomllib.loads(files(__package__).joinpath("stop_words.toml").read_text(encoding="utf-8"))
    return {
        code: Language(code, table["name"], frozenset(table["markers"].split()), frozenset(table["others"].split()))
        for code, table in tables.items()
    }


def named(name: str) -> Language:
    """Look a language up by its English name or its code, such as "de" or "pt-BR"."""
    for language in known().values():
        if name.lower().replace("_", "-").partition("-")[0] in (language.code, language.name.lower()):
            return language
    raise InputError(
        f"There is no stop list for the language {name!r}. Give your own with --stop-words, "
        f"or set --language to some of: {', '.join(sorted(known()))}."
    )


def detect(counts: csr_array, words: Sequence[str]) -> tuple[Language, ...]:
    """Return the languages of documents (rows) with these counts of `words` (columns), the commonest first.

    A language is added while there are documents in which its markers outnumber those of the languages found so far.
    """
    lengths = counts.sum(axis=1)
    average_use = lengths.sum() / max(1, np.count_nonzero(counts.sum(axis=0)))
    markers = frozenset().union(*(language.markers for language in known().values()))
    columns = [column for column, word in enumerate(words) if word in markers]
    counts, words = counts[:, columns], [words[column] for column in columns]
    found: list[Language] = []

    def support(candidate: Language) -> float:
        own = candidate.markers.difference(*(language.stop_words for language in found))
        rival = frozenset().union(*(language.markers for language in found)) - candidate.stop_words
        is_own = np.array([word in own for word in words], np.int32)
        hits, rival_hits = counts @ is_own, counts @ np.array([word in rival for word in words], np.int32)
        is_claimed = (hits > rival_hits) & (hits >= 0.03 * lengths)
        seen = [words[column] for column in np.flatnonzero((is_claimed @ counts) * is_own)]
        variety, total = len(seen), hits[is_claimed].sum()
        # Function words are common. Among random strings, a few occur by chance, and mostly those of one length.
        least_share = 0.01 if len(set(map(len, seen))) > 1 else 0.05
        if not found and total < least_share * lengths.sum() and total < 3 * variety * average_use:
            return 0
        # A stray "van der" or "de la" does not make a language, and one without a list may share a marker or two.
        needed = 2 if candidate.code == "en" or min(candidate.markers) >= _AFTER_LATIN else 3
        if not found and (total < 10 or candidate.code == "en"):
            needed = 1
        return total if variety >= needed and is_claimed.mean() >= 0.002 else 0

    while True:
        strength, code = max(((support(language), code) for code, language in known().items()), key=lambda x: x[0])
        if not strength:
            return tuple(found)
        found.append(known()[code])


class StopWords:
    """Decides, document by document, which languages' stop lists apply."""

    def __init__(
        self, languages: Sequence[Language], extra: frozenset[str], kept: frozenset[str], *, use_lists: bool
    ) -> None:
        self._count = len(languages)
        listed_in: dict[str, int] = {}
        for index, language in enumerate(languages):
            for word in language.stop_words:
                listed_in[word] = listed_in.get(word, 0) | 1 << index
        self._owners = {
            word: index
            for index, language in enumerate(languages)
            for word in language.markers
            if listed_in[word] == 1 << index
        }
        # Only words in Latin letters are likely to mean something else in another of the languages.
        safe = {word for word, bits in listed_in.items() if word >= _AFTER_LATIN or bits == (1 << self._count) - 1}
        safe = safe.union(*(language.markers for language in languages))
        dropped = listed_in | dict.fromkeys(safe, _ANY) if use_lists else {}
        self._dropped = dropped | dict.fromkeys(kept, 0) | dict.fromkeys([*extra, ""], _ANY)

    def dropped_in(self, numbers: Mapping[str, int]) -> np.ndarray:
        """For each numbered term, the bit set of the languages that drop it."""
        bits = np.zeros(len(numbers), np.uint64)
        for word in self._dropped.keys() & numbers.keys():
            bits[numbers[word]] = self._dropped[word]
        return bits if self._count > 1 else bits > 0

    def evidence(self, folded: Sequence[str]) -> np.ndarray | None:
        """For each word, the one language that it points to, or -1. None if there is no choice to make."""
        if self._count < 2:
            return None
        return np.array([self._owners.get(word.replace("I", "i"), -1) for word in folded], np.int8)

    def decide(self, stream: Stream, evidence: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        """Return each document's main language (-1: no marker), and the bit set of those whose lists apply."""
        if evidence is None:
            return np.zeros(len(stream), np.int64), None
        votes = evidence.take(stream.ids)
        hits = Stream(stream.bounds, votes).where(votes >= 0).counts(self._count).toarray()
        applies = (hits > 0) & (2 * hits >= hits.max(axis=1, keepdims=True))
        main = np.where(applies.any(axis=1), hits.argmax(axis=1), -1)
        return main, applies @ (1 << np.arange(self._count, dtype=np.uint64)) | np.uint64(_ANY)
