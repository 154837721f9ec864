"""A corpus as runs of words, for the methods that learn from a word's neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.data.text.lexicon import Lexicon
from dpgm.data.text.scan import Block, Chunks
from dpgm.data.text.stream import Stream
from dpgm.data.text.tokenizer import Terms, Tokenizer
from dpgm.parallel import Workers

# Texts that were counted elsewhere give the order only if this share of the counts is found in them.
_LEAST_FOUND = 0.8
_MOST_TOKENS_PER_ENTRY = 10


@dataclass(frozen=True)
class Sentences:
    """The documents that have two words or more, as numbers of columns. `has_order` is false for bags of words."""

    stream: Stream
    n_words: int
    has_order: bool

    @classmethod
    def of(cls, corpus: Corpus, workers: Workers) -> Self:
        """Take the order of the words from the texts, if there are any and they hold the words that were counted."""
        stream = _from_texts(corpus, workers) if corpus.texts is not None and corpus.has_vocabulary else None
        has_order = stream is not None and len(stream.ids) >= _LEAST_FOUND * corpus.counts.sum()
        if stream is None or not has_order:
            stream = _from_counts(corpus.counts)
        return cls(_pick(stream, np.flatnonzero(np.diff(stream.bounds) > 1)), corpus.shape[1], bool(has_order))

    def frequencies(self) -> np.ndarray:
        return np.bincount(self.stream.ids, minlength=self.n_words)

    def shuffled(self, random: np.random.Generator) -> Stream:
        """The documents in a new order. A bag's words get one too, so that a window is a sample of its document."""
        stream = _pick(self.stream, random.permutation(len(self.stream)))
        if self.has_order:
            return stream
        keys = stream.spread(np.arange(len(stream), dtype=np.float64)) + random.random(len(stream.ids))
        return Stream(stream.bounds, stream.ids.take(keys.argsort()))


def _from_texts(corpus: Corpus, workers: Workers) -> Stream:
    tokenizer = corpus.tokenizer or Tokenizer(keep_stop_words=True, acronyms={})
    # A text without counts, such as a reprint, was left out on purpose.
    texts = [text if size else "" for text, size in zip(corpus.texts or [], np.diff(corpus.counts.indptr), strict=True)]
    chunks = Chunks(texts, tokenizer, workers, with_stops=bool(tokenizer.phrases))
    lexicon = Lexicon(chunks, tokenizer)
    terms = Terms(tokenizer, lexicon.words)
    places = {word: place for place, word in enumerate(corpus.vocabulary)}
    columns = np.array([places.get(name, -1) for name in terms.names], np.int32)

    def read(block: Block) -> Stream:
        stream = lexicon.expand(block)
        reading = terms.read(stream)
        found = columns.take(reading.terms)
        return Stream(stream.bounds, found).where(reading.is_counted & (found >= 0))

    parts = workers.map(read, chunks.blocks)
    lengths = np.concatenate([np.diff(part.bounds) for part in parts])
    return Stream(np.append(0, lengths.cumsum()), np.concatenate([part.ids for part in parts]))


def _from_counts(counts: csr_array) -> Stream:
    """Repeat each word by its count, rounded up. Very large counts are scaled down first."""
    scale = min(1, _MOST_TOKENS_PER_ENTRY * counts.nnz / max(1, counts.data.sum(dtype=np.float64)))
    repeats = np.ceil(counts.data * scale).astype(np.int64)
    return Stream(np.append(0, repeats.cumsum())[counts.indptr], np.repeat(counts.indices.astype(np.int32), repeats))


def _pick(stream: Stream, rows: np.ndarray) -> Stream:
    """Picking a sparse matrix's rows keeps each one's order and repeats."""
    parts = np.ones(len(stream.ids), bool), stream.ids, stream.bounds.astype(np.min_scalar_type(-len(stream.ids) - 1))
    picked = csr_array(parts, shape=(len(stream), np.iinfo(np.int32).max))[rows]
    return Stream(picked.indptr.astype(np.int64), picked.indices.astype(np.int32, copy=False))
