import json
from pathlib import Path

import pytest

SEA = {"sail", "harbour", "anchor", "captain", "voyage", "cargo", "storm"}


def nearest(run, line):
    return {
        row["word"] for row in json.loads(run(f"{line} --neighbours Ship --top 7 --json").out)["neighbours"]["Ship"]
    }


@pytest.mark.parametrize("method", ["skipgram", "cbow", "spectral"])
def test_embed_trains_exports_and_lists_neighbours_again_from_the_file(run, method):
    assert nearest(run, f"embed posts.csv --method {method} --size 3 --out v.txt") == SEA
    assert Path("v.txt").read_text().startswith("24 3\n")
    assert nearest(run, "embed v.txt") == SEA


def test_fit_takes_a_file_reports_its_coverage_and_keeps_its_path_out_of_the_results(run):
    run("embed posts.csv --out private/v.bin.gz --size 8")
    assert "24 of 24 words" in run("fit posts.csv --out results --topics 3 --embeddings private/v.bin.gz").err
    assert not any(b"private" in path.read_bytes() for path in Path("results").rglob("*.*"))
    assert nearest(run, "embed results --out fitted.txt") == SEA
    assert run("embed posts.csv --embeddings fitted.txt --neighbours ship --top 1").out.startswith("ship: ")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("embed posts.csv", "--out"),
        ("embed posts.csv --out posts.csv --overwrite", "would replace the input"),
        ("embed posts.csv --embeddings v.txt --out v.txt --overwrite", "would replace the input"),
        ("embed posts.csv --out v.txt", "--overwrite"),
        ("embed posts.csv --neighbours shipp", "Did you mean 'ship'"),
        ("embed posts.csv --neighbours ship --window 0", "--window"),
        ("embed v.txt --neighbours zebra", "no vector for 'zebra'"),
        ("embed v.txt --neighbours ship --size 5", "holds vectors already"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(run, snapshot, line, cause):
    Path("v.txt").write_text("ship 1.0 2.0\nsail 2.0 1.0\n")
    before = snapshot()
    assert cause in run(line, status=2).err
    assert snapshot() == before
