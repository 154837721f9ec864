"""Named lists of seed words, as people type them, and the words of a vocabulary that they stand for."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import filter as matching
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError

MISSING, STOP_WORD = "not in the vocabulary", "stop word"

_EXAMPLE = 'Write a line for each list, such as "economy: tax, budget, jobs".'
_NAMED = re.compile(r"(?:\[(?P<bracketed>[^\]\[,]+)\]$|(?P<name>[^:=\uff1a]+?)\s*[:=\uff1a](?P<words>.*))")
_BULLET = re.compile(r"(?:[-*•–]|\d+[.)])\s+")
_SEPARATORS = re.compile(r"[,;|\t\n\u3001\uff0c]")
_WRAPPING = " \t\"'\u201c\u201d\u2018\u2019[]\ufeff\xa0"
_NAME_HEADS = {"topic", "topics", "name", "list", "theme", "label", "category"}
_WORD_HEADS = {"word", "words", "seed", "seeds", "seed words", "seed_words", "term", "terms", "keyword", "keywords"}

Pairs = Iterator[tuple[str, str]]


class Seed(NamedTuple):
    """An entry as it was typed, a word that it stands for, and that word's column or else why it has none."""

    typed: str
    word: str
    column: int | None
    problem: str | None = None


def read_lists(given: Any) -> dict[str, list[str]]:
    """Take a mapping, a file, a line such as "economy: tax, budget", or several files and lines."""
    items = [given] if isinstance(given, str | os.PathLike | Mapping) or not isinstance(given, Iterable) else given
    lists: dict[str, list[str]] = {}
    for name, words in (pair for item in items for pair in _pairs(item)):
        name = " ".join(name.strip(_WRAPPING + "*").split())
        if not name:
            raise InputError(f"A list of seed words has no name. {_EXAMPLE}")
        own = lists.setdefault(next((known for known in lists if known.casefold() == name.casefold()), name), [])
        own.extend(word for part in _SEPARATORS.split(words) if (word := part.strip(_WRAPPING)) and word not in own)
    if empty := [name for name, words in lists.items() if not words]:
        raise InputError(f"The seed list {empty[0]!r} has no words. {_EXAMPLE}")
    if not lists:
        raise InputError(f"--seed-words (seed_words) holds no list. {_EXAMPLE}")
    return lists


def phrases_in(given: Any) -> list[str]:
    """Return the seeds of several words. Counted one by one, "global warming" would draw in all that is global."""
    entries = (typed for words in ({} if given is None else read_lists(given)).values() for typed in words)
    return [typed for typed in dict.fromkeys(entries) if " " in typed and "*" not in typed]


def _pairs(item: Any) -> Pairs:
    if isinstance(item, Mapping):
        for name, words in item.items():
            entries = sorted(words, key=str) if isinstance(words, set | frozenset) else words
            is_list = isinstance(entries, Iterable) and not isinstance(entries, str)
            yield str(name), ",".join(map(str, entries)) if is_list else "" if entries is None else str(entries)
    elif not isinstance(item, str | os.PathLike):
        raise InputError('Each list of seed_words needs a name, as in {"economy": ["tax", "budget"]}.')
    # Unlike pathlib's, this test does not raise on a long list of words.
    elif os.path.isfile(item):  # noqa: PTH113
        yield from _of_file(Path(item))
    elif isinstance(item, str) and re.search(r"[:=\uff1a](?![\\/])", item):
        yield from _of_text(item, "--seed-words")
    else:
        raise InputError(f'--seed-words {str(item)[:80]!r} is neither a file nor a named list, such as "war: army".')


def _of_file(path: Path) -> Pairs:
    from dpgm.data.sources.content import read_list

    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".docx", ".doc", ".rtf", ".pdf"):
        raise InputError(f"Save {path} as plain text. {_EXAMPLE}")
    text = re.sub(r'\A"?sep=.?"?\n', "", read_list(path))  # a first line for Excel
    rows = [line for line in text.splitlines() if line.strip(_WRAPPING + ",;") and not line.startswith("#")]
    if not rows or text.lstrip().startswith("{") or _NAMED.match(rows[0].strip()) or not re.search("[,;\t]", rows[0]):
        return _of_text(text, str(path))
    cells = csv.reader(rows, delimiter=next(mark for mark in "\t;," if mark in rows[0]))
    return _of_table([[cell.strip(_WRAPPING) for cell in row] for row in cells], path)


def _of_text(text: str, source: str) -> Pairs:
    """A name starts a list, whose words may follow on the same line, on the next ones, or both."""
    if text.lstrip().startswith("{"):
        try:
            yield from _pairs(json.loads(text))
        except json.JSONDecodeError as error:
            raise InputError(f"{source} is not valid JSON: {error.msg} in line {error.lineno}.") from error
        return
    name = None
    for number, typed in enumerate(text.splitlines(), 1):
        line = re.sub(r"(^\s*#|\s#\s).*", "", typed).strip(" \t\ufeff\xa0")
        line = line[bullet.end() :] if (bullet := _BULLET.match(line)) else line
        if named := _NAMED.match(line):
            if re.search("[:=]", named["words"] or ""):
                raise InputError(f"Line {number} of {source} names several lists. Give each its own line or flag.")
            yield (name := named["bracketed"] or named["name"]), named["words"] or ""
        elif line.strip("-"):
            if name is None:
                raise InputError(f"Line {number} of {source} belongs to no named list. {_EXAMPLE}")
            yield name, line


def _of_table(rows: list[list[str]], path: Path) -> Pairs:
    """A sheet has a list in each row, or in each column. Its headings or its empty cells must tell which."""
    head = [cell.casefold() for cell in rows[0] if cell]
    if len(head) == 2 and head[0] in _WORD_HEADS and head[1] in _NAME_HEADS:
        return ((row[1], row[0]) for row in rows[1:] if len(row) > 1)
    if (
        head[0] in _NAME_HEADS
        and len(head) > 1
        and all(cell.rstrip(" _0123456789") in _WORD_HEADS for cell in head[1:])
    ):
        return ((row[0], ",".join(row[1:])) for row in rows[1:])
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    columns = [column for column in zip(*rows, strict=True) if any(column)]

    def has_gaps(lines: Iterable[Sequence[str]]) -> bool:
        return any(after and not before for line in lines for before, after in pairwise(line))

    by_row, by_column = not has_gaps(rows), len(rows) > 1 and not has_gaps(columns)
    if by_row == by_column:
        raise InputError(
            f"{path} does not show whether its lists are rows or columns.\n"
            'Put each list in a row, under the headings "topic" and "words", or write lines like "war: army, navy".'
        )
    return ((line[0], ",".join(line[1:])) for line in (rows if by_row else columns))


def match_lists(
    lists: Mapping[str, Sequence[str]], vocabulary: Sequence[str], tokenizer: Tokenizer | None
) -> dict[str, list[Seed]]:
    """Read the seeds as the texts were read. A * stands for any letters, and an unknown phrase for its words."""
    columns = {word: column for column, word in enumerate(vocabulary)}
    folded = {word.casefold().replace("_", " "): word for word in reversed(vocabulary)}
    with_stops = tokenizer and replace(tokenizer, keep_stop_words=True, stop_words=frozenset())
    word_by_word = tokenizer and replace(tokenizer, phrases={})

    def read(typed: str, is_alone: bool = False) -> list[Seed]:
        if "*" in typed:
            words = [folded[key] for key in sorted(matching(folded, typed.casefold()))]
            if not words and len(typed.split()) > 1:
                return [seed for part in typed.split() for seed in read(part)]
        else:
            words = [term for _, _, term in tokenizer.spans(typed)] if tokenizer else []
            if is_alone and word_by_word and not columns.keys() >= set(words):  # a list that was typed without commas
                words = [term for _, _, term in word_by_word.spans(typed)]
            as_typed = typed if typed in columns else folded.get(typed.casefold().replace("_", " "))
            if as_typed is not None and not (len(words) == 1 and words[0] in columns):
                words = [as_typed]
            elif tokenizer is None:
                words = [folded.get(part.casefold(), part) for part in typed.split()]
        if not words:
            is_stop_word = "*" not in typed and with_stops and with_stops.spans(typed)
            return [Seed(typed, typed, None, STOP_WORD if is_stop_word else MISSING)]
        return [Seed(typed, word, columns.get(word), None if word in columns else MISSING) for word in words]

    def distinct(seeds: Iterable[Seed]) -> list[Seed]:
        firsts: dict[str, Seed] = {}
        return [seed for seed in seeds if firsts.setdefault(seed.word, seed) is seed]

    return {
        name: distinct(seed for typed in entries for seed in read(typed, len(entries) == 1))
        for name, entries in lists.items()
    }
