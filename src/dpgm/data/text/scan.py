"""Many texts at once: chunks are found and numbered at native speed, and each distinct one is cut once."""

from collections.abc import Sequence
from string import ascii_letters, ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from dpgm.data.text import words
from dpgm.data.text.stream import Stream, balanced_slices
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.parallel import Workers

BLOCK_CHARACTERS = 2_000_000

# Most chunks are cut by Arrow, not by `words.cut`, which the tests hold to the same result. These are the chunks of
# ASCII letters, perhaps with inert punctuation between them, on which none of its special rules bears.
_BARE, _PUNCTUATED = "^[A-Za-z]+$", r"""^[A-Za-z]+(?:[-.,;!?/()"*]+[A-Za-z]+)*$"""
_ONE_LETTER = "|".join(f"{letter}+" for letter in ascii_lowercase)
_SPECIAL = rf"\bUS\b|(?i:\b(?:{_ONE_LETTER})\b|\b(?:[a-z][a-z]|{words.PREFIXES})-|{words.LINK_SIGN})"
_FOLDING = bytes(ord(words.fold(chr(byte)) if chr(byte) in ascii_letters else " ") for byte in range(256))
_LETTERLESS = r"^[ -@\[-`{-~]*$"


def to_arrow(texts: Sequence[str]) -> pa.Array:
    """Convert strings, lone surrogates included, without leaving a UTF-8 copy cached on each."""
    return pa.array([text.encode(errors="replace") for text in texts], pa.large_binary()).view(pa.large_string())


class Chunks:
    """The distinct chunks of some texts, and the texts as blocks of their numbers.

    With `with_stops`, chunks keep their punctuation, which phrases need and other counting does not.
    """

    def __init__(self, texts: Sequence[str], tokenizer: Tokenizer, workers: Workers, *, with_stops: bool) -> None:
        self.with_stops = with_stops
        blocks = balanced_slices(np.cumsum([len(text) + 8 for text in texts], dtype=np.int64), BLOCK_CHARACTERS)
        parts = workers.map(lambda rows: self._split(texts[rows], tokenizer), blocks)
        merged = pa.concat_arrays([distinct for _, distinct in parts]).dictionary_encode()
        self.distinct: pa.Array = merged.dictionary
        self.blocks = [block for block, _ in parts]
        renumbering = np.split(merged.indices.to_numpy(), np.cumsum([len(distinct) for _, distinct in parts]))
        workers.map(
            lambda pair: pair[1].take(pair[0].ids, out=pair[0].ids), zip(self.blocks, renumbering, strict=False)
        )
        del parts, merged, renumbering
        pa.default_memory_pool().release_unused()  # Arrow would hold on to it, and the rest of a fit uses NumPy.

    @property
    def trimmed(self) -> pa.Array:
        return pc.ascii_trim(self.distinct, words.EDGES) if self.with_stops else self.distinct

    def _split(self, texts: Sequence[str], tokenizer: Tokenizer) -> tuple[Stream, pa.Array]:
        prepared = [tokenizer.prepare(text) for text in texts]
        if tokenizer.token_pattern:
            lists = [[match[0] for match in tokenizer.chunks(text)] for text in prepared]
            bounds, flat = np.cumsum([0, *map(len, lists)]), to_arrow([chunk for row in lists for chunk in row])
        else:
            bounds, flat = _split_at_spaces(prepared)
        encoded = flat.dictionary_encode()
        distinct = encoded.dictionary
        if not tokenizer.token_pattern:
            distinct = pc.ascii_trim(distinct, words.SPACES + ("" if self.with_stops else words.EDGES))
        return Stream(bounds, encoded.indices.to_numpy().copy()), distinct


def _split_at_spaces(texts: Sequence[str]) -> tuple[np.ndarray, pa.Array]:
    """Return each text's bounds among the chunks, and the chunks, each with the spaces before it.

    The chunks are offsets into one buffer, which is several times as fast as Arrow's own splitting.
    """
    encoded = [text.encode(errors="replace") for text in texts]
    data = b" ".join([*encoded, b""])
    is_space = np.frombuffer(data, np.uint8) - np.uint8(ord(words.SPACES[0])) < len(words.SPACES)
    ends = np.flatnonzero(is_space[1:] > is_space[:-1]) + 1
    chunks = pa.LargeStringArray.from_buffers(len(ends), pa.py_buffer(np.append(0, ends)), pa.py_buffer(data))
    return np.searchsorted(ends, np.cumsum([0, *(len(text) + 1 for text in encoded)])), chunks


class Lexicon:
    """The distinct words of some chunks, and the way from a stream of chunks to a stream of words."""

    def __init__(self, chunks: Chunks, tokenizer: Tokenizer) -> None:
        distinct = chunks.distinct
        is_plain, plain = _cut_plain(distinct, chunks.with_stops or bool(tokenizer.token_pattern))
        needs_cutting = ~is_plain
        if not (chunks.with_stops or tokenizer.token_pattern or tokenizer.spared):
            needs_cutting &= ~_matches(distinct, _LETTERLESS)
        sizes, found = [], []
        for chunk in distinct.filter(needs_cutting).to_pylist():
            spans = tokenizer.cut(chunk, with_stops=chunks.with_stops)
            sizes.append(len(spans))
            found += [word for _, _, word in spans]
        encoded = pa.concat_arrays([plain.flatten(), to_arrow(found)]).dictionary_encode()
        self.words: list[str] = encoded.dictionary.to_pylist()

        lengths = np.zeros(len(distinct), np.int32)
        lengths[is_plain], lengths[needs_cutting] = plain.value_lengths(), sizes
        from_plain = np.repeat(is_plain, lengths)
        ids = np.empty(len(encoded), np.int32)
        ids[from_plain], ids[~from_plain] = np.split(encoded.indices.to_numpy(), [len(ids) - len(found)])
        self._table = csr_array(
            (np.ones(len(ids), bool), ids, np.append(0, lengths).cumsum(dtype=np.int32)),
            shape=(len(distinct), max(1, len(self.words))),
        )

    def expand(self, block: Stream) -> Stream:
        rows = self._table[block.ids]  # Picking rows keeps each one's order and repeats.
        return Stream(rows.indptr[block.bounds], rows.indices)


def _cut_plain(chunks: pa.Array, only_bare: bool) -> tuple[np.ndarray, pa.Array]:
    """Return a mask of the chunks that need no special rule, and the list of folded words in each of them."""
    is_short = pc.binary_length(chunks).to_numpy() < words.SHORTEST_ENCODED
    if not only_bare:
        chunks = pc.if_else(pc.ends_with(chunks, "'s"), pc.utf8_slice_codeunits(chunks, 0, -2), chunks)
    is_plain = is_short & _matches(chunks, _BARE if only_bare else _PUNCTUATED) & ~_matches(chunks, _SPECIAL)
    plain = chunks.filter(is_plain)
    _, offsets, data = plain.buffers()
    letters = pa.py_buffer((data.to_pybytes() if data else b"").translate(_FOLDING))
    return is_plain, pc.ascii_split_whitespace(pa.LargeStringArray.from_buffers(len(plain), offsets, letters))


def _matches(strings: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)
