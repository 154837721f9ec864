"""The words of a text, before any language is known.

A text is cut at ASCII white space into chunks, and a chunk's words depend on that chunk alone. So the
costly work is done once for each distinct chunk of a corpus. Stored models rely on these rules: a change
that alters counts needs a new `tokenizer.RULES`.
"""

import re
import unicodedata
from collections.abc import Container, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

import regex

Span = tuple[int, int, str]

SPACES = "".join(map(chr, range(ord("\t"), ord(" ") + 1)))  # With the control characters between them.
CHUNK = re.compile(f"[^{SPACES}]+")
EDGES = "!\"$%&'()*,-./:;<=>?[\\]^_`{|}~"
LONGEST_WORD = 50
SHORTEST_ENCODED = 25
# In small letters these would be stop words.
ACRONYMS = {"US": "u.s.", "WHO": "w.h.o.", "IT": "i.t."}
_ACRONYM_OPENINGS = tuple(ACRONYMS)

# White space after a word's hyphen is overwritten with these, which keeps both halves in one chunk.
_SPACE, _LINE_END = "\x01", "\x02"
_RARE_HYPHENS = "\xad‐¬⸗"
_GAP = r"(?=[ \t\r\n])(?<=[^\W\d_].)(?:[ \t]{0,80}(?:\r\n?|\n)\s{0,80}| )(?=[^\W\d_])"
_ASCII_BREAK, _ANY_BREAK = re.compile("-" + _GAP), re.compile(f"[-{_RARE_HYPHENS}]{_GAP}")
_BREAK = f"[-{_RARE_HYPHENS}][{_SPACE}{_LINE_END}]+"
BROKEN = regex.compile(rf"(?<![\p{{L}}\p{{M}}])([\p{{L}}\p{{M}}]++)({_BREAK})(?=([\p{{L}}\p{{M}}]+))")

_DOMAINS = r"com|org|edu|gov|mil|info|cn|de|eu|fr|jp|nl|ru|uk|(?:ac|co)\.[a-z][a-z]"
LINK_SIGN = rf"@|://|mailto:|doi:|www\.|\.(?:{_DOMAINS}|[a-z][a-z]/)"  # A quick test that every link passes.
_LINK_SIGN = re.compile(LINK_SIGN, re.IGNORECASE)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED = regex.compile(f"[{_UNSPACED}]")
_ELISIONS = r"[cdjlmnst]|(?:jus|lors|puis|quoi|quel)?qu|(?:a|da|de|ne|su|que)ll|un|quest|anch|senz"
PREFIXES = r"anti|inter|intra|mid|multi|neo|non|post|pre|pro|sci|self|semi|sub"


def _word_pattern(letter: str, run: str) -> str:
    """Match a word as group 1, given patterns for one letter and for a run of letters and digits."""
    return rf"""
        (?:(?i:{_ELISIONS})['’ʼ´](?![b-df-gj-np-tv-xz])(?={letter}))?
        ( (?:[A-Za-z]\.){{1,5}}[A-Za-z](?!{letter})                    # U.N., e.g.
        | [CcFf](?:\+\+|\#)(?![A-Za-z])                                # C++
        | [A-Za-z]++-[0-9]{{1,6}}(?!-?[0-9]|{letter})                  # F-16, COVID-19
        | [A-Za-z]{{1,2}}&[A-Za-z](?![0-9]|{letter})                   # R&D
        | (?:(?<![^\W\d]-)(?:(?:{letter}){{1,2}}|(?i:{PREFIXES}))     # e-mail, non-proliferation; not up-to-date
             [-‐‑][{_SPACE}{_LINE_END}]*(?=(?:{letter}){{2}}(?!-)))?
          {run}(?:(?:['’´·_]|\x00+|["׳״](?=[א-ת])(?<=[א-ת].)){run})*   # don't; word_3; mended words; Hebrew acronyms
        )"""


def _link_pattern(latin: str, others: str) -> str:
    """Match a link or an address, given the Latin letters with their marks, and the letters of a link's path."""
    return rf"""(?ix) (?<![a-z0-9])(?:[a-z]{{2,12}}://|www\.|mailto:|doi:)[!-~{others}]*
        | (?<![{latin}0-9.+_%!-])[{latin}0-9.+_%!-]++@[{latin}0-9._-]+
        | (?<![a-z0-9.-])(?:[a-z0-9-]++\.){{1,8}}(?:{_DOMAINS}|[a-z][a-z](?=/))(?![a-z0-9])(?:[.:/][!-~]*)?"""


@cache
def _patterns(is_ascii: bool) -> tuple[Any, Any]:
    """Compile a word and a link. `regex` knows marks and scripts, and `re` is several times as fast on ASCII."""
    if is_ascii:
        return re.compile(_word_pattern("[A-Za-z]", "[A-Za-z0-9]++"), re.VERBOSE), re.compile(_link_pattern("a-z", ""))
    spaced = _word_pattern(
        rf"[\p{{L}}--[{_UNSPACED}]]\p{{M}}*+",
        rf"[[\p{{L}}\p{{Nd}}]--[{_UNSPACED}]][[\p{{L}}\p{{M}}\p{{Nd}}\xad\u200c\u200d\u2060]--[{_UNSPACED}]]*+",
    )
    unspaced = rf"([[{_UNSPACED}]&&\p{{L}}][[{_UNSPACED}\u3099\u309a]&&[\p{{L}}\p{{M}}]]*+)"
    link = _link_pattern(r"\p{Latin}\p{M}", r"\p{Latin}\p{Cyrillic}\p{Greek}")
    return regex.compile(f"{spaced}|{unspaced}", regex.VERBOSE | regex.VERSION1), regex.compile(link)


WORDLIKE = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{5,}")
# co2, f-16, t0w5, topic_3_word_17; g9v; 3d. Hashes and serial numbers alternate more often, or have longer numbers.
NAME_WITH_DIGITS = re.compile(r"(?:[^\W\d]+-?\d{1,6}){1,3}(?:_[^\W\d]+)?|[^\W\d]+\d{1,3}[^\W\d]|\d[dgk]")
_DIGIT = re.compile(r"\d")
_ENDING = re.compile(r"['’](?:s|d|m|ll|re|ve)$")
MASK = "xxxx"  # What stands for a name or a number in redacted texts.
# The commonest Japanese particles pass, since they tell the language. Its stop list drops them.
# Chinese numerals of several characters are scraps like other numbers.
_SYLLABLE = regex.compile(
    r"[^\p{Han}\p{Hangul}のはをにがとで]|\p{Hiragana}{2}|[零一二三四五六七八九十百千万萬亿億两]{2,}"
)
_ARABIC_VOWELS = re.compile("[\u064b-\u0652\u0670]")
_TIDY = str.maketrans("’ʼ´׳״‐‑İ", "''''\"--i", f"\x00{_SPACE}{_LINE_END}\xad\u200d\u2060ـๆ")


def bridge(text: str) -> str:
    """Tie the halves of words that may have been broken at a line's end. Every character keeps its place."""
    is_plain = text.isascii() or not any(hyphen in text for hyphen in _RARE_HYPHENS)
    return (_ASCII_BREAK if is_plain else _ANY_BREAK).sub(_fill_gap, text)


def _fill_gap(match: re.Match[str]) -> str:
    hyphen, gap = match[0][0], match[0][1:]
    return hyphen + (_SPACE if gap == " " and hyphen in "-‐" else _LINE_END) * len(gap)


def fold(word: str) -> str:
    """Normalise and lower a word. A capital I stays, since its small form depends on the language."""
    if not (word.isascii() and word.isprintable()):
        # NFKC takes apart the Thai and Lao vowel AM, which nobody types in two pieces.
        word = unicodedata.normalize("NFKC", word).translate(_TIDY).replace("ํา", "ำ").replace("ໍາ", "ຳ")
    return "I".join(part.lower() for part in word.split("I")) if "I" in word else word.lower()


def lower(word: str) -> str:
    """Fold a word whose language is not Turkish."""
    return fold(word).replace("I", "i")


def unvowelled(word: str) -> str:
    """Take the optional vowel marks off an Arabic word."""
    return word if word.isascii() else _ARABIC_VOWELS.sub("", word)


def cut(chunk: str, mends: Mapping[str, bool], spared: Container[str], acronyms: Mapping[str, str]) -> list[Span]:
    """Return a chunk's folded words and their places.

    `mends` says whether "inter-national", broken at its hyphen, is one word; by default it is if a line ended there.
    Numbers and single letters are not words unless they are `spared`. `acronyms` gives the terms for some capitals.
    """
    core = chunk.strip(EDGES)
    shift = chunk.find(core)
    if len(core) >= SHORTEST_ENCODED and _is_encoded(core):
        return []
    if _LINK_SIGN.search(core):
        core = _patterns(core.isascii())[1].sub(lambda link: " " * len(link[0]), core)
    if _SPACE in core or _LINE_END in core:
        core = BROKEN.sub(lambda match: _mend(match, mends), core)
    found = []
    for start, end, typed in _pieces(core):
        word, is_scrap = _judge(typed)
        if typed.startswith(_ACRONYM_OPENINGS):
            word = acronyms.get(_ENDING.sub("", typed), word)
        if not is_scrap or word.replace("I", "i") in spared:
            found.append((shift + start, shift + end, word))
    return found


def scraps(text: str) -> set[str]:
    """Return the numbers, single letters and the like that `cut` finds in `text` only if they are spared."""
    judged = (_judge(typed) for _, _, typed in _pieces(text))
    return {word.replace("I", "i") for word, is_scrap in judged if is_scrap}


def _is_encoded(chunk: str) -> bool:
    """Tell uuencoding, Base64 and ASCII art from words that are merely run together."""
    visible = chunk.replace(_LINE_END, "")
    return visible.isascii() and is_unlike_words(len(visible), sum(map(len, WORDLIKE.findall(visible))))


def is_unlike_words(length: Any, wordlike_length: Any) -> Any:
    """Judge one chunk or an array of them."""
    return wordlike_length < 0.55 * length - 2


def _mend(match: regex.Match[str], mends: Mapping[str, bool]) -> str:
    head, gap, tail = match.groups()
    is_whole = mends.get(lower(f"{head}-{tail}"))
    if is_whole is None and (_SPACE in gap or tail in ("and", "und", "oder")):  # "pre- and post-war"
        return head + " " * len(gap)
    if is_whole is None:
        is_whole = not tail[0].isupper() or head.isupper()
    return head + "\x00" * len(gap) if is_whole else match[0]


def _pieces(core: str) -> Iterator[Span]:
    for match in _patterns(core.isascii())[0].finditer(core):
        if match.lastindex == 1:
            yield match.start(1), match.end(), match[1]
            continue
        from icu4py.breakers import WordBreaker

        start = match.start()
        for piece in WordBreaker(match[0], "und"):
            yield start, start + len(piece), piece
            start += len(piece)


@lru_cache(1 << 16)
def _judge(typed: str) -> tuple[str, bool]:
    """Return the folded word, and whether it is a number or a scrap."""
    word = fold(typed)
    if not word.isalpha():
        word = _ENDING.sub("", word)
        if "." in word:
            word = ACRONYMS.get(typed.replace(".", ""), word.replace(".", "")) if typed.isupper() else word + "."
    return word, _is_scrap(word)


def _is_scrap(word: str) -> bool:
    if len(word) > LONGEST_WORD:
        return True
    if not word.isalpha() and _DIGIT.search(word):
        return not NAME_WITH_DIGITS.fullmatch(word)
    if word.isascii():
        return len(word) < 2 or word.startswith(MASK)
    return _SYLLABLE.fullmatch(word) is not None


def with_stops(chunk: str, words: list[Span]) -> list[Span]:
    """Add an empty word wherever punctuation, a number or a link stands, so that no phrase runs across it."""
    marked, previous = [], 0
    for span in [*words, (len(chunk), len(chunk), "")]:
        gap = chunk[previous : span[0]]
        if gap.strip() and not (gap == "-" and previous and span[2]):
            marked.append((previous, span[0], ""))
        marked.append(span)
        previous = span[1]
    return marked[:-1]
