"""Planted structure comes back."""

import numpy as np
import pytest
from scipy.sparse import csr_array, hstack

import dpgm

MODELS = pytest.mark.parametrize("model", [dpgm.ETM, dpgm.LDA])
SEEDS = pytest.mark.parametrize("seed", range(3))


@MODELS
@SEEDS
@pytest.mark.parametrize(
    "shape",
    [(2, 100, 40, 0.1), (6, 900, 80, 0.1), (6, 4000, 6, 0.05), (6, 120, 3000, 0.3), (24, 3000, 60, 0.05)],
    ids=["two", "plain", "short", "long", "many"],
)
def test_topics_and_proportions(planted, model, seed, shape):
    data = planted(*shape[:3], concentration=shape[3], seed=seed)
    fitted = model(shape[0], random_state=seed).fit(data.counts)
    matched, distances = data.match(fitted.components_)
    assert fitted.converged_
    assert distances.max() < 0.14
    assert np.corrcoef(fitted.transform(data.counts)[:, matched].ravel(), data.proportions.ravel())[0, 1] > 0.95
    assert np.abs(fitted.topic_shares_[matched] - data.proportions.mean(axis=0)).max() < 0.03


@SEEDS
def test_the_background_takes_the_words_of_no_topic(planted, seed):
    data = planted(filler=0.4, seed=seed)
    fitted = dpgm.ETM(6).fit(data.counts)
    assert fitted.background_share_ == pytest.approx(0.4, abs=0.05)
    assert fitted.background_[-20:].sum() > 0.9
    assert data.match(fitted.components_)[1].max() < 0.14


@SEEDS
@pytest.mark.parametrize(
    ("everywhere", "filler"), [((0.2, 0.5), 0), ((0.3, 0.3), 0), ((0.05, 0.8), 0), ((0.1, 0.5), 0.3)]
)
def test_a_topic_that_is_in_every_document_is_found(planted, seed, everywhere, filler):
    data = planted(everywhere=everywhere, filler=filler, length=120, seed=seed)
    fitted = dpgm.ETM(6).fit(data.counts)
    assert data.match(fitted.components_)[1].max() < (0.3 if filler else 0.15)


@SEEDS
def test_a_word_that_runs_through_the_corpus_can_lead_a_topic(planted, seed):
    data = planted(seed=seed)
    word = 1 + np.random.default_rng(seed).poisson(2 + 25 * data.proportions[:, :1])
    fitted = dpgm.ETM(6).fit(hstack([data.counts, csr_array(word)]))
    matched, _ = data.match(fitted.components_[:, :-1])
    assert np.flatnonzero(fitted.components_.argmax(axis=1) == 240).tolist() == [matched[0]]


@MODELS
def test_the_score_comes_close_to_that_of_the_true_topics(planted, model):
    data, held_out = planted(), planted(seed=1).counts
    truth = dpgm.metrics.evaluate_topics(data.topics, data.counts, held_out)["perplexity"]
    assert np.exp(-model(6).fit(data.counts).score(held_out)) == pytest.approx(truth, rel=0.03)
    assert model(3).fit(data.counts).perplexity(held_out) > 1.3 * truth


def test_one_topic_is_the_corpus(planted):
    counts = planted().counts
    fitted = dpgm.LDA(1, topic_word_prior=0.5).fit(counts)
    smoothed = counts.sum(axis=0) + 0.5
    np.testing.assert_allclose(fitted.components_[0], smoothed / smoothed.sum(), rtol=1e-4)
