import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from dpgm.em.dynamic import walk
from dpgm.em.dynamic.eras import MOST_ERAS, choose_cells, choose_eras
from dpgm.em.dynamic.shares import estimate_shares
from dpgm.em.dynamic.smoother import smooth


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 15), st.tuples(*[st.sampled_from([0, 0.01, 2.0])] * 3))
def test_the_smoother_equals_a_dense_gaussian_solve(seed, n_times, variances):
    random, (step, slope, slope_step) = np.random.default_rng(seed), variances
    positions = random.exponential(size=n_times).cumsum()
    values, precisions = random.normal(size=n_times), random.exponential(size=n_times) * (random.random(n_times) < 0.7)
    fit = smooth(values, precisions, positions, step, start=3.0, slope=slope, slope_step=slope_step)

    elapsed = positions - positions[0]
    early, late = np.minimum.outer(elapsed, elapsed), np.maximum.outer(elapsed, elapsed)
    prior = 3.0 + step * early + slope * early * late + slope_step * early**2 * (late / 2 - early / 6)
    seen = precisions > 0
    marginal = prior[np.ix_(seen, seen)] + np.diag(1 / precisions[seen])
    gain = np.linalg.solve(marginal, prior[seen]).T
    np.testing.assert_allclose(fit.means, gain @ values[seen], atol=1e-8)
    np.testing.assert_allclose(fit.variances, np.diag(prior - gain @ prior[seen]), atol=1e-8)
    assert fit.squares == pytest.approx(values[seen] @ np.linalg.solve(marginal, values[seen]))
    assert fit.log_determinant == pytest.approx(np.linalg.slogdet(marginal * precisions[seen])[1])


def test_a_walk_is_the_mode_of_its_posterior(monkeypatch):
    random, positions, variance = np.random.default_rng(0), np.array([0.0, 1, 2, 6, 7]), 0.01
    vectors = random.normal(size=(30, 3)).astype(np.float32)
    counts = random.multinomial(300, softmax(random.normal(0, 0.2, (5, 3)).cumsum(axis=0) @ vectors.T, axis=1))

    def loss(flat):
        offsets, bias = flat[:15].reshape(5, 3), flat[15:]
        roughness = np.sum(np.diff(offsets, axis=0) ** 2 / np.diff(positions)[:, None]) / (2 * variance)
        return roughness - np.vdot(counts, log_softmax(offsets @ vectors.T + bias, axis=1))

    mode = minimize(loss, np.zeros(45)).x[:15].reshape(5, 3)
    monkeypatch.setattr(walk, "_choose_variance", lambda *_: variance / walk._CAUTION)
    found = walk.fit_walk(counts.astype(np.float32), np.arange(5), positions, vectors, drift=1)
    assert np.abs(mode - mode.mean(axis=0)).max() > 0.2
    np.testing.assert_allclose(found, mode - mode.mean(axis=0), atol=0.01)


def draw_tokens(random, shares, per_period, passages=1):
    periods = np.repeat(np.arange(len(shares)), per_period // passages)
    texts = [random.dirichlet(8 * row) for row in shares[periods]] if passages > 1 else shares[periods]
    tokens = np.vstack([random.multinomial(40, random.dirichlet(row + 1e-6, passages)) for row in texts])
    return tokens.astype(np.float32), np.repeat(periods, passages)


@pytest.mark.parametrize(("passages", "has_parents"), [(1, False), (10, True), (10, False)])
def test_intervals_cover_planted_shares_as_often_as_they_say(passages, has_parents):
    hits = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        shares = softmax(random.normal(0, 0.25, (15, 5)).cumsum(axis=0), axis=1)
        tokens, periods = draw_tokens(random, shares, 120, passages)
        parents = np.arange(len(tokens)) // passages if has_parents else None
        low, high = estimate_shares(tokens, periods, np.arange(15.0), parents).intervals(0.9)
        hits.append((low <= shares) & (shares <= high))
    assert 0.85 <= np.mean(hits) <= 0.95


def test_the_order_of_independent_rows_hardly_matters():
    random = np.random.default_rng(0)
    shares = softmax(np.outer(np.linspace(-1, 1, 20), [0.5, 0, -0.5]), axis=1)
    tokens, periods = draw_tokens(random, shares, 200)
    order = np.argsort(tokens.argmax(axis=1), kind="stable")
    plain, by_subject = (estimate_shares(tokens[rows], periods[rows], np.arange(20.0)) for rows in (..., order))
    np.testing.assert_allclose(by_subject.means, plain.means, atol=0.02)
    assert by_subject.errors.mean() < 1.4 * plain.errors.mean()


def test_uncertainty_grows_with_the_length_of_a_gap():
    random = np.random.default_rng(0)
    tokens, periods = draw_tokens(random, softmax(random.normal(0, 0.3, (20, 4)).cumsum(axis=0), axis=1), 200)
    periods += (periods >= 5) + 15 * (periods >= 12)
    errors = estimate_shares(tokens, periods, np.arange(36.0)).errors.mean(axis=1)
    filled, short_gap, long_gap = errors[[3, 5, 20]]
    assert 1.2 * filled < short_gap < long_gap / 1.5


def test_a_spike_in_one_period_survives():
    shares = np.tile([0.1, 0.45, 0.45], (20, 1))
    shares[8] = 0.4, 0.3, 0.3
    found = estimate_shares(*draw_tokens(np.random.default_rng(0), shares, 200), np.arange(20.0)).means[:, 0]
    assert found[8] > 0.3
    assert np.delete(found, 8).max() < 0.17


def test_eras_are_few_and_bridge_no_gap():
    positions = np.append(np.arange(300.0), 1000 + np.arange(300))
    eras = choose_eras(positions, np.ones(600))
    assert (eras[-1], eras[300] - eras[299]) == (MOST_ERAS - 1, 1)
    assert np.bincount(eras).max() < 20


@pytest.mark.parametrize("is_told", [True, False])
def test_a_texts_passages_share_a_cell(is_told):
    texts = np.random.default_rng(0).integers(48, size=1000)
    periods = texts // 4
    cells, cell_eras = choose_cells(np.arange(12), periods, periods if is_told else texts, texts if is_told else None)
    assert len(set(zip(texts, cells, strict=True))) == 48
    assert (len(cell_eras), cell_eras[cells].tolist()) == (24, periods.tolist())
