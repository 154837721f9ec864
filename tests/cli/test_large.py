"""The commands on a corpus that lies on disk, and their reuse of it."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dpgm
from dpgm import results
from dpgm.analysis import selection
from dpgm.data import lazy, spool
from dpgm.data.growing import grow
from dpgm.em import sampling

FIT = "fit posts.csv --out out --topics 3 --refits 0"


def table(path):
    return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, dtype={"id": str})


def names(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_results_are_the_same_through_the_disk(run, posts, on_disk, monkeypatch, suffix):
    posts.assign(note=["plain"] * 91 + ["café"]).to_csv("posts.csv", index=False)
    fit = FIT + " --parquet" * (suffix == "parquet")
    run(fit.replace("out out", "out small"))
    on_disk()
    monkeypatch.setattr(spool, "IN_MEMORY", 1000)
    monkeypatch.setattr(selection, "_BLOCK", 300)
    run(fit)
    assert "92" in run(f"transform out posts.csv --out new.{suffix}").out
    for path in (f"out/documents.{suffix}", f"new.{suffix}"):
        pd.testing.assert_frame_equal(table(path), table(f"small/documents.{suffix}"), check_dtype=False, atol=1e-6)
    assert suffix != "csv" or Path("new.csv").read_bytes().startswith(b'\xef\xbb\xbf"id"')
    assert names() == names("small")
    assert run("evaluate out").out == run("evaluate small").out


def test_a_second_fit_reads_again_only_after_a_change(run, posts):
    assert "not read again" not in run(FIT).err
    stored, record = Path("out/corpus/rows.parquet").stat(), json.loads(Path("out/record.json").read_text())
    assert "not read again" in run(FIT + " --overwrite").err
    assert os.path.samestat(stored, Path("out/corpus/rows.parquet").stat())
    assert json.loads(Path("out/record.json").read_text()) == record
    assert "not read again" not in run(FIT + " --overwrite --min-df 3").err
    before, path = Path("posts.csv").stat(), Path("posts.csv")
    path.write_bytes(path.read_bytes().replace(b"1850", b"1851"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "not read again" not in run(FIT + " --overwrite --min-df 3").err
    assert set(table("out/documents.csv")["year"]) == {1851}
    assert not [name for name in names() if name.startswith(".")]


def test_a_large_corpus_outlasts_a_failed_fit_and_is_not_copied(run, on_disk):
    run(FIT + " --min-df 3")
    earlier = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    on_disk()
    assert "stay in" in run(FIT.replace("topics 3", "topics 500") + " --overwrite", 2).err
    assert all(path.read_bytes() == content for path, content in earlier.items())
    stored = Path("out/.dpgm-corpus/rows.parquet").stat()
    assert "not read again" in run(FIT + " --overwrite").err
    assert os.path.samestat(stored, Path("out/corpus/rows.parquet").stat()) and ".dpgm-corpus" not in names()


def test_a_stored_corpus_or_results_can_be_the_input(run, posts):
    posts.assign(year=1850 + np.arange(92) % 4).to_csv("posts.csv", index=False)
    run(FIT)
    expected = table("out/documents.csv")
    Path("posts.csv").unlink()
    run("fit out --out second --topics 3 --refits 0")
    run("transform out second/corpus --out again.csv")
    run("fit out --out out --topics 3 --refits 0 --overwrite")
    for path in ("second/documents.csv", "again.csv", "out/documents.csv"):
        pd.testing.assert_frame_equal(table(path), expected)
    run("fit out/corpus --time year --out dated --topics 2 --refits 0")
    assert dpgm.load("dated").period_labels_ == ["1850", "1851", "1852", "1853"]
    assert dpgm.repeat("second", out="repeated").is_same
    assert "counted already" in run("fit out --out other --min-df 2", 2).err
    assert "only input" in run("fit out again.csv --out other", 2).err


def test_a_large_corpus_is_sampled_and_says_so(run, posts, on_disk, monkeypatch):
    copies = pd.concat([posts.assign(id=posts["id"] + f"-{n}", side=str(n % 2)) for n in range(6)])
    copies[:460].to_csv("posts.csv", index=False)
    copies[460:].to_csv("new.csv", index=False)
    on_disk()
    run(FIT)
    assert "Added 92 documents" in run("update out new.csv").out
    monkeypatch.setattr(sampling, "MOST_CELLS", 1000)
    monkeypatch.setattr(sampling, "MOST_ENTRIES", 2000)
    assert "on a sample of" in run("evaluate out").err
    assert "of the 552 documents" in run("effects out side").err
    assert "from a random sample of" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("values", "stays"), [(["x", "y"], True), ([1.5, 2.5], False)])
def test_growing_leaves_the_other_columns_on_disk_if_their_types_agree(on_disk, values, stays):
    random = np.random.default_rng(0)
    columns = {"Note": list(map(str, range(200))), "count": np.arange(200)}
    dpgm.Corpus(random.poisson(2, (200, 30)), metadata=columns).save("corpus")
    new = dpgm.Corpus(random.poisson(2, (2, 30)), metadata={"count": [0.5, 7], "note": values, "extra": ["a", "b"]})
    on_disk()
    grown = grow(dpgm.Corpus.load("corpus"), new).corpus
    assert isinstance(grown._table, lazy.Frame) == stays
    grown.save("grown")
    found = dpgm.Corpus.load("grown").metadata
    assert found.columns.tolist() == ["Note", "count", "extra"]
    assert found["Note"].tolist() == [*columns["Note"], *map(str, values)]
    assert found["count"].tolist() == [*range(200), 0.5, 7]
    assert found["extra"].dropna().to_dict() == {200: "a", 201: "b"}


def test_a_fit_that_the_disk_cannot_take_is_not_begun(run, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    assert "A fit of 3 topics to 92 documents needs about" in run(FIT, 2).err
    assert not Path("out").exists()


def test_a_table_in_parts_is_the_whole_table(tmp_path):
    whole = pd.DataFrame({"name": ["x" * 600_000] * 3 + ["é"]})
    results.write_table(whole, "whole.csv")
    results.write_table([whole[:3], whole[3:]], "parts.csv")
    assert Path("parts.csv").read_bytes() == Path("whole.csv").read_bytes()
