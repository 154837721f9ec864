"""A batch of documents as sparse counts."""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from torch import Tensor

from dpgm.kernels.sparse import as_kernel_input


class Bags:
    """The `counts` of some documents. Arrays called entries have a value for each stored count, in its order."""

    def __init__(self, counts: csr_array) -> None:
        self.counts = as_kernel_input(counts)

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    @cached_property
    def rows(self) -> np.ndarray:
        """Each entry's document."""
        return np.repeat(np.arange(len(self)), np.diff(self.counts.indptr))

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each document's number of tokens."""
        return np.bincount(self.rows, self.counts.data, len(self)).astype(np.float32)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each entry's share of its document."""
        return self.counts.data / self.lengths[self.rows]

    @cached_property
    def words(self) -> np.ndarray:
        """The columns that occur, in order."""
        occurs = np.zeros(self.counts.shape[1], bool)
        occurs[self.counts.indices] = True
        return np.flatnonzero(occurs)

    @cached_property
    def places(self) -> np.ndarray:
        """Each entry's place among `words`."""
        places = np.empty(self.counts.shape[1], self.counts.indices.dtype)
        places[self.words] = np.arange(len(self.words))
        return places[self.counts.indices]

    def shares_by_word(self) -> csc_array:
        """The `shares`, with a column for each of `words`."""
        return csr_array((self.shares, self.places, self.counts.indptr), shape=(len(self), len(self.words))).tocsc()


def beside(tensor: Tensor, array: np.ndarray) -> Tensor:
    """Put an array on the device of `tensor`: numbers in its precision, and indices as torch wants them."""
    return torch.as_tensor(array, dtype=tensor.dtype if array.dtype.kind == "f" else torch.int64, device=tensor.device)
