"""Texts to counts: with a tokenizer and vocabulary that are learned on the way, or with given ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.text import joining, learning
from dpgm.data.text.lexicon import Lexicon
from dpgm.data.text.options import TextOptions
from dpgm.data.text.scan import Chunks, scanning
from dpgm.data.text.stream import Stream
from dpgm.data.text.tally import Tally, by_word
from dpgm.data.text.tokenizer import Terms, Tokenizer
from dpgm.parallel import Workers

_PHRASE_SAMPLE = 10_000_000  # Words. Phrases are learned from about this many at most.


@dataclass
class Counted:
    """The counts of some texts, and for each text what it held before the vocabulary was applied."""

    counts: csr_array
    vocabulary: list[str]
    tokenizer: Tokenizer
    tally: Tally
    min_df: int | None = None


def count(texts: Sequence[str], tokenizer: Tokenizer, vocabulary: Sequence[str], n_jobs: int | None = None) -> Counted:
    """Count the words of `vocabulary`. A row depends on its own text alone."""
    with scanning(n_jobs) as workers:
        chunks = Chunks(texts, tokenizer, workers, with_stops=bool(tokenizer.phrases))
        tally = Tally.of(chunks, Lexicon(chunks, tokenizer), tokenizer)
        del chunks
        return select(tally, list(map(str, vocabulary)), tokenizer, workers)


def learn(texts: Sequence[str], tokenizer: Tokenizer, options: TextOptions, n_jobs: int | None = None) -> Counted:
    """Complete a tokenizer from `learning.start` with what only the texts can tell, choose a vocabulary, and count."""
    with scanning(n_jobs) as workers:
        is_chinese = not tokenizer.token_pattern and joining.has_uncut_chinese(texts)
        finds_phrases = options.phrases or is_chinese
        chunks = Chunks(texts, tokenizer, workers, with_stops=finds_phrases or bool(tokenizer.phrases))
        tokenizer = replace(tokenizer, mends=learning.mends(chunks), acronyms=learning.acronyms(tokenizer, chunks))
        lexicon = Lexicon(chunks, tokenizer)
        tokenizer = learning.with_languages(tokenizer, chunks, lexicon)
        tokenizer = learning.with_spellings(tokenizer, chunks, lexicon.words)
        if options.lemmas:
            tokenizer = learning.with_lemmas(tokenizer, chunks, lexicon.words)
        tally = Tally.of(chunks, lexicon, tokenizer)
        settled = replace(tokenizer, stop_words=tokenizer.stop_words | learning.stray_stop_words(tally, tokenizer))
        if finds_phrases:
            settled = _with_phrases(settled, chunks, lexicon, repairs=is_chinese, joins_words=options.phrases)
        if settled != tokenizer:
            del tally
            tally = Tally.of(chunks, lexicon, settled)
        del chunks
        if options.drop_reprints:
            tally.drop_reprints()
        vocabulary, min_df = learning.vocabulary(tally, settled, options)
        return replace(select(tally, vocabulary, learning.pruned(settled, vocabulary), workers), min_df=min_df)


def _with_phrases(
    tokenizer: Tokenizer, chunks: Chunks, lexicon: Lexicon, *, repairs: bool, joins_words: bool
) -> Tokenizer:
    terms = Terms(tokenizer, lexicon.words)
    step = sum(len(block.ids) for block in chunks.blocks) // _PHRASE_SAMPLE + 1
    readings = ((stream, terms.read(stream)) for stream in map(lexicon.expand, chunks.blocks[::step]))
    blocks = ((Stream(stream.bounds, reading.terms), reading.is_counted) for stream, reading in readings)
    chain = joining.Chain(blocks, terms.names)
    if repairs:
        chain.join_characters()
    if joins_words:
        chain.join_words()
    tokenizer = replace(tokenizer, phrases=chain.phrases() | dict(tokenizer.phrases))
    if repairs and not tokenizer.keep_stop_words and all(language.code != "ja" for language in tokenizer.languages):
        return replace(tokenizer, stop_words=tokenizer.stop_words | (chain.common_characters() - tokenizer.keep_words))
    return tokenizer


def select(tally: Tally, vocabulary: list[str], tokenizer: Tokenizer, workers: Workers) -> Counted:
    counts = by_word(tally.blocks, tally.names, vocabulary, workers, np.int32)
    return Counted(counts, vocabulary, tokenizer, tally)
