"""A corpus that goes through the disk equals one that stays in memory, and a store is reused only while it is true."""

import gzip
import io
import json
import os
import pickle
import shutil
import time
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import mmwrite
from scipy.sparse import csr_array

import dpgm
from dpgm import memory
from dpgm.data import dates, lazy, reader, spool
from dpgm.data.growing import grow
from dpgm.data.sources import limits
from dpgm.errors import InputError

WORDS = "ship sail harbour crew judge jury trial court café wheat barley plough the of and".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS, size)) + "." for size in random.integers(3, 30, 700)]
    texts[5], texts[400], texts[500], texts[600] = "", texts[1], 'He said, "ship"\nand <b>crew</b>', "the of"
    days = np.datetime64("1990-01-01") + np.arange(700)
    return pd.DataFrame({"id": [f"d{row % 699}" for row in range(700)], "day": days.astype(str), "text": texts})


def assert_same(found, expected):
    assert found.counts.shape == expected.counts.shape and (found.counts != expected.counts).nnz == 0
    for name in ("vocabulary", "texts", "ids", "tokenizer", "account", "columns"):
        assert getattr(found, name) == getattr(expected, name), name
    for name in ("times", "status", "parents"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)
    assert found.metadata.astype("string").to_dict() == expected.metadata.astype("string").to_dict()


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return array is not None


def zipped(text):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("inner.csv", text)
    return file.getvalue()


def with_late_column(table):
    records = table.to_dict("records")
    records[650]["late"] = "x"
    return "\n".join(map(json.dumps, records))


def as_files(table):
    return {f"in/{row % 3}/{row}.txt": text for row, text in enumerate(table["text"])}


def lines(table):
    return table["text"].str.replace("\n", " ")


FILES = {
    "csv": lambda table: table.to_csv(index=False),
    "joined exports": lambda table: table[:450].to_csv(index=False) + table[450:].to_csv(index=False) + "Total,,700\n",
    "uneven rows": lambda table: table.to_csv(index=False) + "d1000,1991-01-01,ship, crew\nd1001,1991-01-02\n",
    "stray quote": lambda table: "id\ttext\n" + "".join(f"{n}\t{t}\n" for n, t in lines(table).items()) + '9\t"ship\n',
    "cp1252": lambda table: table.to_csv(index=False, sep=";").encode("cp1252"),
    "utf-16": lambda table: table.to_csv(index=False, sep="\t").encode("utf-16"),
    "gzip": lambda table: gzip.compress(table.to_csv(index=False).encode()),
    "zip": lambda table: zipped(table.to_csv(index=False)),
    "json lines": with_late_column,
    "json": lambda table: table.to_json(orient="records"),
    "tokens": lambda table: "\n".join(json.dumps(text.split() or ["x"]) for text in table["text"]),
    "parquet": lambda table: table.assign(day=pd.to_datetime(table["day"]), votes=np.arange(700)).to_parquet(),
    "lines": lambda table: "\n".join(lines(table)) + "\n\n",
    "spaced lines": lambda table: "\n\n".join(lines(table)),
    "mallet": lambda table: "".join(f"d{row} x{row % 2} {text}\n" for row, text in lines(table).items()),
    "files": as_files,
    "records": lambda table: {f"in/{n}.json": json.dumps(row) for n, row in enumerate(table[:150].to_dict("records"))},
    "tables": lambda table: {f"in/{n}/a.csv": table[n::2].assign(**{f"c{n}": 1}).to_csv(index=False) for n in (0, 1)},
}


def write(tmp_path, content):
    for name, data in (content if isinstance(content, dict) else {"in": content}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)


@pytest.mark.parametrize("kind", FILES)
def test_each_format_gives_the_same_on_disk(tmp_path, table, on_disk, kind):
    write(tmp_path, FILES[kind](table))
    expected = dpgm.read_corpus("in")
    on_disk()
    found = dpgm.read_corpus("in", store="store")
    assert isinstance(found.texts, lazy.Strings) and is_mapped(found.counts.data)
    assert_same(found, expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "store"]


@pytest.mark.parametrize(
    "options",
    [{"time": "day", "phrases": True}, {"text": ["day", "text"], "drop_reprints": True}, {"paragraphs": True}],
)
def test_options_give_the_same_on_disk(table, on_disk, options):
    table.loc[300, "text"] = "\n\n".join(table["text"][:30])
    table.to_csv("in.csv", index=False)
    expected = dpgm.read_corpus("in.csv", **options)
    on_disk()
    found = dpgm.read_corpus("in.csv", store="store", **options)
    assert_same(found, expected)
    rows = np.array([650, 3, 3, 301, 302])
    assert_same(found[rows][1:], expected[rows][1:])
    assert_same(pickle.loads(pickle.dumps(found)), expected)
    found[::3].save("part")
    assert_same(dpgm.Corpus.load("part"), expected[::3])


@pytest.mark.parametrize("kind", ["uci", "ldac", "mm", "mm by words"])
def test_counts_give_the_same_on_disk(tmp_path, on_disk, kind):
    counts = np.random.default_rng(0).poisson(0.3, (600, 20))
    entries = [f"{row + 1} {word + 1} {counts[row, word]}\n" for row, word in zip(*counts.nonzero(), strict=True)]
    pairs = [[f"{word}:{row[word]}" for word in row.nonzero()[0]] for row in counts]
    mmwrite(file := io.BytesIO(), csr_array(counts.T if kind == "mm by words" else counts))
    texts = {
        "uci": f"600\n20\n{len(entries)}\n" + "".join(entries),
        "ldac": "".join(" ".join([str(len(row)), *row]) + "\n" for row in pairs),
    }
    write(tmp_path, {"in": texts.get(kind, file.getvalue()), "vocab.txt": "\n".join(f"w{n}" for n in range(20))})
    on_disk()
    found = dpgm.read_corpus("in", store="store")
    assert (found.counts.toarray() == counts).all() and found.ids[-1] == "600"
    write(tmp_path, {"vocab.txt": "\n".join(f"v{n}" for n in range(20))})
    assert dpgm.read_corpus("in", store="store").vocabulary[0] == "v0"
    if kind == "uci":
        write(tmp_path, texts[kind].removesuffix(entries[-1]))
        with pytest.raises(InputError, match="not a whole UCI file"):
            dpgm.read_corpus("in", store="store")


def test_a_fault_in_a_late_row_is_named_and_the_earlier_store_stays(tmp_path, table, on_disk):
    on_disk()
    write(tmp_path, text := table[:500].to_csv(index=False))
    dpgm.read_corpus("in", store="store")
    write(tmp_path, text + "a b,c d,ship,crew\n")
    with pytest.raises(InputError, match="line 502, has 4 cells"):
        dpgm.read_corpus("in", store="store")
    assert len(dpgm.Corpus.load("store")) == 500


def test_growing_gives_the_same_on_disk(tmp_path, table, on_disk):
    table[:500].to_csv("old.csv", index=False)
    new = dpgm.read_corpus(table[450:])
    expected = grow(dpgm.read_corpus("old.csv"), new)
    on_disk()
    with spool.spilling_to(tmp_path):
        found = grow(dpgm.read_corpus("old.csv", store="store"), new)
    assert found[1:] == expected[1:] == (200, 50, 1) and isinstance(found.corpus.texts, lazy.Strings)
    assert_same(found.corpus, expected.corpus)


@pytest.mark.parametrize("change", ["content", "new file", "left out file", "word list", "option", "damage", None])
def test_a_store_is_reused_only_while_it_is_true(tmp_path, table, monkeypatch, change):
    write(tmp_path, as_files(table[:30]) | {"stop.txt": "ship", "in/a.txt": "judge jury"})
    options = {"stop_words": "stop.txt"}
    dpgm.read_corpus("in", store="in/store", **options)
    before = (tmp_path / "in/a.txt").stat()
    changes = {
        "content": {"in/a.txt": "judge crew"},
        "new file": {"in/b.txt": "plough"},
        "left out file": {"in/b.xyz": ""},
        "word list": {"stop.txt": "sail"},
        "damage": {"in/store/counts.data.npy": "?"},
    }
    write(tmp_path, changes.get(change, {}))
    os.utime("in/a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    options |= {"min_df": 20} if change == "option" else {}
    expected, readings, read = dpgm.read_corpus("in", **options), [], reader.read_records
    monkeypatch.setattr(reader, "read_records", lambda *given: readings.append(1) or read(*given))
    assert_same(dpgm.read_corpus("in", store="in/store", **options), expected)
    assert len(readings) == (change is not None)


def test_an_input_that_changes_while_it_is_read_is_read_again(tmp_path, monkeypatch):
    write(tmp_path, "ship sail\njudge jury\n")
    count = reader.count_records

    def count_and_change(*arguments, **keywords):
        write(tmp_path, "wheat barley\nplough crew\n")
        os.utime("in", ns=(now := time.time_ns(), now))
        return count(*arguments, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(reader, "count_records", count_and_change)
        assert "ship" in dpgm.read_corpus("in", store="store").vocabulary
    assert "wheat" in dpgm.read_corpus("in", store="store").vocabulary


def test_a_large_store_checks_its_counts_at_once_and_its_texts_on_use(tmp_path, table, on_disk):
    on_disk()
    expected = dpgm.read_corpus(table, store="store").account
    path = tmp_path / "store/rows.parquet"
    data = bytearray(path.read_bytes())
    groups = pq.read_metadata(path)
    last = groups.row_group(groups.num_row_groups - 1).column(2)
    data[last.data_page_offset + last.total_compressed_size - 1] ^= 1
    path.write_bytes(data)
    corpus = dpgm.Corpus.load("store")
    assert corpus.account == expected and corpus.texts[0] == table["text"][0]
    with pytest.raises(InputError, match="damaged"):
        corpus.texts[-1]
    (path := tmp_path / "store/counts.indices.npy").with_name("new").write_bytes(path.read_bytes()[:-1] + b"\x7f")
    path.with_name("new").replace(path)
    with pytest.raises(InputError, match=r"counts\.indices\.npy has changed"):
        dpgm.Corpus.load("store")


def test_what_cannot_fit_is_refused_with_the_remedy(tmp_path, table, on_disk, monkeypatch):
    write(tmp_path, {"a.json": table.to_json(orient="records"), "a.csv": table.to_csv()})
    on_disk()
    monkeypatch.setattr(limits, "WHOLE_BYTES", 1000)
    with pytest.raises(InputError, match=r"only be read whole.*JSON Lines"):
        dpgm.read_corpus("a.json", store="store")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100_000))
    with pytest.raises(InputError, match=r"Reading a.csv needs about .* is free"):
        dpgm.read_corpus("a.csv", store="store")
    monkeypatch.setattr(memory, "_NEVER_TOO_MUCH", 0)
    monkeypatch.setattr(memory, "available", lambda: 1000)
    with pytest.raises(InputError, match="store="):
        dpgm.read_corpus("a.csv")


def test_many_different_dates_are_read_alike(monkeypatch):
    cells = [f"{1 + row // 40:02}/03/2001 10:{row % 40:02}" for row in range(1000)] + ["", "never"]
    expected = dates.parse_times(cells, "day")
    monkeypatch.setattr(dates, "_MOST_VALUES", 100)
    found = dates.parse_times(cells, "day")
    np.testing.assert_array_equal(found[0], expected[0], strict=True)
    assert found[1] == expected[1]


@given(st.lists(st.lists(st.text(max_size=3), min_size=1), min_size=1), st.data())
def test_strings_act_as_a_list(pieces, data):
    readers = [lambda piece=piece: pa.table([lazy.to_arrow(piece)], ["cell"]) for piece in pieces]
    cells, plain = lazy.Strings(readers, list(map(len, pieces))), [cell for piece in pieces for cell in piece]
    rows, span = data.draw(st.lists(st.integers(0, len(plain) - 1))), data.draw(st.slices(len(plain)))
    assert (list(cells), cells[span], cells[-1], cells.index(plain[-1])) == (
        plain,
        plain[span],
        plain[-1],
        plain.index(plain[-1]),
    )
    taken = cells.take(np.array(rows, int))
    assert ["x"] + taken + cells == ["x", *(plain[row] for row in rows), *plain]  # noqa: RUF005
    assert lazy.lengths(taken).tolist() == [len(plain[row]) for row in rows]
