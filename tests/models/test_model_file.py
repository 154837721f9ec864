import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpgm
from dpgm import store


@pytest.fixture
def saved(letters, tmp_path):
    dpgm.ETM(3).fit(letters).save(tmp_path / "model.dpgm")
    return tmp_path / "model.dpgm"


@pytest.mark.parametrize("model", [dpgm.ETM, dpgm.LDA])
@pytest.mark.parametrize("from_texts", [True, False])
def test_a_loaded_model_is_the_same(letters, tmp_path, model, from_texts):
    corpus = dpgm.Corpus.from_texts(letters, variants="vessel=ship", stop_words=["cargo"])
    new = ["A vessel with a cargo of wheat", ""] if from_texts else corpus.counts[:5]
    fitted = model(np.int64(3), random_state=7, callbacks=[print]).fit(corpus if from_texts else corpus.counts)
    fitted.save(tmp_path / "first.dpgm")
    loaded = dpgm.load(tmp_path / "first.dpgm")

    assert type(loaded) is model
    assert loaded.get_params() == fitted.get_params() | {"callbacks": None}
    assert vars(loaded).keys() == vars(fitted).keys()
    for name in vars(fitted).keys() - {"callbacks", "_posterior"}:
        assert_array_equal(getattr(loaded, name), getattr(fitted, name), strict=True)
    assert_array_equal(loaded.doc_topic_prior_, fitted.doc_topic_prior_, strict=True)
    assert_array_equal(loaded.transform(new), fitted.transform(new))
    loaded.save(tmp_path / "second.dpgm")
    assert (tmp_path / "second.dpgm").read_bytes() == (tmp_path / "first.dpgm").read_bytes()


def test_format_1_opens(tmp_path):
    """Written out by hand, so that a change to `save` cannot hide a change to the format."""
    state = {"vocabulary": ["ship", "wheat"], "tokenizer": None, "topic_names": ["sea", "farm"]}
    state |= {"n_repairs": 0, "history": [-1.0], "converged": True}
    arrays = {"distributions": np.array([[1.0, 0], [0, 1], [0.5, 0.5]]), "shares": np.array([0.6, 0.2, 0.2])}
    arrays |= {"document_prior": np.array([1, 1, 1e-9]), "word_embeddings": np.eye(2), "topic_embeddings": np.eye(2)}
    header = {"written_by": "0.1.0", "model": "ETM", "options": {"n_components": 2}, "state": state}
    store.write(tmp_path / "model.dpgm", "model", 1, header, arrays)
    model = dpgm.load(tmp_path)
    assert (model.top_words(1), model.background_share_) == ([["ship"], ["wheat"]], 0.2)
    np.testing.assert_allclose(model.transform(["Ship, ship, ship!"]), [[0.8, 0.2]], atol=0.01)


@pytest.mark.parametrize("kept", [0, 4, 100, -1])
def test_a_truncated_file_is_named(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(dpgm.InputError, match="truncated"):
        dpgm.load(saved)


@pytest.mark.parametrize(
    ("header_change", "array_change", "message"),
    [
        ({"version": 99}, {}, "newer dpgm"),
        ({"model": "os.system"}, {}, "newer dpgm"),
        ({"options": {"colour": 1}}, {}, "newer dpgm"),
        ({"kind": "corpus"}, {}, "not a model"),
        ({"state": {}}, {}, "damaged"),
        ({}, {"shares": np.ones(9)}, "damaged"),
        ({}, {"distributions": np.full((4, 24), np.nan)}, "damaged"),
    ],
)
def test_a_newer_or_inconsistent_file_is_named(saved, header_change, array_change, message):
    header, arrays = store.read(saved, "model", 1)
    store.write(saved, "model", 1, header | header_change, arrays | array_change)
    with pytest.raises(dpgm.InputError, match=message):
        dpgm.load(saved)


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    before, model = saved.read_bytes(), dpgm.load(saved)

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(dpgm.InputError, match="No space"):
        model.set_params(tol=0.5).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
