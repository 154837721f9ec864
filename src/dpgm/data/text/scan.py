"""Many texts at once: chunks are found and numbered at native speed, so that each distinct one is cut once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpgm.data import lazy, spool
from dpgm.data.lazy import to_arrow
from dpgm.data.text import words
from dpgm.data.text.stream import Stream, balanced_slices
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.parallel import Workers, slices

BLOCK_CHARACTERS = 2_000_000
BLOCKS_AT_ONCE = 16
_MOST_WAITING, _CHUNKS_AT_ONCE = 4_000_000, 50_000
_SAMPLED_DOCUMENTS, _SAMPLED_OPENING = 3000, 300


@contextmanager
def scanning(n_jobs: int | None) -> Iterator[Workers]:
    """Yield threads, and meanwhile set Arrow's own pool aside: it holds on to memory that NumPy then cannot use."""
    pool = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        with Workers(n_jobs) as workers:
            yield workers
    finally:
        pa.set_memory_pool(pool)


def numbered(parts: Sequence[pa.Array]) -> tuple[np.ndarray, pa.Array]:
    """Return a number for each string of all the parts, and the distinct strings."""
    strings = parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
    encoded = pc.dictionary_encode(strings)
    return encoded.indices.to_numpy(), encoded.dictionary


@dataclass(frozen=True)
class Block(Stream):
    """Documents whose ids point into `chunks`, the numbers of their own distinct chunks. Two bytes mostly hold one."""

    chunks: np.ndarray

    def openings(self, rows: slice, length: int) -> "Block":
        starts, lengths = self.bounds[:-1][rows], np.minimum(np.diff(self.bounds)[rows], length)
        bounds = np.append(0, lengths.cumsum())
        places = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)
        return replace(self, bounds=bounds, ids=self.ids[places])


class Chunks:
    """The distinct chunks of some texts, and the texts as blocks of their numbers.

    With `with_stops`, chunks keep their punctuation, which phrases need and other counting does not.
    """

    def __init__(self, texts: Sequence[str], tokenizer: Tokenizer, workers: Workers, *, with_stops: bool) -> None:
        self.with_stops, self.workers = with_stops, workers
        self.distinct: pa.Array = to_arrow([])
        self.blocks: list[Block] = []
        rows = balanced_slices(np.cumsum(lazy.lengths(texts) + 8), BLOCK_CHARACTERS)
        waiting: list[tuple[Stream, pa.Array]] = []
        for wave in slices(len(rows), BLOCKS_AT_ONCE):
            found = workers.map(lambda part: self._split(part, tokenizer), [texts[part] for part in rows[wave]])
            waiting += [(Stream(stream.bounds, spool.current().keep(stream.ids)), own) for stream, own in found]
            # Merging bounds the memory, but reads the known chunks again, so it waits until they are outnumbered.
            enough = np.clip(_MOST_WAITING, len(self.distinct), 8 * len(self.distinct))
            if wave.stop == len(rows) or sum(len(own) for _, own in waiting) > enough:
                self._merge(waiting)
                waiting = []

    def in_pieces(self, function: Callable[[pa.Array], Any], chunks: pa.Array) -> list[Any]:
        """Work on `distinct` or `trimmed` in parallel, with little memory at a time."""
        return self.workers.map(function, [chunks[span] for span in slices(len(chunks), _CHUNKS_AT_ONCE)] or [chunks])

    @cached_property
    def trimmed(self) -> pa.Array:
        return pc.ascii_trim(self.distinct, words.EDGES) if self.with_stops else self.distinct

    @cached_property
    def sample(self) -> list[Block]:
        """The openings of evenly spread documents."""
        firsts = np.cumsum([0, *map(len, self.blocks)]).tolist()
        step = firsts.pop() // _SAMPLED_DOCUMENTS + 1
        return [
            block.openings(slice(-first % step, None, step), _SAMPLED_OPENING)
            for first, block in zip(firsts, self.blocks, strict=True)
        ]

    def _merge(self, parts: list[tuple[Stream, pa.Array]]) -> None:
        lists = [self.distinct, *(own for _, own in parts)]
        merged, self.distinct = numbered(lists)
        ends = np.cumsum([len(own) for own in lists])
        numbers = np.split(spool.current().keep(merged[ends[0] :]), ends[1:-1] - ends[0])
        self.blocks += [Block(stream.bounds, stream.ids, own) for (stream, _), own in zip(parts, numbers, strict=True)]

    def _split(self, texts: Sequence[str], tokenizer: Tokenizer) -> tuple[Stream, pa.Array]:
        prepared = [tokenizer.prepare(text) for text in texts]
        if tokenizer.token_pattern:
            lists = [[match[0] for match in tokenizer.chunks(text)] for text in prepared]
            bounds, flat = np.cumsum([0, *map(len, lists)]), to_arrow([chunk for row in lists for chunk in row])
        else:
            bounds, flat = _split_at_spaces(prepared)
        ids, distinct = numbered([flat])
        if tokenizer.token_pattern:
            return Stream(bounds, ids), distinct
        # Trimming makes many alike. Here they are merged in parallel, which leaves less for `_merge`.
        edges = words.SPACES + ("" if self.with_stops else words.EDGES)
        numbers, trimmed = numbered([pc.ascii_trim(distinct, edges)])
        return Stream(bounds, numbers.astype(np.min_scalar_type(len(trimmed))).take(ids)), trimmed


def _split_at_spaces(texts: Sequence[str]) -> tuple[np.ndarray, pa.Array]:
    """Return each text's bounds among the chunks, and the chunks, each with the spaces before it.

    The chunks are offsets into one buffer, which is several times as fast as Arrow's own splitting.
    """
    encoded = [text.encode(errors="replace") for text in texts]
    data = b" ".join([*encoded, b""])
    is_space = np.frombuffer(data, np.uint8) - np.uint8(ord(words.SPACES[0])) < len(words.SPACES)
    is_offset = np.ones(max(1, len(data)), bool)
    np.greater(is_space[1:], is_space[:-1], out=is_offset[1:])
    offsets = np.flatnonzero(is_offset)
    chunks = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
    return np.searchsorted(offsets[1:], np.cumsum([0, *(len(text) + 1 for text in encoded)])), chunks
