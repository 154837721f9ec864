"""Each limit refuses by name. The limits on size are lowered, so that the inputs stay small."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import pandas as pd
import pytest

from dpgm.data.sources import limits
from dpgm.errors import InputError


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 10_000)
    monkeypatch.setattr(limits, "LINE_BYTES", 2_000_000)
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 1_000_000)


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_a_long_document(write, read, load):
    assert len(load("text\n" + "x" * 10_000).texts[0]) == 10_000
    with pytest.raises(InputError, match="limit of 10,000 characters"):
        load("text\n" + "x" * 10_001)
    write("letters/a.txt", "short")
    with pytest.raises(InputError, match=r"b\.txt .* limit of 10,000 characters"):
        read(write("letters/b.txt", "word " * 3000).parent)


def test_a_long_line_but_for_json(load):
    with pytest.raises(InputError, match="line longer than the limit of 2 MB"):
        load("word " * 1_000_000, "a.txt")
    assert len(load(json.dumps(["word " * 1000] * 1000), "a.json")) == 1000


@pytest.mark.parametrize("depth", [150, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_nested_json(load, depth, opening, closing):
    with pytest.raises(InputError, match="limit of 100 levels"):
        load('{"text": "words", "b":' + opening * depth + "1" + closing * depth + "}", "a.json")


@pytest.mark.parametrize("name", ["a.html", "a.xml"])
def test_nested_markup(load, name):
    assert load("<div>" * 1000 + "words" + "</div>" * 1000, name).texts == ["words"]
    with pytest.raises(InputError, match="limit of 2,048 levels"):
        load("<div>" * 3000 + "words" + "</div>" * 3000, name)


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, bz2.compress, lambda data: zipped({"a.txt": data})])
def test_expansion(load, pack):
    assert len(load(pack(b"words\n" * 5000), "a")) == 5000
    with pytest.raises(InputError, match="limit of 200 times"):
        load(pack(b"words\n" * 1_000_000), "a")


def test_expansion_adds_up_over_files(write, read):
    for number in range(3):
        path = write(f"parts/{number}.csv.gz", gzip.compress(b"text\n" + (b"word " * 1000 + b"\n") * 100))
    assert len(read(path)) == 100
    with pytest.raises(InputError, match="limit of 200 times"):
        read(path.parent)


def test_parquet_that_repeats_a_long_value(tmp_path, read):
    pd.DataFrame({"text": ["word " * 1000] * 3000}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="limit of 200 times"):
        read(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(json.dumps({f"key{number}": "x"}) for number in range(5000)),
        "999999999999\n4\n1\n1 1 2\n",
        "1 999999999999:1\n",
    ],
    ids=["sparse records", "documents", "words"],
)
def test_sizes_that_a_small_file_implies(load, content):
    with pytest.raises(InputError, match="limit of 200 times"):
        load(content, "a.txt")
