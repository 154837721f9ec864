import io
import random
import re
import zipfile
from contextlib import suppress

import pytest

from dpgm.data.records import SourceOptions
from dpgm.data.sources import read_records
from dpgm.errors import InputError

ODD_NUMBERS = [b"0", b"-1", b"2.5", b"1e400", b"nan", b"999999", b"4294967296", b"9" * 30, b""]
ODD_BYTES = [b"\0", b"\xff" * 4, b"\xff\xff\xff\x7f", b"\n", b"\r", b'"', b",", b" ", b"<", b"[", b"{", b"\\"]


def damage(data, draw):
    """Cut a file, or change, drop or repeat a little of it. A zip archive mostly has that done to a member."""
    if data.startswith(b"PK\x03\x04") and draw.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
            chosen = draw.choice([name for name in old.namelist() if not re.search("theme|docProps|meta", name)])
            for name in old.namelist():
                new.writestr(name, damage(old.read(name), draw) if name == chosen else old.read(name))
        return file.getvalue()
    at, odd, numbers = draw.randrange(len(data)), draw.choice(ODD_BYTES), list(re.finditer(rb"\d+", data))
    start, end = draw.choice(numbers).span() if numbers else (at, at)
    later = at + draw.randint(1, 20)
    flipped = bytes([data[at] ^ 1 << draw.randrange(8)])
    changes = [(at, len(data), b""), (at, later, b""), (at, at, data[at:later]), (at, at + 1, flipped)]
    changes += [(at, at, odd), (at, at + len(odd), odd), *[(start, end, draw.choice(ODD_NUMBERS))] * 2]
    start, end, new = draw.choice(changes)
    return data[:start] + new + data[end:]


@pytest.fixture
def write(tmp_path):
    """Write a file, with its folders, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    return lambda inputs, **options: read_records(inputs, SourceOptions(**options))


@pytest.fixture
def load(write, read):
    """Write a file and read it back as records."""
    return lambda content, name="input.csv", **options: read(write(name, content), **options)


@pytest.fixture
def fuzz(write):
    """Read a sound file, then damaged copies of it. Return the first result, and those of the copies not refused."""

    def fuzz(name, data, read, n_copies=25):
        data, draw = data.encode() if isinstance(data, str) else data, random.Random(0)
        sound, results = read(write(name, data)), []
        for _ in range(n_copies):
            with suppress(InputError):
                results.append(read(write(name, damage(data, draw))))
        return sound, results

    return fuzz
