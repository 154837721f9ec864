"""From a file to its bytes, unpacked, and from bytes to text."""

import bz2
import codecs
import gzip
import io
import lzma
import mmap
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from dpgm import memory
from dpgm.data import spool
from dpgm.data.records import SourceOptions
from dpgm.data.sources import limits
from dpgm.data.sources.job import Job
from dpgm.errors import InputError

_CHUNK, _STEP = 1 << 20, 1 << 13
# A file of more bytes is mapped, and its layout is settled by its first batch of rows.
MOST_HELD = 64_000_000
_LEAST_BATCH = 250
# The memory that a byte of input takes at least, where there is no folder to spill to.
_HELD_BYTES = 3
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


def compression_of(start: bytes) -> Any:
    """Return the module that unpacks a file which starts so, or None."""
    return next((module for magic, module in _COMPRESSIONS.items() if re.match(magic, start)), None)


@dataclass
class Content:
    """The bytes of one file, unpacked. Those of a large one are mapped, and are read a batch of rows at a time."""

    name: str
    buffer: bytes | mmap.mmap
    job: Job

    def __post_init__(self) -> None:
        self.is_mapped, self._n_read = not isinstance(self.buffer, bytes), 0
        if self.is_mapped and not self.starts_with(b"window.YTD."):
            return
        self.is_mapped = False
        if self.starts_with(b"```") and (fenced := re.fullmatch(rb"```\w*\r?\n(.*\n)```\s*", self.buffer, re.S)):
            self.buffer = fenced[1]  # copied from a chat or a README
        assignment = re.match(rb"window\.YTD\.[\w.]+ = ", self.buffer)  # Twitter's archive wraps its JSON in a script
        self.buffer = self.buffer[assignment.end() if assignment else 0 :]

    @property
    def data(self) -> bytes:
        return self.whole(1, "Split it into parts.")

    def whole(self, growth: float, remedy: str) -> bytes:
        """Return all the bytes, for a format that cannot be read in parts and grows by this factor in memory."""
        if len(self.buffer) > limits.WHOLE_BYTES:
            limit = f"{limits.WHOLE_BYTES / 1e9:g} GB"
            raise limits.LimitError(f"{self.name} can only be read whole, and is past the limit of {limit}. {remedy}")
        memory.require(growth * len(self.buffer), f"{self.name} can only be read whole, which", remedy)
        if not isinstance(self.buffer, bytes):
            self.buffer, self.is_mapped = self.buffer[:], False
        return self.buffer

    def starts_with(self, *signatures: bytes) -> bool:
        return self.buffer[:16].startswith(signatures)

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    def binary(self) -> Any:
        return io.BytesIO(self.buffer) if isinstance(self.buffer, bytes) else io.BufferedReader(self.arrow())

    def arrow(self) -> pa.BufferReader:
        return pa.BufferReader(pa.py_buffer(self.buffer))

    def open(self) -> io.TextIOWrapper:
        """Open the text, with every kind of line end read as a line feed."""
        return io.TextIOWrapper(self.binary(), self.encoding, errors="replace")

    def head(self, size: int = 4096) -> str:
        return self.open().read(size)

    def lines(self) -> Iterator[str]:
        """The lines of the text, counted for `batches`."""
        return map(self._counted, self.open()) if self.is_mapped else self.open()

    def batches(self, items: Iterable[Any]) -> Iterator[Iterable[Any]]:
        """Group what is made from `lines` by how much of the text it took. A small file's are one batch."""
        if not self.is_mapped:
            yield items
            return
        batch, start, least = [], self._n_read, _LEAST_BATCH
        for item in items:
            batch.append(item)
            if self._n_read - start > spool.PIECE and len(batch) >= least:
                yield batch
                batch, start, least = [], self._n_read, 1
        if batch or least > 1:
            yield batch

    def _counted(self, line: str) -> str:
        self._n_read += len(line) + 100
        return line

    @cached_property
    def encoding(self) -> str:
        given = self.job.options.encoding
        encoding = given or self._detect()
        try:
            "".encode(encoding)  # Unlike a decoder, this knows that "hex" is no encoding of text.
            texts = codecs.iterdecode(_chunks(self.binary()), encoding, "replace")
            n_lost = sum(text.count("\ufffd") for text in texts)
        except LookupError:
            raise InputError(f"There is no encoding {encoding!r}. Give --encoding a name such as cp1252.") from None
        except UnicodeError:
            n_lost = len(self.buffer)
        if given and n_lost > 1 + len(self.buffer) / 200:
            raise InputError(f"{self.name} is not {given}. Correct --encoding or leave it out.")
        if n_lost:
            self.job.note(self.name, f"some characters are damaged, or are not {encoding}, and were read as \ufffd.")
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    def _detect(self) -> str:
        import chardet

        # chardet weighs the letters of 16 kB. It is shown no more, since one broken character rules out UTF-8.
        parts = ((start, self.buffer[start : start + _STEP]) for start in range(0, len(self.buffer), _STEP))
        telling = (start for start, part in parts if not part.isascii() or part.count(0) > 1 + len(part) // 50)
        start = next(telling, len(self.buffer))  # Plain ASCII tells nothing.
        found = chardet.detect(
            self.buffer[start : start + 3 * _STEP],
            max_bytes=2 * _STEP,
            include_encodings=_ENCODINGS,
            prefer_superset=True,
            compat_names=False,
        )["encoding"]
        if found is None:
            raise InputError(f"{self.name} is not text, nor in a format that dpgm reads. Save it as CSV or plain text.")
        if not found.startswith("utf"):
            self.job.note(self.name, f"read as {found}. If letters look wrong, give --encoding.")
        return found

    def open_zip(self) -> zipfile.ZipFile:
        """Open the content as a zip archive, which workbooks and Word files also are."""
        try:
            archive = zipfile.ZipFile(self.binary())
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise damaged(self.name, error) from error
        self.job.expansion.add(sum(member.file_size for member in archive.infolist()), self.name)
        return archive


def read_member(archive: zipfile.ZipFile, member: str, name: str) -> bytes:
    try:
        return archive.read(member)
    except Exception as error:  # each method of compression has errors of its own
        raise damaged(name, error) from error


def damaged(name: str, error: BaseException) -> InputError:
    cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
    return InputError(f"{name} is damaged, incomplete or locked ({cause}). Save or copy it again.")


def read_file(path: Path, job: Job, name: str | None = None) -> Content:
    job.files.append(path)
    try:
        with path.open("rb") as file:
            return read_stream(file, name or str(path), job, size=os.fstat(file.fileno()).st_size)
    except FileNotFoundError:
        raise InputError(f"There is no file or folder {path}. Check the name.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_list(path: Path) -> str:
    """Return the text of a small file that an option names."""
    return read_file(path, Job(SourceOptions())).open().read()


def read_stream(stream: IO[bytes], name: str, job: Job, *, is_stored: bool = True, size: int = 0) -> Content:
    """Read to the end and undo gzip, xz or bzip2. `is_stored` is false for a member of an archive.

    With its `size`, the stream is a file on disk.
    """
    chunks = _within_limits(_chunks(stream), name, None if is_stored else job.expansion)
    if size > MOST_HELD and spool.current().folder:
        sum(1 for _ in chunks)
        content = Content(name, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), job)
    else:
        _require_memory(size, name, job)
        content = gather(chunks, name, job)
    if not (module := compression_of(content.buffer[:16])):
        job.expansion.stored += is_stored * len(content.buffer)
        return content

    def unpacked() -> Iterator[bytes]:
        packed, before = content.binary(), job.expansion.stored
        for chunk in _chunks(module.open(packed)):
            job.expansion.stored = before + is_stored * packed.tell()
            job.expansion.add(len(chunk), name)
            yield chunk

    try:
        return gather(_within_limits(unpacked(), name, job.expansion), name, job)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise damaged(name, error) from error


def gather(chunks: Iterable[bytes], name: str, job: Job) -> Content:
    """Join the chunks: in memory, or in a file of the spool if they are many."""
    chunks, held, place, checked = iter(chunks), io.BytesIO(), spool.current(), MOST_HELD
    for chunk in chunks:
        held.write(chunk)
        if held.tell() > MOST_HELD and place.folder:
            break
        if held.tell() > 2 * checked:
            _require_memory(checked := held.tell(), name, job)
    else:
        return Content(name, held.getvalue(), job)
    with place.new_file() as file:
        for chunk in chain([held.getvalue()], chunks):
            with place.explaining():
                file.write(chunk)
                file.flush()
        return Content(name, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), job)


def _require_memory(size: int, name: str, job: Job) -> None:
    remedy = "Give a smaller input. A topic model can keep its documents on disk: in --out, or in `store=` in Python."
    memory.require(_HELD_BYTES * size, f"Reading {name}", "Give a smaller input." if job.wants_numbers else remedy)


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK), b"")


def _within_limits(chunks: Iterator[bytes], name: str, expansion: limits.Expansion | None) -> Iterator[bytes]:
    """Stop as soon as a line, or the `expansion` of packed chunks, has passed its limit."""
    line, has_lines = 0, True
    for number, chunk in enumerate(chunks):
        if not number:
            has_lines = not _HAS_NO_LINES.match(chunk)
        line = 0 if b"\n" in chunk or b"\r" in chunk else line + len(chunk)
        if has_lines and line > limits.LINE_BYTES:
            raise limits.LimitError(
                f"{name} has a line longer than the limit of {limits.LINE_BYTES // 10**6} MB. Split it into parts."
            )
        if expansion:  # a row or a cell takes far more than the one byte that ends it
            expansion.add(100 * chunk.count(b"\n") + 20 * (len(chunk) - len(chunk.translate(None, b",;|\t\r"))), name)
        yield chunk
