"""From a file to its bytes, unpacked, and from bytes to text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Any

from dpgm.data.sources import limits
from dpgm.data.sources.job import Job
from dpgm.errors import InputError

_CHUNK = 1 << 20
_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b\x08": gzip, rb"\xfd7zXZ\x00": lzma, rb"BZh\d(1AY&SY|\x17rE8P)": bz2}
_HAS_NO_LINES = re.compile(rb"PK\x03\x04|PAR1|%PDF|(\xef\xbb\xbf)?\s*[\[{]")  # a JSON file may be one long line
# What computers in use today save. Rarer candidates, such as DOS and EBCDIC, only win by mistake on short files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "iso8859-1", "iso8859-2", "mac-roman"),
)


def suffix_of(name: str) -> str:
    """Return a name's extension in lower case, looking past that of a compression."""
    return PurePath(re.sub(r"\.(gz|xz|bz2)$", "", name.lower())).suffix


@dataclass
class Content:
    """The bytes of one file, unpacked."""

    name: str
    data: bytes
    job: Job

    def __post_init__(self) -> None:
        if self.data.startswith(b"```") and (fenced := re.fullmatch(rb"```\w*\r?\n(.*\n)```\s*", self.data, re.S)):
            self.data = fenced[1]  # copied from a chat or a README
        if assignment := re.match(rb"window\.YTD\.[\w.]+ = ", self.data):
            self.data = self.data[assignment.end() :]  # Twitter's archive wraps its JSON in a script

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    def open(self) -> io.TextIOWrapper:
        """Open the text, with every kind of line end read as a line feed."""
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, errors="replace")

    def head(self, size: int = 4096) -> str:
        return self.open().read(size)

    @cached_property
    def encoding(self) -> str:
        if given := self.job.options.encoding:
            return self._checked(given)
        # Valid UTF-8 needs no guess, which costs more than all the rest of reading a folder of small files.
        start = self.data[:4096]
        if start.count(0) <= 1 + len(start) // 50 and self._is_utf8():
            return "utf-8-sig"
        import chardet

        found = chardet.detect(
            self.data, max_bytes=len(self.data), include_encodings=_ENCODINGS, prefer_superset=True, compat_names=False
        )["encoding"]
        if found is None:
            raise InputError(f"{self.name} is not text, nor in a format that dpgm reads. Save it as CSV or plain text.")
        if not found.startswith("utf"):
            self.job.guessed_encodings.setdefault(found, []).append(self.name)
        return found

    def _is_utf8(self) -> bool:
        """Allow a few damaged characters among many sound ones: a code page would garble them all."""
        if self.data.isascii():
            return True
        damaged, sound = -self.data.count("\ufffd".encode()), 0
        for piece in codecs.iterdecode(_chunks(io.BytesIO(self.data)), "utf-8", "replace"):
            damaged += piece.count("\ufffd")
            sound += len(piece) - len(piece.encode("ascii", "ignore"))
        if damaged and sound >= 4 * damaged:
            self.job.warnings.append(f"{self.name} is UTF-8 but for {damaged:,} damaged characters, read as \ufffd.")
        return sound >= 4 * damaged

    def _checked(self, encoding: str) -> str:
        try:
            self.data.decode(encoding)
        except LookupError:
            raise InputError(f"There is no encoding {encoding!r}. Give --encoding a name such as cp1252.") from None
        except UnicodeError as error:
            raise InputError(f"{self.name} is not {encoding} ({error}). Correct --encoding or leave it out.") from None
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    def open_zip(self) -> zipfile.ZipFile:
        """Open the content as a zip archive, which workbooks and Word files also are."""
        try:
            archive = zipfile.ZipFile(io.BytesIO(self.data))
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise damaged(self.name, error) from error
        self.job.expansion.add(sum(member.file_size for member in archive.infolist()), self.name)
        return archive


def read_member(archive: zipfile.ZipFile, member: str, name: str) -> bytes:
    try:
        return archive.read(member)
    except Exception as error:  # each method of compression has errors of its own
        raise damaged(name, error) from error


def damaged(name: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return InputError(f"{name} is damaged, incomplete or locked ({cause}). Save or copy it again.")


def read_file(path: Path, job: Job, name: str | None = None) -> Content:
    job.files.append(path)
    try:
        with path.open("rb") as file:
            return read_stream(file, name or str(path), job)
    except FileNotFoundError:
        raise InputError(f"There is no file or folder {path}. Check the name.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_stream(stream: IO[bytes], name: str, job: Job, *, is_stored: bool = True) -> Content:
    """Read to the end and undo gzip, xz or bzip2. `is_stored` is false for a member of an archive."""
    data = _gather(_chunks(stream), name, None if is_stored else job.expansion)
    module = next((module for magic, module in _COMPRESSIONS.items() if re.match(magic, data)), None)
    if module is None:
        job.expansion.stored += is_stored * len(data)
        return Content(name, data, job)

    def unpacked() -> Iterator[bytes]:
        packed, before = io.BytesIO(data), job.expansion.stored
        for chunk in _chunks(module.open(packed)):
            job.expansion.stored = before + is_stored * packed.tell()
            job.expansion.add(len(chunk), name)
            yield chunk

    try:
        return Content(name, _gather(unpacked(), name, job.expansion), job)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise damaged(name, error) from error


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK), b"")


def _gather(chunks: Iterator[bytes], name: str, expansion: limits.Expansion | None) -> bytes:
    """Join the chunks, and stop as soon as a line, or the `expansion` of packed ones, has passed its limit."""
    whole, line, has_lines = io.BytesIO(), 0, True
    for chunk in chunks:
        if not whole.tell():
            has_lines = not _HAS_NO_LINES.match(chunk)
        line = 0 if b"\n" in chunk or b"\r" in chunk else line + len(chunk)
        if has_lines and line > limits.LINE_BYTES:
            raise limits.LimitError(
                f"{name} has a line longer than the limit of {limits.LINE_BYTES // 10**6} MB. Split it into parts."
            )
        if expansion:  # in memory, a row or a cell takes far more than the one byte that ends it
            expansion.add(100 * chunk.count(b"\n") + 20 * (len(chunk) - len(chunk.translate(None, b",;|\t\r"))), name)
        whole.write(chunk)
    return whole.getvalue()
