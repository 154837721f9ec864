"""What a user can ask of the step from texts to counts."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import regex

from dpgm.errors import InputError


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """How texts become counts.

    Parameters
    ----------
    language
        The languages whose stop words apply, as codes or names: "de" or "en,fr". Detected by default.
    stop_words
        More words to drop: a file with one on each line, or the words with commas between them.
    keep_words
        Words to keep even if they are rare or on a language's stop list, given like the stop words.
    keep_stop_words
        Do not apply the languages' stop lists.
    min_df
        Drop words found in fewer documents than this; below 1, a share of them. By default it suits the corpus's size.
    max_df
        Drop words found in more than this share of the documents; above 1, a number of them.
    max_words
        Keep at most this many words: those found in the most documents.
    phrases
        Count frequent phrases, such as "climate change", as single terms.
    lemmas
        Count words under their dictionary forms. Needs the extra `lemmas`.
    variants
        Spellings or phrases to count as one term: a file of lines such as "colour = color", or such pairs with
        commas between them.
    token_pattern
        A regular expression whose matches are the words, in place of the built-in rules.
    drop_boilerplate
        Skip lines and sentences that recur in many documents, such as signatures and disclaimers.
    drop_reprints
        Count only the first of several documents that are the same or nearly so. The others keep their rows.
    paragraphs
        Split long texts into paragraphs, fit on those, and roll the results up to each text.
    """

    language: str | list[str] | None = None
    stop_words: str | list[str] | None = None
    keep_words: str | list[str] | None = None
    keep_stop_words: bool = False
    min_df: float | None = None
    max_df: float = 1.0
    max_words: int = 50_000
    phrases: bool = False
    lemmas: bool = False
    variants: str | list[str] | None = None
    token_pattern: str | None = None
    drop_boilerplate: bool = False
    drop_reprints: bool = False
    paragraphs: bool = False

    def __post_init__(self) -> None:
        for name in ("language", "stop_words", "keep_words", "variants"):
            if isinstance(value := getattr(self, name), Iterator):
                object.__setattr__(self, name, list(value))
        for name in ("min_df", "max_df", "max_words"):
            value = getattr(self, name)
            if not ((isinstance(value, Real) and float(value) > 0) or (name == "min_df" and value is None)):
                raise InputError(f"--{name.replace('_', '-')} must be a number above 0, not {value!r}.")
        try:
            regex.compile(self.token_pattern or "")
        except regex.error as error:
            raise InputError(f"--token-pattern is not a regular expression: {error}.") from error


def entries(value: str | os.PathLike[str] | Iterable[str] | None, option: str) -> list[str]:
    """Return the entries of an option that takes a file, entries with commas between them, or a list of either."""
    if value is None:
        return []
    from dpgm.data.sources.content import read_list

    items = _items(value)
    texts = [read_list(Path(item)) if _names_file(item, is_alone=len(items) == 1) else str(item) for item in items]
    lines = (line for text in texts for line in text.splitlines() if not line.startswith("# "))
    return [entry for line in lines for entry in _split_line(line, option)]


def files_named(options: TextOptions) -> list[Path]:
    """Return the files from which the lists of words are read."""
    values = [options.language, options.stop_words, options.keep_words, options.variants]
    lists = [_items(value) for value in values if value is not None and not isinstance(value, Mapping)]
    return [Path(item) for items in lists for item in items if _names_file(item, is_alone=len(items) == 1)]


def _items(value: str | os.PathLike[str] | Iterable[str]) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value)


def _names_file(item: str | os.PathLike[str], *, is_alone: bool) -> bool:
    if isinstance(item, os.PathLike) or str(item).lower().endswith((".txt", ".csv", ".tsv")):
        return True
    # Unlike pathlib's, these tests do not raise on a long list of words.
    return is_alone and (os.path.isfile(str(item)) or os.path.isdir(os.path.dirname(str(item))))  # noqa: PTH112, PTH113, PTH120


def _split_line(line: str, option: str) -> list[str]:
    parts = [part for typed in re.split(r"[,;\t]", line) if (part := typed.strip(' "\ufeff'))]
    if option != "--variants" or "=" in line:
        return parts
    if len(parts) > 2 and all(part.isascii() and part.isalpha() for part in parts[:2]):
        raise InputError(f"--variants takes pairs, such as colour = color, and not {line[:80]!r}. Keep two columns.")
    # A spreadsheet saves a variant and its standard form as two cells.
    return ["=".join(parts)] if len(parts) == 2 else parts


def variant_pairs(value: Mapping[str, str] | str | Iterable[str] | None) -> list[tuple[str, str]]:
    """Return (variant, standard form) pairs. A phrase given alone stands for itself."""
    if isinstance(value, Mapping):
        return list(value.items())
    pairs = (entry.partition("=") for entry in entries(value, "--variants"))
    return [(variant.strip(), standard.strip() or variant.strip()) for variant, _, standard in pairs]
