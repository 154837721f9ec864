"""Documents as runs of numbers in one flat array."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True)
class Stream:
    """Document d is ids[bounds[d] : bounds[d + 1]]; the ids number chunks, words or terms."""

    bounds: np.ndarray
    ids: np.ndarray

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat one value per document for each of its positions."""
        return np.repeat(values, np.diff(self.bounds))

    def where(self, mask: np.ndarray) -> "Stream":
        kept = np.flatnonzero(mask)
        return Stream(np.searchsorted(kept, self.bounds), self.ids.take(kept))

    def counts(self, width: int) -> csr_array:
        """Count each id in each document."""
        ones = np.ones(len(self.ids), np.int32)
        counts = csr_array((ones, self.ids.astype(np.int32), self.bounds.astype(np.int32)), shape=(len(self), width))
        counts.sum_duplicates()
        return counts
