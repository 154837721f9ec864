"""Documents cut into chunks of equal length, each with the words that come before it."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from dpgm.data.text.stream import Stream
from dpgm.devices import sent

PADDING = -1

# Shorter documents cost no less, since each comes with a window of padding.
_SHORTEST = 8


class Chunks(NamedTuple):
    """Word numbers: the `earlier` (rows, window) and the chunks' `own` (rows, length). PADDING fills them up."""

    earlier: Tensor
    own: Tensor


class Documents:
    """Word numbers on a device, and where each document starts and stops. None is empty."""

    def __init__(self, stream: Stream, device: torch.device) -> None:
        self.ids, bounds = torch.from_numpy(stream.ids).to(device), torch.from_numpy(stream.bounds)
        self.starts, self.stops, self.lengths = bounds[:-1], bounds[1:], bounds.diff()

    def __len__(self) -> int:
        return len(self.starts)

    def chunks(self, numbers: Tensor, offsets: Tensor | int, window: int, length: int) -> Chunks:
        """Return the chunks that begin so many words into these documents."""
        bounds = torch.stack([self.starts[numbers], self.stops[numbers], self.starts[numbers] + offsets])
        starts, stops, firsts = sent(bounds[..., None], self.ids.device)
        places = firsts + torch.arange(-window, length, device=firsts.device)
        is_outside = (places < starts) | (places >= stops)
        words = self.ids[places.clamp(0, len(self.ids) - 1)].long().masked_fill_(is_outside, PADDING)
        return Chunks(words[:, :window], words[:, window:])

    def n_chunks(self, length: int) -> Tensor:
        return (self.lengths + length - 1) // length

    def lanes(self, n_lanes: int, length: int) -> Tensor:
        """Lay the shuffled documents end to end, and cut that into lanes that are read side by side.

        Returns (steps, lanes, 4): the lane, the document, the chunk's offset in it, and whether the chunk continues the
        one before it. So a long document fills many lanes. Fewer chunks than a step's are left over, at random.
        """
        order = torch.randperm(len(self))
        sizes = self.n_chunks(length)[order]
        numbers = order.repeat_interleave(sizes)
        offsets = length * (torch.arange(len(numbers)) - (sizes.cumsum(0) - sizes).repeat_interleave(sizes))
        n_steps = len(numbers) // n_lanes
        taken = (torch.randint(len(numbers), ()) + torch.arange(n_lanes * n_steps)) % len(numbers)
        taken = taken.view(n_lanes, n_steps).T
        continues = offsets[taken] > 0
        continues[0] = False
        return torch.stack([torch.arange(n_lanes).expand_as(taken), numbers[taken], offsets[taken], continues], 2)

    def groups(self, n_words: int, length: int) -> Iterator[Tensor]:
        """Yield documents of like length, the longest first, so many that a chunk of each makes about `n_words`."""
        waiting = self.lengths.argsort(descending=True, stable=True)
        while len(waiting):
            size = max(1, n_words // min(length, max(_SHORTEST, int(self.lengths[waiting[0]]))))
            group, waiting = waiting.tensor_split([size])
            yield group
