import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from scipy.sparse import csr_array, vstack

import dpgm
from dpgm import memory
from dpgm.em import sampling
from dpgm.em.prevalence import Covariates
from dpgm.em.recipe import Recipe, Steering
from dpgm.em.runs import Reader
from dpgm.em.seeds import Seeds
from dpgm.em.steps import Batch
from dpgm.em.words import Census, TopicWords
from dpgm.kernels import lanes
from dpgm.kernels.active import expect_active, scatter
from dpgm.parallel import Workers

from .fits import as_if_large


def no_pilot(counts, rows, *_):
    return rows


def read_actively(counts, topics, n_active, prior=0.05):
    """Return the tokens of each word in each topic, with no token left out."""
    weights, width = lanes.padded(topics.T), len(topics)
    active, shares = np.zeros((counts.shape[0], n_active), np.int32), lanes.zeros(counts.nnz, n_active)
    entries = counts.indptr, counts.indices
    rows = [lanes.padded(np.full((1, width), value)) for value in (1, prior)]
    tokens, likelihoods = lanes.zeros(*active.shape), np.empty(counts.nnz, np.float32)
    settings = width, np.float32(0), np.float32(0), False
    data = counts.data.astype(np.float32)
    expect_active(*entries, data, weights, weights, *rows, *settings, active, shares, likelihoods, tokens)
    found = lanes.zeros(*topics.T.shape)
    for words in [(0, 100), (100, counts.shape[1])]:
        scatter(*entries, active, shares, found, *words)
    return found[:, :width], np.bincount(active.ravel(), tokens.ravel())[:width]


# A quarter of these tokens are noise, which all the topics share.
@pytest.mark.parametrize(("n_active", "error"), [(64, 0.01), (16, 0.07)])
def test_the_active_topics_give_what_plain_em_over_all_topics_does(planted, n_active, error):
    made = planted(n_topics=60, n_documents=50, concentration=0.03)
    dense, found = made.counts.toarray(), np.zeros((50, 60))
    for _ in range(200):
        found = (found + 0.05) * ((dense / ((found + 0.05) @ made.topics)) @ made.topics.T)
    expected = made.topics.T * ((dense / ((found + 0.05) @ made.topics)).T @ (found + 0.05))
    counts, sizes = read_actively(made.counts, made.topics, n_active)
    assert np.abs(counts - expected).sum() < error * dense.sum()
    # Each active topic may drop a ten-thousandth of a token.
    np.testing.assert_allclose(counts.sum(axis=1), dense.sum(axis=0), rtol=n_active * 1e-4)
    np.testing.assert_allclose(sizes, counts.sum(axis=0), rtol=1e-2, atol=0.05)


@pytest.mark.parametrize("estimator", [dpgm.ETM, dpgm.LDA])
def test_all_the_documents_teach_more_than_the_sample(estimator, planted):
    made = planted(n_topics=40, n_documents=6000, concentration=0.03)
    # Sorted by subject, with empty rows, as an archive may be.
    counts = vstack([made.counts[np.argsort(made.proportions.argmax(axis=1))], csr_array((9, 1600))], format="csr")
    with as_if_large(most_entries=counts.nnz // 6, first_words=1200):
        rows = sampling.sample_rows(counts, 40, np.random.default_rng(0))
        model = estimator(40).fit(counts)
    assert len(rows) < 1100
    assert model.converged_
    assert model.n_epochs_ < 8
    distances = made.match(model.components_)[1]
    assert distances.max() < 0.25
    assert distances.mean() < 0.8 * made.match(estimator(40).fit(counts[rows]).components_)[1].mean()
    assert (np.diff(model.topic_shares_) <= 0).all()


def test_threads_and_a_read_only_map_do_not_change_the_result(planted, tmp_path):
    counts = planted(filler=0.3).counts
    dpgm.Corpus(counts).save(tmp_path / "corpus")
    with as_if_large(most_entries=10_000, first_words=200):
        one = dpgm.ETM(6, n_jobs=1).fit(counts)
        three = dpgm.ETM(6, n_jobs=3).fit(dpgm.Corpus.load(tmp_path / "corpus", mmap=True))
    np.testing.assert_array_equal(one.components_, three.components_)
    assert one.background_share_ == pytest.approx(0.3, abs=0.06)


def test_seeds_hold_in_a_large_corpus(planted):
    made = planted(n_documents=2000)
    corpus = dpgm.Corpus(made.counts, [f"w{number}" for number in range(240)])
    with as_if_large(most_entries=15_000):
        model = dpgm.ETM(6, seed_words={"last": ["w200", "w201"], "first": ["w0", "w2"]}).fit(corpus)
    assert model.topic_names_[:2] == ["last", "first"]
    assert made.match(model.components_)[0][[5, 0]].tolist() == [0, 1]


@pytest.mark.parametrize("estimator", [dpgm.ETM, dpgm.DynamicETM])
def test_a_seeded_subject_that_a_random_sample_would_lack_gets_its_topic(estimator, planted):
    made = planted(n_documents=8000, length=30, concentration=0.05)
    rows = np.append(np.flatnonzero(made.proportions[:, 0] < 0.001), np.flatnonzero(made.proportions[:, 0] > 0.9)[:12])
    counts = made.counts[rows].toarray()
    counts[:-12, 2:4] = 0
    corpus = dpgm.Corpus(csr_array(counts), [f"w{number}" for number in range(240)], times=rows % 3)
    with as_if_large(most_entries=corpus.counts.nnz // 30), patch("dpgm.em.stepwise.with_rare_subjects", no_pilot):
        model = estimator(6, seed_words={"rare": ["w2", "w3"]}).fit(corpus)
    assert model.mean_components_[0, :40].sum() > 0.6


def test_a_sample_keeps_the_documents_of_a_pool_together():
    random = np.random.default_rng(0)
    counts, pools = csr_array(np.ones((4000, 1))), random.permutation(4000) // 4
    with as_if_large(most_entries=400):
        sizes = np.bincount(pools[sampling.sample_rows(counts, 2, random, pools)])
    assert sizes[sizes > 0].tolist() == [4] * 100


@pytest.mark.parametrize("steering", ["seeds", "pools", "covariates"])
def test_steering_decides_an_ambiguous_word_in_any_document(steering):
    """Word 0 suits both topics. Each document of it alone has, far away, a partner that is all the second topic."""
    counts = csr_array(np.array([[1, 0, 0]] * 50 + [[0, 0, 9]] * 50, np.float32))
    given = {
        "seeds": Seeds(csr_array([[0, 1.0], [0, 0], [0, 0]])),
        "pools": np.arange(100) % 50,
        "covariates": Covariates(csr_array([[1.0]]), np.zeros(100, int)),
    }
    census, topics = Census.of(counts), lanes.padded(np.array([[0.5, 0.5], [0.5, 0], [0, 0.5]]))
    batch = Batch(slice(None), topics, topics, *(lanes.padded(np.full((1, 2), value)) for value in (1, 0.1)))
    found = []
    for chosen in (Steering(), Steering(**{steering: given[steering]})):
        with Workers(1) as workers:
            words = TopicWords(lanes.zeros(3, 2), 2, census, Recipe(n_topics=2, document_prior=0.1), workers)
            reader = Reader(counts, census, chosen, workers)
            reader.slopes = np.array([[-3.0, 3.0]])
            reader.add_up(reader.runs(slice(0, 100)), batch, np.float32(0), words, words.word_counts)
        found.append(words.word_counts[0, 1] / 50)
    assert found == pytest.approx([0.5, 0.95], abs=0.05)


def test_words_over_time_come_from_all_the_documents(planted):
    made, times = planted(n_topics=4, n_documents=6000, length=20), np.arange(6000) % 6
    with as_if_large(most_entries=made.counts.nnz // 20):
        model = dpgm.DynamicETM(4).fit(made.counts, times=times)
    sample = dpgm.DynamicETM(4).fit(made.counts[:300], times=times[:300])
    assert made.match(model.mean_components_)[1].mean() < 0.6 * made.match(sample.mean_components_)[1].mean()


def test_shares_over_time_come_from_all_the_documents(planted, monkeypatch):
    monkeypatch.setattr("dpgm.em.dynamic.tracing.MOST_CELLS", 3000)
    made = planted(n_topics=4, n_documents=6000, length=40)
    times = np.random.default_rng(0).binomial(4, 0.2 + 0.6 * made.proportions[:, 0])
    truth = np.array([made.proportions[times == period].mean(axis=0) for period in range(5)])
    with as_if_large(most_entries=made.counts.nnz // 10):
        model = dpgm.DynamicETM(4).fit(made.counts, times=times)
    whole = dpgm.DynamicETM(4).fit(made.counts, times=times)
    assert np.abs(model.shares_[:, made.match(model.mean_components_)[0]] - truth).max() < 0.04
    # Intervals from a tenth of the documents would be three times as wide.
    widths = [np.subtract(*fit.share_intervals()).mean() for fit in (model, whole)]
    assert widths[0] / widths[1] < 1.6


@pytest.mark.parametrize("estimator", [dpgm.ETM, dpgm.DynamicETM])
def test_a_fit_that_cannot_fit_in_memory_is_refused_before_it_starts(estimator, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 2e9)
    monkeypatch.setattr("dpgm.embeddings.spectral.decompose", lambda *_: pytest.fail("The fit has started."))
    rows = np.arange(300_000)
    counts = csr_array((np.ones(len(rows)), (rows % 3000, rows)))
    with pytest.raises(
        dpgm.InputError, match=r"1,000 topics to 300,000 words needs about 1\d\.\d GB .* 2\.0 GB is free"
    ):
        estimator(1000).fit(counts, times=np.arange(3000) % 5)


@pytest.mark.parametrize(
    "model", [dpgm.LDA(500, inference="cavi"), dpgm.DynamicLDA(500), dpgm.DynamicETM(500, inference="amortized")]
)
def test_so_is_one_that_would_hold_every_document(model, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 3e8)
    monkeypatch.setattr("dpgm.embeddings.spectral.decompose", lambda *_: pytest.fail("The fit has started."))
    rows = np.arange(100_000)
    counts = csr_array((np.ones(len(rows)), (rows, rows % 600)))
    with pytest.raises(dpgm.InputError, match=r"holds all 100,000 documents, and needs about 0\.5 GB"):
        model.fit(counts, times=rows % 5)


@pytest.mark.parametrize(
    "model", [dpgm.NVDM(20, hidden_sizes=(8,), batch_size=1000), dpgm.LDA(2, inference="svi", local_steps=1)]
)
def test_a_fit_in_batches_makes_no_copy_of_the_corpus(model, monkeypatch):
    monkeypatch.setattr("dpgm.em.words._CENSUS_BLOCK", 10_000)
    monkeypatch.setattr("dpgm.models.topics.documents._BLOCK_ENTRIES", 10_000)
    monkeypatch.setattr("dpgm.models.static.encoded_model._BLOCK_ROWS", 1000)
    dense = np.random.default_rng(0).integers(0, 3, (30_000, 100), np.int32)
    dense[::50] = 0
    corpus = dpgm.Corpus(dense)
    model.set_params(start="random", max_epochs=1, n_jobs=1).fit(corpus[:500])
    tracemalloc.start()
    try:
        model.fit(corpus)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < corpus.counts.data.nbytes / 2


def test_a_subject_that_is_too_rare_for_a_random_sample_is_found(planted):
    made = planted(n_topics=8, n_documents=12_000, length=60, concentration=0.05)
    has_it = made.proportions[:, 0] > 0.001
    rare = np.flatnonzero(made.proportions[:, 0] > 0.7)[:12]
    counts = made.counts[np.sort(np.append(np.flatnonzero(~has_it), rare))]

    def distance():
        """About one start in six misses the subject even so."""
        return np.median([made.match(dpgm.ETM(8, random_state=n).fit(counts).components_)[1][0] for n in range(3)])

    with as_if_large(most_entries=counts.nnz // 6, first_words=1000):
        assert distance() < 0.5
        with patch("dpgm.em.stepwise.with_rare_subjects", no_pilot):
            assert distance() > 0.5
