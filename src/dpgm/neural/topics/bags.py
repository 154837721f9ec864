"""Documents as sparse counts: in SciPy for the CPU's kernels, and as tensors for a GPU."""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from torch import Tensor

from dpgm.devices import CPU, home_for, sent
from dpgm.kernels.sparse import as_kernel_input


class Bags:
    """The `counts` of some documents. Arrays called entries have a value for each stored count, in its order.

    Attributes
    ----------
    starts, columns, values
        Each document's first entry, and each entry's word and count.
    """

    def __init__(self, counts: csr_array) -> None:
        self.counts = as_kernel_input(counts)
        self.starts, self.columns, self.values = self.counts.indptr[:-1], self.counts.indices, self.counts.data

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

    def apart(self, groups: np.ndarray, n_groups: int) -> tuple["Bags", list[np.ndarray]]:
        """Give a word a column of its own in each group of documents. Return those bags, and each group's `words`."""
        n_words = self.counts.shape[1]
        entries = self.values, self.columns + n_words * groups[self.rows], self.counts.indptr
        apart = Bags(csr_array(entries, shape=(len(self), n_groups * n_words)))
        return apart, np.split(apart.words % n_words, apart.words.searchsorted(n_words * np.arange(1, n_groups)))


class DeviceBags:
    """`Bags` on a GPU. To find the `words` that occur, the host would have to wait for it, so None stands for all."""

    words = None

    def __init__(
        self, n_words: int, starts: Tensor, lengths: Tensor, rows: Tensor, columns: Tensor, values: Tensor
    ) -> None:
        self.n_words, self.starts, self.lengths, self.rows, self.values = n_words, starts, lengths, rows, values
        self.columns = self.places = columns

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def shares(self) -> Tensor:
        return self.values / self.lengths[self.rows]

    def apart(self, groups: np.ndarray, n_groups: int) -> tuple["DeviceBags", list[None]]:
        columns = self.columns + beside(self.values, self.n_words * groups)[self.rows]
        apart = DeviceBags(n_groups * self.n_words, self.starts, self.lengths, self.rows, columns, self.values)
        return apart, [None] * n_groups


AnyBags = Bags | DeviceBags


class Shelf:
    """A corpus's counts, from which batches are taken. They are copied to the `device` once, if it has the room."""

    def __init__(self, counts: csr_array, device: torch.device = CPU) -> None:
        self.counts, self.device = counts, device
        self._tensors: list[Tensor] = []
        if device.type != "cpu":
            self.counts = as_kernel_input(counts)
            arrays = self.counts.indices, self.counts.data, self.counts @ np.ones(counts.shape[1], np.float32)
            home = home_for(sum(array.nbytes for array in arrays), device)
            self._tensors = [torch.from_numpy(array).to(home) for array in arrays]

    def take(self, numbers: np.ndarray) -> AnyBags:
        if not self._tensors:
            return Bags(self.counts[numbers])
        # The host works out every size, and sends four numbers for each document.
        (columns, values, lengths), firsts = self._tensors, self.counts.indptr[numbers]
        sizes = self.counts.indptr[numbers + 1] - firsts
        starts = sizes.cumsum() - sizes
        chosen, repeats, offsets, shifts = beside(values, np.stack([numbers, sizes, starts, firsts - starts]))
        rows = torch.repeat_interleave(repeats, output_size=int(sizes.sum()))
        entries = torch.arange(len(rows), device=rows.device) + shifts[rows]
        parts = offsets, lengths[chosen], rows, columns[entries].long(), values[entries]
        return DeviceBags(self.counts.shape[1], *(sent(part, self.device) for part in parts))


def beside(tensor: Tensor, array: np.ndarray | Tensor | list[int]) -> Tensor:
    """Put an array on the device of `tensor`: numbers in its precision, and indices as torch wants them."""
    values = torch.as_tensor(array)
    return sent(values.to(tensor.dtype if values.is_floating_point() else torch.int64), tensor.device)
