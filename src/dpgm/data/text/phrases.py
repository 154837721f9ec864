"""Runs of words that count as one term, such as "climate change" and "rule of law"."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import regex
from scipy.sparse import csr_array

from dpgm.data.text.stream import Stream
from dpgm.data.text.words import UNSPACED

# A phrase must account for this share of the uses of its rarer word, and be this much likelier than chance (NPMI).
_SHARE, _ASSOCIATION = 0.2, 0.5
_MOST_PHRASES = 10_000
_CHINESE = regex.compile(r"\p{Han}{6}")


class Phrases:
    """A tokenizer's phrases, looked up by their first word."""

    def __init__(self, phrases: Mapping[str, str]) -> None:
        self._by_first: dict[str, list[tuple[list[str], str]]] = defaultdict(list)
        for phrase, term in phrases.items():
            parts = phrase.split(" ")
            self._by_first[parts[0]].append((parts, term))

    def among(self, numbers: dict[str, int]) -> "Matcher":
        """Number the phrases that can be made of the numbered terms, adding theirs to `numbers`."""
        possible = [
            (tuple(numbers[part] for part in parts), term)
            for first in sorted(self._by_first.keys() & numbers.keys())
            for parts, term in self._by_first[first]
            if all(part in numbers for part in parts)
        ]
        return Matcher({run: numbers.setdefault(term, len(numbers)) for run, term in possible})


class Matcher:
    def __init__(self, runs: dict[tuple[int, ...], int]) -> None:
        self._runs = runs
        self._lengths = sorted({len(run) for run in runs}, reverse=True)
        self._openings = np.array(sorted({run[0] << 32 | run[1] for run in runs}), np.int64)

    def merge(self, stream: Stream) -> dict[int, int]:
        """Overwrite each phrase, leftmost and longest first, with its term and zeros. Map its start to its end."""
        if not self._runs:
            return {}
        terms = stream.ids
        pairs = _pairs(terms[:-1], terms[1:])
        starts = np.flatnonzero(self._openings.take(np.searchsorted(self._openings, pairs), mode="clip") == pairs)
        limits = stream.bounds[np.searchsorted(stream.bounds, starts, side="right")]
        ends = {}
        for start, limit in zip(starts.tolist(), limits.tolist(), strict=True):
            ahead = tuple(terms[start : min(limit, start + self._lengths[0])].tolist())
            if run := next((ahead[:length] for length in self._lengths if ahead[:length] in self._runs), None):
                terms[start : start + len(run)] = 0
                terms[start], ends[start] = self._runs[run], start + len(run) - 1
        return ends


def _pairs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left.astype(np.int64) << 32 | right


def discover(
    blocks: Iterable[tuple[Stream, np.ndarray]], names: Sequence[str], totals: np.ndarray, *, only_repairs: bool
) -> dict[str, str]:
    """Find the frequent phrases of two or three words that begin and end with a counted term.

    A block is a stream of terms, with 0 at punctuation, and a mask of the counted ones. `totals` counts those.
    With `only_repairs`, find just the Chinese words that the dictionary lacks and so left in pieces, such as names.
    """
    least = max(3, round(totals.sum() ** 0.5 / 75))
    width = len(names)
    # A phrase's row is its first word; its column holds its last word and, if it has one, its middle word.
    seen = csr_array((width, width * width), dtype=np.int64)
    for stream, is_counted in blocks:
        terms, documents = stream.ids.astype(np.int64), stream.spread(np.arange(len(stream)))
        can_end = is_counted & (totals[terms] >= least)
        for reach in (1, 2):
            at = np.flatnonzero(can_end[:-reach] & can_end[reach:] & (documents[:-reach] == documents[reach:]))
            at = at[(terms[at + 1] > 0) & (terms[at] != terms[at + reach])]
            columns = terms[at + reach] + (reach - 1) * width * terms[at + 1]
            seen += csr_array((np.ones(len(at), np.int64), (terms[at], columns)), shape=seen.shape)
    table = seen.tocoo()
    count, first, (middle, last) = table.data, table.row, np.divmod(table.col, width)
    chance = totals[first] / totals.sum() * totals[last]
    association = np.log(count / chance) / np.log((totals.sum() + 1) / count)
    is_phrase = (count >= least) & (count >= _SHARE * np.minimum(totals[first], totals[last]))
    # Three counted words in a row must hold together as a whole, or every pair would drag in its neighbours.
    is_phrase &= (association >= _ASSOCIATION) & ((totals[middle] == 0) | (count >= _SHARE * totals[middle]))
    chosen = np.flatnonzero(is_phrase)
    chosen = chosen[np.argsort(-count[chosen], kind="stable")]
    runs = [[names[term] for term in (first[index], middle[index], last[index]) if term] for index in chosen]
    if only_repairs:
        runs = [run for run in runs if sum(map(len, run)) <= len(run) + 1 and _is_unspaced(run)]
    return {" ".join(run): ("" if _is_unspaced(run) else " ").join(run) for run in runs[:_MOST_PHRASES]}


def _is_unspaced(run: list[str]) -> bool:
    return all(UNSPACED.match(word) for word in run)


def has_uncut_chinese(texts: Sequence[str]) -> bool:
    """Whether many of the texts have long runs of Chinese characters, which nobody has cut into words."""
    sample = [text[:1000] for text in texts[:: len(texts) // 200 + 1]]
    return sum(not text.isascii() and bool(_CHINESE.search(text)) for text in sample) > len(sample) / 10
