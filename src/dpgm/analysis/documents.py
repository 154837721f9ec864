"""The documents that are the best evidence for each topic."""

from collections import Counter, deque
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

_ENOUGH_WORDS = 8  # different words; less is asked of a corpus whose typical document is shorter
_HALF_CREDIT = 4  # a document with this many of a topic's leading words gets half the credit for its share
_REPRINT_OVERLAP = 0.7
_WORDS_COMPARED = 300
_NEIGHBOURS_COMPARED = 50  # a reprint ranks close to its original


def best_documents(
    proportions: np.ndarray,
    counts: csr_array,
    top_words: np.ndarray,
    n: int = 10,
    *,
    groups: np.ndarray | None = None,
    weights: np.ndarray | float = 1.0,
) -> list[np.ndarray]:
    """Choose up to `n` documents for each topic, best first.

    The largest shares alone would bring up scraps and reprints. So a document's share is weighted by how many
    of the topic's leading words it uses, very short documents are passed over, and so is one that nearly repeats
    a better one.

    Parameters
    ----------
    proportions : (N, K) array
    counts : (N, V) sparse array
    top_words : (K, M) array
        The numbers of each topic's leading words; about 20 suit.
    n : int
    groups : (N,) array, optional
        A topic takes one row from a group at most, such as one passage from a book.
    weights : (N,) array, optional
        A factor on each document's score, such as the part of it that is not in hidden topics.

    Returns
    -------
    K arrays of row numbers. An array is shorter than `n` where the evidence runs out.
    """
    counts = csr_array(counts)
    contenders = Contenders(np.diff(counts.indptr), top_words, n)
    contenders.add(np.arange(counts.shape[0]), proportions, counts, weights)
    return [rows for rows, _ in contenders.best(counts, groups)]


class Contenders:
    """The documents that may be among each topic's `n` best, gathered a block at a time.

    `lengths` are the numbers of different words in all the documents that will come.
    """

    def __init__(self, lengths: np.ndarray, top_words: np.ndarray, n: int) -> None:
        self._least_length = min(_ENOUGH_WORDS, np.median(lengths[lengths > 0])) if lengths.any() else 1
        self._columns = np.unique(top_words)
        self._words = np.searchsorted(self._columns, top_words)
        self._n, self._room = n, min(50 * n, 1000 + 3 * n)
        self._kept = [np.empty((0, 3))] * len(top_words)  # rows, shares and scores
        self._sums, self._n_seen = np.zeros(len(top_words)), 0

    def add(self, rows: np.ndarray, proportions: np.ndarray, counts: csr_array, weights: np.ndarray | float) -> None:
        long_enough = np.diff(counts.indptr) >= self._least_length
        self._n_seen += int(long_enough.sum())
        uses = counts[:, self._columns].tocsc()
        for topic, words in enumerate(self._words):
            shares = np.array(proportions[:, topic], np.float64)
            self._sums[topic] += shares[long_enough].sum()
            users = np.concatenate([uses.indices[uses.indptr[word] : uses.indptr[word + 1]] for word in set(words)])
            hits = np.bincount(users, minlength=len(shares))
            scores = long_enough * weights * shares * hits / (hits + _HALF_CREDIT)
            found = np.flatnonzero(scores)
            kept = np.vstack([self._kept[topic], np.column_stack([rows[found], shares[found], scores[found]])])
            self._kept[topic] = kept[np.argsort(-kept[:, 2], kind="stable")[: self._room]]

    def best(
        self, counts: csr_array, groups: np.ndarray | None, *, may_repeat_groups: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each topic's rows and shares. With `may_repeat_groups`, a group gives more if there are too few."""
        for kept, total in zip(self._kept, self._sums, strict=True):
            kept = kept[kept[:, 1] * self._n_seen >= 0.999 * total]
            rows = kept[:, 0].astype(np.intp)
            owners = rows if groups is None else groups[rows]
            sizes, quota = np.unique(owners, return_counts=True)[1], 1
            while True:
                chosen = _without_repeats(rows, counts, self._n, owners, quota)
                if len(chosen) == self._n or not may_repeat_groups or quota >= sizes.max(initial=0):
                    break
                quota *= 2
            yield rows[chosen], kept[chosen, 1]


def _without_repeats(rows: np.ndarray, counts: csr_array, n: int, owners: np.ndarray, quota: int) -> list[int]:
    """Return the places of the first `n` rows that repeat no earlier one, with at most `quota` from an owner."""
    kept: list[int] = []
    taken: Counter[int] = Counter()
    bags: deque[set[tuple[int, float]]] = deque(maxlen=_NEIGHBOURS_COMPARED)
    for place, (row, owner) in enumerate(zip(rows.tolist(), owners.tolist(), strict=True)):
        if taken[owner] == quota:
            continue
        # Words are paired with their counts, since long documents share most of a small vocabulary anyway.
        span = slice(counts.indptr[row], min(counts.indptr[row + 1], counts.indptr[row] + _WORDS_COMPARED))
        bag = set(zip(counts.indices[span].tolist(), counts.data[span].tolist(), strict=True))
        if all(len(bag & other) <= _REPRINT_OVERLAP * min(len(bag), len(other)) for other in bags):
            kept.append(place)
            taken[owner] += 1
            bags.append(bag)
            if len(kept) == n:
                break
    return kept
