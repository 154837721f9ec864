"""Many texts at once: chunks are found and numbered at native speed, and each distinct one is cut once."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from dpgm.data.text import words
from dpgm.data.text.stream import Stream, balanced_slices
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.parallel import Workers

BLOCK_CHARACTERS = 2_000_000

# Short cuts: `words.cut` would only fold a plain chunk that is not special, and find nothing in a letterless one.
_PLAIN = f"^[A-Za-z]{{2,{words.SHORTEST_ENCODED - 1}}}$"
_SPECIAL = "^(?:US|(?i:" + "|".join(f"{letter}+" for letter in ascii_lowercase) + "))$"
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

    def _split(self, texts: Sequence[str], tokenizer: Tokenizer) -> tuple[Stream, pa.Array]:
        prepared = [tokenizer.prepare(text) for text in texts]
        if tokenizer.token_pattern:
            lists = [[match[0] for match in tokenizer.chunks(text)] for text in prepared]
            bounds, flat = np.cumsum([0, *map(len, lists)]), to_arrow([chunk for row in lists for chunk in row])
        else:
            split = pc.ascii_split_whitespace(to_arrow(prepared))
            bounds, flat = split.offsets.to_numpy(), split.values
        encoded = flat.dictionary_encode()
        distinct = encoded.dictionary
        if not (self.with_stops or tokenizer.token_pattern):
            distinct = pc.ascii_trim(distinct, words.EDGES)
        return Stream(bounds, encoded.indices.to_numpy().copy()), distinct


class Lexicon:
    """The distinct words of some chunks, and the way from a stream of chunks to a stream of words."""

    def __init__(self, chunks: Chunks, tokenizer: Tokenizer) -> None:
        distinct = chunks.distinct
        is_plain = _matches(distinct, _PLAIN) & ~_matches(distinct, _SPECIAL)
        needs_cutting = ~is_plain
        if not (chunks.with_stops or tokenizer.token_pattern or tokenizer.spared):
            needs_cutting &= ~_matches(distinct, _LETTERLESS)
        sizes, found = [], []
        for chunk in distinct.filter(needs_cutting).to_pylist():
            spans = tokenizer.cut(chunk, with_stops=chunks.with_stops)
            sizes.append(len(spans))
            found += [word for _, _, word in spans]
        plain = pc.ascii_lower(pc.replace_substring(distinct.filter(is_plain), "I", "|"))
        plain = pc.replace_substring(plain, "|", "I")
        encoded = pa.concat_arrays([plain, to_arrow(found)]).dictionary_encode()
        self.words: list[str] = encoded.dictionary.to_pylist()

        lengths = is_plain.astype(np.int32)
        lengths[needs_cutting] = sizes
        from_plain = np.repeat(is_plain, lengths)
        ids = np.empty(len(encoded), np.int32)
        ids[from_plain], ids[~from_plain] = np.split(encoded.indices.to_numpy(), [len(plain)])
        self._table = csr_array(
            (np.ones(len(ids), bool), ids, np.append(0, lengths).cumsum(dtype=np.int32)),
            shape=(len(distinct), max(1, len(self.words))),
        )

    def expand(self, block: Stream) -> Stream:
        rows = self._table[block.ids]  # Picking rows keeps each one's order and repeats.
        return Stream(rows.indptr[block.bounds], rows.indices)


def _matches(strings: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)
