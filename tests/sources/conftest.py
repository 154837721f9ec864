import pytest

from dpgm.data.records import SourceOptions
from dpgm.data.sources import read_records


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
