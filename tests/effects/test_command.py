import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dpgm
from dpgm.analysis.effects import Effects


@pytest.fixture
def folder(tools, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = tools.plant(300)
    texts = [" ".join(np.repeat(data.corpus.vocabulary, row)) for row in data.corpus.counts.toarray()]
    places = np.resize(["North", "South", "=<b>East</b>"], 300)
    table = data.table.rename(columns={"author": "speaker"}).assign(text=texts, region=places, weight=1.5)
    table.to_csv("speeches.csv", index=False)
    return tmp_path


def test_the_command_stores_shows_and_renews_its_finding(folder, run):
    run("fit speeches.csv --out results --topics 4")
    assert "party: D against R" in run("effects results 'party * bs(year) + region' --contrast party D R").out
    page = Path("results/report.html").read_text("utf-8")
    assert 'id="effects"' in page
    assert "&lt;b&gt;East" in page
    assert "<b>East" not in page
    assert ",=<b>" not in Path("results/effects-shares.csv").read_text("utf-8")

    run("edit results --merge 0 1")
    assert set(pd.read_csv("results/effects.csv")["topic"]) == {0, 2, 3}
    run("report results --no-excerpts")
    assert "North" not in Path("results/report.html").read_text("utf-8")

    before = Path("results/effects.csv").read_bytes()
    printed = json.loads(run("effects results/model.dpgm party speeches.csv --json --out d.csv").out)
    assert np.allclose([row["estimate"] for row in printed["contrasts"]], pd.read_csv("d.csv")["estimate"], atol=1e-4)
    assert "no column 'partie'" in run("effects results partie", status=2).err
    assert Path("results/effects.csv").read_bytes() == before


def test_a_stored_finding_gives_the_same_tables_and_page(model, planted, tmp_path):
    table = planted.table.assign(name=planted.table["party"], day=pd.to_datetime(planted.table["year"].astype(str)))
    corpus = dpgm.Corpus(planted.corpus.counts, planted.corpus.vocabulary, metadata=table.assign(x=table.index % 2))
    found = dpgm.effects(model, corpus, "name * day + x + author")
    state = {
        key: part if isinstance(part, np.ndarray) else json.loads(json.dumps(part))
        for key, part in found.state().items()
    }
    stored = Effects.from_state(state)
    for name, frame in found.tables().items():
        assert stored.tables(model)[name].to_csv() == frame.to_csv()
    for name, finding in (("a.html", found), ("b.html", stored)):
        dpgm.write_report(model, corpus, tmp_path / name, findings=[finding])
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_printing_some_topics_changes_no_figure(folder, run):
    run("fit speeches.csv --out results --topics 4 --refits 0")
    whole = json.loads(run("effects results party --json").out)["contrasts"]
    assert json.loads(run("effects results party --json --topic 2").out)["contrasts"] == [whole[2]]
    assert [row["name"] in run("effects results party --topic 2").out for row in whole[1:3]] == [False, True]
    assert len(pd.read_csv("results/effects.csv")) == 4
    assert "in quotes" in run("effects results party + year", status=2).err


def test_a_variable_that_the_documents_cannot_tell_apart_is_said_to_be_so(folder, run):
    pd.read_csv("speeches.csv").assign(side=lambda table: table["party"]).to_csv("twice.csv", index=False)
    run("fit twice.csv --out results --topics 4 --refits 0")
    assert "side: the documents cannot tell it apart" in run("effects results party+side").out
