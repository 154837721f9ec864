"""The passage of a document where a topic is densest, with the topic's words marked."""

import re
from collections.abc import Sequence

from dpgm.data.text.tokenizer import Tokenizer
from dpgm.data.text.words import Span

_LENGTH = 420  # characters
_MOST_PROBES = 200
_PROBE_WORDS = 20
_FULL_STOP = re.compile(r"[.!?؟।][\"”»)]?\s+|[。！？]|\n\s*\n")
_SPACE = re.compile(r"\s+")


def excerpt(
    text: str, words: Sequence[str], tokenizer: Tokenizer, memo: dict[str, list[Span]] | None = None
) -> list[str]:
    """Return the passage that is richest in `words` (the weightiest first), as plain and marked pieces in turn.

    `memo` is that of `Tokenizer.spans`.
    """
    # Scripts of three bytes a character, such as Chinese, say as much in fewer characters.
    sample = text[:200]
    length = _LENGTH // 2 if len(sample.encode(errors="replace")) > 2.7 * len(sample) else _LENGTH
    weights = {word: (rank + 5) ** -0.5 for rank, word in enumerate(dict.fromkeys(words))}
    low, high = _promising_region(text, list(weights.items())[:_PROBE_WORDS], length)
    found = tokenizer.spans(text[low:high], memo)
    spans = [(low + start, low + end, term) for start, end, term in found if term in weights]
    start, end = _frame(text, _densest(spans, weights, length), low, high, length)

    pieces, position = [], start
    for span_start, span_end, _ in spans:
        if position <= span_start and span_end <= end:
            pieces += [text[position:span_start], text[span_start:span_end]]
            position = span_end
    pieces = [_SPACE.sub(" ", piece) for piece in (*pieces, text[position:end])]
    pieces[0] = ("… " if start > 0 else "") + pieces[0].lstrip()
    pieces[-1] = pieces[-1].rstrip() + ("\N{NO-BREAK SPACE}…" if text[end : end + length].strip() else "")
    return pieces


def _promising_region(text: str, words: list[tuple[str, float]], length: int) -> tuple[int, int]:
    """Narrow a long text to two passages' length by substring search, which costs far less than tokenising."""
    if len(text) <= 2 * length:
        return 0, len(text)

    def promise(start: int) -> float:
        probe = text[start : start + length].lower()
        return sum(weight for word, weight in words if word in probe)

    best = max(range(0, len(text), max(length, len(text) // _MOST_PROBES)), key=promise)
    return _word_edge(text, best - length // 2), _word_edge(text, best + length + length // 2)


def _densest(spans: list[Span], weights: dict[str, float], length: int) -> list[Span]:
    """Return the run of spans within `length` characters whose words weigh most; repeats count for little."""
    best: list[Span] = []
    best_score, last = 0.0, 0
    for first, (start, _, _) in enumerate(spans):
        while last < len(spans) and spans[last][1] <= start + length:
            last += 1
        run = spans[first:last]
        score = sum(weights[term] for term in dict.fromkeys(term for _, _, term in run)) + 0.03 * len(run)
        if score > best_score:
            best, best_score = run, score
    return best


def _frame(text: str, run: list[Span], low: int, high: int, length: int) -> tuple[int, int]:
    """Choose the ends of a passage around `run`, between sentences where that costs little."""
    if len(text) <= 1.25 * length:
        return 0, len(text)
    first, last = (run[0][0], run[-1][1]) if run else (low, low)
    earliest = max(low, first - length // 3)
    starts = [0] * (earliest == 0) + [stop.end() for stop in _FULL_STOP.finditer(text, earliest, first)]
    start = starts[-1] if starts else min(first, _word_edge(text, max(low, first - 40)))
    end = min(high, max(last, start + 3 * length // 4))
    stop = _FULL_STOP.search(text, end, min(high, end + length // 3))
    return start, stop.end() if stop else _word_edge(text, min(high, end + 30))


def _word_edge(text: str, position: int) -> int:
    """Move forward to the next space, unless the script has none nearby."""
    if not 0 < position < len(text):
        return max(0, min(position, len(text)))
    space = _SPACE.search(text, position, position + 25)
    return space.start() if space else position
