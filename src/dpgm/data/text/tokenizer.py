"""The settled rules by which a text becomes terms. They travel in the model file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import regex

from dpgm.data.text import repeats, words
from dpgm.data.text.languages import Language, StopWords
from dpgm.data.text.phrases import Phrases
from dpgm.data.text.stream import Stream
from dpgm.data.text.words import Span
from dpgm.errors import InputError

RULES = 1
_SETS = ("stop_words", "keep_words", "spared", "boilerplate")


@dataclass(frozen=True, kw_only=True)
class Tokenizer:
    """Turns one text into terms, whatever other texts there are. `Corpus.from_texts` learns one.

    Attributes
    ----------
    languages : the corpus's languages, the commonest first, with their function words.
    stop_words, keep_words : terms that are dropped, or kept, in every language.
    spared : numbers and single letters that are read as words, because the user's own terms hold them.
    acronyms : capitals such as "WHO" -> the term that keeps them apart from a stop word.
    mends : whether a word that is broken at its hyphen, as in "inter-national", is one word.
    variants : word -> the spelling that it counts as.
    lemmas : language code -> word -> lemma.
    phrases : terms joined by spaces -> the one term that they count as.
    boilerplate : digests of the sentences that are skipped.
    token_pattern : a regular expression that takes the place of the built-in rules for words.
    paragraphs : whether texts are split into passages before they are counted.
    """

    languages: Sequence[Language] = ()
    keep_stop_words: bool = False
    stop_words: frozenset[str] = frozenset()
    keep_words: frozenset[str] = frozenset()
    spared: frozenset[str] = frozenset()
    acronyms: Mapping[str, str] = field(default_factory=words.ACRONYMS.copy, repr=False)
    mends: Mapping[str, bool] = field(default_factory=dict, repr=False)
    variants: Mapping[str, str] = field(default_factory=dict, repr=False)
    lemmas: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    phrases: Mapping[str, str] = field(default_factory=dict, repr=False)
    boilerplate: frozenset[str] = field(default=frozenset(), repr=False)
    token_pattern: str | None = None
    paragraphs: bool = False

    def to_json(self) -> dict[str, Any]:
        settings = {item.name: getattr(self, item.name) for item in fields(self)}
        settings |= {name: sorted(settings[name]) for name in _SETS}
        return {"rules": RULES, **settings, "languages": [language.to_json() for language in self.languages]}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Take back `to_json`. Raise ValueError, or the like, if a setting is not of its type."""
        settings = dict(stored)
        if settings.pop("rules") > RULES:
            raise InputError("The stored settings for words come from a newer dpgm. Upgrade dpgm.")
        settings |= {name: frozenset(settings[name]) for name in _SETS if name in settings}
        languages = tuple(map(Language.from_json, settings.pop("languages")))
        tokenizer = cls(languages=languages, **settings)
        tables = [tokenizer.acronyms, tokenizer.variants, tokenizer.phrases, *tokenizer.lemmas.values()]
        lists = [*(table.values() for table in tables), *(language.stop_words for language in languages)]
        listed = chain(*lists, *(getattr(tokenizer, name) for name in _SETS), tokenizer.mends.keys())
        if not set(map(type, listed)) <= {str} or not all(" " in phrase for phrase in tokenizer.phrases):
            raise ValueError("A list holds something other than words.")
        try:
            regex.compile(tokenizer.token_pattern or "")
        except regex.error as error:
            raise ValueError(error) from error
        return tokenizer

    def spans(self, text: str, memo: dict[str, list[Span]] | None = None) -> list[Span]:
        """Return (start, end, term) for every term that is counted in `text`, in order.

        Calls that share a `memo`, at first empty, cut each chunk only once.
        """
        memo, found = {} if memo is None else memo, list[Span]()
        for chunk in self.chunks(self.prepare(text)):
            if chunk[0] not in memo:
                memo[chunk[0]] = self.cut(chunk[0], with_stops=bool(self.phrases))
            found += [(chunk.start() + start, chunk.start() + end, word) for start, end, word in memo[chunk[0]]]
        numbers: dict[str, int] = {}
        ids = np.array([numbers.setdefault(word, len(numbers)) for _, _, word in found], np.int32)
        terms = Terms(self, list(numbers))
        reading = terms.read(Stream(np.array([0, len(ids)]), ids))
        return [
            (found[first][0], found[reading.phrase_ends.get(first, first)][1], terms.names[reading.terms[first]])
            for first in np.flatnonzero(reading.is_counted).tolist()
        ]

    def without_boilerplate(self, text: str) -> str:
        return repeats.blank_out(text, self.boilerplate) if self.boilerplate else text

    def prepare(self, text: str) -> str:
        """Blank out boilerplate and tie broken words. Every character keeps its place."""
        text = self.without_boilerplate(text)
        return text if self.token_pattern else words.bridge(text)

    def chunks(self, prepared: str) -> Iterator[Any]:
        """Match the stretches of a prepared text that are cut into words one by one."""
        return regex.finditer(self.token_pattern, prepared) if self.token_pattern else words.CHUNK.finditer(prepared)

    def cut(self, chunk: str, *, with_stops: bool) -> list[Span]:
        if self.token_pattern:
            return [(0, len(chunk), " ".join(words.fold(chunk).split()))]
        found = words.cut(chunk, self.mends, self.spared, self.acronyms)
        return words.with_stops(chunk, found) if with_stops else found

    def spell(self, folded: Sequence[str], code: str) -> list[str]:
        """Return what each folded word counts as in a document of the language `code`."""
        if code == "tr":  # Turkish also puts a name's endings after an apostrophe.
            spelled = [word.replace("I", "ı").partition("'")[0] for word in folded]
        else:
            spelled = [word.replace("I", "i") for word in folded]
        for table in filter(None, (self.variants, self.lemmas.get(code))):
            spelled = [table.get(word, word) for word in spelled]
        return spelled

    @cached_property
    def stops(self) -> StopWords:
        return StopWords(self.languages, self.stop_words, self.keep_words, use_lists=not self.keep_stop_words)

    @cached_property
    def phrase_table(self) -> Phrases:
        return Phrases(self.phrases)


@dataclass
class Reading:
    """A stream's terms, position by position, and the main language of each of its documents."""

    terms: np.ndarray
    is_counted: np.ndarray
    phrase_ends: dict[int, int]
    languages: np.ndarray


class Terms:
    """A tokenizer's rules for a given list of words, as arrays. Counting and `spans` both go through it."""

    def __init__(self, tokenizer: Tokenizer, folded: Sequence[str]) -> None:
        codes = [language.code for language in tokenizer.languages] or [""]
        # Languages without rules of their own share one spelling.
        codes = [code if code == "tr" or code in tokenizer.lemmas else "" for code in codes]
        numbers = {"": 0}
        rows = {
            code: [numbers.setdefault(term, len(numbers)) for term in tokenizer.spell(folded, code)]
            for code in dict.fromkeys(codes)
        }
        self._spellings = np.array(list(rows.values()), np.int32)
        self._spelling_of = np.array([list(rows).index(code) for code in codes])
        self._phrases = tokenizer.phrase_table.among(numbers)
        self._stops = tokenizer.stops
        self._evidence = self._stops.evidence(folded)
        self._dropped_in = self._stops.dropped_in(numbers)
        self.names = list(numbers)

    def read(self, stream: Stream) -> Reading:
        main, applied = self._stops.decide(stream, self._evidence)
        if len(self._spellings) == 1:
            terms = self._spellings[0].take(stream.ids)
        else:
            terms = self._spellings[stream.spread(self._spelling_of[main.clip(0)]), stream.ids]
        phrase_ends = self._phrases.merge(Stream(stream.bounds, terms))
        dropped = self._dropped_in.take(terms)
        if applied is not None:
            dropped &= stream.spread(applied)
        return Reading(terms, dropped == 0, phrase_ends, main)
