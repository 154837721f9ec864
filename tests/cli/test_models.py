import json
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import dpgm
from dpgm.models import catalog
from dpgm.models.options import flag

FITS = {
    "static": "fit posts.csv --topics 2",
    "dynamic": "fit posts.csv --topics 2 --time year --refits 0",
    "latent": "fit numbers.npy --model efpca --max-epochs 1",
}
FILES = {
    "static": {"topics.csv", "documents.csv", "corpus", "stability.csv", "finding-stability.dpgm"},
    "dynamic": {"topics.csv", "documents.csv", "corpus", "timeline.csv"},
    "latent": {"latents.csv", "data.dpgm"},
}


@pytest.fixture(autouse=True)
def numbers(posts):
    np.save("numbers.npy", np.random.default_rng(0).normal(size=(20, 3)))


@pytest.mark.parametrize("name", catalog.MODELS)
def test_every_option_has_a_described_flag_or_is_for_python(run, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "500")
    entry = catalog.MODELS[name]
    assert getattr(dpgm, entry.class_name) is catalog.estimator(entry.class_name)
    assert entry.class_name in dpgm.__all__
    options = {option.name: option for option in fields(entry.options)}
    methods = options["inference"].metadata["choices"] if "inference" in options else [None]
    pages = [run(f"fit --model {name} --help" + (f" --inference {method}" if method else "")).out for method in methods]
    described = set(re.findall(r"(--[\w-]+) (?=[-\w |.]* {2,}[\"A-Z])", "".join(pages)))
    absent = {name for name, option in options.items() if option.metadata.get("flag", flag(name)) not in described}
    absent -= {"start"} if name == "dynamic-etm" else set()  # Neither of its fits has a use for it.
    assert absent <= {"callbacks", "encoder", "decoder", "prior", "generator", "critic"}


def test_the_default_help_leaves_out_the_networks(run):
    page = run("fit --help").out
    assert "--topics" in page
    assert not any(name in page for name in ("--learning-rate", "--latents", "--image-size", "--period"))


@pytest.mark.parametrize(
    "model",
    [
        "etm --inference amortized --hidden-sizes 8 8 --rule iwae --particles 3",
        "etm --embeddings skipgram",
        "lda --inference cavi",
        "lda --inference svi --batch-size 30",
        "nvdm",
        "prodlda --embedded",
        "dynamic-etm --time year --inference amortized",
        "dynamic-lda --time year",
    ],
)
def test_every_topic_command_serves_every_topic_model(run, posts, model):
    posts.assign(year=1850 + posts.index // 31).to_csv("posts.csv", index=False)
    line = f"fit posts.csv --out results --topics 3 --max-epochs 2 --refits 0 --json --model {model}"
    fitted = json.loads(run(line).out)
    assert json.loads(run("topics results --json").out)["topics"] == fitted["topics"]
    run("transform results posts.csv --out table.csv")
    assert Path("table.csv").read_bytes() == Path("results/documents.csv").read_bytes()
    assert json.loads(run("evaluate results posts.csv --json").out)["perplexity"] > 7
    page = Path("results/report.html").read_bytes()
    run("report results --title Again")
    assert Path("results/report.html").read_bytes() != page


def test_the_coverage_of_a_vector_file_is_printed(run, letters):
    words = sorted(set(letters[0].lower().strip(".").split()) - {"the", "and"})
    Path("vectors.txt").write_text("".join(f"{word} {number} 1 -2\n" for number, word in enumerate(words)))
    printed = run("fit posts.csv --out results --topics 3 --embeddings vectors.txt").err
    account = dpgm.load("results").embedding_account_
    assert any(f"{len(words)} of" in value for _, value in account)
    assert all(f"{label}: {value}" in printed for label, value in account)


def test_overwrite_removes_what_an_earlier_kind_of_fit_left_and_nothing_else(run):
    Path("results").mkdir()
    Path("results/notes.txt").write_text("mine")
    for family in ("dynamic", "static", "latent", "dynamic", "latent"):
        run(f"{FITS[family]} --out results --overwrite")
        assert {path.name for path in Path("results").iterdir()} == FILES[family] | {
            "model.dpgm",
            "report.html",
            "record.json",
            "notes.txt",
        }


def test_a_users_file_is_safe_under_the_name_of_one_of_ours(run, snapshot):
    run(f"{FITS['static']} --out results")
    Path("results/timeline.csv").write_text("year,event\n1850,my own\n")
    before = snapshot()
    assert "timeline.csv is not from dpgm" in run(f"{FITS['dynamic']} --out results --overwrite", status=2).err
    assert "replace the input" in run("fit results/documents.csv --model efpca --out results --overwrite", status=2).err
    assert snapshot() == before
    run(f"{FITS['latent']} --out results --overwrite")
    assert "my own" in Path("results/timeline.csv").read_text()


def test_transform_reads_the_columns_that_the_fit_read(run, posts):
    posts.assign(title=posts["text"].str[:40], key=posts["id"] + "a").to_csv("posts.csv", index=False)
    run("fit posts.csv --out results --topics 3 --text title --id key")
    run("transform results posts.csv --out table.csv")
    assert Path("table.csv").read_bytes() == Path("results/documents.csv").read_bytes()


def test_results_can_be_written_from_python(run):
    values = np.load("numbers.npy")
    dpgm.write_results(dpgm.EFPCA(1, max_epochs=1).fit(values), values, "results")
    assert json.loads(run("evaluate results --particles 5 --json").out)["rows"] == 20
