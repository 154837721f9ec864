import errno
import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import dpgm
from dpgm import results, store
from dpgm.cli import display
from dpgm.results import layout
from dpgm.results.unfinished import Unfinished
from dpgm.training import checkpoints

FIT = "fit posts.csv --out results --topics 3 --refits 0"
LONG_FIT = FIT + " --tol 0 --max-epochs 6"
CHECKPOINT = Path("results/.dpgm-checkpoint/state.dpgm")


def contents(folder="results"):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture
def watch(monkeypatch):
    """Return the list of the passes that are made, and press Ctrl-C in one of them if asked."""

    def start(stop_at=None):
        passes = []

        def note(now):
            passes.append(now.epoch)
            if now.epoch == stop_at:
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(display.Narrator, "fitting", contextmanager(lambda self: (yield note)))
        return passes

    return start


@pytest.mark.parametrize("flag", ["--resume", "", "--overwrite"])
def test_a_stopped_fit_goes_on_to_the_same_files(run, watch, flag):
    run(LONG_FIT.replace("results", "unbroken"))
    watch(stop_at=2)
    assert "with --resume" in run(LONG_FIT, status=130).err
    assert "unfinished" in run("topics results", status=2).err
    passes = watch()
    assert "Going on" in run(f"{LONG_FIT} {flag}").err
    assert passes == [3, 4, 5, 6]
    assert contents() == contents("unbroken")


@pytest.mark.parametrize("jobs", [1, 2])
def test_stopping_the_refits_stops_the_writing_beside_them(run, monkeypatch, jobs):
    run(FIT)
    before = contents()
    monkeypatch.setattr("dpgm.cli.refitting.Refitting.check", lambda *_: signal.raise_signal(signal.SIGINT))
    run(f"{FIT} --seed 1 --overwrite --jobs {jobs}", status=130)
    assert {path: held for path, held in contents().items() if not path.parts[0].startswith(".dpgm-c")} == before


def test_a_half_deleted_corpus_is_in_no_later_fits_way(run):
    run(FIT)
    shutil.copytree("results/corpus", "results/.dpgm-corpus", ignore=shutil.ignore_patterns("corpus.dpgm"))
    run(f"{FIT} --overwrite --min-df 4")
    assert not Path("results/.dpgm-corpus").exists()


def test_the_checkpoint_of_another_fit_goes_only_with_overwrite(run, watch, posts):
    watch(stop_at=2)
    run(LONG_FIT, status=130)
    before, passes = contents(), watch()
    posts[1:].to_csv("fewer.csv", index=False)
    assert "To give it up" in run(LONG_FIT + " --seed 1", status=2).err
    assert "random_state" in run(LONG_FIT + " --seed 1 --resume", status=2).err
    assert "--consensus" in run(LONG_FIT + " --consensus --resume", status=2).err
    assert "data" in run(LONG_FIT.replace("posts", "fewer") + " --resume --overwrite", status=2).err
    assert (contents(), passes) == (before, [])
    run(LONG_FIT + " --seed 1 --overwrite")
    assert passes[0] == 1
    assert not CHECKPOINT.parent.exists()


def test_resuming_starts_what_is_not_begun_and_leaves_what_is_finished(run, watch, monkeypatch):
    assert "starts afresh" in run(FIT + " --resume").err
    run("edit results --rename 0 Mine")
    before, passes = contents(), watch()
    assert json.loads(run(FIT + " --resume --overwrite --json").out)["topics"][0]["name"] == "Mine"
    for other in ("--seed 1", "--no-excerpts"):
        assert "--overwrite" in run(f"{FIT} --resume {other}", status=2).err
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "1")
    assert "finished already" in run(FIT).err
    assert (contents(), passes) == (before, [])


def test_a_second_run_is_refused_until_the_first_is_killed(run):
    run(FIT)
    program = "import filelock; lock = filelock.FileLock('results/.dpgm-lock'); lock.acquire(); print(); input()"
    with subprocess.Popen([sys.executable, "-uc", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        before = contents()
        for line in (FIT + " --overwrite", "report results", "edit results --rename 0 Mine"):
            printed = run(line, status=2).err
            assert printed.startswith("dpgm: Another run is writing to results.")
        with pytest.raises(dpgm.InputError, match="Another run"):
            dpgm.write_results(dpgm.load("results"), dpgm.Corpus.load("results/corpus"), "results", overwrite=True)
        run("topics results")
        assert contents() == before
        first.kill()
    run(FIT + " --overwrite")
    assert not list(Path("results").glob(".*"))


def test_a_kill_at_any_move_leaves_one_whole_fit_or_the_other(run, monkeypatch):
    run("fit posts.csv --out results --topics 3 --time year --refits 2")
    Path("results/notes.txt").write_text("mine")
    old, rename, killed = contents(), Path.rename, []

    def with_copies(source, target):
        """A copy of the folder is what a kill at that moment would leave."""
        killed.append(shutil.copytree("results", f"killed-{len(killed)}"))
        rename(source, target)
        killed.append(shutil.copytree("results", f"killed-{len(killed)}"))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", with_copies)
        run("fit posts.csv --out results --topics 2 --refits 0 --overwrite")
    new, outcomes = contents(), set()
    for folder in killed:
        shown = {path: content for path, content in contents(folder).items() if not path.parts[0].startswith(".")}
        assert shown in (old, new) or Path("model.dpgm") not in shown
        outcomes.add(len(json.loads(run(f"topics {folder} --json").out)["topics"]))
        Path(folder, ".0a1b2c3d.report.html").write_text("half")
        with results.held(Path(folder)):
            Unfinished(Path(folder)).clear()
            Unfinished(Path(folder)).drop_corpus()
        assert contents(folder) in (old, new)
    assert outcomes == {2, 3}
    assert not {Path("timeline.csv"), Path("stability.csv"), Path("finding-stability.dpgm")} & new.keys()


@pytest.mark.parametrize("name", ["model.dpgm", "documents.csv", "record.json"])
def test_a_full_disk_loses_neither_the_earlier_results_nor_the_fit(run, watch, monkeypatch, name):
    run(FIT)
    before, replace = contents(), Path.replace

    def without_room(source, target):
        if target.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.Checkpoints, "_is_due", lambda self, run: True)
        patch.setattr(Path, "replace", without_room)
        printed = run(LONG_FIT + " --overwrite", status=2).err
    assert "dpgm: Cannot write to results: No space left on device. Nothing was replaced.\nTo go on" in printed
    assert before.items() < contents().items()
    passes = watch()
    run(LONG_FIT + " --overwrite --resume")
    assert (passes, dpgm.load("results").n_epochs_) == ([], 6)


def test_a_disk_that_fills_while_the_corpus_is_stored_loses_nothing(run, monkeypatch):
    run(FIT)
    before = contents()

    def without_room(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numpy.save", without_room)
    assert "No space left on device" in run(FIT + " --overwrite --min-df 3", status=2).err
    assert contents() == before


def test_the_table_of_documents_can_be_parquet(run, posts, monkeypatch):
    posts.assign(note="=1+1").to_csv("posts.csv", index=False)
    run(FIT)
    as_csv = pd.read_csv("results/documents.csv")
    monkeypatch.setattr(layout, "_MOST_ROWS_AS_CSV", 91)
    run(FIT + " --overwrite")
    table = pd.read_parquet("results/documents.parquet")
    assert (table["id"].tolist(), set(table["note"])) == (posts["id"].tolist(), {"=1+1"})
    pd.testing.assert_frame_equal(table.filter(like="topic"), as_csv.filter(like="topic"), check_dtype=False)
    run("transform results posts.csv --out again.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("again.parquet"), table)
    run("edit results --hide 1")
    assert list(pd.read_parquet("results/documents.parquet").filter(like="topic")) == ["topic_0", "topic_2"]
    assert not Path("results/documents.csv").exists()
    run(FIT + " --overwrite --no-parquet")
    assert [path.name for path in Path("results").glob("documents.*")] == ["documents.csv"]


def test_a_finding_is_shown_only_while_it_holds(run, posts, monkeypatch):
    def is_shown():
        has_table = Path("results/stability.csv").exists()
        assert has_table == ('id="stability"' in Path("results/report.html").read_text("utf-8"))
        return has_table

    monkeypatch.delattr("dpgm.analysis.stability.Stability.recomputed")
    run("fit posts.csv --out results --topics 3 --refits 2")
    run("edit results --rename 0 Mine")
    assert is_shown()
    assert pd.read_csv("results/stability.csv")["name"][0] == "Mine"
    assert "topics have changed since dpgm stability" in run("edit results --merge 1 2").err
    assert not is_shown()
    run("edit results --undo last")
    assert is_shown()
    posts.assign(id="new" + posts["id"], text=posts["text"] + " ship").to_csv("new.csv", index=False)
    run("report results new.csv --out other.html")
    assert 'id="stability"' not in Path("other.html").read_text("utf-8")
    assert "documents have changed" in run("update results new.csv").err
    assert not is_shown()
    assert not list(Path("results").glob("finding-*"))


def test_a_cheap_finding_is_worked_out_again_and_a_damaged_one_is_left_out(run):
    run("fit posts.csv --out results --topics 3 --refits 2")
    assert "worked out again" in run("edit results --merge 0 1").err
    assert pd.read_csv("results/stability.csv")["topic"].tolist() == [0, 2]
    store.write("results/finding-stability.dpgm", "finding", 1, {"finding": "os.system"}, {})
    assert "left out" in run("report results").err
    assert 'id="stability"' not in Path("results/report.html").read_text("utf-8")


def test_a_table_of_the_users_is_never_taken_for_a_findings(run):
    Path("results").mkdir()
    Path("results/stability.csv").write_text("ship,ballast\n")
    assert "stability.csv is not from dpgm" in run("fit posts.csv --out results --topics 3 --refits 2").err
    run(FIT + " --overwrite")
    assert Path("results/stability.csv").read_text() == "ship,ballast\n"


@pytest.mark.parametrize("has_record", [True, False])
def test_a_page_without_excerpts_stays_so(run, has_record):
    def has_excerpts(page="results/report.html"):
        return bool(re.search(r"(ship|wheat|judge)\W+and the", Path(page).read_text("utf-8")))

    run(FIT + " --title Letters")
    assert has_excerpts()
    run("report results --no-excerpts")
    if not has_record:
        Path("results/record.json").unlink()
    for line in ("edit results --rename 0 Mine", "report results", "report results --out copy.html"):
        run(line)
        assert not has_excerpts()
    assert not has_excerpts("copy.html")
    assert ("<title>Letters" in Path("results/report.html").read_text("utf-8")) == has_record
    run("report results --excerpts")
    assert has_excerpts()


def test_seed_words_get_an_account_and_their_file_is_safe(run):
    Path("results").mkdir()
    Path("results/seeds.csv").write_text("Sea: ship, sail, unicorn\n")
    printed = run(FIT + " --seed-words results/seeds.csv --json")
    assert "Seed list 'Sea' (topic 0)" in printed.err
    assert json.loads(printed.out)["seeds"][0]["list"] == "Sea"
    assert pd.read_csv("results/seed_account.csv")["seed"].tolist() == ["ship", "sail", "unicorn"]
    assert "replace the input" in run(FIT + " --overwrite --stop-words results/topics.csv", status=2).err
