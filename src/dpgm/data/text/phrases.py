"""Runs of words that count as one term, such as "climate change" and "rule of law"."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from dpgm.data.text.stream import Stream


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
