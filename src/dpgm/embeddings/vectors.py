"""Words with their vectors, and each word's nearest neighbours."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from dpgm.embeddings import files
from dpgm.embeddings.matching import Matcher, loose
from dpgm.embeddings.spectral import unit_rows
from dpgm.errors import InputError, require_count
from dpgm.store import StrPath

Neighbours = list[tuple[str, float]]


class WordVectors(Mapping[str, np.ndarray]):
    """A mapping from `words` to the rows of `matrix`. A model takes it as `embeddings`.

    `account` says where the vectors came from, as (label, value) pairs.
    """

    def __init__(self, words: Sequence[str], matrix: np.ndarray, account: Sequence[tuple[str, str]] = ()) -> None:
        self.words, self.matrix, self.account = list(words), matrix, list(account)
        self._rows = {word: row for row, word in enumerate(self.words)}

    def __getitem__(self, word: str) -> np.ndarray:
        return self.matrix[self._rows[word]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self.words)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, WordVectors) and self.words == other.words and np.array_equal(self.matrix, other.matrix)
        )

    def __repr__(self) -> str:
        return f"<WordVectors of {len(self):,} words in {self.matrix.shape[1]} dimensions>"

    def neighbours(self, word: str, n: int = 10) -> Neighbours:
        """Return the `n` other words whose vectors have the largest cosines with that of `word`, and the cosines."""
        require_count(n, "The number of neighbours")
        if not (spellings := Matcher.of(self.words, [word]).spellings(word)):
            close = get_close_matches(word.lower(), self.words, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else "It may be a stop word, or too rare to be counted."
            raise InputError(f"There is no vector for {word!r}. {hint}")
        own = [self._rows[spelling] for spelling in spellings]
        cosines = unit_rows(self.matrix) @ unit_rows(self.matrix[own].sum(axis=0, keepdims=True))[0]
        nearest = np.argsort(-cosines, kind="stable")[: n + len(own)].tolist()
        return [(self.words[row], float(cosines[row])) for row in nearest if row not in own][:n]

    def save(self, path: StrPath) -> None:
        """Write word2vec's text format, or its binary one if the name ends in .bin. Add .gz, .bz2 or .xz to pack it."""
        files.write(Path(path), self.words, self.matrix)


def neighbours_in_file(path: Path, words: Sequence[str], n: int) -> list[Neighbours]:
    """Like `WordVectors.neighbours`, in two passes through a file that need not fit in memory."""
    require_count(n, "The number of neighbours")
    vectors = files.read(path, words)
    if len(missing := np.flatnonzero(~vectors.any(axis=1))):
        raise InputError(f"There is no vector for {words[missing[0]]!r} in {path}.")
    nearest = _Nearest(words, unit_rows(vectors), n)
    files.scan(path, nearest)
    return [[(word, cosine) for cosine, word in sorted(heap, reverse=True)] for heap in nearest.heaps]


class _Nearest:
    def __init__(self, words: Sequence[str], directions: np.ndarray, n: int) -> None:
        self.heaps: list[list[tuple[float, str]]] = [[] for _ in words]
        self._keys, self._directions, self._n = list(map(loose, words)), directions, n

    def wants(self, word: str) -> bool:
        return True

    def add(self, word: str, entry: np.ndarray) -> None:
        if not 0 < (length := float(np.linalg.norm(entry))) < np.inf:
            return
        for key, heap, cosine in zip(self._keys, self.heaps, (self._directions @ entry / length).tolist(), strict=True):
            if loose(word) != key:
                (heapq.heappush if len(heap) < self._n else heapq.heappushpop)(heap, (cosine, word))
