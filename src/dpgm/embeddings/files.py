"""Files of word vectors. Reading streams a file, and keeps only the words that are asked for."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from dpgm import store
from dpgm.embeddings import fasttext
from dpgm.embeddings.fasttext import LONGEST_WORD, MAX_SIZE
from dpgm.embeddings.matching import Matcher
from dpgm.errors import InputError

_COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_BUFFER = 1 << 20
_HEADER = re.compile(rb"\s*(\d{1,12})\s+(\d{1,12})\s*")
_NOT_IN_TEXT = re.compile(rb"[^\t\r\n -~]")
_OTHER_KINDS = {
    b"\x80": "is a pickle, which could run code when loaded. Export it with gensim's save_word2vec_format.",
    b"\x93NUMPY": "is an array without words. In Python, pass the array itself, with a row for each word.",
    b"version https://git-lfs": "is only a Git LFS pointer. Fetch the file itself with: git lfs pull",
    fasttext.MAGIC: "is a fastText model, which lists no whole vectors. Use its .vec file.",
    codecs.BOM_UTF16_LE: "is in UTF-16. Save it as UTF-8.",
    codecs.BOM_UTF16_BE: "is in UTF-16. Save it as UTF-8.",
}


class Collector(Protocol):
    """Is asked about each word of a file, so that only the vectors that it wants are parsed."""

    def wants(self, word: str) -> bool: ...

    def add(self, word: str, entry: np.ndarray) -> None: ...


def holder(path: Path) -> Path | None:
    """The file on disk that `path` names: itself, or the zip archive in `archive.zip/member.txt`."""
    places = [path, *(parent for parent in path.parents if parent.suffix.lower() == ".zip")]
    return next((place for place in places if place.exists() and not place.is_dir()), None)


def is_vectors(path: Path) -> bool:
    """Whether a file starts as one of word vectors does, and so holds no documents."""
    try:
        with _opened(path) as file:
            start = file.read(_BUFFER)
    except InputError:
        return False
    first, _, rest = start.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    if header := _HEADER.fullmatch(first):
        if _is_binary(rest, int(header[2])):
            return True
        first = rest.partition(b"\n")[0]
    numbers = first.split()[1:]
    has_fractions = len(numbers) > 1 and b"." in b"".join(numbers) and _numbers(numbers) is not None
    return has_fractions or start.startswith(fasttext.MAGIC)


def read(path: Path, words: Sequence[str]) -> np.ndarray:
    """Return a row for each word, zeros if it is missing, from a word2vec, GloVe or fastText file."""
    with _opened(path) as file:
        if file.peek(4).startswith(fasttext.MAGIC):
            return fasttext.read(file, words, path)
        matcher = Matcher(words)
        return matcher.matrix(_scan(file, matcher, path))


def scan(path: Path, collector: Collector) -> None:
    """Show the collector every word of a file that lists its words' vectors."""
    with _opened(path) as file:
        _scan(file, collector, path)


def write(path: Path, words: Sequence[str], vectors: np.ndarray) -> None:
    """Write word2vec's text format, or its binary one if the name ends in .bin. Either may end in .gz, .bz2 or .xz."""
    compression = _COMPRESSIONS.get(path.suffix.lower())
    is_binary = Path(path.stem if compression else path).suffix.lower() == ".bin"
    numbers = " ".join(["%.7g"] * vectors.shape[1])
    with store.replacing(path) as draft, (compression.open if compression else open)(draft, "wb") as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(words, vectors.astype("<f4"), strict=True):
            values = vector.tobytes() if is_binary else (numbers % tuple(vector.tolist())).encode()
            file.write(b"%s %s\n" % (re.sub(r"\s", "_", word).encode(errors="replace") or b"_", values))


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    """Yield the unpacked bytes, and explain what goes wrong while they are read."""
    from dpgm.data.sources.content import compression_of

    try:
        with ExitStack() as stack:
            on_disk = holder(path) or path
            file: Any = stack.enter_context(on_disk.open("rb", _BUFFER))
            if file.peek(4).startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(file))
                file = stack.enter_context(archive.open(_member(archive, on_disk, path)))
            if compression := compression_of(file.peek(16)):
                file = stack.enter_context(compression.open(file))
            yield io.BufferedReader(file, _BUFFER)
    except (EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged or incomplete. Copy or download it again.") from error
    except (OSError, RuntimeError) as error:  # The second comes from an archive that is locked or oddly packed.
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _member(archive: zipfile.ZipFile, on_disk: Path, path: Path) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    wanted = names if path == on_disk else [name for name in names if name == path.relative_to(on_disk).as_posix()]
    if len(wanted) == 1:
        return wanted[0]
    listing = ", ".join(map(repr, names[:6])) or "nothing"
    raise InputError(f"{on_disk} holds {listing}.\nName the file of vectors in it, as in {on_disk / 'NAME'}.")


def _scan(file: io.BufferedReader, collector: Collector, path: Path) -> int:
    """Return the size of the vectors."""
    for magic, complaint in _OTHER_KINDS.items():
        if file.peek(32).startswith(magic):
            raise InputError(f"{path} {complaint}")
    lines = iter(lambda: file.readline(_BUFFER), b"")
    first = next((line for line in lines if line.strip()), b"").removeprefix(codecs.BOM_UTF8)
    if header := _HEADER.fullmatch(first):
        promised, size = int(header[1]), int(header[2])
    else:
        promised, size, lines = 0, len(first.split()) - 1, chain([first], lines)
    if not 1 < size <= MAX_SIZE or not (header or _numbers(first.split()[1:]) is not None):
        raise InputError(
            f"{path} is not a file of word vectors. Each line must hold a word and then from 2 to {MAX_SIZE:,} "
            "numbers, parted by spaces, as word2vec, GloVe and fastText write them."
        )
    if header and _is_binary(file.peek(_BUFFER), size):
        found = _read_binary(file, collector, size, promised, path)
    else:
        found = _read_text(lines, collector, size, path)
    if not (found or promised):
        raise InputError(f"{path} holds no vectors. Copy or download it again.")
    if found < promised:
        raise InputError(
            f"{path} is incomplete: it has {found:,} of its {promised:,} vectors.\n"
            "Copy or download it again. If you cut it short on purpose, correct the count in its first line."
        )
    return size


def _is_binary(start: bytes, size: int) -> bool:
    """Whether what follows the first word is anything but numbers in text."""
    fields = start.partition(b"\n")[0].split()
    if len(fields) > size and _numbers(fields[-size:]) is not None:
        return False
    return bool(_NOT_IN_TEXT.search(start.partition(b" ")[2][: 4 * size]))


def _numbers(fields: Sequence[bytes]) -> np.ndarray | None:
    try:
        with np.errstate(over="ignore"):
            return np.array(list(map(float, fields)), np.float32)
    except ValueError:
        return None


def _read_text(lines: Iterator[bytes], collector: Collector, size: int, path: Path) -> int:
    found, line = 0, b""
    for line in filter(lambda line: not line.isspace(), lines):
        found += 1
        opening = line[:80].split(None, 1) or [b""]
        if collector.wants(opening[0].decode(errors="replace")):
            word, vector = _parse(line, size, found, path)
            if collector.wants(word):
                collector.add(word, vector)
    if found:  # A file that was cut short shows it in its last line.
        _parse(line, size, found, path)
    return found


def _parse(line: bytes, size: int, number: int, path: Path) -> tuple[str, np.ndarray]:
    """A word may hold spaces, so the numbers are counted from the end."""
    fields = line.split()
    name, vector = fields[:-size], _numbers(fields[-size:])
    has_surplus = len(name) > 1 and b"." in name[-1] and _numbers(name[-1:]) is not None
    if not name or vector is None or has_surplus:
        raise InputError(
            f"Vector {number:,} of {path} is not a word and {size:,} numbers, as the first line promises. "
            "Mend that line, or copy the file again."
        )
    return b" ".join(name).decode(errors="replace"), vector


def _read_binary(file: io.BufferedReader, collector: Collector, size: int, promised: int, path: Path) -> int:
    found, rest = 0, b""
    for chunk in iter(lambda: file.read(_BUFFER), b""):
        data, start = rest + chunk, 0
        while 0 <= (space := data.find(b" ", start)) < len(data) - 4 * size:
            word = data[start:space].lstrip(b"\n").decode(errors="replace")
            if collector.wants(word):
                collector.add(word, np.frombuffer(data, "<f4", size, space + 1).copy())
            found, start = found + 1, space + 1 + 4 * size
        if len(rest := data[start:]) > LONGEST_WORD + 4 * size:
            raise InputError(f"{path} is damaged after vector {found:,}. Copy or download it again.")
    # Nothing marks a vector's end, so only the sum shows that the size is wrong or that a byte is missing.
    if found > promised or (found == promised and rest.strip()):
        raise InputError(f"{path} does not hold the {promised:,} vectors that its first line promises. Copy it again.")
    return found
