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
        openings = np.arange(len(self) + 1, dtype=np.int64) << 32
        keys = self.spread(openings[:-1]) | self.ids
        keys.sort()  # Vectorised, unlike SciPy's sort of each row.
        is_first = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
        firsts = np.flatnonzero(is_first)
        distinct = keys.take(firsts)
        parts = np.diff(firsts, append=len(keys)), distinct, np.searchsorted(distinct, openings)
        return csr_array(tuple(part.astype(np.int32) for part in parts), shape=(len(self), width))


def balanced_slices(ends: np.ndarray, size: int) -> list[slice]:
    """Cover items whose sizes add up to `ends` with one or more slices of about `size` each."""
    cuts = (np.flatnonzero(np.diff(ends // size)) + 1).tolist()
    return list(map(slice, [0, *cuts], [*cuts, len(ends)]))
