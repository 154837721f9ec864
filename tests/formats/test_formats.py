"""What an earlier release stored still opens, whole. build.py and build_models.py write the files."""

import json
from pathlib import Path

import numpy as np
import pytest

import dpgm
from dpgm.data.dataset import Dataset


@pytest.mark.parametrize("version", ["1"])
def test_stored_results_open(version):
    folder = Path(__file__).parent / version
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    model, corpus = dpgm.load(folder), dpgm.Corpus.load(folder / "corpus")

    assert (model.top_words(3), model.topic_names_) == (expected["top_words"], expected["names"])
    np.testing.assert_allclose(model.transform(expected["new"]), expected["new_proportions"], atol=1e-3)
    assert (corpus.texts, corpus.ids, corpus.status.tolist()) == tuple(map(expected.get, ("texts", "ids", "status")))
    assert corpus.counts.sum(axis=1).tolist() == expected["tokens"]
    assert (corpus.metadata["day"] == "1850-03-01").all()
    assert (corpus.times == np.datetime64("1850-03-01")).all()
    assert (dpgm.Corpus.from_texts(corpus.texts, like=model).counts != corpus.counts).nnz == 0


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*/models/*.json")), ids=lambda path: path.stem)
def test_every_kind_of_stored_model_opens(path):
    expected, model = json.loads(path.read_text("utf-8")), dpgm.load(path.with_suffix(".dpgm"))
    found = model.transform(expected["rows"], **expected["options"])
    np.testing.assert_allclose(found, expected["transformed"], atol=2e-3)
    if "components" in expected:
        np.testing.assert_allclose(model.components_, expected["components"], atol=1e-5)


@pytest.mark.parametrize("version", ["1"])
def test_stored_rows_open(version):
    data = Dataset.load(Path(__file__).parent / version / "models" / "data.dpgm")
    assert data.values.to_dict("list") == {"a": [1.5, 2], "b": [0, -3]}
    assert (data.ids, data.labels.tolist()) == (["01", "02", "03"], ["x", "z"])
