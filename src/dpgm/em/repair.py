"""Merging topics that say the same, and splitting those that say two things."""

import numpy as np
from scipy.sparse import csr_array

# Two topics whose Bhattacharyya coefficient is above this are one topic twice.
_DUPLICATE_OVERLAP = 0.9
# A topic is dead below this share of the average topic's tokens.
_DEAD_SHARE = 0.01
_SIZE_POWER = 0.7


class Merger:
    """Merges columns of the documents' and the words' counts in place. A merged-away column is left at zero."""

    def __init__(self, document_counts: np.ndarray, word_counts: np.ndarray) -> None:
        self.document_counts, self.word_counts = document_counts, word_counts
        self.sizes = word_counts.sum(axis=0, dtype=np.float64) + 1e-9
        self.is_kept = np.ones(len(self.sizes), bool)
        self._roots = np.sqrt(word_counts / self.sizes.astype(np.float32))
        self._overlap = self._roots.T @ self._roots

    def merge_cheapest(self) -> None:
        """Merge the pair that loses least, by Ward's criterion on the topics' Hellinger distances."""
        weights = (np.outer(self.sizes, self.sizes) / np.add.outer(self.sizes, self.sizes)) ** _SIZE_POWER
        self._merge(*self._least(weights * (1 - self._overlap)))

    def merge_faulty(self) -> bool:
        """Merge away one dead or duplicate topic. Return whether there was one."""
        if self.is_kept.sum() < 2:
            return False
        pair = self._least(-self._overlap)
        if self._overlap[pair] < _DUPLICATE_OVERLAP:
            smallest = np.where(self.is_kept, self.sizes, np.inf).argmin()
            if self.sizes[smallest] >= _DEAD_SHARE * self.sizes[self.is_kept].mean():
                return False
            pair = self._least(np.where(np.arange(len(self.sizes)) == smallest, -self._overlap, np.inf))
        self._merge(*pair)
        return True

    def _least(self, costs: np.ndarray) -> tuple[int, int]:
        is_pair = np.outer(self.is_kept, self.is_kept) & ~np.eye(len(costs), dtype=bool)
        return divmod(int(np.where(is_pair, costs, np.inf).argmin()), len(costs))

    def _merge(self, first: int, second: int) -> None:
        kept, dropped = (first, second) if self.sizes[first] >= self.sizes[second] else (second, first)
        for counts in (self.document_counts, self.word_counts):
            counts[:, kept] += counts[:, dropped]
            counts[:, dropped] = 0
        self.sizes[kept] += self.sizes[dropped]
        self.is_kept[dropped] = False
        self._roots[:, kept] = roots = np.sqrt(self.word_counts[:, kept] / np.float32(self.sizes[kept]))
        self._overlap[kept] = self._overlap[:, kept] = roots @ self._roots


def split_into(
    free: int, document_counts: np.ndarray, word_counts: np.ndarray, counts: csr_array, vectors: np.ndarray
) -> None:
    """Fill the empty topic `free` with half of the topic whose documents, as unit `vectors`, differ most."""
    spread = document_counts.sum(axis=0) - np.linalg.norm(document_counts.T @ vectors, axis=1)
    spread[free] = -np.inf
    topic = spread.argmax()
    weights = document_counts[:, topic].copy()
    centred = vectors - weights @ vectors / weights.sum()
    widest = np.linalg.eigh((centred * weights[:, None]).T @ centred).eigenvectors[:, -1]
    is_moved = centred @ widest > 0
    shares = weights / np.maximum(document_counts.sum(axis=1), 1e-18)
    moved_by_word = (shares * is_moved) @ counts / np.maximum(shares @ counts, 1e-18)
    for matrix, moved in ((document_counts, is_moved), (word_counts, np.minimum(moved_by_word, 1))):
        matrix[:, free] = matrix[:, topic] * moved
        matrix[:, topic] -= matrix[:, free]
