"""LDA by coordinate ascent and by stochastic variational inference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.special import digamma, logsumexp
from scipy.stats import dirichlet
from sklearn.decomposition import LatentDirichletAllocation

import dpgm
from dpgm.em.variational import CoordinateAscent, Priors, Schedule, StochasticAscent, document_concentrations
from dpgm.kernels.variational import exp_digamma
from dpgm.parallel import Workers

COUNTS = np.random.default_rng(0).poisson(1.0, (8, 12)) + np.eye(8, 12)
START = np.random.default_rng(1).gamma(2, 1, (12, 3))
PRIORS = Priors(np.full(3, 0.3), 0.2)


def expected_logs(rows):
    return digamma(rows) - digamma(rows.sum(axis=1, keepdims=True))


def kl_from_prior(rows, prior):
    log_normaliser = dirichlet.logpdf(np.ones(rows.shape[1]) / rows.shape[1], np.full(rows.shape[1], prior))
    log_normaliser += (prior - 1) * rows.shape[1] * np.log(rows.shape[1])
    cross = log_normaliser + (prior - 1) * expected_logs(rows).sum(axis=1)
    return -sum(dirichlet.entropy(row) for row in rows) - cross.sum()


def textbook_step(documents, topics):
    """Return the new concentrations, and the ELBO at the old."""
    logs = expected_logs(documents)[:, None] + expected_logs(topics.T).T
    evidence = logsumexp(logs, axis=2, keepdims=True)
    shares = COUNTS[..., None] * np.exp(logs - evidence)
    bound = (COUNTS * evidence[..., 0]).sum() - kl_from_prior(documents, 0.3) - kl_from_prior(topics.T, 0.2)
    return 0.3 + shares.sum(axis=1), 0.2 + shares.sum(axis=0), bound


def test_exp_digamma():
    points = np.geomspace(0.01, 1e9, 200)
    assert_allclose([exp_digamma(x) for x in points], np.exp(digamma(points)), rtol=1e-8)


def test_coordinate_ascent_takes_the_textbook_steps_and_reports_the_elbo():
    learner = CoordinateAscent(csr_array(COUNTS), START, PRIORS, 1, Workers(1))
    documents, topics = PRIORS.document + COUNTS.sum(axis=1, keepdims=True) / 3, START
    for _ in range(4):
        documents, topics, bound = textbook_step(documents, topics)
        assert learner.step().objective == pytest.approx(bound / COUNTS.sum(), rel=1e-5)
        assert_allclose(learner.concentrations, topics, rtol=1e-4)


def test_a_stochastic_step_scales_its_batch_up_to_the_corpus():
    """The corpus repeats one document, so any batch stands for it exactly."""
    counts = csr_array(np.tile(COUNTS[0], (6, 1)))
    learner = StochasticAscent(counts, START, PRIORS, 5, Workers(1), Schedule(3, 1, 10, 0.85), np.random.default_rng(0))
    expected = START
    learner.step()
    for size in (11**-0.85, 12**-0.85):
        whole = CoordinateAscent(counts, expected, PRIORS, 5, Workers(1))
        whole.step()
        expected = (1 - size) * expected + size * whole.concentrations
    assert_allclose(learner.concentrations, expected, rtol=1e-5)


def test_new_documents_get_the_proportions_that_scikit_learn_gives(planted):
    counts = planted(n_documents=100).counts
    peer = LatentDirichletAllocation(6, doc_topic_prior=0.5, max_iter=5, random_state=0).fit(counts)
    found = document_concentrations(counts, peer.components_.T, np.full(6, 0.5), Workers(1))
    assert np.abs(found / found.sum(axis=1, keepdims=True) - peer.transform(counts)).mean() < 0.002


@pytest.mark.parametrize("start", ["em", "random"])
def test_the_elbo_never_falls(planted, start):
    history = dpgm.LDA(6, inference="cavi", start=start, tol=0, max_epochs=30).fit(planted().counts).history_
    assert len(history) == 30
    assert np.diff(history).min() > -1e-6


@pytest.mark.parametrize("inference", ["cavi", "svi"])
@pytest.mark.parametrize(("start", "n_topics"), [("em", 6), ("random", 2)])
def test_planted_topics_come_back(planted, inference, start, n_topics):
    data = planted(n_topics)
    fitted = dpgm.LDA(n_topics, inference=inference, start=start).fit(data.counts)
    matched, distances = data.match(fitted.components_)
    assert fitted.converged_
    assert distances.max() < 0.1
    assert np.corrcoef(fitted.transform(data.counts)[:, matched].ravel(), data.proportions.ravel())[0, 1] > 0.95
