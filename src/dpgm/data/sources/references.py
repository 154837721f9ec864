"""The tagged files that reference managers and databases export: RIS, PubMed, Web of Science and EndNote."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dpgm.data import lazy
from dpgm.data.sources.content import Content
from dpgm.data.sources.table import Table, tidy
from dpgm.errors import InputError

SUFFIXES = (".ris", ".nbib", ".ciw", ".enw")

_COLUMNS = ("accession", "title", "abstract", "year", "authors", "journal", "keywords", "doi")
_END, _ABOUT_THE_FILE = "ER", ("FN", "VR", "EF")
_PATTERNS = {"year": re.compile(r"\d{4}"), "doi": re.compile(r"\b10\.\d{4,9}/\S+")}

Entry = dict[str, list[str]]


@dataclass(frozen=True)
class _Dialect:
    """`line` matches a tag and its value. `tags` are those of each of `_COLUMNS`, the best first. Under the tags in
    `listed`, a line without a tag is a further item, and not the rest of the last one."""

    signature: str
    line: str
    first: str
    tags: tuple[str, ...]
    listed: tuple[str, ...]


_DIALECTS = (
    _Dialect(
        r"^TY  ?- +\w+ *\n+[A-Z]\w  ?-",
        r"([A-Z][A-Z\d])  ?-(?: |$)(.*)",
        "TY",
        ("AN ID", "TI T1", "AB N2", "PY Y1 DA", "AU A1", "JF T2 JO JA", "KW", "DO"),
        ("AU", "A1", "KW", "UR"),
    ),
    _Dialect(
        r"^PMID- \d+ *\n[A-Z ]{4}- ",
        r"(?=.{4}-)([A-Z]{2,4}) *-(?: |$)(.*)",
        "PMID",
        ("PMID", "TI BTI", "AB OAB", "DP", "AU FAU", "JT TA", "OT MH", "AID LID"),
        (),
    ),
    _Dialect(
        r"^PT [BCJPS] *\n(A[FNU]|B[AE]|CA|GP|PN|TI) \S",
        r"([A-Z][A-Z\d])(?: |$)(.*)",
        "PT",
        ("UT", "TI", "AB", "PY EA", "AU", "SO", "DE", "DI"),
        ("AU", "AF", "BE", "C1", "CR"),
    ),
    _Dialect(
        r"^%0 \w[\w ]*\n+%\S \S",
        r"(%\S)(?: |$)(.*)",
        "%0",
        ("%M", "%T", "%X", "%D", "%A", "%J %B", "%K", "%R"),
        ("%K", "%U"),
    ),
)


def begin(head: str) -> bool:
    """Whether this start of a file is references. Notes that only quote one would lose all their other lines."""
    if (dialect := _dialect_of(head)) is None:
        return False
    passed_over = re.sub(rf"^{dialect.first}\b.*?(^{_END}\b|\Z)", "", head, flags=re.M | re.S)
    return 2 * len(passed_over.split()) < len(head.split())


def _dialect_of(head: str) -> _Dialect | None:
    """Some services write a few lines about themselves before the first entry."""
    return next((dialect for dialect in _DIALECTS if re.search(dialect.signature, head[:1000], re.M)), None)


def read_references(content: Content) -> Table:
    """Read a record for each entry, with the same columns whatever wrote it. Its other fields keep their tags."""
    if (dialect := _dialect_of(content.head())) is None:
        raise InputError(f"{content.name} does not begin with a reference. Export it again, as RIS or CSV.")
    columns = lazy.Columns(lambda count: content.job.expansion.add_cells(count, content.name))
    for batch in content.batches(_entries(content.lines(), dialect)):
        rows = [_row(entry, dialect) for entry in batch]
        names = dict.fromkeys(name for row in rows for name in row)
        content.job.expansion.add_cells(len(names) * len(rows), content.name)
        columns.add({name: [row.get(name, "") for row in rows] for name in names}, len(rows))
    found = columns.finish()
    return Table(content.name, found, "abstract" if any(found["abstract"]) else "title", "id")


def _entries(lines: Iterable[str], dialect: _Dialect) -> Iterator[Entry]:
    """Yield each entry's items by their tags. What stands between entries, such as their numbers, is passed over."""
    tagged, fields, tag = re.compile(dialect.line), dict[str, list[list[str]]](), ""

    def finished() -> Iterator[Entry]:
        if fields:
            yield {tag: [tidy(" ".join(parts)) for parts in items if any(parts)] for tag, items in fields.items()}
            fields.clear()

    for line in lines:
        found = tagged.match(line.lstrip("\ufeff"))  # files that were joined keep their byte-order marks
        if found and (found[1] == _END or (found[1] == dialect.first and dialect.first in fields)):
            yield from finished()
        if found and (fields or found[1] not in (_END, *_ABOUT_THE_FILE)):
            fields.setdefault(tag := found[1], []).append([found[2].strip()])
        elif fields and (rest := line.strip()):
            if tag in dialect.listed:
                fields[tag].append([])
            fields[tag][-1].append(rest)
    yield from finished()


def _row(entry: Entry, dialect: _Dialect) -> dict[str, str]:
    row = {}
    for name, tags in zip(_COLUMNS, dialect.tags, strict=True):
        items = next((entry.pop(tag) for tag in tags.split() if entry.get(tag)), [])
        if pattern := _PATTERNS.get(name):
            items = [found[0] for found in map(pattern.search, items) if found][:1]
        row[name] = ("\n\n" if name == "abstract" else "; ").join(items)
    # The DOI comes first, so that a paper that two databases gave is seen to be there twice.
    id = row["doi"].lower() or row["accession"] or row["title"]
    return {"id": id} | row | {tag: "; ".join(items) for tag, items in entry.items() if items}
