"""A corpus comes back from its folder as it was, or with a plain message."""

import numpy as np
import pandas as pd
import pytest

from dpgm import store
from dpgm.data import folder
from dpgm.data.corpus import Corpus
from dpgm.data.folder import check_replaceable
from dpgm.errors import InputError


@pytest.fixture
def corpus():
    metadata = pd.DataFrame({"party": ["=1+1", None, "é"], "votes": [1.5, 2, np.nan]})
    times = np.array(["1066-10-14T09:00", "NaT", "2020-01-01"], "datetime64[s]")
    texts = ["The fox and the hen. " * 20 + "\n\n" + "An owl. " * 40, "经济 fox", ""]
    return Corpus.from_texts(texts, metadata=metadata, ids=["007", "NA", ""], times=times, paragraphs=True)


@pytest.mark.parametrize("mmap", [False, True])
def test_round_trip(tmp_path, corpus, mmap):
    corpus.save(tmp_path / "out" / "corpus")
    loaded = Corpus.load(tmp_path / "out" / "corpus", mmap=mmap)
    assert (loaded.counts != corpus.counts).nnz == 0
    for name in ("vocabulary", "texts", "ids", "tokenizer", "account", "columns"):
        assert getattr(loaded, name) == getattr(corpus, name)
    for name in ("times", "status", "parents"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(corpus, name), strict=True)
    pd.testing.assert_frame_equal(loaded.metadata, corpus.metadata)


def test_bare_counts_and_odd_columns(tmp_path):
    metadata = pd.DataFrame([[1, "a"], ["two", "b"]], columns=["same", "same"])
    Corpus([[0.5, 0], [0, 0]], metadata=metadata, times=[1990, np.nan]).save(tmp_path / "corpus")
    loaded = Corpus.load(tmp_path / "corpus")
    assert loaded.counts.toarray().tolist() == [[0.5, 0], [0, 0]]
    assert (loaded.has_vocabulary, loaded.texts, loaded.tokenizer) == (False, None, None)
    assert loaded.metadata["same"].to_numpy().tolist() == [["1", "a"], ["two", "b"]]
    np.testing.assert_array_equal(loaded.times, [1990, np.nan])


@pytest.mark.parametrize("name", ["corpus.dpgm", "counts.data.npy", "counts.indices.npy", "rows.parquet"])
@pytest.mark.parametrize("damage", ["cut", "changed", "missing"])
def test_damage_gets_a_plain_message(tmp_path, corpus, name, damage):
    corpus.save(tmp_path / "corpus")
    path = tmp_path / "corpus" / name
    data = path.read_bytes()
    path.write_bytes(data[:-9] if damage == "cut" else data[:-1] + b"\x07")
    if damage == "missing":
        path.unlink()
    with pytest.raises(InputError, match=name):
        Corpus.load(tmp_path / "corpus")


def test_a_newer_corpus_is_refused(tmp_path):
    store.write(tmp_path / "corpus.dpgm", "corpus", folder.VERSION + 1, {}, {})
    with pytest.raises(InputError, match="newer dpgm"):
        Corpus.load(tmp_path)


def test_saving_replaces_only_a_corpus_and_only_when_whole(tmp_path, corpus, monkeypatch):
    corpus.save(tmp_path / "corpus")
    corpus[:1].save(tmp_path / "corpus")

    def fail(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(store, "write", fail)
    with pytest.raises(InputError, match="No space left"):
        corpus.save(tmp_path / "corpus")
    assert len(Corpus.load(tmp_path / "corpus")) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]
    with pytest.raises(InputError, match="not part of a stored corpus"):
        corpus.save(tmp_path)


def test_only_an_absent_or_empty_place_or_a_corpus_is_replaceable(tmp_path):
    check_replaceable(tmp_path / "absent")
    check_replaceable(tmp_path)
    Corpus.from_texts(["apples and pears"]).save(tmp_path / "corpus")
    (tmp_path / "corpus" / ".DS_Store").touch()
    check_replaceable(tmp_path / "corpus")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="a file is in the way"):
        check_replaceable(tmp_path / "file")
    (tmp_path / "project" / ".git").mkdir(parents=True)
    with pytest.raises(InputError, match="not part of a stored corpus"):
        Corpus.from_texts(["apples and pears"]).save(tmp_path / "project")
    assert (tmp_path / "project" / ".git").exists()
