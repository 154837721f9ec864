"""Which format a file is in, by its content first and its extension second, and the reader for each."""

import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from dpgm.data import spool
from dpgm.data.sources import delimited, documents, lines, plain_numbers, references
from dpgm.data.sources.content import Content
from dpgm.data.sources.job import Job
from dpgm.data.sources.json_records import read_json
from dpgm.data.sources.table import Table
from dpgm.data.sources.typed import read_parquet
from dpgm.data.sources.workbooks import read_workbook
from dpgm.errors import InputError

# The disk that a byte of a large table takes while it is read: as text, as counts, and in the store.
_DISK_BYTES = 3
COUNT_FORMATS = ("uci", "ldac", "mm")
TABLE_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    ".parquet": "parquet",
    **dict.fromkeys(references.SUFFIXES, "references"),
}
ARRAY_SUFFIXES = {".npy", ".npz"}
IMAGE_SUFFIXES = {
    f".{name}" for name in ("png", "jpg", "jpeg", "gif", "bmp", "tif", "tiff", "webp", "pgm", "ppm", "pbm", "heic")
}
_STORED_OBJECTS = {".pkl", ".pickle", ".rds", ".rdata", ".sav", ".dta"}  # their bytes can pass for UTF-16
_TEXT_SIGNATURES = {
    "json": r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{\s*"|\[\s*"|"[^\n]*"\s*[,\]]))',
    "document": documents.MARKUP_START,
    "mm": r"(?i)%%MatrixMarket",
    "uci": r"(\s*\d+ *\n){3}\s*\d+[ \t]+\d+[ \t]+\S+ *(\n|\Z)",
    "ldac": r"(0\s*\n)*\s*\d+([ \t]+\d+:[-\d.]+)+[ \t]*(\n|[\d:]*\Z)",
}


def find_format(content: Content) -> str:
    """Return a value of the `format` option, "archive", "references", or "text" for lines that may be a document."""
    if content.suffix in ARRAY_SUFFIXES | IMAGE_SUFFIXES and not content.job.options.format:
        raise InputError(f"{content.name} is an array or an image, not documents. {not_documents(content.job)}")
    if packaged := _packaged_format(content):
        return packaged
    if content.job.options.format:
        return content.job.options.format
    if content.suffix in documents.READERS:
        return "document"
    if content.suffix in _STORED_OBJECTS:
        raise InputError(f"{content.name} is in a format that dpgm does not read. Save it as CSV or Parquet.")
    head = content.head()
    if content.suffix == ".xls" and re.match(r"\s*<[?!\w]", head):
        raise InputError(f"{content.name} is HTML or XML under a workbook's name. Open it and save it as .xlsx or CSV.")
    if content.suffix in references.SUFFIXES or (content.suffix not in TABLE_SUFFIXES and references.begin(head)):
        return "references"
    if content.suffix == ".bib" or re.match(r"\s*@(?i:article|book|inproceedings)\{", head):
        raise InputError(f"{content.name} is BibTeX, which dpgm does not read. Export the references as RIS or CSV.")
    for name, signature in _TEXT_SIGNATURES.items():
        if re.match(signature, head):
            return name
    if TABLE_SUFFIXES.get(content.suffix) == "json":
        return "json"
    return "csv" if content.suffix in TABLE_SUFFIXES or content.job.options.delimiter else "text"


def vocabulary_beside(path: Path) -> Path | None:
    """Return the list of words that the tools of each format write beside a file of counts."""
    counts = Path(re.sub(r"\.(gz|xz|bz2)$", "", str(path)))
    names = [f"{counts.name}.vocab", f"{counts.stem}.vocab", f"{counts.stem}.tokens", "vocab.txt", "vocabulary.txt"]
    if "docword" in counts.name:
        names.insert(0, counts.name.replace("docword", "vocab"))
    return next(filter(os.path.isfile, map(counts.with_name, names)), None)


def not_documents(job: Job) -> str:
    """The remedy for arrays or images that were given where documents or tables are read."""
    if job.wants_numbers:
        return "Name each array's own file, and give one kind of input at a time."
    return "Arrays and images are for --model vae, efpca, autoencoder, gan, presgan or rbm."


def _packaged_format(content: Content) -> str | None:
    """Recognise the binary formats by their first bytes."""
    data = content.buffer[:512]
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):  # the reader reports the damage
            names = set(zipfile.ZipFile(content.binary()).namelist())
            if "word/document.xml" in names or content.suffix in documents.READERS:
                return "document"
            if names & {"xl/workbook.xml", "xl/workbook.bin"} or {"mimetype", "content.xml"} <= names:
                return "workbook"
        return "archive"
    if data.startswith(b"\xd0\xcf\x11\xe0"):  # Microsoft's older container
        return "document" if content.suffix in documents.READERS else "workbook"
    if data[257:263] in (b"ustar\0", b"ustar "):
        return "archive"
    if data.startswith(b"PAR1\x15"):
        return "parquet"
    return "document" if data.startswith(b"%PDF-") else None


def read_table(content: Content, format: str) -> Table:
    """Read a file that holds many records."""
    if content.is_mapped and (folder := spool.current().folder):
        spool.require_disk(folder, _DISK_BYTES * len(content.buffer), f"Reading {content.name}")
    if format in ("csv", "text") and content.job.wants_numbers:
        content = plain_numbers.with_tabs(content)
        if (table := plain_numbers.read_even(content)) is not None:
            return table
    if format in ("csv", "text"):
        delimiter = delimited.find_delimiter(content)
        if delimiter or format == "csv" or content.job.options.header or delimited.has_header(content):
            return delimited.split_column(delimited.read_delimited(content, delimiter), content.job)
    if format == "workbook":
        return delimited.split_column(read_workbook(content), content.job)
    readers = {
        "json": read_json,
        "parquet": read_parquet,
        "references": references.read_references,
        "text": lines.read_text,
        "lines": lines.read_lines,
        "mallet": lines.read_mallet,
    }
    if format not in readers:
        raise InputError(f"{content.name} cannot be read together with other files. Give it as the only input.")
    return readers[format](content)
