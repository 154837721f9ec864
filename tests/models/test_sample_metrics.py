import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from dpgm import InputError, metrics
from dpgm.metrics import samples_distances


def with_moments(mean, covariance, n_rows, seed):
    """Rows whose sample mean and covariance are exactly these."""
    noise = np.random.default_rng(seed).normal(size=(n_rows, len(mean)))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(n_rows - 1)
    return mean + white @ np.linalg.cholesky(covariance).T


def test_the_frechet_distance_of_two_gaussians():
    first, second = np.array([[2, 0.8], [0.8, 1]]), np.array([[1, -0.5], [-0.5, 3]])
    a, b = with_moments([1e6, 0], first, 3000, 0), with_moments([1e6 + 3, 4], second, 50, 1)
    # For 2 x 2 matrices, tr sqrt(M) = sqrt(tr M + 2 sqrt(det M)).
    root = np.sqrt(np.trace(first @ second) + 2 * np.sqrt(np.linalg.det(first @ second)))
    assert metrics.frechet_distance(a, b) == pytest.approx(25 + 3 + 4 - 2 * root)
    a, b = (np.random.default_rng(seed).normal(size=(40, 6)) ** power for seed, power in [(0, 1), (1, 2)])
    first, second = np.cov(a.T), np.cov(b.T)
    usual = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(first + second - 2 * sqrtm(first @ second).real)
    assert metrics.frechet_distance(a, b) == pytest.approx(usual)


@given(st.integers(2, 12), st.integers(1, 12), st.floats(0, 3), st.floats(-5, 5))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_a_stretched_and_shifted_copy_is_as_far_as_theory_says_even_if_singular(n_rows, width, stretch, shift):
    a = np.random.default_rng(0).normal(size=(n_rows, width))
    b = a.mean(axis=0) + stretch * (a - a.mean(axis=0)) + shift
    expected = width * shift**2 + (1 - stretch) ** 2 * a.var(axis=0, ddof=1).sum()
    assert metrics.frechet_distance(a, b) == pytest.approx(expected, abs=1e-6)
    assert metrics.frechet_distance(b, a) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("is_discrete", [False, True])
def test_precision_and_recall_in_blocks_follow_the_definition(monkeypatch, is_discrete):
    monkeypatch.setattr(samples_distances, "_BLOCK", 17)
    random = np.random.default_rng(0)
    real, drawn = random.normal(size=(90, 3)), 0.6 * random.normal(size=(70, 3)) + 1
    real, drawn = (real.round(), drawn.round()) if is_discrete else (real, drawn)

    def among(points, members):
        radii = np.sort(cdist(members, members), axis=1)[:, 3]
        return (cdist(points, members) <= radii).any(axis=1).mean()

    assert metrics.precision_recall(real + 1e5, drawn + 1e5) == (among(drawn, real), among(real, drawn))


def test_precision_and_recall_are_the_overlaps_of_two_uniform_laws():
    random = np.random.default_rng(0)
    found = metrics.precision_recall(random.uniform(0, 1, (1500, 1)), random.uniform(0.75, 1.25, (1500, 1)), k=10)
    np.testing.assert_allclose(found, (0.5, 0.25), atol=4 * 0.5 / np.sqrt(1500))


def test_no_matrix_of_all_pairs_is_held(monkeypatch):
    monkeypatch.setattr(samples_distances, "_BLOCK", 128)
    points = np.random.default_rng(0).normal(size=(1500, 2))
    wide = np.random.default_rng(0).normal(size=(5, 1500))
    tracemalloc.start()
    metrics.precision_recall(points, points), metrics.frechet_distance(wide, wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * 1500


def test_label_kl_has_a_direction_and_a_smoothing():
    labels = [0] * 30 + [1] * 10 + [-1] * 10
    found = metrics.mode_coverage(labels, 4)
    assert (found.modes, found.n_modes, found.confident_share, found.reverse_kl) == (2, 4, 0.8, np.inf)
    assert found.kl == pytest.approx(0.75 * np.log(3))
    assert "KL(generated || uniform)" in str(found) and "no smoothing" in str(found)
    smoothed = metrics.mode_coverage(labels, 4, smoothing=1)
    assert smoothed.reverse_kl == pytest.approx(np.log(11 / np.array([31, 11, 1, 1])).mean())
    assert smoothed.modes == 2
    assert metrics.mode_coverage(labels, reference=[3, 1, 0]).kl == pytest.approx(0)
    assert metrics.mode_coverage([7] * 9, 1000).kl == pytest.approx(np.log(1000))


def test_the_kl_of_a_true_sampler_is_about_that_by_chance():
    random = np.random.default_rng(0)
    found = [metrics.mode_coverage(random.integers(10, size=1000), 10) for _ in range(200)]
    # 2 N KL is chi-squared with 9 degrees of freedom.
    assert np.mean([one.kl for one in found]) == pytest.approx(found[0].kl_by_chance, rel=4 * np.sqrt(2 / 9 / 200))


def test_stacked_predictions_count_only_where_all_parts_are_sure():
    sure, unsure = np.eye(3), np.array([0.9, 0.05, 0.05])
    stacked = [[sure[1], sure[2]], [sure[2], sure[1]], [sure[0], unsure]]
    assert np.flatnonzero(metrics.mode_coverage(stacked).counts).tolist() == [0, 5, 7]
    found = metrics.mode_coverage(stacked, confidence=0.99)
    assert (found.modes, found.n_modes) == (2, 9)
    assert metrics.mode_coverage([unsure], confidence=0.99).modes == 0


def test_a_dropped_mode_lowers_recall_and_coverage_but_not_precision():
    random, centres = np.random.default_rng(0), 20 * np.eye(4)
    labels = np.arange(400) % 4
    real, drawn = (centres[modes] + random.normal(size=(400, 4)) for modes in (labels, labels % 2))
    found = metrics.compare_samples(real, drawn, classifier=LogisticRegression().fit(real, labels), confidence=0.9)
    assert found.precision > 0.85 > 0.5 >= found.recall > 0.4
    assert (found.coverage.modes, found.coverage.kl) == (2, pytest.approx(np.log(2)))
    frames = pd.DataFrame(real * [1, 1e6, 1, 1]), pd.DataFrame(drawn * [1, 1e6, 1, 1]).iloc[:, ::-1]
    assert metrics.compare_samples(*frames).frechet_distance == pytest.approx(found.frechet_distance, rel=1e-4)


def test_the_result_names_its_features_and_says_fid_only_of_inception():
    images = np.random.default_rng(0).integers(256, size=(30, 4, 4), dtype=np.uint8)

    def rows_of_ink(batch):
        return batch.sum(axis=2)

    found = metrics.compare_samples(images[:20], images[20:], rows_of_ink, batch_size=7)
    assert found.frechet_distance == metrics.frechet_distance(images[:20].sum(axis=2), images[20:].sum(axis=2))
    assert "4 features (rows_of_ink) of 20 real and 10 generated" in str(found)
    assert "FID" not in str(found) + str(metrics.compare_samples(images, images, rows_of_ink, "inception"))
    assert metrics.compare_samples(images, images).features == "pixels"
    pooled = np.random.default_rng(0).random((10, 2048))
    assert str(metrics.compare_samples(pooled, pooled + 1, name=metrics.INCEPTION)).startswith("FID 2048,")
    with pytest.raises(InputError, match="2,048"):
        metrics.compare_samples(images, images, rows_of_ink, metrics.INCEPTION)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.mode_coverage([0, 1]), "n_modes"),
        (lambda: metrics.mode_coverage([0, 5], 3), "below"),
        (lambda: metrics.mode_coverage([[2.0, -1.0]]), "softmax"),
        (lambda: metrics.mode_coverage([0, 1], 2, confidence=0.9), "probabilities"),
        (lambda: metrics.mode_coverage(np.eye(3), 4), "disagree"),
        (lambda: metrics.frechet_distance(np.eye(3), np.eye(4)), "features"),
        (lambda: metrics.frechet_distance(np.eye(3), np.eye(3) * np.nan), "NaN"),
        (lambda: metrics.precision_recall(np.eye(3), np.eye(3)), "at least 4"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
