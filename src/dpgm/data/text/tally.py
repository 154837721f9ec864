"""Counts of every term, before a vocabulary is chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from dpgm.data import spool
from dpgm.data.text import repeats
from dpgm.data.text.lexicon import Lexicon
from dpgm.data.text.scan import BLOCKS_AT_ONCE, Block, Chunks
from dpgm.data.text.stream import Stream
from dpgm.data.text.tokenizer import Terms, Tokenizer
from dpgm.parallel import Workers, balanced_rows, slices

_BLOCK_ENTRIES = 250_000


@dataclass
class Tally:
    """The counts stay in blocks of rows, in the smallest type that holds them, since they outlive the chunks."""

    blocks: list[csr_array]
    names: list[str]
    n_words: np.ndarray  # Stop words included.
    n_terms: np.ndarray  # Stop words left out.
    languages: np.ndarray  # Indices into the tokenizer's languages; -1 where a text does not tell.
    is_reprint: np.ndarray

    @classmethod
    def of(cls, chunks: Chunks, lexicon: Lexicon, tokenizer: Tokenizer) -> Self:
        terms, workers = Terms(tokenizer, lexicon.words), chunks.workers

        def count(block: Block) -> tuple[csr_array, np.ndarray, np.ndarray, np.ndarray]:
            stream = lexicon.expand(block)
            reading = terms.read(stream)
            spelled = Stream(stream.bounds, reading.terms)
            kept = spelled.where(reading.is_counted)
            words = spelled.where(reading.terms > 0) if chunks.with_stops else spelled
            counts = kept.counts(len(terms.names))
            counts.data = counts.data.astype(np.min_scalar_type(counts.data.max(initial=0)))
            return counts, np.diff(words.bounds), np.diff(kept.bounds), reading.languages

        waves = (workers.map(count, chunks.blocks[wave]) for wave in slices(len(chunks.blocks), BLOCKS_AT_ONCE))
        kept = ((spool.current().keep_counts(counts), *rest) for wave in waves for counts, *rest in wave)
        blocks, *columns = zip(*kept, strict=True)
        n_words, n_terms, languages = map(np.concatenate, columns)
        return cls(list(blocks), terms.names, n_words, n_terms, languages, np.zeros(len(n_words), bool))

    def totals(self, rows: np.ndarray | None = None) -> np.ndarray:
        """How often each term is used, in all the rows or in a mask of them."""
        totals = np.zeros(len(self.names), np.int64)
        for block in self.blocks if rows is None else map(getitem, self.blocks, self._by_block(rows)):
            np.add.at(totals, block.indices, block.data.astype(np.int64))
        return totals

    def frequencies(self) -> np.ndarray:
        """How many rows have each term."""
        frequencies = np.zeros(len(self.names), np.int64)
        for block in self.blocks:
            np.add.at(frequencies, block.indices, 1)
        return frequencies

    def drop_reprints(self) -> None:
        n_entries = sum(block.nnz for block in self.blocks)
        self.is_reprint = repeats.find_reprints(spool.current().stack(self.blocks, n_entries, len(self.names), bool))
        for block, is_reprint in zip(self.blocks, self._by_block(self.is_reprint), strict=True):
            block.data[np.repeat(is_reprint, np.diff(block.indptr))] = 0
            block.eliminate_zeros()

    def _by_block(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, np.cumsum([block.shape[0] for block in self.blocks]))[:-1]


def row_blocks(counts: csr_array) -> list[csr_array]:
    """Cut a matrix into runs of rows that share its arrays."""
    blocks = []
    for rows in balanced_rows(counts.indptr, 1 + counts.nnz // _BLOCK_ENTRIES):
        pointers = counts.indptr[rows.start : rows.stop + 1]
        # SciPy would copy a slice of a larger array.
        data, indices = (np.asarray(part.data[pointers[0] : pointers[-1]]) for part in (counts.data, counts.indices))
        blocks.append(csr_array((data, indices, pointers - pointers[0]), shape=(len(pointers) - 1, counts.shape[1])))
    return blocks


def by_word(
    blocks: list[csr_array], words: Sequence[str], vocabulary: Sequence[str], workers: Workers, dtype: np.dtype | type
) -> csr_array:
    """Stack blocks whose columns are `words`, with those moved to their places in `vocabulary` and the rest dropped.

    The list is emptied on the way, to spare memory.
    """
    places = {word: place for place, word in enumerate(vocabulary)}
    columns = np.array([places.get(word, -1) for word in words], np.int32)
    is_kept = columns >= 0
    n_entries = sum(int(np.count_nonzero(is_kept.take(block.indices))) for block in blocks)

    def move(block: csr_array) -> csr_array:
        moved = Stream(block.indptr, columns.take(block.indices))
        is_known = moved.ids >= 0
        known = moved.where(is_known)
        parts = block.data[is_known], known.ids, known.bounds.astype(block.indptr.dtype)
        return csr_array(parts, shape=(len(known), len(vocabulary))).tocsc().tocsr()  # Sorts in linear time.

    def moved() -> Iterator[csr_array]:
        while blocks:
            yield from workers.map(move, blocks[:BLOCKS_AT_ONCE])
            del blocks[:BLOCKS_AT_ONCE]

    return spool.current().stack(moved(), n_entries, len(vocabulary), dtype)
