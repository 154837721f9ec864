import numpy as np
import pytest
from scipy import stats

import dpgm
from dpgm.errors import InputError

TEXTS = [" ".join(["a", "b", "c", "d"][: 1 + number % 4] * (1 + number % 3)) for number in range(24)]


@pytest.mark.parametrize("anneal", [0, 3])
@pytest.mark.parametrize("case", ["table", "grey", "texts", "flow", "wild"])
def test_a_score_depends_on_its_own_row_alone(case, anneal, factors):
    rows = {"grey": np.random.default_rng(0).random((24, 6)), "texts": np.array(TEXTS)}.get(case, factors.test[:24])
    options = {"grey": {"likelihood": "bernoulli"}, "flow": {"proposal": "flow"}, "wild": {"proposal": "wild"}}
    model = dpgm.VAE(2, hidden_size=8, max_epochs=1, **options.get(case, {})).fit(rows)
    together = model.score_samples(rows[:9], 5, anneal=anneal)
    np.testing.assert_allclose(model.score_samples(rows[[7, 2]], 5, anneal=anneal), together[[7, 2]], atol=1e-3)
    assert np.abs(model.set_params(random_state=1).score_samples(rows[:9], 5, anneal=anneal) - together).max() > 0.01


def test_annealing_gives_a_linear_model_s_likelihood(factors):
    model, rows = dpgm.EFPCA(2, max_epochs=1).fit(factors.train[:500]), factors.test[:20]
    covariance = model.components_.T @ model.components_ + np.diag(model.noise_variance_)
    truth = stats.multivariate_normal(model.intercept_, covariance).logpdf(rows)
    # A poor proposal leaves the work to the annealing.
    model.encoder_.network.output_layer.weight.data.zero_()
    errors = model.score_samples(rows, 32, anneal=40) - truth
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(len(rows)) < 0.4
    assert (model.score_samples(rows, 32) - truth).mean() < -1


def test_a_wild_proposal_fits_the_model(factors, quick, tmp_path):
    model = dpgm.VAE(2, proposal="wild", n_particles=8, **quick).fit(factors.train)
    scores = model.evaluate(factors.test, 100)
    assert scores["log_likelihood"] == pytest.approx(factors.log_density, abs=0.15)
    assert scores["log_likelihood"] - scores["elbo"] < 0.1
    model.save(tmp_path / "wild.dpgm")
    draws = dpgm.load(tmp_path / "wild.dpgm").sample_latents(factors.test[:4], 2000)
    np.testing.assert_allclose(draws.mean(1), model.transform(factors.test[:4]), atol=0.03)


@pytest.mark.parametrize("options", [{"rule": "iwae"}, {"refine_steps": 2}], ids=str)
def test_a_wild_proposal_refuses_what_needs_a_density(factors, options):
    with pytest.raises(InputError, match="density"):
        dpgm.VAE(2, proposal="wild", **options).fit(factors.test)
