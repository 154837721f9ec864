"""Long texts, split into passages."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dpgm.data import lazy

SHORTEST, LONGEST = 200, 3000

# A paragraph ends at a blank line, or at a line that ends with a sentence. Failing that, the next best place is taken.
_PARAGRAPH_END = re.compile(r"""\n[ \t\r]*\n|[.!?。！？؟।]["'”’»)]?[ \t]*\r?\n""")
_FALLBACKS = [re.compile(place) for place in (r"[.!?؟।]\s|[。！？]", r"(?<!-)\n", r"(?<![-\s])\s")]


def split_all(texts: Sequence[str]) -> tuple[Sequence[str], np.ndarray]:
    """Return all the passages, and the number of the text that each is from."""
    cells, sizes = lazy.Cells(), []
    for batch in lazy.batches(texts):
        pieces = [list(split(text)) for text in batch]
        cells.extend([piece for row in pieces for piece in row])
        sizes.append(np.fromiter(map(len, pieces), np.int64))
    return cells.finish(), np.repeat(np.arange(len(texts)), np.concatenate(sizes))


def split(text: str) -> Iterator[str]:
    """Yield one or more passages that add up to `text`. A short paragraph, such as a heading, joins the next."""
    start = 0
    while True:
        match = _PARAGRAPH_END.search(text, start + SHORTEST, start + LONGEST)
        if not match and len(text) - start > LONGEST:
            places = (pattern.search(text, start + LONGEST // 2, start + LONGEST) for pattern in _FALLBACKS)
            match = next(filter(None, places), None)
        end = match.end() if match else start + LONGEST
        if len(text) - end < SHORTEST:
            yield text[start:]
            return
        yield text[start:end]
        start = end
