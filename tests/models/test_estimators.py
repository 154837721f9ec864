"""What the topic models that EM fits promise, whatever the data."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import dpgm

MODELS = pytest.mark.parametrize("model", [dpgm.ETM, dpgm.LDA])


@parametrize_with_checks([dpgm.ETM(), dpgm.LDA()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@MODELS
def test_a_seed_repeats_a_fit_on_any_number_of_threads(planted, model):
    counts = planted(20, 5000, 50).counts
    with threadpool_limits(1):
        first = model(20, random_state=0, n_jobs=1).fit(counts)
    with ThreadPoolExecutor() as pool:
        others = list(pool.map(lambda jobs: model(20, random_state=0, n_jobs=jobs).fit(counts), [2, 5]))
    for other in others:
        assert_array_equal(other.components_, first.components_)
        assert_array_equal(other.transform(counts), first.transform(counts))
    assert not np.array_equal(model(20, random_state=1).fit(counts).components_, first.components_)


def test_a_row_depends_on_its_document_alone(letters):
    fitted, texts = dpgm.ETM(3).fit(letters), [*letters[:5], "", "the of and", "zeppelin"]
    together = fitted.transform(texts)
    assert_array_equal(together, np.vstack([fitted.transform([text]) for text in texts]))
    assert_allclose(together.sum(axis=1), 1)
    assert_array_equal(together[5], together[7])


def test_every_form_of_input_gives_one_result(letters):
    corpus = dpgm.Corpus.from_texts(letters)
    expected = dpgm.ETM(3).fit_transform(letters)
    table = pd.DataFrame(corpus.counts.toarray(), columns=corpus.vocabulary)
    texts = [corpus, tuple(letters), iter(letters), np.array(letters), pd.Series(letters, index=range(90, 0, -1))]
    for documents in [*texts, corpus.counts.tocsc(), corpus.counts.toarray().tolist(), table]:
        assert_array_equal(dpgm.ETM(3).fit_transform(documents), expected)
    assert_array_equal(dpgm.ETM(3).fit(table).transform(table.iloc[:, ::-1]), expected)


@MODELS
def test_a_matrix_keeps_its_empty_columns_and_rows_and_is_not_changed(planted, model):
    dense = np.pad(planted().counts.toarray(), 1).astype(np.float32)
    counts = csr_array(dense)
    fitted = model(6).fit(counts)
    assert fitted.components_.shape == (6, 242)
    assert 0 < fitted.components_[:, [0, -1]].max() < 1e-4
    assert fitted.transform(counts).shape == (902, 6)
    assert_array_equal(counts.toarray(), dense)


@MODELS
@pytest.mark.filterwarnings("error")
def test_any_small_matrix_gives_distributions_or_a_refusal(model):
    random, n_fitted = np.random.default_rng(0), 0
    for seed in range(120):
        counts = random.poisson(random.choice([0.2, 1, 50]), random.integers(1, 12, 2)) * random.choice([1, 0.01, 1e6])
        try:
            fitted = model(int(random.integers(1, 6)), random_state=seed).fit(counts)
        except dpgm.InputError as error:
            assert "can carry" in str(error) or "empty" in str(error)
            continue
        n_fitted += 1
        for rows in (fitted.components_, fitted.transform(counts)):
            assert rows.min() > 0
            assert_allclose(rows.sum(axis=1), 1)
        assert (np.diff(fitted.topic_shares_) <= 0).all()
        assert len(set(fitted.topic_names_)) == fitted.n_components_
    assert n_fitted > 60


@MODELS
def test_four_sentences_are_enough(model):
    fitted = model(2).fit(["cats chase mice", "dogs chase cats", "stocks fell sharply", "stocks and bonds rose"])
    assert fitted.converged_
    assert fitted.transform(["cats", "bonds"]).argmax(axis=1).tolist() in ([0, 1], [1, 0])


def test_very_short_documents_do_not_end_up_in_the_background():
    fitted = dpgm.ETM(3).fit(["ship sail"] * 30 + ["wheat barn"] * 15 + ["judge jury"] * 5)
    assert_allclose(fitted.topic_shares_, [0.6, 0.3, 0.1], atol=0.02)
    assert fitted.background_share_ < 0.05


@pytest.mark.parametrize(
    ("options", "documents", "message"),
    [
        ({}, [], "no documents"),
        ({}, ["", "the of"], "No words"),
        ({}, np.zeros((3, 4)), "empty"),
        ({}, "one string", "list of strings"),
        ({}, pd.DataFrame({"text": ["ship sail", "wheat barn"]}), "read_corpus"),
        ({}, np.array([[1, -1], [2, 3]]), "negative"),
        ({}, csr_array([[1, np.nan], [2, 3]]), "NaN"),
        ({}, np.array([[1, np.inf], [2, 3]]), "infinity"),
        ({}, np.array([[1, 1e30], [2, 3]]), "Scale the counts"),
        ({"n_components": 3}, ["ship sail sea", "wheat barn farm"] * 9, "at most 2"),
        ({"n_components": 2.5}, ["ship"], "whole number"),
        ({"tol": float("nan")}, ["ship"], "--tol"),
    ],
)
def test_bad_input_gets_a_message(options, documents, message):
    with pytest.raises(dpgm.InputError, match=message):
        dpgm.ETM(**options).fit(documents)


def test_a_model_of_bare_counts_cannot_read_texts(planted):
    with pytest.raises(dpgm.InputError, match="no vocabulary"):
        dpgm.ETM(2).fit(planted().counts).transform(["ship"])


def test_a_fit_that_is_stopped_early_still_has_the_topics_asked_for(planted):
    counts, seen = planted().counts, []
    stopped = dpgm.ETM(6, callbacks=[seen.append, lambda now: now.epoch == 2]).fit(counts)
    assert ([now.epoch for now in seen], stopped.n_epochs_, stopped.converged_) == ([1, 2], 2, False)
    assert stopped.components_.shape == (6, 240)
    assert_array_equal(dpgm.ETM(6, max_epochs=2).fit(counts).components_, stopped.components_)


def test_pipelines_and_grid_search_take_texts(letters):
    assert GridSearchCV(dpgm.ETM(), {"n_components": [1, 2, 3]}, cv=2).fit(letters).best_params_ == {"n_components": 3}
    labels = np.arange(90) % 3
    pipeline = make_pipeline(dpgm.ETM(3), LogisticRegression()).fit(letters[:60], labels[:60])
    assert pipeline.score(letters[60:], labels[60:]) == 1


def test_a_notebook_shows_a_table_in_which_words_stay_text():
    fitted = dpgm.LDA(2).fit(dpgm.Corpus([[9, 0], [0, 9]], ["<b>ship</b>", "wheat"]))
    html = fitted._repr_mimebundle_()["text/html"]
    assert "<table" in html
    assert "&lt;b&gt;ship" in html
    assert "<b>" not in html
    assert "text/html" in dpgm.LDA()._repr_mimebundle_()
