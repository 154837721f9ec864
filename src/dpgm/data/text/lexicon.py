"""The words of a corpus's distinct chunks.

Most chunks are cut here by Arrow, and only those on which a special rule may bear by `words.cut`. The tests hold
the two to the same result.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from dpgm.data.lazy import to_arrow
from dpgm.data.text import words
from dpgm.data.text.scan import Block, Chunks, numbered
from dpgm.data.text.stream import Stream
from dpgm.data.text.tokenizer import Tokenizer

_FOLDING = bytes(ord(words.fold(char) if char.isascii() and char.isalnum() else " ") for char in map(chr, range(256)))
_WHOLE_LINK = r"(?i)^(?:[a-z0-9.+_%!-]+@[a-z0-9._-]+|[a-z]{2,12}://[!-~]*)$"
_START, _END = "(?:^|[^a-zA-Z0-9])", "(?:$|[^a-zA-Z0-9])"
_SPECIAL = "|".join(
    [
        "[^!-~“”‘’«»–—…]",
        f"{_START}(?:{'|'.join(words.ACRONYMS)}){_END}",
        rf"(?i:{words.LINK_SIGN}|[a-z0-9]['’_][a-z0-9]|[a-z]-[0-9])",
        rf"(?i:{_START}(?:[a-z]\.|[a-z][a-z]?&)[a-z](?:$|[^a-z]))",
        rf"(?i:{_START}(?:[cf](?:\+\+|#)|(?:[a-z][a-z]?|{words.PREFIXES})-[a-z]))",
    ]
)
_NOT_BARE = "[^a-zA-Z]|^.$|^.{24}.|" + _SPECIAL + f"|(?i:^{words.MASK})"


class Lexicon:
    """The distinct words of some chunks, and the way from a block of chunks to a stream of words."""

    def __init__(self, chunks: Chunks, tokenizer: Tokenizer) -> None:
        distinct = chunks.distinct
        only_bare = chunks.with_stops or bool(tokenizer.token_pattern)
        pieces = chunks.in_pieces(partial(cut_plain, spared=tokenizer.spared, only_bare=only_bare), distinct)
        masks, plain, plain_sizes = zip(*pieces, strict=True)
        is_plain = np.concatenate(masks)
        sizes, found = [], []
        for chunk in distinct.filter(~is_plain).to_pylist():
            spans = tokenizer.cut(chunk, with_stops=chunks.with_stops)
            sizes.append(len(spans))
            found += [word for _, _, word in spans]
        numbers, distinct_words = numbered([*plain, to_arrow(found)])
        self.words: list[str] = distinct_words.to_numpy(zero_copy_only=False).tolist()

        lengths = np.zeros(len(distinct), np.int32)
        lengths[is_plain], lengths[~is_plain] = np.concatenate(plain_sizes), sizes
        from_plain = np.repeat(is_plain, lengths)
        ids = np.empty(len(numbers), np.int32)
        ids[from_plain], ids[~from_plain] = np.split(numbers, [len(numbers) - len(found)])
        self._table = csr_array(
            (np.ones(len(ids), bool), ids, np.append(0, lengths).cumsum(dtype=np.int32)),
            shape=(len(distinct), max(1, len(self.words))),
        )

    def expand(self, block: Block) -> Stream:
        rows = self._table[block.chunks][block.ids]  # Picking rows keeps each one's order and repeats.
        return Stream(rows.indptr[block.bounds], rows.indices)


def cut_plain(chunks: pa.Array, spared: frozenset[str], *, only_bare: bool) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """Return a mask of the chunks that need no special rule, all their folded words, and how many each has."""
    is_void = np.zeros(len(chunks), bool)
    if only_bare:
        is_plain = ~_matches(chunks, _NOT_BARE) & (_lengths(chunks) > 0)
    else:
        is_void = _is_encoded(chunks) | _matches(chunks, _WHOLE_LINK)
        is_possessive = _matches(chunks, "[a-z]['’]s$")
        chunks = pc.if_else(is_possessive, pc.utf8_slice_codeunits(chunks, 0, -2), chunks)
        is_plain = is_void | ~_matches(chunks, _SPECIAL)
    plain = pc.if_else(is_void, pa.scalar("", chunks.type), chunks).filter(is_plain)
    _, offsets, data = plain.buffers()
    folded = pa.py_buffer((data.to_pybytes() if data else b"").translate(_FOLDING))
    lists = pc.ascii_split_whitespace(pa.LargeStringArray.from_buffers(len(plain), offsets, folded))
    is_word = _is_word(lists.flatten(), spared)
    return is_plain, lists.flatten().filter(is_word), np.diff(np.append(0, is_word.cumsum())[lists.offsets.to_numpy()])


def _is_encoded(chunks: pa.Array) -> np.ndarray:
    is_encoded = _lengths(chunks) >= words.SHORTEST_ENCODED
    long = chunks.filter(is_encoded)
    rest = _lengths(pc.replace_substring_regex(long, words.WORDLIKE.pattern, ""))
    is_unlike = words.is_unlike_words(_lengths(long), _lengths(long) - rest)
    is_encoded[is_encoded.copy()] = is_unlike & ~_matches(long, "[^!-~]")
    return is_encoded


def _is_word(pieces: pa.Array, spared: frozenset[str]) -> np.ndarray:
    is_word = pc.ascii_is_alpha(pieces).to_numpy(zero_copy_only=False).copy()
    has_digits = ~is_word
    is_word &= ~pc.starts_with(pieces, words.MASK).to_numpy(zero_copy_only=False)
    is_word[has_digits] = _matches(pieces.filter(has_digits), f"^(?:{words.NAME_WITH_DIGITS.pattern})$")
    is_word &= (_lengths(pieces) > 1) & (_lengths(pieces) <= words.LONGEST_WORD)
    if spared:
        is_word |= pc.is_in(pc.ascii_lower(pieces), to_arrow(sorted(spared))).to_numpy(zero_copy_only=False)
    return is_word


def _lengths(strings: pa.Array) -> np.ndarray:
    return pc.binary_length(strings).to_numpy()


def _matches(strings: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)
