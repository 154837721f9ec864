"""fastText's own binary models, in which a word is the mean of its own row and those of its pieces.

So any word has a vector, even one that the model has never seen.
"""

import io
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from dpgm.embeddings.matching import Matcher
from dpgm.errors import InputError

MAGIC = struct.pack("<i", 793712314)
# Of a vector, and in bytes, in any file of vectors.
MAX_SIZE, LONGEST_WORD = 16_384, 4096
_BLOCK_BYTES = 1 << 24


def read(file: io.BufferedReader, words: Sequence[str], path: Path) -> np.ndarray:
    """Return a row for each word, in one pass through the model."""
    _, version, size, *_, kind, n_buckets, shortest, longest, _, _ = _unpack(file, "<14id")
    n_entries, n_words, _, _, n_pruned = _unpack(file, "<3i2q")
    if version == 11 and kind == 3:  # That version's classifiers use no pieces, whatever they state.
        longest = 0
    entries = _listed(file, n_entries, n_words, Matcher(words))
    if n_pruned > 0 or _unpack(file, "<?")[0]:
        raise InputError(f"{path} is a quantised fastText model. Use the .bin or .vec file that it was made from.")
    if _unpack(file, "<2q") != (n_words + n_buckets, size) or not 1 < size <= MAX_SIZE or min(n_words, n_buckets) < 0:
        raise EOFError

    rows, columns, weights = [], [], []
    for row, word in enumerate(words):
        parts = entries.spellings(word) or [word.replace(" ", "_")]
        for part in parts:
            used = [entries.found[part]] if part in entries.found else []
            if n_buckets:
                used += [n_words + _hash(piece) % n_buckets for piece in _pieces(part, shortest, longest)]
            rows += [row] * len(used)
            columns += used
            weights += [1 / (len(parts) * max(1, len(used)))] * len(used)
    needed, places = np.unique(np.array(columns, np.int64), return_inverse=True)
    means = csc_array((np.array(weights, np.float32), (np.array(rows, np.int64), places)), (len(words), len(needed)))

    taken, step = [np.zeros((0, size), np.float32)], _BLOCK_BYTES // (4 * size)
    for first in range(0, needed.max(initial=-1) + 1, step):
        n_rows = min(step, n_words + n_buckets - first)
        block = np.frombuffer(_exactly(file, 4 * size * n_rows), "<f4").reshape(n_rows, size)
        taken.append(block[needed[slice(*np.searchsorted(needed, [first, first + n_rows]))] - first])
    return means @ np.vstack(taken)


def _listed(file: io.BufferedReader, n_entries: int, n_words: int, matcher: Matcher) -> Matcher:
    """Read the dictionary, and note the row of each word that is wanted. Labels come after the words."""
    for row in range(n_entries):
        letters = bytearray()
        while (letter := _exactly(file, 1)) != b"\0":
            letters += letter
            if len(letters) > LONGEST_WORD:
                raise EOFError
        _exactly(file, 9)  # Its count and its kind.
        if row < n_words and matcher.wants(word := letters.decode(errors="replace")):
            matcher.add(word, row)
    return matcher


def _pieces(word: str, shortest: int, longest: int) -> Iterator[str]:
    marked = f"<{word}>"
    for length in range(max(1, shortest), min(longest, len(marked)) + 1):
        starts = range(1, len(marked) - 1) if length == 1 else range(len(marked) - length + 1)
        yield from (marked[start : start + length] for start in starts)


def _hash(piece: str) -> int:
    """FNV-1a, with each byte taken as signed, as fastText takes it."""
    value = 2166136261
    for byte in memoryview(piece.encode(errors="replace")).cast("b"):
        value = ((value ^ byte) * 16777619) & 0xFFFFFFFF
    return value


def _unpack(file: io.BufferedReader, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, _exactly(file, struct.calcsize(layout)))


def _exactly(file: io.BufferedReader, n_bytes: int) -> bytes:
    if len(data := file.read(n_bytes)) < n_bytes:
        raise EOFError
    return data
