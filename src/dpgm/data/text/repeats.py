"""Text that recurs: boilerplate sentences, and whole documents that are printed again."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from scipy.sparse import csr_array

from dpgm.data import lazy
from dpgm.parallel import balanced_rows, slices

_SENTENCE = re.compile(r"(?>[^\n\r.!?。！？]++|[.!?](?!\s)|(?<=[^\W\d]-)\r?\n)++")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_SHORTEST_SENTENCE = 20  # Bytes of letters: about four English words, or seven Chinese characters.
_SAMPLED_CHARACTERS = 200_000_000
_ENTRIES_AT_ONCE = 2_000_000

# Documents that agree on all the hashes of any band are compared. A pair at the threshold is missed 2 times in 1,000.
_BANDS, _HASHES_PER_BAND, _SHARED_WORDS = 12, 4, 0.8


def _digest(sentence: str) -> str | None:
    """Name a sentence by its letters. A model file holds these digests, not the documents' own sentences."""
    letters = _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", sentence).casefold()).encode(errors="replace")
    return blake2b(letters, digest_size=8).hexdigest() if len(letters) >= _SHORTEST_SENTENCE else None


def find_boilerplate(texts: Sequence[str]) -> frozenset[str]:
    """Return the digests of the lines and sentences that recur in many different texts, or in a sample of them."""
    distinct = set(texts[:: int(lazy.lengths(texts).sum()) // _SAMPLED_CHARACTERS + 1])
    seen = Counter(digest for text in distinct for digest in set(map(_digest, _SENTENCE.findall(text))))
    least = max(3, min(20, len(distinct) // 50))
    return frozenset(digest for digest, count in seen.items() if digest and count >= least)


def blank_out(text: str, boilerplate: frozenset[str]) -> str:
    return _SENTENCE.sub(lambda match: " " * len(match[0]) if _digest(match[0]) in boilerplate else match[0], text)


def find_reprints(counts: csr_array) -> np.ndarray:
    """Mark the rows that share nearly all their distinct terms with an earlier row (MinHash, then a check).

    The `counts` are booleans.
    """
    is_reprint = np.zeros(counts.shape[0], bool)
    rows = np.flatnonzero(np.diff(counts.indptr))
    if len(rows) < 2:
        return is_reprint
    bounds = np.append(counts.indptr[rows], counts.nnz)
    sizes, spans = np.diff(bounds), balanced_rows(bounds, 1 + counts.nnz // _ENTRIES_AT_ONCE)
    random = np.random.default_rng(0)
    for _ in range(_BANDS):
        hashes = random.integers(2**64, size=(_HASHES_PER_BAND, counts.shape[1]), dtype=np.uint64)
        keys = np.empty(len(rows), np.uint64)
        for span in spans:
            terms, starts = counts.indices[bounds[span.start] : bounds[span.stop]], bounds[span] - bounds[span.start]
            keys[span] = sum(np.minimum.reduceat(row[terms], starts) for row in hashes)
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        suspects = np.flatnonzero((firsts[groups] < np.arange(len(rows))) & ~is_reprint[rows])
        for part in slices(len(suspects), 10_000):
            later = suspects[part]
            earlier = firsts[groups[later]]
            shared = (counts[rows[later]] * counts[rows[earlier]]).sum(axis=1)
            is_reprint[rows[later]] = shared >= _SHARED_WORDS * (sizes[later] + sizes[earlier] - shared)
    return is_reprint
