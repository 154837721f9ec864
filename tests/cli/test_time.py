import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dpgm
from dpgm.cli import main

YEARS = range(1850, 1860)


def write_logs(path):
    """Over ten years the sea's share grows, and within it "sail" gives way to "steam". The last log has no date."""
    random, rows = np.random.default_rng(0), []
    sea, farm = "ship harbour anchor captain voyage cargo", "wheat plough harvest barn cattle meadow barley"
    for step, year in enumerate(YEARS):
        for row in range(60):
            power = random.choice(["sail", "steam"], 8, p=[1 - step / 9, step / 9])
            is_sea = row < 15 + 3 * step
            words = [*random.choice(sea.split(), 20), *power] if is_sea else random.choice(farm.split(), 28)
            rows.append((f"{13 + row % 15}/{1 + row % 12}/{year}", " ".join(words)))
    pd.DataFrame([*rows, ("", sea)], columns=["written", "text"]).to_csv(path, index=False)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    write_logs(folder / "logs.csv")
    options = "--time written --period year --topics 2 --no-background --quiet"
    assert main(["fit", str(folder / "logs.csv"), "--out", str(folder / "results"), *options.split()]) == 0
    return folder / "results"


@pytest.fixture
def sea(fitted):
    return next(topic for topic, words in enumerate(dpgm.load(fitted).top_words(6)) if "ship" in words)


def test_time_makes_the_model_dynamic_unless_one_is_named(run):
    write_logs("logs.csv")
    printed = run("fit logs.csv --time written --period year --topics 2 --out results")
    assert type(dpgm.load("results")) is dpgm.DynamicETM
    assert "1850: 60, 1851: 60" in printed.err
    run("fit logs.csv --time written --model etm --out static")
    assert type(dpgm.load("static")) is dpgm.ETM
    assert not Path("static/timeline.csv").exists()


def test_a_stray_date_is_named_and_kept_off_the_charts(run):
    write_logs("logs.csv")
    logs = pd.read_csv("logs.csv")
    logs.assign(written=logs["written"].fillna("31/12/9999")).to_csv("logs.csv", index=False)
    printed = run("fit logs.csv --time written --topics 2 --out results")
    assert "leave them out: 9999" in printed.err
    assert pd.read_csv("results/timeline.csv")["period"].nunique() == len(YEARS) + 1
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "from <b>1850</b> to <b>1859</b>" in page
    assert "may be slips" in page


def test_the_timeline_follows_the_planted_shares(fitted, sea):
    timeline = pd.read_csv(fitted / "timeline.csv")
    assert list(timeline) == ["topic", "name", "period", "share", "low", "high", "documents", "words"]
    rows = timeline[timeline["topic"] == sea]
    assert (rows["period"].str[:4].tolist(), set(rows["documents"])) == (list(map(str, YEARS)), {60})
    np.testing.assert_allclose(rows["share"], (15 + 3 * np.arange(10)) / 60, atol=0.08)
    assert pd.read_csv(fitted / "documents.csv")["status"].tolist() == ["ok"] * 600 + ["undated"]


def test_topics_are_shown_through_time(run, fitted, sea):
    def shown(options):
        assert run(f"topics {fitted} {options}").out
        return json.loads(run(f"topics {fitted} {options} --json").out)

    early, late = (shown(f"--period {year} --words 7")["topics"][sea] for year in (1850, "1859-06-01"))
    assert early["share"] < late["share"]
    assert set(early["words"]) ^ set(late["words"]) == {"sail", "steam"}
    changes = shown("--changes")["topics"][sea]
    assert (changes["rose"][0]["word"], changes["fell"][0]["word"]) == ("steam", "sail")
    history = shown(f"--topic {sea} --words 7")
    assert (history["periods"][0]["period"], history["periods"][0]["words"]) == ("1850", early["words"])
    traced = shown("--trace Steam,sail")
    assert traced["topic"] == sea
    assert traced["probabilities"]["steam"][-1] > 3 * traced["probabilities"]["steam"][0]


def test_later_commands_find_the_dates_as_the_fit_did(run, fitted):
    write_logs("logs.csv")
    Path("alone.dpgm").write_bytes((fitted / "model.dpgm").read_bytes())
    run("transform alone.dpgm logs.csv --out table.csv")
    assert Path("table.csv").read_bytes() == (fitted / "documents.csv").read_bytes()
    periods = json.loads(run(f"evaluate {fitted} logs.csv --json").out)["periods"]
    assert [(row["period"], row["documents"]) for row in periods] == [(str(year), 60) for year in YEARS]
    assert all(5 < row["perplexity"] < 10 for row in periods)

    Path("later.csv").write_text("Written,text\n1990-01-01,ship steam\n1851-01-01,ship sail cargo voyage anchor\n")
    assert "Outside the fitted periods (1850 to 1859): 1," in run(f"transform {fitted} later.csv --out later.tsv").err
    assert json.loads(run(f"evaluate {fitted} later.csv --json").out)["periods"][0]["perplexity"] is None
    assert "no column 'written'" in run(f"transform {fitted} posts.csv --out new.csv", status=2).err
    printed = run(f"transform {fitted} posts.csv --time none --out new.csv --json").out
    assert json.loads(printed)["status"]["undated"] == 60


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit posts.csv --model dynamic-etm --out new", "--time"),
        ("fit posts.csv --period year --out new", "option of: dynamic-etm, dynamic-lda"),
        ("fit posts.csv --time year --period fortnight --out new", "--period must be"),
        ("topics {} --period 1700", "1850 to 1859"),
        ("topics {} --topic 2", "no topic 2"),
        ("topics {} --trace zeppelin", "does not know 'zeppelin'"),
        ("topics {} --changes --period 1850", "either"),
    ],
)
def test_a_mistake_gets_a_plain_message(run, fitted, line, message):
    assert message in run(line.format(fitted), status=2).err.partition("dpgm: ")[2]
