"""Texts to counts: with a tokenizer and vocabulary that are learned on the way, or with given ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, vstack

from dpgm.data.text import learning, phrases, repeats
from dpgm.data.text.options import TextOptions
from dpgm.data.text.scan import Chunks, Lexicon
from dpgm.data.text.stream import Stream, balanced_slices
from dpgm.data.text.tokenizer import Terms, Tokenizer
from dpgm.parallel import Workers

_BLOCK_COUNTS = 250_000


@dataclass
class Counted:
    """The counts of some texts, and for each text what it held before the vocabulary was applied."""

    counts: csr_array
    vocabulary: list[str]
    tokenizer: Tokenizer
    n_words: np.ndarray  # Stop words included.
    n_terms: np.ndarray  # Stop words left out.
    languages: np.ndarray  # Indices into the tokenizer's languages; -1 where a text does not tell.
    is_reprint: np.ndarray
    min_df: int | None = None


def count(texts: Sequence[str], tokenizer: Tokenizer, vocabulary: Sequence[str], n_jobs: int | None = None) -> Counted:
    """Count the words of `vocabulary`. A row depends on its own text alone."""
    with Workers(n_jobs) as workers:
        chunks = Chunks(texts, tokenizer, workers, with_stops=bool(tokenizer.phrases))
        counted = _count_terms(chunks, Lexicon(chunks, tokenizer), tokenizer, workers)
        return _select(counted, list(map(str, vocabulary)), workers)


def learn(texts: Sequence[str], tokenizer: Tokenizer, options: TextOptions, n_jobs: int | None = None) -> Counted:
    """Complete a tokenizer from `learning.start` with what only the texts can tell, choose a vocabulary, and count."""
    with Workers(n_jobs) as workers:
        is_chinese = not tokenizer.token_pattern and phrases.has_uncut_chinese(texts)
        finds_phrases = options.phrases or is_chinese
        chunks = Chunks(texts, tokenizer, workers, with_stops=finds_phrases or bool(tokenizer.phrases))
        tokenizer = replace(tokenizer, mends=learning.mends(chunks))
        lexicon = Lexicon(chunks, tokenizer)
        tokenizer = learning.with_languages(tokenizer, chunks, lexicon)
        tokenizer = learning.with_capitals(tokenizer, chunks, lexicon.words)
        if options.lemmas:
            tokenizer = learning.with_lemmas(tokenizer, chunks, lexicon.words)
        counted = _count_terms(chunks, lexicon, tokenizer, workers)
        if strays := learning.stray_stop_words(counted.counts, counted.vocabulary, counted.languages, tokenizer):
            tokenizer = replace(tokenizer, stop_words=tokenizer.stop_words | strays)
            counted = _count_terms(chunks, lexicon, tokenizer, workers)
        if finds_phrases:
            tokenizer = _with_phrases(counted, chunks, lexicon, only_repairs=not options.phrases)
            if is_chinese:
                tokenizer = learning.without_lone_characters(tokenizer, counted.vocabulary)
            counted = _count_terms(chunks, lexicon, tokenizer, workers)
        del chunks
        if options.drop_reprints:
            counted.is_reprint = repeats.find_reprints(counted.counts)
            counted.counts.data[np.repeat(counted.is_reprint, np.diff(counted.counts.indptr))] = 0
            counted.counts.eliminate_zeros()
        vocabulary, counted.min_df = learning.vocabulary(counted.counts, counted.vocabulary, tokenizer, options)
        counted.tokenizer = learning.pruned(tokenizer, vocabulary)
        return _select(counted, vocabulary, workers)


def _count_terms(chunks: Chunks, lexicon: Lexicon, tokenizer: Tokenizer, workers: Workers) -> Counted:
    terms = Terms(tokenizer, lexicon.words)

    def count_block(block: Stream) -> tuple[csr_array, np.ndarray, np.ndarray, np.ndarray]:
        stream = lexicon.expand(block)
        reading = terms.read(stream)
        spelled = Stream(stream.bounds, reading.terms)
        kept = spelled.where(reading.is_counted)
        words = spelled.where(reading.terms > 0) if chunks.with_stops else spelled
        return kept.counts(len(terms.names)), np.diff(words.bounds), np.diff(kept.bounds), reading.languages

    blocks, *columns = zip(*workers.map(count_block, chunks.blocks), strict=True)
    n_words, n_terms, languages = map(np.concatenate, columns)
    is_reprint = np.zeros(len(n_words), bool)
    return Counted(vstack(blocks, format="csr"), terms.names, tokenizer, n_words, n_terms, languages, is_reprint)


def _with_phrases(counted: Counted, chunks: Chunks, lexicon: Lexicon, *, only_repairs: bool) -> Tokenizer:
    terms = Terms(counted.tokenizer, lexicon.words)
    readings = ((stream, terms.read(stream)) for stream in map(lexicon.expand, chunks.blocks))
    blocks = ((Stream(stream.bounds, reading.terms), reading.is_counted) for stream, reading in readings)
    found = phrases.discover(blocks, terms.names, counted.counts.sum(axis=0), only_repairs=only_repairs)
    return replace(counted.tokenizer, phrases=found | dict(counted.tokenizer.phrases))


def _select(counted: Counted, vocabulary: list[str], workers: Workers) -> Counted:
    counts = by_word(counted.counts, counted.vocabulary, vocabulary, workers)
    return replace(counted, counts=counts, vocabulary=vocabulary)


def by_word(counts: csr_array, words: Sequence[str], vocabulary: Sequence[str], workers: Workers) -> csr_array:
    """Move the columns of `counts`, which are `words`, to their places in `vocabulary`, and drop the rest."""
    places = {word: place for place, word in enumerate(vocabulary)}
    columns = np.array([places.get(word, -1) for word in words], np.int32)

    def move(rows: slice) -> csr_array:
        bounds = counts.indptr[rows.start : rows.stop + 1]
        moved = Stream(bounds - bounds[0], columns.take(counts.indices[bounds[0] : bounds[-1]]))
        is_known = moved.ids >= 0
        known, data = moved.where(is_known), counts.data[bounds[0] : bounds[-1]][is_known]
        block = csr_array((data, known.ids, known.bounds.astype(np.int32)), shape=(len(known), len(vocabulary)))
        return block.tocsc().tocsr()  # Sorts the columns in linear time.

    return vstack(workers.map(move, balanced_slices(counts.indptr[1:], _BLOCK_COUNTS)), format="csr")
