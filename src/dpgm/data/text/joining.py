"""Learns which runs of terms belong together: phrases, and the Chinese words that the dictionary left in pieces."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import regex

from dpgm.data.text.stream import Stream
from dpgm.data.text.words import UNSPACED

_ROUNDS, _MOST_WORDS, _MOST_CHARACTERS, _MOST_PHRASES = 3, 5, 4, 20_000
_RICH_VOCABULARY, _COMMON_CHARACTER = 1000, 1 / 2500
_HAN, _UNCUT_CHINESE = regex.compile(r"\p{Han}+"), regex.compile(r"\p{Han}{6}")
_ADJACENT, _APART = 0, -1
# The stop words that a phrase may hold, as in "rule of law". Others make pieces of sentences.
_OF = frozenset(["of", "de", "del", "della", "des", "du", "di", "da", "do", "der", "van", "von", "af", "av"])


class Chain:
    """A corpus's counted terms in order, and the link from each to the next: adjacent, one stop word, or apart.

    Neighbours are joined in rounds. Of two overlapping pairs the stronger is joined first, so "weapons of mass" is
    never made: "mass destruction" is, and then "weapons of mass destruction".

    A block is a stream of terms, with 0 at punctuation, and a mask of the counted ones.
    """

    def __init__(self, blocks: Iterable[tuple[Stream, np.ndarray]], names: Sequence[str]) -> None:
        self._terms, self._links = map(np.concatenate, zip(*(_linked(*block) for block in blocks), strict=True))
        self._names = list(names)
        self._runs: dict[int, list[str]] = {}
        self._fewest: dict[int, int] = {}

    def join_words(self) -> None:
        least = max(3, round(len(self._terms) ** 0.5 / 75))
        links = [_ADJACENT, *(term for term, name in enumerate(self._names) if name in _OF)]
        for _ in range(_ROUNDS):
            sizes = np.ones(len(self._names), np.int8)
            sizes[list(self._runs)] = [len(run) for run in self._runs.values()]
            fits = sizes[self._terms[:-1]] + sizes[self._terms[1:]] + (self._links[:-1] > 0) <= _MOST_WORDS
            self._join(fits & np.isin(self._links[:-1], links), least)

    def join_characters(self) -> None:
        """Join lone Chinese characters to their neighbours. Two that are both alone need less evidence."""
        least = max(3, round(len(self._terms) ** 0.5 / 300))
        self._join(self._lone_pairs(_MOST_CHARACTERS), least)
        self._join(self._lone_pairs(2), least, share=0, association=0.3)
        self._join(self._lone_pairs(_MOST_CHARACTERS), least)

    def phrases(self) -> dict[str, str]:
        """Map the runs that still stand often enough, the commonest first, to their terms."""
        totals = self._totals()
        standing = sorted((term for term in self._runs if totals[term] >= self._fewest[term]), key=lambda t: -totals[t])
        return {" ".join(self._runs[term]): self._names[term] for term in standing[:_MOST_PHRASES]}

    def common_characters(self) -> set[str]:
        """Return the lone Chinese characters that are so common that they would lead the topics.

        The rarer ones tell documents apart without being seen. In classical Chinese most words are lone characters.
        """
        totals, sizes = self._totals(), self._chinese_sizes()
        longer = totals[sizes > 1]
        if np.count_nonzero(longer) < _RICH_VOCABULARY or longer.sum() < totals[sizes == 1].sum():
            return set()
        return {
            self._names[term] for term in np.flatnonzero((sizes == 1) & (totals >= _COMMON_CHARACTER * totals.sum()))
        }

    def _chinese_sizes(self) -> np.ndarray:
        return np.array([len(name) if _HAN.fullmatch(name) else 0 for name in self._names])

    def _lone_pairs(self, longest: int) -> np.ndarray:
        sizes = self._chinese_sizes()
        left, middle, right = sizes[self._terms[:-1]], sizes[self._links[:-1]], sizes[self._terms[1:]]
        is_chinese = (middle > 0) | (self._links[:-1] == _ADJACENT)
        return is_chinese & (np.minimum(left, right) == 1) & (left + middle + right <= longest)

    def _totals(self) -> np.ndarray:
        return np.bincount(self._terms, minlength=len(self._names))

    def _join(self, fits: np.ndarray, least: int, *, share: float = 0.2, association: float = 0.5) -> None:
        """Join the pairs that occur `least` times, make up a `share` of their rarer term, and reach an NPMI."""
        terms, links, totals = self._terms, self._links, self._totals()
        is_frequent = (totals >= least)[terms]
        fits = fits & is_frequent[:-1] & is_frequent[1:] & (links[:-1] != _APART) & (terms[:-1] != terms[1:])
        at = np.flatnonzero(fits)
        pairs = pd.factorize(terms[at].astype(np.int64) << 32 | terms[at + 1])[0]
        pairs = pd.factorize(pairs << 32 | links[at])[0]
        counts = np.bincount(pairs)[pairs]
        left, right = totals[terms[at]], totals[terms[at + 1]]
        strength = np.log(counts / left * len(terms) / right) / np.log((len(terms) + 1) / counts)
        is_strong = (counts >= least) & (counts >= share * np.minimum(left, right)) & (strength >= association)
        at, pairs = at[is_strong], pairs[is_strong]
        # A pair across a stop word yields to any adjacent pair.
        ranks = np.zeros(len(terms) + 1)
        ranks[at] = strength[is_strong] + (links[at] == _ADJACENT)
        wins = (ranks[at] > ranks[at - 1]) & (ranks[at] >= ranks[at + 1])
        won = np.bincount(pairs, wins)
        is_joined = wins & ((won >= least) & (2 * won > np.bincount(pairs)))[pairs]
        at = at[is_joined]
        _, firsts, numbers = np.unique(pairs[is_joined], return_index=True, return_inverse=True)
        n_names = len(self._names)
        for place in at[firsts].tolist():
            self._add([term for term in (terms[place], links[place], terms[place + 1]) if term], least)
        terms[at] = n_names + numbers
        self._terms, self._links = np.delete(terms, at + 1), np.delete(links, at)

    def _add(self, parts: list[int], least: int) -> None:
        run = [word for term in parts for word in self._runs.get(term, [self._names[term]])]
        self._runs[len(self._names)], self._fewest[len(self._names)] = run, least
        self._names.append(("" if all(UNSPACED.match(word) for word in run) else " ").join(run))


def _linked(stream: Stream, is_counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.flatnonzero(is_counted)
    gaps, following = np.diff(places, append=-1), stream.ids.take(places + 1, mode="clip")
    links = np.select([gaps == 1, (gaps == 2) & (following > 0)], [np.int32(_ADJACENT), following], np.int32(_APART))
    ends = np.searchsorted(places, stream.bounds)
    links[ends[ends > 0] - 1] = _APART
    return stream.ids[places], links


def has_uncut_chinese(texts: Sequence[str]) -> bool:
    """Whether many of the texts have long runs of Chinese characters, which nobody has cut into words."""
    sample = [texts[row][:1000] for row in range(0, len(texts), len(texts) // 200 + 1)]
    return sum(not text.isascii() and bool(_UNCUT_CHINESE.search(text)) for text in sample) > len(sample) / 10
