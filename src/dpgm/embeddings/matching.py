"""Finding a vocabulary's words in a source that may spell them otherwise."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

_JOINT = re.compile("[ _-]")


def loose(word: str) -> str:
    """What the spellings of a word or a phrase share: `New_York`, `new-york` and `new york` give the same."""
    folded = word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).casefold()
    return folded.replace(" ", "_").replace("-", "_")


class Matcher:
    """Is shown a source's words one by one, and keeps in `found` what `words` can use.

    A word takes its exact spelling, or else the first that differs only in case or in how a phrase is joined.
    A phrase that the source lacks takes the mean of its words.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.found: dict[str, Any] = {}
        self._words = words
        self._exact = {*words, *(part for word in words for part in _JOINT.split(word))}
        self._loose = set(map(loose, self._exact))
        self._first_spellings: dict[str, str] = {}

    @classmethod
    def of(cls, source: Iterable[Any], words: Sequence[str]) -> Self:
        """Match `words` in a source that is at hand. Each entry is the word's place in it."""
        matcher = cls(words)
        for place, word in enumerate(source):
            if isinstance(word, str) and matcher.wants(word):
                matcher.add(word, place)
        return matcher

    def wants(self, word: str) -> bool:
        key = loose(word)
        if key not in self._loose:
            return False
        return key not in self._first_spellings or (word in self._exact and word not in self.found)

    def add(self, word: str, entry: Any) -> None:
        self._first_spellings.setdefault(loose(word), word)
        self.found[word] = entry

    def spellings(self, word: str) -> list[str]:
        """The source's words that stand for `word`: one, several for a phrase, or none."""
        for parts in ([word], _JOINT.split(word)):
            matches = [part if part in self.found else self._first_spellings.get(loose(part), "") for part in parts]
            if all(matches):
                return matches
        return []

    def matrix(self, size: int) -> np.ndarray:
        """With vectors as the entries, a row for each word: zeros if it was not found."""
        matrix = np.zeros((len(self._words), size), np.float32)
        for row, word in enumerate(self._words):
            if spellings := self.spellings(word):
                matrix[row] = sum(self.found[spelling] for spelling in spellings) / len(spellings)
        return matrix
