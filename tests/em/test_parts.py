import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from dpgm.em import repair
from dpgm.em.company import favour_company
from dpgm.em.learner import TopicLearner
from dpgm.em.merging import merge_down
from dpgm.em.priors import EmbeddedPrior
from dpgm.em.recipe import Recipe
from dpgm.embeddings import spectral
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers
from dpgm.training import Step, train


@pytest.fixture
def workers():
    with Workers(2) as pool:
        yield pool


def test_the_spectrum_is_that_of_a_full_svd(planted, workers):
    spectrum = spectral.decompose(as_kernel_input(planted().counts), 40, np.random.default_rng(0), workers)
    _, values, basis = np.linalg.svd(spectrum.weighted.toarray(), full_matrices=False)
    assert_allclose(spectrum.values[:6], values[:6], rtol=1e-2)
    assert np.linalg.svd(basis[:6] @ spectrum.basis[:, :6], compute_uv=False).min() > 0.999


def test_newton_steps_reach_the_optimum_of_the_softmax_regression(workers):
    random = np.random.default_rng(0)
    vectors = spectral.unit_rows(random.normal(size=(60, 5))).astype(np.float32)
    frequencies = random.uniform(1, 50, 60)
    counts = random.poisson(30 * np.exp(vectors @ random.normal(size=(5, 3)))).astype(np.float32)
    prior, pseudo_counts = EmbeddedPrior(vectors, frequencies, 3, mass=10), np.zeros_like(counts)
    bias = np.log(prior.probabilities[0], dtype=float)
    for _ in range(40):
        prior.update(counts, pseudo_counts, workers)

    def loss(vector, column):
        return -column @ log_softmax(vectors @ vector + bias) + 0.05 * vector @ vector

    best = np.array([minimize(loss, np.zeros(5), (column.astype(float),)).x for column in counts.T])
    assert_allclose(prior.topic_vectors, best, atol=5e-3)
    assert_allclose((pseudo_counts / pseudo_counts.sum(axis=0)).T, softmax(best @ vectors.T + bias, axis=1), rtol=1e-2)
    assert pseudo_counts.sum() == pytest.approx(30, rel=1e-4)


def test_merging_joins_the_halves_of_topics_and_loses_no_count(planted):
    random = np.random.default_rng(0)
    words = random.poisson(3000 * planted(4).topics[[0, 1, 0, 2, 3, 2]].T).astype(np.float32)
    documents = random.random((5, 6), np.float32)
    totals = words.sum(axis=1), documents.sum(axis=1)
    kept, overlaps = merge_down(documents, words, 4)
    assert sorted(words[:, kept].argmax(axis=0) // 40) == [0, 1, 2, 3]
    assert min(overlaps) > 0.95
    assert_allclose(words[:, kept].sum(axis=1), totals[0])
    assert_allclose(documents[:, kept].sum(axis=1), totals[1], rtol=1e-5)


def test_dead_duplicate_and_blended_topics_are_found(planted):
    topics = planted().topics
    columns = np.vstack([topics, 1e-3 * topics[0], (topics[1] + topics[2]) / 2, topics[3]])
    words = np.random.default_rng(0).poisson(5000 * columns.T).astype(np.float32)
    assert repair.find_faulty(words[:, :6]) == []
    assert sorted(repair.find_faulty(words)) in ([6, 7, 8], [3, 6, 7])


def test_of_many_copies_of_each_topic_one_is_left(planted):
    words = np.random.default_rng(0).poisson(50_000 * planted().topics.repeat(20, axis=0).T).astype(np.float32)
    left = np.setdiff1d(np.arange(120), repair.find_faulty(words))
    assert (left // 20).tolist() == list(range(6))


def test_splits_part_joined_topics_and_lose_no_count():
    subjects = np.arange(60) % 3
    counts, vectors = np.eye(3, dtype=np.float32)[subjects] * 10, np.eye(3, dtype=np.float32)[subjects]
    documents, words = np.zeros((60, 3), np.float32), np.zeros((3, 3), np.float32)
    documents[:, 0], words[:, 0] = 10, 200
    vectors[subjects == 1] = [0.6, 0.8, 0]
    repair.split_into([1, 2], documents, words, csr_array(counts), vectors)
    assert_allclose(np.sort(words), [[0, 0, 200]] * 3, atol=1e-3)
    assert sorted(words.argmax(axis=1)) == [0, 1, 2]
    assert_allclose(documents, counts @ words / 200, atol=1e-3)


def test_a_shared_word_goes_to_the_topic_whose_words_it_occurs_with():
    # Two subjects have four words each. Both topics hold the last word, but only the first subject's documents do.
    holds = np.array([[1, 1, 1, 1, 0, 0, 0, 0, 1], [0, 0, 0, 0, 1, 1, 1, 1, 0]])
    counts = csr_array(np.random.default_rng(0).binomial(1, 0.7 * holds.repeat(100, axis=0)))
    before = np.array([[2, 2, 2, 2, 0, 0, 0, 0, 1], [0, 0, 0, 0, 2, 2, 2, 2, 1], [1] * 9]) / 9
    after, tokens = before.copy(), np.array([450, 450, 1])
    favour_company(after, tokens, counts, strength=10)
    assert after[0, -1] > 1.15 * before[0, -1]
    assert after[1, -1] < 0.85 * before[1, -1]
    assert_allclose(after.sum(axis=1), 1)
    assert_allclose(tokens @ after, tokens @ before, rtol=0.07)


@pytest.mark.parametrize("duplicate_share", [0, 0.5])
def test_a_fit_with_a_dead_or_duplicate_topic_is_repaired(planted, workers, duplicate_share):
    data = planted()
    learner = TopicLearner(
        data.counts, Recipe(n_topics=6, document_prior=0.1, word_prior=0.02), np.random.default_rng(0), workers
    )
    train(learner, max_epochs=50, tolerance=0.004)
    for counts in learner._steps.topic_counts():
        counts[:, 0] += counts[:, 1]
        counts[:, 1] = duplicate_share * counts[:, 2]
        counts[:, 2] -= counts[:, 1]
    assert learner.revise()
    train(learner, max_epochs=50, tolerance=0.004)
    assert data.match(learner.finish().distributions)[1].max() < 0.1


class Halving:
    """A learner whose change halves in each epoch, and which asks once for a revision."""

    def __init__(self, objective=0.0):
        self.objective, self.change, self.revisions = objective, 1.0, [True]

    def step(self):
        self.change /= 2
        return Step(self.objective, self.change)

    def revise(self):
        return bool(self.revisions and self.revisions.pop())


def test_the_loop_stops_when_settled_out_of_epochs_or_told_to():
    settled = train(Halving(), max_epochs=50, tolerance=0.1)
    assert [epoch.converged for epoch in settled] == [False] * 4 + [True]
    assert settled[-1].seconds_left == 0 < settled[0].expected_epochs - 1
    assert [epoch.converged for epoch in train(Halving(), max_epochs=2, tolerance=0.1)] == [False, False]
    assert len(train(Halving(), max_epochs=50, tolerance=0, callbacks=[lambda now: now.epoch == 3])) == 3
    with pytest.raises(FloatingPointError, match="epoch 1"):
        train(Halving(np.nan), max_epochs=5, tolerance=0)
