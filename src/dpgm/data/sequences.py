"""Texts as sequences of word numbers. Unlike counts, they keep the order, the stop words and the punctuation.

Stored models rely on these rules: a change that alters a sequence needs a new `RULES`.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, repeat, takewhile
from typing import Any, Self

import numpy as np
import regex

from dpgm.data.text.stream import Stream
from dpgm.data.text.words import UNSPACED, lower
from dpgm.errors import InputError

RULES = 1
END, UNKNOWN = 0, 1

_UNKNOWN_MARKS = ("<unk>", "<UNK>", "_UNK", "[UNK]")
_CHARACTERS_IN_A_WORD = 100
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 2000, 2000
_MOST_UNKNOWN_SHARE = 0.2

_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}_\u200c]--{UNSPACED.pattern}]++"
_TOKEN = regex.compile(
    rf"""<unk>
    | ((?:(?=\p{{L}}){UNSPACED.pattern}\p{{M}}*+)++)         # for ICU to cut
    | \d++(?:[.,:/]\d++)++                                   # 1,000.5
    | (?:(?!{UNSPACED.pattern})\p{{L}}\.){{2,}}              # u.s.
    | {_LETTERS}(?:['·-]{_LETTERS})*+                        # don't, well-known
    | \.\.++ | --++
    | [^\s\p{{Cc}}\p{{Cf}}]\p{{M}}*+""",
    regex.VERBOSE | regex.VERSION1,
)
_STOPS = ",;!?，。、；！？،؟।"
_SET_APART = regex.compile(rf"(?<!\S)(?:[.{_STOPS}]|{'|'.join(map(regex.escape, _UNKNOWN_MARKS))})(?!\S)")
_RUN_TOGETHER = regex.compile(rf"[\p{{L}}\p{{M}}][{_STOPS}]|\p{{L}}{{4}}\.(?:\s|$)|{UNSPACED.pattern}{{16}}")
_NEEDLESS_SPACE = regex.compile(
    rf" (?=[.:%{_STOPS}\p{{Pe}}])|(?<=[。、\p{{Ps}}]) |(?<={UNSPACED.pattern}) (?={UNSPACED.pattern})"
)


@dataclass(frozen=True)
class Vocabulary:
    """The words that have numbers: `END` (an empty string), `UNKNOWN`, and the rest from the commonest.

    If it `is_tokenized`, a word is whatever stands between spaces. Otherwise words are put in small letters, and each
    mark of punctuation is a word.
    """

    words: Sequence[str]
    is_tokenized: bool

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def learn(
        cls, texts: Sequence[str], size: int, tokenization: str = "auto", most_words: int | None = None
    ) -> tuple[Self, list[int]]:
        """Keep the `size` commonest words. Also return the number of words in each text.

        `tokenization` is "spaces", "words", or "auto", which takes "spaces" if the punctuation already stands apart.
        """
        is_tokenized = looks_tokenized(texts) if tokenization == "auto" else tokenization == "spaces"
        counts: Counter[str] = Counter()
        lengths = []
        for words in cls._cut(texts, is_tokenized, most_words):
            counts.update(words)
            lengths.append(len(words))
        del counts[""]
        if not counts:
            raise InputError("The texts are all empty. If they are in a table, name their column with --text.")
        mark = max(_UNKNOWN_MARKS, key=counts.__getitem__)
        del counts[mark]
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        repeated = [word for word in ranked if counts[word] > 1]
        # Words that occur once show the model how often to expect a new one.
        if not is_tokenized and len(ranked) - len(repeated) <= _MOST_UNKNOWN_SHARE * counts.total():
            ranked = repeated
        return cls(("", mark, *ranked[:size]), is_tokenized), lengths

    def to_json(self) -> dict[str, Any]:
        return {"rules": RULES, "words": list(self.words), "is_tokenized": self.is_tokenized}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        if stored["rules"] > RULES:
            raise InputError("The stored vocabulary comes from a newer dpgm. Upgrade dpgm.")
        return cls(tuple(map(str, stored["words"])), bool(stored["is_tokenized"]))

    def encode(self, texts: Iterable[str], most_words: int | None = None) -> Stream:
        """Return each text's numbers, and then `END`. A text of more than `most_words` is refused."""
        return self._numbered(self._cut(texts, self.is_tokenized, most_words))

    def decode(self, ids: Iterable[int]) -> str:
        """Write out the words before the first `END`."""
        return self._tidied(" ".join(self.words[number] for number in takewhile(lambda number: number != END, ids)))

    def _tidied(self, text: str) -> str:
        return text if self.is_tokenized else _NEEDLESS_SPACE.sub("", text)

    def _numbered(self, texts: Iterable[list[str]]) -> Stream:
        bounds, ids = [0], array("i")
        for words in texts:
            ids.extend(map(self._numbers.get, words, repeat(UNKNOWN)))
            ids.append(END)
            bounds.append(len(ids))
        return Stream(np.array(bounds, np.int64), np.array(ids, np.int32))

    @classmethod
    def _cut(cls, texts: Iterable[str], is_tokenized: bool, most_words: int | None) -> Iterator[list[str]]:
        return _cut(texts, is_tokenized, most_words)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}


def looks_tokenized(texts: Sequence[str]) -> bool:
    """Whether punctuation, or a mark for unknown words, often stands alone, and hardly ever touches a word."""
    sample = "\n".join(text[:_SAMPLED_CHARACTERS] for text in texts[:: max(1, len(texts) // _SAMPLED_TEXTS)])
    n_apart = len(_SET_APART.findall(sample))
    return n_apart > len(sample.split()) / 100 and n_apart > 10 * len(_RUN_TOGETHER.findall(sample))


def _cut(texts: Iterable[str], is_tokenized: bool, most_words: int | None) -> Iterator[list[str]]:
    cut_chunk = lru_cache(1 << 17)(_tokens)
    for number, text in enumerate(texts):
        if most_words and len(text) > most_words * _CHARACTERS_IN_A_WORD:
            raise _too_long(number, f"{len(text):,} characters", most_words)
        chunks = text.removeprefix("\ufeff").split()
        words = chunks if is_tokenized else list(chain.from_iterable(map(cut_chunk, chunks)))
        if most_words and len(words) > most_words:
            raise _too_long(number, f"{len(words):,} words and marks", most_words)
        yield words


def _too_long(number: int, size: str, most_words: int) -> InputError:
    return InputError(
        f"Text {number} (counting from 0) has {size}, and this model reads at most {most_words:,} words in a text.\n"
        "Split long texts into paragraphs, or leave them out."
    )


def _tokens(chunk: str) -> list[str]:
    tokens: list[str] = []
    for match in _TOKEN.finditer(lower(chunk)):
        if match[1]:
            from icu4py.breakers import WordBreaker

            tokens.extend(WordBreaker(match[1], "und"))
        else:
            tokens.append(match[0])
    return tokens
