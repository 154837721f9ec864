import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csr_array

from dpgm.analysis.effects import intervals
from dpgm.analysis.effects.regression import Estimates, Regression


def regress(matrix, shares, weights=None, clusters=None):
    """Documents with equal rows share a cell, as in a study."""
    weights = np.ones(len(shares)) if weights is None else weights
    rows, cells = np.unique(matrix, axis=0, return_inverse=True)
    clusters = np.arange(len(shares)) if clusters is None else clusters
    return Regression(csr_array(rows), shares * weights[:, None], weights, cells, clusters)


def weighted_fit(matrix, outcome, weights, clusters):
    """The coefficients and their CR2 covariance, by the definition."""
    matrix, outcome = matrix * np.sqrt(weights)[:, None], outcome * np.sqrt(weights)
    bread = np.linalg.inv(matrix.T @ matrix)
    coefficients, scores = bread @ matrix.T @ outcome, []
    for cluster in np.unique(clusters):
        own = matrix[clusters == cluster]
        values, vectors = np.linalg.eigh(np.eye(len(own)) - own @ bread @ own.T)
        scores.append(
            own.T @ (vectors / np.sqrt(values)) @ vectors.T @ (outcome - matrix @ coefficients)[clusters == cluster]
        )
    return coefficients, bread @ np.transpose(scores) @ np.array(scores) @ bread


@pytest.mark.parametrize(("n_clusters", "tolerance"), [(600, 0.01), (60, 0.05)])
def test_estimates_and_errors_are_those_of_the_textbook(n_clusters, tolerance):
    random = np.random.default_rng(0)
    clusters, weights = np.arange(600) % n_clusters, random.uniform(0.5, 2, 600)
    matrix = np.column_stack([np.ones(600), clusters % 3 == 0, random.integers(0, 5, 600)])
    shares = (random.dirichlet([2, 2, 2], n_clusters)[clusters] + random.dirichlet([2, 2, 2], 600)) / 2
    found = regress(matrix, shares, weights, clusters).estimate(np.eye(3))
    for topic in range(3):
        coefficients, covariance = weighted_fit(matrix, shares[:, topic], weights, clusters)
        assert np.allclose(found.values[:, topic], coefficients)
        assert np.allclose(found.variances[:, topic] ** 0.5, np.diag(covariance) ** 0.5, rtol=tolerance)


def test_two_even_groups_give_students_test():
    shares, groups = np.random.default_rng(0).dirichlet([1, 1], 12), np.arange(12) % 2
    found = regress(np.column_stack([np.ones(12), groups]), shares).estimate(np.array([[0.0, 1]]))
    expected = stats.ttest_ind(shares[groups == 1], shares[groups == 0])
    columns = intervals.contrast_columns(found, 0.9, "none")
    assert np.allclose(columns["p"], expected.pvalue)
    assert np.allclose([columns["low"][0], columns["high"][0]], expected.confidence_interval(0.9))


def test_a_group_with_more_background_keeps_its_shares():
    random, groups = np.random.default_rng(0), np.arange(400) % 2
    shares = np.array([[0.9, 0.1], [0.2, 0.8]])
    scores = shares[groups] * random.uniform(0.5, 1, (400, 1)) * np.array([1, 0.3])[groups, None]
    assert np.allclose(regress(np.eye(2)[groups], scores).estimate(np.eye(2)).values, shares)


@pytest.mark.parametrize(("n_small", "n_clusters"), [(300, 600), (12, 600), (6, 20), (1, 20)])
def test_labels_that_mean_nothing_are_seldom_significant(n_small, n_clusters):
    """Rare topics, in a small group or in a few clusters of uneven size, are where a plain sandwich fails."""
    random, significant = np.random.default_rng(1), []
    for _ in range(25):
        clusters = np.sort(
            np.append(np.arange(n_clusters), random.integers(0, n_clusters, 600 - n_clusters) ** 2 // n_clusters)
        )
        shares = random.dirichlet(np.full(40, 0.1), n_clusters)[clusters] + random.dirichlet(np.full(40, 0.1), 600)
        matrix = np.column_stack([np.ones(600), (random.permutation(n_clusters) < n_small)[clusters]])
        found = regress(matrix, shares / 2, clusters=clusters).estimate(np.array([[0.0, 1]]))
        significant.append(intervals.contrast_columns(found, 0.95, "none")["p"] < 0.05)
    three_errors = 3 * np.sqrt(0.05 * 0.95 / np.size(significant))
    assert np.mean(significant) < 0.05 + three_errors
    assert n_small < 300 or np.mean(significant) > 0.05 - three_errors


def test_groups_that_are_their_own_clusters_never_differ_clearly():
    groups = np.arange(200) % 2
    shares = np.random.default_rng(0).dirichlet([50, 50], 200) * 0.5 + 0.5 * np.eye(2)[groups]
    found = regress(np.eye(2)[groups], shares, clusters=groups).estimate(np.array([[1.0, -1]]))
    assert intervals.contrast_columns(found, 0.95, "none")["p"].min() > 0.2


def test_corrections_agree_with_their_definitions():
    p = np.array([0.01, 0.04, np.nan, 0.03, 0.5, 0.005])
    assert np.allclose(np.delete(intervals.corrected(p, "fdr"), 2), stats.false_discovery_control(np.delete(p, 2)))
    assert np.allclose(intervals.corrected(p, "holm"), [0.04, 0.09, np.nan, 0.09, 0.5, 0.025], equal_nan=True)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.floats(-0.5, 1.5), st.floats(0, 10), st.floats(1, 1e6))
def test_shares_and_their_intervals_stay_within_0_and_1(value, variance, freedom):
    found = Estimates(np.array([[value, 1 - value]]), np.full((1, 2), variance), np.array([[freedom]]))
    share, low, high = intervals.share_columns(found, 0.95).values()
    assert ((low >= 0) & (low <= share) & (share <= high) & (high <= 1)).all()
    assert np.isclose(share.sum(), 1)
