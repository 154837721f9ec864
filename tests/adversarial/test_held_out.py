import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm, truncnorm
from torch import nn

import dpgm
from dpgm.errors import InputError
from dpgm.neural.adversarial import starts
from dpgm.neural.adversarial.density import log_mass_inside

WEIGHT = np.array([[20.0, 0], [0, 10], [20, 0]])


@pytest.fixture(scope="module")
def linear():
    """A linear PresGAN, rows from it, and their exact log-likelihoods."""
    random, generator = np.random.default_rng(0), nn.Linear(2, 3)
    generator.weight.data, generator.bias.data = torch.tensor(WEIGHT).float(), torch.full((3,), 100.0)
    x = 100 + random.normal(size=(256, 2)) @ WEIGHT.T
    model = dpgm.PresGAN(2, generator=generator, max_noise=0.5, max_epochs=2, joint_encoder=True).fit(x)
    weight, bias = (values.detach().numpy() for values in model.generator_.parameters())
    rows = model.sample(6)
    return model, rows, multivariate_normal(bias, weight @ weight.T + np.diag(model.noise_**2)).logpdf(rows)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"proposal": "map"},
        {"proposal": "encoder"},
        {"proposal": "encoder", "start": "inverse"},
        {"proposal": "encoder", "start": "joint"},
        {"proposal": "hmc"},
        {"proposal": "hmc", "start": "inverse"},
        {"proposal": "laplace", "start": "joint"},
        {"anneal": 5, "n_particles": 200},
    ],
    ids=str,
)
def test_every_proposal_finds_a_linear_models_likelihood(linear, how, monkeypatch):
    monkeypatch.setattr(starts, "_STEPS", 100)
    model, rows, exact = linear
    found = model.evidence(rows, **{"n_particles": 4000} | how)
    assert (abs(found.log_likelihood - exact) < 5 * found.standard_error).all() and found.standard_error.max() < 0.15


def test_a_rows_score_ignores_its_neighbours(linear):
    model, rows, exact = linear
    np.testing.assert_allclose(model.score_samples(rows[:1:-1]), model.score_samples(rows)[:1:-1], atol=1e-3)
    assert model.evaluate(rows)["log_likelihood"] == pytest.approx(exact.mean(), abs=0.05)


def test_the_default_finds_all_peaks_of_a_folded_generator():
    class Folded(nn.Linear):
        def forward(self, latents):
            return super().forward((3 * latents).sin())

    x = np.random.default_rng(0).normal(size=(128, 1))
    generator = Folded(1, 1)
    generator.weight.data.fill_(1), generator.bias.data.zero_()
    model = dpgm.PresGAN(generator=generator, max_noise=0.03, max_epochs=1).fit(x)
    grid, rows = np.linspace(-6, 6, 20_001), model.sample(8)
    joint = norm.logpdf(rows, model.inverse_transform(grid[:, None]).T, model.noise_) + norm.logpdf(grid)
    np.testing.assert_allclose(model.score_samples(rows, 4000), logsumexp(joint, 1) + np.log(12 / 20_000), atol=0.15)


@pytest.mark.parametrize("mean", [0.0, -0.97, 1.0, 1.4, -30.0])
def test_the_truncated_gaussian_is_scipys(mean):
    mass = log_mass_inside(torch.tensor([mean]).double(), torch.tensor([0.2]).double()).item()
    expected = truncnorm.logpdf(0.5, (-1 - mean) / 0.2, (1 - mean) / 0.2, mean, 0.2)
    assert norm.logpdf(0.5, mean, 0.2) - mass == pytest.approx(expected)


def test_the_density_of_a_pixel_integrates_to_one_over_its_range():
    x = np.random.default_rng(0).choice([0, 40, 255], (128, 1, 1)).astype(np.uint8)
    model = dpgm.PresGAN(max_epochs=1, n_layers=0).fit(x)
    grid = ((np.arange(17) + 0.5) * 15).reshape(-1, 1, 1)
    assert np.exp(model.score_samples(grid)).sum() * 15 == pytest.approx(1, abs=0.04)
    assert np.exp(model.score_samples(grid, truncate=False)).sum() * 15 < 0.9
    with pytest.raises(InputError, match="0 to 255"):
        model.score_samples(grid + 100)


@pytest.mark.parametrize("how", [{"proposal": "best"}, {"proposal": "map", "start": "nearest"}, {"n_particles": 0}])
def test_a_wrong_method_is_refused(linear, how):
    with pytest.raises(InputError, match="must be"):
        linear[0].evidence(linear[1], **how)
