"""Texts as a language model reads them: every word in order, with the ends of sentences, and the stop words known.

Stored models rely on these rules, as on those of `dpgm.data.sequences`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

import numpy as np
import regex
from scipy.sparse import csr_array, issparse

from dpgm.data import checks
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset
from dpgm.data.records import Records
from dpgm.data.sequences import END, UNKNOWN, Vocabulary
from dpgm.data.text import languages
from dpgm.data.text.stream import Stream
from dpgm.data.text.words import UNSPACED, lower
from dpgm.errors import InputError

END_MARKS = ("<eos>", "</s>")

_NO_ORDER = "Counts have lost the order of the words, which TopicRNN reads. Give the texts themselves."
_PUNCTUATION = regex.compile(r"[^\p{L}\p{N}]*")
# A number, a single letter, or what is left of "he's".
_SCRAP = regex.compile(rf"\P{{L}}*(?:(?!{UNSPACED.pattern})\p{{L}}\.?)?|'\p{{L}}{{1,2}}", regex.VERSION1)
_CLITIC = regex.compile(r"'\p{L}{1,2}$|\.$")


class Tokens(tuple[str, ...]):
    """A text that came as a list of tokens."""


def as_texts(given: Any) -> list[Any]:
    """Return a string or `Tokens` for each document, given as strings, lists of tokens, or a `Corpus` with texts."""
    is_corpus = isinstance(given, Corpus)
    if issparse(given) or (given.texts is None if is_corpus else np.issubdtype(_type_of(given), np.number)):
        raise InputError(_NO_ORDER)
    if is_corpus:
        texts, pattern = given.whole_texts(), given.tokenizer and given.tokenizer.token_pattern
    else:
        texts, pattern = checks.documents(given)
    if not texts:
        raise InputError("There are no documents to read.")
    return [Tokens(filter(None, text.split("\t"))) for text in texts] if pattern == checks.TOKEN_LISTS else texts


def dataset_of(records: Records) -> Dataset:
    """Keep every record that was read, and the texts that are not empty."""
    if records.texts is None:
        raise InputError(_NO_ORDER)
    return Dataset.of_texts(records).with_account(records.warnings)


def as_strings(given: Any) -> list[str]:
    """As `as_texts`, with spaces between the tokens of a list."""
    return [_as_string(text) for text in as_texts(given)]


def _as_string(text: str | Tokens) -> str:
    return text if isinstance(text, str) else " ".join(text)


def _type_of(given: Any) -> Any:
    return given.dtype if isinstance(given, np.ndarray) else object


@dataclass(frozen=True)
class LanguageVocabulary(Vocabulary):
    """The first `n_stop_words` words are the stop words, `END` and `UNKNOWN` among them.

    In tokenized text, `END` also stands for the end of each line that has words, and for any of `END_MARKS`.
    `has_sentences` says that it did so in the texts that were learned from.
    """

    n_stop_words: int = 2
    has_sentences: bool = False

    @classmethod
    def of(
        cls, texts: Sequence[Any], size: int, tokenization: str, stop_words: Iterable[str] | None
    ) -> tuple[Self, Stream]:
        """Learn the vocabulary, and encode the texts. Without `stop_words`, those of the texts' languages are taken."""
        plain = cls.learn(texts, size, "spaces" if isinstance(texts[0], Tokens) else tokenization)[0]
        stream, folded = plain.encode(texts), [lower(word) for word in plain.words]
        if stop_words is None:
            is_stop_word = _function_words(folded, stream.counts(len(plain)))
        else:
            listed = set(map(lower, stop_words))
            is_stop_word = np.array([word in listed for word in folded])
        is_stop_word |= [bool(_PUNCTUATION.fullmatch(word)) for word in folded]
        is_stop_word[[END, UNKNOWN]] = True
        if is_stop_word.all():
            raise InputError(
                "Every word that the model keeps is a stop word or a mark. "
                "Give more text, a larger --vocabulary-size, or a shorter list of --stop-words."
            )
        order = np.argsort(~is_stop_word, kind="stable")
        vocabulary = replace(
            plain,
            words=tuple(plain.words[number] for number in order),
            n_stop_words=int(is_stop_word.sum()),
            has_sentences=bool(np.count_nonzero(stream.ids == END) > len(stream)),
        )
        return vocabulary, Stream(stream.bounds, np.argsort(order).astype(np.int32)[stream.ids])

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"n_stop_words": self.n_stop_words, "has_sentences": self.has_sentences}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        own: dict[str, Any] = {"n_stop_words": int(stored["n_stop_words"]), "has_sentences": stored["has_sentences"]}
        return replace(super().from_json(stored), **own)

    def encode_openings(self, texts: Iterable[Any]) -> Stream:
        """Encode the beginnings of texts. The `END` after each only holds the place of the next word."""
        return self._numbered(_words(texts, self.is_tokenized))

    def count_others(self, stream: Stream) -> csr_array:
        """Count the words that are not stop words, in a column each."""
        others = stream.where(stream.ids >= self.n_stop_words)
        counts = Stream(others.bounds, others.ids - self.n_stop_words).counts(len(self) - self.n_stop_words)
        return counts.astype(np.float32)

    def spelled(self) -> list[str]:
        """Return the words, with a mark for `END`."""
        return [END_MARKS[0], *self.words[1:]]

    def write(self, ids: np.ndarray, after: str = "") -> str:
        """Write out words that follow a text, which is left as it is. Each sentence gets a line."""
        runs = groupby(ids.tolist(), lambda number: number == END)
        text = "\n".join(self.decode(run) for is_end, run in runs if not is_end)
        if text and after[-1:].strip():
            text = "\n" + text if ids[0] == END else self._tidied(f"{after[-1]} {text}")[1:]
        return after + text

    @classmethod
    def _cut(cls, texts: Iterable[Any], is_tokenized: bool, most_words: int | None) -> Iterator[list[str]]:
        # The end of a text's last sentence is the end of the text.
        return (words[:-1] if words[-1:] == [""] else words for words in _words(texts, is_tokenized))


def _words(texts: Iterable[Any], is_tokenized: bool) -> Iterator[list[str]]:
    if is_tokenized:
        return (_marked(text) if isinstance(text, Tokens) else _sentences(text) for text in texts)
    return Vocabulary._cut(map(_as_string, texts), False, None)


def _marked(tokens: Iterable[str]) -> list[str]:
    return ["" if token in END_MARKS else token for token in tokens]


def _sentences(text: str) -> list[str]:
    words: list[str] = []
    for number, line in enumerate(regex.split(r"[\r\n]", text.removeprefix("\ufeff"))):
        tokens = _marked(line.split())
        if number and words and words[-1] and tokens[:1] != [""]:
            words.append("")
        words += tokens
    return words


def _function_words(folded: Sequence[str], counts: csr_array) -> np.ndarray:
    found = languages.detect(counts, folded)
    listed = frozenset().union(*(language.stop_words for language in found))
    # In no known language, letters and numbers may be all the words there are.
    return np.array(
        [bool(found) and bool({word, _CLITIC.sub("", word)} & listed or _SCRAP.fullmatch(word)) for word in folded]
    )
