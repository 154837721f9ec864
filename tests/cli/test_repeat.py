import getpass
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import dpgm

FIT = "fit posts.csv --out results --topics 3 --refits 0"


def change(action, path="results/record.json"):
    record = json.loads(Path(path).read_text())
    action(record["steps"][0])
    Path(path).write_text(json.dumps(record))


def test_a_colleague_repeats_a_fit_with_its_edits_update_and_effects(run, posts, tmp_path, monkeypatch):
    Path("stop.txt").write_text("sail\n")
    (posts := posts.assign(half=["a", "b"] * 46)).to_csv("posts.csv", index=False)
    posts.assign(id="new" + posts["id"], text=posts["text"] + " kettle").to_csv("new.csv", sep=";", index=False)
    run(f"{FIT} --seed 7 --time year --stop-words stop.txt --seed-words sea:ship --title Ours --no-excerpts")
    run("edit results --merge 1 2 --rename 0 Mine")
    run("update results new.csv --delimiter ;")
    run("effects results half --level 0.8 --contrast half b a --name halves")
    Path("theirs/data").mkdir(parents=True)
    for name, place in [("results/record.json", ""), ("stop.txt", "data"), ("new.csv", ""), ("posts.csv", "old.csv")]:
        shutil.copy(name, Path("theirs", place))
    monkeypatch.chdir("theirs")
    assert json.loads(run("repeat record.json data old.csv --out again --json").out)["is_same"]
    for name in ("topics.csv", "documents.csv", "timeline.csv", "effects-halves.csv"):
        assert Path("again", name).read_bytes() == (tmp_path / "results" / name).read_bytes()
    page = Path("again/report.html").read_text("utf-8")
    for part in ("<title>Ours", "3. Updated", hashlib.sha256(Path("new.csv").read_bytes()).hexdigest(), np.__version__):
        assert part in page


def test_the_record_names_no_folder_and_no_user(run, tmp_path, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "Quill")
    Path("quill").mkdir()
    Path("work").mkdir()
    Path("quill/stop").write_text("sail\n")
    Path("quill/seeds").write_text("sea: ship\n")
    shutil.copy("posts.csv", "quill")
    run("fit quill/posts.csv --out work/first --refits 0 --stop-words quill/stop")
    monkeypatch.chdir("work")
    seeds = f"--seed-words {tmp_path}/quill/seeds --seed-words farm:wheat"
    run(f"fit {tmp_path}/quill/posts.csv --out second --refits 0 --stop-words ../quill/stop {seeds}")
    for path in [*Path().glob("*/record.json"), *Path().glob("*/report.html")]:
        assert "posts.csv" in (text := path.read_text("utf-8"))
        assert "quill" not in text and tmp_path.name not in text
    assert dpgm.repeat("second", "../quill", out="third").is_same


def test_a_changed_input_is_refused_before_any_work(run, snapshot, letters):
    Path("letters").mkdir()
    for number, letter in enumerate(letters):
        Path(f"letters/{number}.txt").write_text(letter)
    Path("stop.txt").write_text("sail\n")
    run("fit letters --out results --refits 0 --stop-words stop.txt")
    Path("letters/.DS_Store").write_text("litter")
    assert "the same as the recorded one" in run("repeat results --out again").out
    for name in ("stop.txt", "letters/3.txt"):
        kept = Path(name).read_text()
        Path(name).write_text(kept.swapcase())
        before = snapshot()
        assert run("repeat results --out new", status=2).err.startswith(f"dpgm: {Path(name).parts[0]} has changed")
        assert snapshot() == before
        Path(name).write_text(kept)
    Path("letters").rename("elsewhere")
    assert "letters is not here" in run("repeat results --out new", status=2).err
    assert "replace the input" in run("repeat results elsewhere --out results --overwrite", status=2).err


def test_changed_versions_and_results_are_noted(run):
    run(FIT)
    change(lambda step: step["versions"].update(numpy="1.0") or step.update(model="0"))
    found = dpgm.repeat("results", out="again")
    assert not found.is_same
    assert found.notes[0] == f"Versions have changed: numpy 1.0, now {np.__version__}."
    assert "differs" in found.notes[1]
    np.testing.assert_array_equal(found.model.components_, dpgm.load("results").components_)


def test_a_fit_in_python_is_repeated_from_its_stored_data(run, letters):
    corpus = dpgm.Corpus.from_texts(letters)
    dpgm.write_results(dpgm.LDA(3, random_state=5).fit(corpus), corpus, "results")
    assert dpgm.repeat("results", out="again").is_same
    dpgm.LDA(2).fit(corpus).save("results/model.dpgm")
    run("report results")
    assert "not recorded" in Path("results/report.html").read_text("utf-8")
    assert "not recorded" in run("repeat results --out new", status=2).err
    corpus[1:].save("again/corpus")
    assert "has changed" in run("repeat again --out new", status=2).err


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda step: step["settings"].update(out="elsewhere"), "'out'"),
        (lambda step: step["settings"]["options"].update(download=True), "'download'"),
        (lambda step: step["settings"].update(model="os.system"), "does not take"),
        (lambda step: step["settings"].update(words={"colour": 1}), "'colour'"),
        (lambda step: step["settings"]["options"].update(n_components=-1), "--topics"),
        (lambda step: step["settings"]["options"].update(embeddings={"$object": "ndarray"}), "Python object"),
        (lambda step: step.update(command="demo"), "not recorded"),
        (lambda step: step.update(inputs=[{"name": 1}]), "damaged"),
    ],
)
def test_a_record_that_cannot_be_followed_gets_a_plain_message(run, snapshot, action, message):
    run(FIT)
    change(action)
    before = snapshot()
    assert message in run("repeat results --out again", status=2).err
    assert snapshot() == before


def test_a_page_without_excerpts_lists_no_folder_and_no_name_that_was_taken_out(run):
    Path("clients").mkdir()
    shutil.copy("posts.csv", "clients")
    run(f"{FIT} --stop-words Quill,Marlowe".replace("posts", "clients/posts"))
    assert "clients" not in Path("results/report.html").read_text("utf-8")
    run("edit results --rename 0 Sedley")
    run("edit results --undo all")
    assert all(name in Path("results/report.html").read_text("utf-8") for name in ("Quill", "Sedley"))
    run("report results --no-excerpts")
    assert not any(name in Path("results/report.html").read_text("utf-8") for name in ("Quill", "Sedley"))
