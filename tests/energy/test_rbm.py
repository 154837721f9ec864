import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import dpgm
from dpgm.errors import InputError

PATTERNS = np.array([[1] * 4 + [0] * 8, [0] * 4 + [1] * 4 + [0] * 4, [0] * 8 + [1] * 4])
QUICK = {"max_epochs": 15, "n_jobs": 1}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    return PATTERNS[random.integers(3, size=2000)] ^ (random.random((2000, 12)) < 0.05)


@pytest.fixture(scope="module")
def fitted(rows):
    return dpgm.RBM(**QUICK).fit(rows[:1500])


@pytest.mark.parametrize("options", [{}, {"persistent": False, "gibbs_steps": 5}, {"weight_decay": 1e-4}], ids=str)
def test_a_fit_nears_the_true_likelihood(rows, options):
    flips = (rows[1500:, None] != PATTERNS).sum(2)
    truth = logsumexp(flips * np.log(0.05) + (12 - flips) * np.log(0.95), 1, b=1 / 3).mean()
    # Independent features would score four nats lower.
    assert truth - 0.4 < dpgm.RBM(**QUICK, **options).fit(rows[:1500]).score(rows[1500:]) < truth + 0.05


def test_the_probabilities_sum_to_one(fitted):
    every = np.array(list(itertools.product([0, 1], repeat=12)))
    assert logsumexp(fitted.score_samples(every)) == pytest.approx(0, abs=1e-4)
    assert fitted.evaluate(every[:5])["exact"] == 1


def test_samples_cover_the_patterns(fitted):
    flips = (fitted.sample(600, n_steps=100)[:, None] != PATTERNS).sum(2)
    assert flips.min(1).mean() < 1
    assert np.bincount(flips.argmin(1)).min() > 60


def test_the_public_weights_give_the_transform(fitted, rows):
    logits = rows[:5] @ fitted.components_.T + fitted.intercept_hidden_
    np.testing.assert_allclose(fitted.transform(rows[:5]), 1 / (1 + np.exp(-logits)), atol=1e-5)
    assert (fitted.reconstruct(PATTERNS).round() == PATTERNS).all()


def test_gibbs_sweeps_mend_a_row_and_do_not_repeat(fitted):
    damaged = np.tile(PATTERNS[0] ^ np.eye(12, dtype=int)[0], (500, 1))
    assert fitted.gibbs(damaged, random_state=0)[:, 0].mean() > 0.7
    assert (fitted.gibbs(damaged) != fitted.gibbs(damaged)).any()


def test_grey_images_with_too_many_units_to_enumerate():
    images = np.random.default_rng(0).integers(256, size=(40, 12, 12), dtype=np.uint8)
    model = dpgm.RBM(128, max_epochs=2, learning_rate=1e-4).fit(images)
    scores = model.evaluate(images, 50, anneal=50)
    assert (scores["exact"], scores["log_likelihood"]) == (0, pytest.approx(144 * np.log(0.5), abs=2))
    np.testing.assert_allclose(model.free_energy(images)[[7, 2]], model.free_energy(images[[7, 2]]), rtol=1e-6)
    assert model.sample(3, n_steps=2).shape == (3, 12, 12)
    assert set(np.unique(model.sample(3, n_steps=2))) == {0, 255}


def test_a_value_that_is_no_chance_is_named(rows):
    frame = pd.DataFrame(rows[:50].astype(bool), columns=list("abcdefghijkl"))
    model = dpgm.RBM(max_epochs=1).fit(frame)
    with pytest.raises(InputError, match=r"An RBM needs numbers from 0 to 1, but row 0 has 7 in column 'c'"):
        model.score(frame.assign(c=7))


@pytest.mark.parametrize("kind", [bool, np.uint8])
def test_images_fitted_from_0_to_255_may_come_again_as_zeros_and_ones(kind):
    images = (255 * (np.random.default_rng(0).random((30, 4, 3)) < 0.5)).astype(np.uint8)
    model = dpgm.RBM(3, max_epochs=2).fit(images)
    np.testing.assert_array_equal(model.score_samples((images > 127).astype(kind)), model.score_samples(images))
