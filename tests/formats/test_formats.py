"""What an earlier release stored still opens, whole. build.py writes the files.

The folders 1, 2 and 3 hold the first file of each format's version, and the others what a whole release wrote.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import dpgm
from dpgm import results
from dpgm.cli import main
from dpgm.data.dataset import Dataset
from dpgm.embeddings import files

HERE = Path(__file__).parent


def each(pattern):
    paths = sorted(HERE.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=[path.relative_to(HERE).as_posix() for path in paths])


@each("model.dpgm")
def test_stored_results_open(path):
    folder = path.parent
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    model, corpus = dpgm.load(folder), dpgm.Corpus.load(folder / "corpus")

    assert (model.top_words(3), model.topic_names_) == (expected["top_words"], expected["names"])
    np.testing.assert_allclose(model.transform(expected["new"]), expected["new_proportions"], atol=1e-3)
    assert (corpus.texts, corpus.ids, corpus.status.tolist()) == tuple(map(expected.get, ("texts", "ids", "status")))
    assert corpus.counts.sum(axis=1).tolist() == expected["tokens"]
    assert (corpus.metadata["day"] == "1850-03-01").all()
    assert (corpus.times == np.datetime64("1850-03-01")).all()
    assert (dpgm.Corpus.from_texts(corpus.texts, like=model).counts != corpus.counts).nnz == 0


@each("models/*.json")
def test_every_kind_of_stored_model_opens(path):
    expected, model = json.loads(path.read_text("utf-8")), dpgm.load(path.with_suffix(".dpgm"))
    assert expected.keys() & {"transformed", "generated"}
    if "transformed" in expected:
        found = model.transform(expected["rows"], **expected["options"])
        np.testing.assert_allclose(found, expected["transformed"], atol=2e-3)
    if "generated" in expected:
        np.testing.assert_allclose(model.inverse_transform(np.eye(2)), expected["generated"], atol=2e-2)
    if "perplexity" in expected:
        assert model.perplexity(expected["rows"]) == pytest.approx(expected["perplexity"], rel=1e-3)
    if "components" in expected:
        np.testing.assert_allclose(model.components_, expected["components"], atol=1e-5)


@each("vectors.*")
def test_stored_vectors_open(path):
    assert files.read(path, ["café", "north wind"]).tolist() == [[1.5, -2], [0.25, 3]]


@each("models/data.dpgm")
def test_stored_rows_open(path):
    data = Dataset.load(path)
    assert data.values.to_dict("list") == {"a": [1.5, 2], "b": [0, -3]}
    assert (data.ids, data.labels.tolist()) == (["01", "02", "03"], ["x", "z"])


@each("results")
def test_an_edited_folder_opens_with_its_findings_and_its_record(path, tmp_path):
    folder = shutil.copytree(path, tmp_path / "results")
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    model, corpus = dpgm.load(folder), dpgm.Corpus.load(folder / "corpus")

    assert (model.topic_numbers_.tolist(), model.topic_names_) == (expected["numbers"], expected["names"])
    np.testing.assert_allclose(model.transform(corpus[:4]), expected["proportions"], atol=2e-3)
    np.testing.assert_allclose(model.unedited().transform(corpus[:4]), expected["unedited"], atol=2e-3)
    assert [step.command for step in results.record_of(folder).steps] == ["fit", "edit"]
    assert sorted(found.KIND for found in results.stored_findings(folder, model, corpus)) == expected["findings"]
    assert main(["report", str(folder), "--quiet"]) == 0
