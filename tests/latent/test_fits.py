import itertools

import numpy as np
import pytest
import torch
from scipy import linalg, special, stats
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.preprocessing import scale

import dpgm
from dpgm.errors import DivergenceError
from dpgm.neural.autoencoders.mlp import MLP
from dpgm.neural.autoencoders.parts import Shape
from dpgm.neural.layers import Linear

SETTINGS = [
    *({"rule": rule, "n_particles": 12} for rule in ("elbo", "score", "iwae", "renyi", "rws", "rem", "rem2")),
    {"rule": "vr-max", "n_particles": 3},
    {"proposal": "full", "skip": True, "n_layers": 4},
    {"proposal": "flow", "learning_rate": 0.004, "max_epochs": 9},
    {"proposal": "mean-field", "batch_size": 100, "max_epochs": 8},
    {"refine_steps": 2, "skip": True},
    {"refine_steps": 1, "rule": "rws", "n_particles": 8},
    {"kl_warmup": 2, "schedule": "burda"},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_every_rule_and_proposal_comes_close_to_the_true_density(factors, quick, settings):
    vae = dpgm.VAE(2, **quick | settings).fit(factors.train)
    assert vae.score_samples(factors.test, 200).mean() == pytest.approx(factors.log_density, abs=0.25)
    assert (vae.collapse_.active_units, vae.collapse_.remark) == (2, None)
    np.testing.assert_allclose(vae.transform(factors.test)[5:8], vae.transform(factors.test[5:8]), atol=1e-3)


def test_scores_and_samples_follow_a_change_of_units(factors, quick):
    units, origin = np.array([1e-9, 1, 1e6, 3, 1e30, 0.5]), np.array([0, 1e10, 0, -5, 0, 0])
    plain = dpgm.VAE(2, **quick).fit(factors.train)
    scaled = dpgm.VAE(2, **quick).fit(factors.train * units + origin)
    expected = plain.score_samples(factors.test, 50) - np.log(units).sum()
    # Rows that differ by rounding get other draws.
    differences = scaled.score_samples(factors.test * units + origin, 50) - expected
    assert abs(differences.mean()) < 0.02 and differences.std() < 0.1
    np.testing.assert_allclose(np.cov(((scaled.sample(5000) - origin) / units).T), np.cov(factors.train.T), atol=0.3)


def test_gaussian_efpca_finds_the_subspace_and_scores_as_its_closed_form(factors):
    model = dpgm.EFPCA(2, max_epochs=5, n_jobs=1).fit(factors.train)
    best = FactorAnalysis(2, svd_method="lapack").fit(factors.train)
    assert linalg.subspace_angles(model.components_.T, best.components_.T).max() < 0.03
    assert model.score(factors.test) == pytest.approx(best.score(factors.test), abs=0.03)
    covariance = model.components_.T @ model.components_ + np.diag(model.noise_variance_)
    found = model.evidence(factors.test)
    errors = found.log_likelihood - stats.multivariate_normal(model.intercept_, covariance).logpdf(factors.test)
    assert np.mean(np.abs(errors) < 4 * found.standard_error + 1e-3) > 0.95


def test_the_posterior_of_the_loadings_is_as_wide_as_mean_field_theory_says(factors):
    options = {"bayesian": True, "validation_fraction": 0, "max_epochs": 50, "n_jobs": 1}
    model = dpgm.EFPCA(2, batch_size=10, **options).fit(factors.train[:200])
    # A loading's precision is the sum of its latent's squares, which is about the number of rows, over the noise.
    ratios = model.components_std_ / np.sqrt(model.noise_variance_ / 200)
    assert ratios.mean() == pytest.approx(1, abs=0.15)
    assert ratios.std() < 0.15


def draw(likelihood, outputs, random):
    if likelihood == "bernoulli":
        return random.random(outputs.shape) < special.expit(3 * outputs)
    if likelihood == "categorical":
        return np.argmax(2 * outputs[..., None] * np.arange(3) + random.gumbel(size=(*outputs.shape, 3)), axis=2)
    if likelihood == "poisson":
        return random.poisson(np.exp(outputs))
    amounts = random.gamma(5 * np.exp(outputs))
    return amounts / amounts.sum(axis=1, keepdims=True) if likelihood == "dirichlet" else 1000 * amounts


@pytest.mark.parametrize("likelihood", ["bernoulli", "poisson", "categorical", "gamma", "dirichlet"])
def test_each_family_recovers_a_planted_latent_and_samples_like_its_data(likelihood):
    random = np.random.default_rng(0)
    latent = random.normal(size=(1200, 1))
    rows = draw(likelihood, latent * np.linspace(-0.8, 0.8, 24), random)
    model = dpgm.EFPCA(1, likelihood=likelihood, max_epochs=12, batch_size=40, n_jobs=1).fit(rows)
    assert abs(np.corrcoef(model.transform(rows).T, latent.T)[0, 1]) > 0.85
    samples = model.sample(2000)
    np.testing.assert_allclose(samples.mean(axis=0), rows.mean(axis=0), rtol=0.2)
    assert model.score_samples(samples[:200], 20).mean() == pytest.approx(model.score_samples(rows, 20).mean(), abs=1.5)


@pytest.mark.parametrize("rule", ["score", "rws"])
def test_binary_latents_learn_two_clusters_and_their_likelihood_sums_to_one(quick, rule):
    random = np.random.default_rng(0)
    rows = (random.random((2000, 1)) < 0.5) ^ (random.random((2000, 5)) < 0.1)
    vae = dpgm.VAE(2, proposal="binary", rule=rule, n_particles=8, **quick).fit(rows)
    states = np.array(list(itertools.product([0, 1], repeat=5)))
    truth = (0.9 ** states.sum(1) * 0.1 ** (5 - states.sum(1)) + 0.1 ** states.sum(1) * 0.9 ** (5 - states.sum(1))) / 2
    found = np.exp(vae.score_samples(states, 5000))
    assert found.sum() == pytest.approx(1, abs=0.03)
    assert np.abs(found - truth).sum() < 0.12


def test_a_wide_decoders_shortcuts_agree_with_quadrature():
    random = np.random.default_rng(0)
    rows = draw("bernoulli", random.normal(size=(400, 1)) * np.linspace(-0.2, 0.2, 130), random)
    vae = dpgm.VAE(1, rule="iwae", skip=True, max_epochs=3, batch_size=40, n_jobs=1).fit(rows)
    grid = torch.linspace(-8, 8, 1601)[:, None]
    logits = vae.decoder_.network(grid).detach().double().numpy()
    joint = rows[:40] @ special.log_expit(logits).T + ~rows[:40] @ special.log_expit(-logits).T
    exact = special.logsumexp(joint + stats.norm.logpdf(grid[:, 0]), axis=1) + np.log(0.01)
    found = vae.evidence(rows[:40], 2000)
    assert (np.abs(found.log_likelihood - exact) < 4 * found.standard_error + 0.005).all()


def test_the_fast_layer_equals_torchs():
    layer, inputs = Linear(200, 100), torch.randn(5, 40, 200, requires_grad=True)
    expected = inputs @ layer.weight.T + layer.bias
    layer.needs_one_derivative = True
    found, slopes = layer(inputs), torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(each, [inputs, *layer.parameters()], slopes) for each in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("n_layers", [1, 2, 5])
def test_skips_reach_every_later_layer_and_without_weight_give_the_plain_decoder(n_layers):
    skip, plain = (MLP(3, 7, n_layers, Shape(3, hidden_size=5), skip=flag) for flag in (True, False))
    plain.layers.load_state_dict(skip.layers.state_dict())
    latents = torch.randn(4, 3)
    assert len(skip.skips) == n_layers
    for layer in skip.skips[:-1]:
        torch.nn.init.zeros_(layer.weight)
    torch.testing.assert_close(skip(latents), plain(latents) + skip.skips[-1](latents))


def test_collapse_is_remarked_on_where_features_are_independent(quick):
    vae = dpgm.VAE(3, **quick).fit(np.random.default_rng(0).random((2000, 8)) < 0.3)
    assert vae.collapse_.kl < 0.05
    assert "collapsed" in vae.collapse_.remark


def test_a_linear_autoencoder_does_as_well_as_pca(factors, quick):
    rows = scale(factors.train)
    model = dpgm.AutoEncoder(2, n_layers=0, encoder_layers=0, **quick | {"max_epochs": 10}).fit(rows)
    pca = PCA(2).fit(rows)
    best = np.square(pca.inverse_transform(pca.transform(rows)) - rows).mean()
    assert np.square(model.reconstruct(rows) - rows).mean() == pytest.approx(best, rel=0.02)


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_denoising_autoencoder_mends_rows_that_a_plain_one_copies(quick, is_binary):
    random = np.random.default_rng(0)
    clean = np.repeat(random.random((2000, 2)) < 0.5, 6, axis=1)
    noisy = clean ^ (random.random(clean.shape) < 0.1) if is_binary else clean + 0.25 * random.normal(size=clean.shape)
    likelihood = "bernoulli" if is_binary else "gaussian"
    plain, denoising = (
        dpgm.AutoEncoder(8, noise=noise, likelihood=likelihood, n_layers=1, encoder_layers=1, **quick).fit(clean)
        for noise in (0, 0.3 if is_binary else 0.5)
    )
    errors = [np.square(model.reconstruct(noisy) - clean).mean() for model in (plain, denoising)]
    assert errors[1] < 0.9 * errors[0]


def test_a_fit_that_diverges_names_the_term_and_leaves_a_usable_model(factors, quick, tmp_path):
    vae = dpgm.VAE(2, **quick | {"learning_rate": 1e4})
    with pytest.raises(DivergenceError, match=r"The (KL|log-likelihood|gradient).* finite in epoch 1.*at the start"):
        vae.fit(factors.train)
    vae.save(tmp_path / "model.dpgm")
    assert np.isfinite(dpgm.load(tmp_path / "model.dpgm").score_samples(factors.test, 10)).all()
