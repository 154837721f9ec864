"""Which column holds the text, the id or the time."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from dpgm.data import lazy
from dpgm.data.sources.job import as_list, listing
from dpgm.data.sources.table import Table, name_key, strings
from dpgm.errors import InputError

TEXT_NAMES = frozenset(
    "text texts body content contents document abstract fulltext full_text message comment comments review tweet "  # noqa: SIM905
    "post speech transcript article description response paragraph sentence utterance narrative feedback "
    "texte texto testo tekst inhalt contenu contenido текст 文本 内容 正文 本文".split()
)
COMMON_NAMES = TEXT_NAMES | {"id", "doc_id", "date", "year", "time", "title", "label", "author", "name", "url"}
ID_NAMES = ("id", "doc_id", "docid", "document_id", "identifier", "uuid", "responseid", "eid", "pmid")
TITLE_NAMES = ("title", "ti", "article_title")
ID_ENDING = re.compile(r"(?i:[ _.-]id|^key)$|[a-z]I[dD]$")
# In exports from Scopus and Web of Science, whose tags are AB and CR, these outweigh the abstract.
_CITATIONS = {"references", "cited_references", "cr", "authors", "affiliations", "authors_with_affiliations"}
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"})

_SAMPLE_ROWS = 500
_SAMPLE_CHARACTERS = 400
# A word stands alone, unlike the letters in a link or a hash. Scripts without spaces count two letters as one.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{2}|(?<!\S)\W{0,2}[^\W\d_][^\s/@=]{0,29}+(?!\S)")


def count_words(cells: Iterable[str]) -> float:
    """Estimate the number of words in the cells, from the start of each."""
    return sum(
        len(_WORD.findall(cell[:_SAMPLE_CHARACTERS])) * max(1, len(cell) / _SAMPLE_CHARACTERS)
        for cell in cells
        if cell not in MISSING
    )


def find_column(table: Table, wanted: str, option: str) -> str:
    """Return the column that the user means: by its name or a nested name's end, in any case, or by its number."""
    names = list(table.columns)
    if wanted in names:
        return wanted
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    if len(nested := [name for name in names if name_key(name).endswith("." + name_key(wanted))]) == 1:
        return nested[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"{table.name} has no column {wanted!r}. Give {option} one of: {listing(names, 30)}.")


def find_named(table: Table, wanted: str | None, option: str, fitted: str | None) -> str | None:
    """Return the column that an option names; without the option, the one that a fit used, if the table has it."""
    if wanted is not None:
        return find_column(table, str(wanted), option)
    return next((name for name in table.columns if fitted and name_key(name) == name_key(fitted)), None)


def named_columns(table: Table, option: Any) -> list[str]:
    """Return the names that an option gives one by one, or with commas between them."""
    wanted, keys = as_list(option), set(map(name_key, table.columns))
    if len(wanted) == 1 and name_key(wanted[0]) not in keys:
        parts = wanted[0].split(",")
        return parts if all(name_key(part) in keys or part.isdecimal() for part in parts) else wanted
    return wanted


def find_text(table: Table, taken: Iterable[str | None]) -> str:
    """Return the column with clearly the most words, where a name such as "body" counts in its favour."""
    if table.text or len(table.columns) == 1:
        return table.text or next(iter(table.columns))
    samples = {name: _sample(cells) for name, cells in table.columns.items() if name not in taken}
    has_abstract = not {"abstract", "ab"}.isdisjoint(map(name_key, samples))
    scores = {}
    for name, sample in samples.items():
        key, words = name_key(name), count_words(sample)
        if key == "text" and not words:
            return name
        if (has_abstract and key in _CITATIONS) or (name.endswith("_html") and name[:-5] in samples):
            continue
        if key in TEXT_NAMES:
            scores[name] = words * (20 if key == "text" else 4)
        elif words > len(sample):  # one word a cell is a label
            scores[name] = words * (1 if TEXT_NAMES.isdisjoint(key.split("_")) else 2)
    best = max(scores.values(), default=0)
    candidates = [name for name, score in scores.items() if 2 * score > best]
    if not candidates:
        raise InputError(
            f"No column of {table.name} holds running text. Name one with --text: {listing(table.columns, 30)}.\n"
            "To fit a table of numbers, give --model vae or --model efpca."
        )
    if len(candidates) > 1:
        raise InputError(
            f"{table.name} has more than one column of text: {listing(candidates, 10)}. "
            "Choose with --text, or give it more than once to join them."
        )
    return candidates[0]


def _sample(cells: Any) -> set[str]:
    """Take distinct values from all over a column, so that a repeated label or notice counts once."""
    step = len(cells) // _SAMPLE_ROWS + 1
    # Arrow would join all the pieces of a long column to pick from it.
    parts = (
        [cells[start : start + step * 16][::step] for start in range(0, len(cells), step * 16)]
        if hasattr(cells, "iloc")
        else [cells[::step]]
    )
    spread = {cell for part in parts for cell in strings(part)} - MISSING
    return spread or set(islice((cell for cell in strings(cells) if cell not in MISSING), 200 * _SAMPLE_ROWS))


def are_codes(cells: Iterable[str]) -> bool:
    """Do they all differ, and hold no space?"""
    return not any(" " in cell for cell in cells) and not len(lazy.repeats(cells))


def find_id(table: Table, text: list[str], time: str | None) -> str | None:
    """Return a column named "id" or the like, or a first column such as "ticket_id" whose values all differ."""
    if table.text and table.id:
        return table.id
    free = {name_key(name): name for name in reversed(table.columns) if name not in (*text, time)}
    if "pt" in free and "ut" in free:  # Web of Science's "ID" holds keywords
        return free["ut"]
    beside_text = name_key(text[0]).rpartition(".")[0] + ".id"  # tweet.id goes with tweet.text
    for key in (*ID_NAMES, "ut_(unique_wos_id)", beside_text):
        if key in free:
            return free[key]
    first = next(iter(table.columns))
    if first in free.values() and (ID_ENDING.search(first) or first == "column1"):
        cells = strings(table.columns[first])
        if are_codes(cells):
            return first
    return table.id
