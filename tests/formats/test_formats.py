"""What an earlier release stored still opens, whole. build.py writes a folder for each version."""

import json
from pathlib import Path

import numpy as np
import pytest

import dpgm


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
