import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dpgm
from dpgm.cli import main


@pytest.fixture(scope="module")
def folder(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("fit")
    pd.DataFrame({"id": corpus.ids, "text": corpus.texts, "year": corpus.times, **corpus.metadata}).to_csv(
        path / "in.csv", index=False
    )
    assert main(["fit", str(path / "in.csv"), "--out", str(path / "out"), "--time", "year", "--topics", "4"]) == 0
    return path


@pytest.fixture
def run(run, folder, tmp_path, monkeypatch, capsys):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    capsys.readouterr()
    return lambda line, status=0: run(line, status).err if status else run(line).out


def files(*names):
    return [Path("out", name).read_bytes() for name in names]


def test_every_output_follows_the_edits_and_comes_back_when_they_are_undone(run):
    results = "model.dpgm", "topics.csv", "documents.csv", "timeline.csv"
    before = files(*results)
    run("effects out party")
    assert "Split topic 0 into topics 0 and 4" in run('edit out --merge 2 1 --split 0 --rename 4 "=Sea trade" --hide 3')
    run("transform out in.csv --out new.csv")
    for name in ("out/documents.csv", "new.csv"):
        table = pd.read_csv(name).filter(like="topic_")
        assert table.columns.tolist() == ["topic_0", "topic_1", "topic_4"]
        np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    for name in ("topics", "timeline", "effects"):
        names = pd.read_csv(f"out/{name}.csv").groupby("topic")["name"].first()
        assert (names.index.tolist(), names[4]) == ([0, 1, 4], "'=Sea trade")
    for view in ("", "--topic 4", "--topic '=Sea trade'", "--changes", "--period 1995", "--tree"):
        assert "=Sea trade" in run(f"topics out {view}")
    assert "merged into topic 1" in run("topics out --topic 2", 2)
    assert [edit["kind"] for edit in json.loads(run("edit out --json"))["edits"]] == [
        "merge",
        "split",
        "rename",
        "hide",
    ]
    run("repeat out in.csv --out again")
    assert Path("again/documents.csv").read_bytes() == files("documents.csv")[0]

    assert "Undone: Merged" in run("edit out --undo 1")
    assert dpgm.load("out").topic_numbers_.tolist() == [0, 1, 2, 4]
    run("edit out --undo all")
    assert files(*results) == before


def test_each_merge_flag_is_a_merge_of_its_own(run):
    shutil.copy("out/model.dpgm", "alone.dpgm")
    run("edit alone.dpgm --merge 0 2 --merge 1,3")
    assert [edit.topics for edit in dpgm.load("alone.dpgm").edits_] == [(0, 2), (1, 3)]
    assert "needs documents" in run("edit alone.dpgm --split 0", 2)


@pytest.mark.parametrize("flags", ["--hide 0 --rename 9 x", "--undo last", "--undo some", "--parts 3", "--merge 1"])
def test_a_refused_edit_changes_nothing(run, flags):
    before = files("model.dpgm", "report.html")
    assert len(run(f"edit out {flags}", 2).splitlines()) == 1
    assert files("model.dpgm", "report.html") == before


def test_documents_are_listed_and_written(run):
    rows = json.loads(run("documents out --topic 1 2 -n 4 --period 1995..1996 --where party=Left --json"))
    assert [(row["topic"], row["party"], row["time"] in (1995, 1996)) for row in rows[3:5]] == [
        (1, "Left", True),
        (2, "Left", True),
    ]
    assert run("documents out").count("this topic") == 12
    assert run("documents out --like d3 -n 2").count("similarity") == 2
    assert run("documents out in.csv --explained").count(": gain") == 10
    run("documents out --explained --out fit.csv")
    run("documents out --tidy --out tidy.parquet")
    assert (len(pd.read_csv("fit.csv")), len(pd.read_parquet("tidy.parquet"))) == (720, 4 * 720)
    assert "--overwrite" in run("documents out --out fit.csv", 2)
    assert "party=Whig" in run("documents out --where party", 2)


def test_figures_take_in_the_stored_findings_and_replace_nothing_unasked(run):
    run("effects out party --contrast party Left Right")
    written = run("figures out --only effects --format svg --topic 0").split()
    assert [Path(name).name for name in written] == ["effects-party-left-right.svg", "effects-party.svg"]
    assert "--overwrite" in run("figures out --only effects", 2)
    assert "nothing to draw" in run("figures out --only sweep", 2)
