"""Counting old and new texts by a fitted model's rules, with the words that the new ones add to its vocabulary."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpgm.data.text import learning
from dpgm.data.text.counting import Counted, select
from dpgm.data.text.lexicon import Lexicon
from dpgm.data.text.scan import Chunks, scanning
from dpgm.data.text.tally import Tally
from dpgm.data.text.tokenizer import Tokenizer


def extend(
    texts: Sequence[str],
    n_earlier: int,
    tokenizer: Tokenizer,
    vocabulary: Sequence[str],
    *,
    drop_reprints: bool,
    n_jobs: int | None,
) -> Counted:
    """The first `n_earlier` texts gave the `vocabulary`. They are counted again, since they may use a new word too."""
    with scanning(n_jobs) as workers:
        chunks = Chunks(texts, tokenizer, workers, with_stops=bool(tokenizer.phrases))
        lexicon = Lexicon(chunks, tokenizer)
        if known := tokenizer.lemmas:
            # A model keeps only the lemmas of its own words.
            found = learning.with_lemmas(replace(tokenizer, lemmas={}), chunks, lexicon.words).lemmas
            tokenizer = replace(tokenizer, lemmas={code: {**found.get(code, {}), **known[code]} for code in known})
        tally = Tally.of(chunks, lexicon, tokenizer)
        del chunks
        if drop_reprints:
            tally.drop_reprints()
        added, min_df = _new_words(tally, n_earlier, vocabulary, tokenizer)
        grown = [*vocabulary, *added]
        return replace(select(tally, grown, learning.pruned(tokenizer, grown), workers), min_df=min_df)


def _new_words(tally: Tally, n_earlier: int, vocabulary: Sequence[str], tokenizer: Tokenizer) -> tuple[list[str], int]:
    """Return the terms that have become frequent enough, and the number of documents that this takes.

    A model does not keep its frequency limits, but what it kept and dropped of the earlier texts shows them. A term
    that was frequent enough then was dropped for another reason, and stays out.
    """
    known, n_terms = set(vocabulary), len(tally.names)
    is_known, is_wanted = (np.array([name in own for name in tally.names]) for own in (known, tokenizer.keep_words))
    before, after = np.zeros((2, 2, n_terms), np.int64)
    n_rows = 0
    for block in tally.blocks:
        cut = block.indptr[np.clip(n_earlier - n_rows, 0, block.shape[0])]
        for sums, part in ((before, slice(cut)), (after, slice(cut, None))):
            sums[0] += np.bincount(block.indices[part], block.data[part], n_terms).astype(np.int64)
            sums[1] += np.bincount(block.indices[part], minlength=n_terms)
        n_rows += block.shape[0]
    after += before

    kept = before[:, is_known & ~is_wanted & (before[0] > 0)]
    limits = np.array(learning.lower_limits(after[0], after[1], n_rows))
    if kept.size:
        least = kept.min(axis=1)
        limits = np.minimum(limits, least)
        is_dropped = ~is_known & (before[0] >= limits[0]) & (before[1] < least[1])
        limits[1] = max(limits[1], before[1, is_dropped].max(initial=0) + 1)
    was_frequent, is_frequent = ((sums >= limits[:, None]).all(axis=0) for sums in (before, after))
    is_new = ~is_known & ((is_frequent & ~was_frequent) | (is_wanted & (after[0] > 0)))
    return sorted(tally.names[term] for term in np.flatnonzero(is_new)), int(limits[1])
