import json
from pathlib import Path

import pandas as pd
import pytest

import dpgm


def page(folder="out"):
    return Path(folder, "report.html").read_text("utf-8")


def test_a_fit_says_unasked_which_topics_are_stable(run):
    assert "3 of 3 topics are stable" in run("fit posts.csv --out out --topics 3").out
    assert pd.read_csv("out/stability.csv")["verdict"].tolist() == ["stable"] * 3 and 'id="stability"' in page()
    assert "stable" not in run("fit posts.csv --out out --topics 3 --refits 0 --overwrite").out
    assert not Path("out/stability.csv").exists()
    assert "dpgm stability many" in run("fit posts.csv --out many --topics 23").out


def test_auto_and_consensus_are_those_of_python(run):
    found = json.loads(run("fit posts.csv --out out --topics auto --consensus --json").out)
    assert found["sweep"]["suggested"] == len(found["topics"]) == 3 and 'id="sweep"' in page()
    expected = dpgm.consensus(dpgm.ETM("auto"), dpgm.read_corpus("posts.csv"))
    assert (dpgm.load("out").components_ == expected.components_).all() and dpgm.load("out").n_components == "auto"


def test_a_sweep_of_files_prints_and_with_out_fits(run, snapshot):
    before = snapshot()
    found = json.loads(run("sweep posts.csv --topics 2,3 4:8:2 --json").out)
    assert [row["topics"] for row in found["numbers"]] == [2, 3, 4, 6, 8] and snapshot() == before
    assert "Try 3 topics" in run("sweep posts.csv --topics 2 3 6 --out out").out
    assert dpgm.load("out").n_components_ == 3 and 'id="sweep"' in page()
    assert "Trying" not in run("sweep posts.csv --out out", status=2).err


def test_a_folder_lends_its_corpus_and_keeps_its_model(run):
    run("fit posts.csv --out out --topics 4 --refits 0")
    model = Path("out/model.dpgm").read_bytes()
    Path("posts.csv").unlink()
    run("sweep out --topics 2-4")
    assert "refits on random halves" in run("stability out --refits 4 --seeds 1").out
    assert Path("out/model.dpgm").read_bytes() == model and 'id="sweep"' in page() and 'id="stability"' in page()
    assert pd.read_csv("out/sweep.csv")["topics"].tolist() == [2, 3, 4]
    assert pd.read_csv("out/stability.csv")["seeds"].notna().all()


def test_a_new_fit_of_a_stored_corpus_shows_no_more_than_the_old(run):
    run("fit posts.csv --out out --topics 2 --no-excerpts --time year --refits 0")
    run("sweep out --topics 3 --out new")
    assert "no excerpts or ids" in page("new") and dpgm.load("new").components_.shape[:2] == (1, 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep posts.csv --topics 9:3", "10:80:10"),
        ("sweep posts.csv --topics many", "10:80:10"),
        ("sweep posts.csv --model vae", "must be one of"),
        ("sweep posts.csv --model dynamic-etm", "--time"),
        ("sweep", "Name the documents"),
        ("fit posts.csv --out out --refits 3", "even"),
        ("fit posts.csv --out out --consensus --model lda --inference svi", "--inference em"),
    ],
)
def test_mistakes_are_explained(run, line, message):
    assert message in run(line, status=2).err
