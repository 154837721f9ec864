import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from torch import nn
from torch.distributions import Categorical, Independent, Laplace, MixtureSameFamily, Normal

import dpgm
from dpgm import InputError, inference

ONCE = {"max_epochs": 1, "n_jobs": 1}
RANDOM = np.random.default_rng(0)
TABLE = RANDOM.normal(size=(60, 4))
IMAGES = (255 * (RANDOM.random((60, 5, 4)) < 0.3)).astype(np.uint8)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (dpgm.VAE(proposal="flow", refine_steps=1, rule="renyi", alpha=-np.inf, n_particles=3, **ONCE), TABLE),
        (dpgm.VAE(skip=True, rule=inference.rws, n_particles=3, **ONCE), IMAGES),
        (dpgm.VAE(likelihood="categorical", **ONCE), np.eye(3)[RANDOM.integers(3, size=40)]),
        (dpgm.EFPCA(bayesian=True, likelihood="gamma", **ONCE), np.exp(TABLE)),
        (dpgm.AutoEncoder(**ONCE), RANDOM.integers(256, size=(20, 4, 4, 3), dtype=np.uint8)),
    ],
    ids=["flow", "images", "one-hot", "efpca", "autoencoder"],
)
def test_a_saved_pickled_or_refitted_model_gives_the_same_results(model, data, tmp_path):
    state = torch.random.get_rng_state()
    model.fit(data).save(tmp_path / "model.dpgm")
    for other in (dpgm.load(tmp_path / "model.dpgm"), pickle.loads(pickle.dumps(model)), clone(model).fit(data)):
        other.set_params(n_jobs=1)
        np.testing.assert_array_equal(other.reconstruct(data), model.reconstruct(data))
        assert (other.score(data[:2]), other.curves_) == (model.score(data[:2]), model.curves_)
    assert model.reconstruct(data).shape == data.shape
    assert torch.equal(torch.random.get_rng_state(), state)


@pytest.mark.parametrize("model", [dpgm.VAE(**ONCE), dpgm.EFPCA(**ONCE), dpgm.VAE(proposal="flow", **ONCE)])
def test_a_wild_value_gets_a_very_low_score_and_no_nan(model):
    rows = np.vstack([np.eye(4), -np.eye(4)]) * 999_999
    assert (model.fit(TABLE).score_samples(rows, 20) < -1e6).all()


def test_the_column_at_fault_is_named():
    frame = pd.DataFrame(TABLE, columns=list("abcd"))
    model = dpgm.VAE(**ONCE).fit(frame)
    with pytest.raises(InputError, match="column 'c'"):
        model.transform(frame.drop(columns="c"))
    with pytest.raises(InputError, match="in column 'a'"):
        dpgm.EFPCA(likelihood="poisson").fit(frame)
    with pytest.raises(InputError, match=r"Row 7 .* column 'b'"):
        model.fit(frame.assign(b=frame["b"].where(frame.index != 7)))
    for value in ("x", pd.Timestamp("2020-01-01"), pd.Categorical(["u", "v"] * 30)):
        with pytest.raises(InputError, match="column 'e' does not hold numbers"):
            clone(model).fit(frame.assign(e=value))
    with pytest.raises(InputError, match="missing"):
        model.transform(np.ma.masked_greater(TABLE, 2))
    assert model.transform(torch.tensor(TABLE).bfloat16()).shape == TABLE.shape


def test_flags_beside_ages_and_incomes_are_not_counts():
    random = np.random.default_rng(0)
    people = np.c_[TABLE > 0, random.integers(20, 90, 60), random.integers(10_000, 200_000, 60)]
    assert dpgm.EFPCA(**ONCE).fit(people).likelihood_ == "gaussian"
    assert dpgm.EFPCA(**ONCE).fit(random.poisson([0.05, 1, 2, 30], (60, 4))).likelihood_ == "poisson"


class Encoder(nn.Module):
    def __init__(self, as_distribution=False):
        super().__init__()
        self.layer, self.as_distribution = nn.Linear(6, 4), as_distribution

    def forward(self, rows):
        mean, log_variance = (self.layer(rows) / 3).chunk(2, -1)
        return Normal(mean, (log_variance / 2).exp()) if self.as_distribution else (mean, log_variance)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 6)

    def forward(self, latents):
        return Normal(self.layer(latents), 0.5)


class Mixture(nn.Module):
    def __init__(self):
        super().__init__()
        self.means = nn.Parameter(torch.tensor([[0.2, 0.0], [-0.2, 0.0]]))

    def forward(self):
        return MixtureSameFamily(Categorical(torch.ones(2)), Independent(Normal(self.means, 1), 1))


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"encoder": Encoder(), "decoder": nn.Sequential(nn.Linear(2, 6))},
        lambda: {"encoder": Encoder(as_distribution=True), "decoder": Decoder(), "prior": Mixture()},
        lambda: {"prior": Laplace(0.0, 1.0)},
    ],
)
def test_own_modules_are_fitted_as_copies_and_load_without_pickle(factors, quick, make, tmp_path):
    torch.manual_seed(0)
    modules = make()
    before = pickle.dumps([list(module.parameters()) for module in modules.values() if isinstance(module, nn.Module)])
    vae = dpgm.VAE(2, rule="rem", n_particles=10, **modules, **quick | {"learning_rate": 0.05}).fit(factors.train)
    after = [list(module.parameters()) for module in modules.values() if isinstance(module, nn.Module)]
    torch.testing.assert_close(after, pickle.loads(before))
    assert vae.score_samples(factors.test, 200).mean() == pytest.approx(factors.log_density, abs=0.3)

    vae.save(path := tmp_path / "model.dpgm")
    np.testing.assert_allclose(dpgm.load(path, modules=make()).sample(5), vae.sample(5), atol=1e-5)
    with pytest.raises(InputError, match=r"dpgm.load\(path, modules="):
        dpgm.load(path)
    with pytest.raises(InputError, match="do not match"):
        dpgm.load(path, modules=dict.fromkeys(modules, nn.Linear(1, 1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decoder": nn.Linear(4, 9)}, "decoder's output has shape"),
        ({"encoder": nn.Linear(4, 3)}, "encoder's output has shape"),
        ({"decoder": nn.Linear(4, 4), "skip": True}, "cannot rewire"),
        ({"decoder": len}, "torch.nn.Module"),
        ({"rule": "rem", "kl_warmup": 2}, "no KL term"),
        ({"rule": "rws", "n_particles": 1}, "at least 2 particles"),
        ({"rule": "em"}, "must be one of elbo"),
        ({"proposal": "binary"}, '"score" or "rws"'),
        ({"network": "pixelcnn"}, "is for images"),
        ({"device": "abacus"}, "no device"),
        ({"n_components": 0}, "--latents"),
    ],
)
def test_options_that_cannot_work_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        dpgm.VAE(**options, **ONCE).fit(TABLE)


@pytest.mark.parametrize(
    ("likelihood", "usual", "odd", "suited"),
    [
        ("bernoulli", 1, 3, "poisson"),
        ("poisson", 2, 2.5, "gamma"),
        ("gamma", 1, 0, "bernoulli"),
        ("gamma", 1, -1, "gaussian"),
        ("dirichlet", 0.25, 2, "gamma"),
        ("categorical", 2, -1, "gaussian"),
    ],
)
def test_data_outside_the_support_name_their_row_and_a_likelihood(likelihood, usual, odd, suited):
    rows = np.full((30, 4), usual, float)
    fitted = dpgm.VAE(likelihood=likelihood, **ONCE).fit(rows)
    rows[17, 2] = odd
    for use in (clone(fitted).fit, fitted.score_samples):
        with pytest.raises(InputError, match=f'row 17 .*\n.*likelihood="{suited}"'):
            use(rows)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (IMAGES, "bernoulli"),
        (IMAGES.reshape(60, -1) / 255, "bernoulli"),
        (RANDOM.poisson(1.5, (60, 4)), "poisson"),
        (RANDOM.integers(1900, 2000, (60, 4)), "gaussian"),
        (RANDOM.random((60, 4)), "gaussian"),
        (RANDOM.random((60, 4)) / 1000, "gaussian"),
        (RANDOM.integers(256, size=(60, 4, 4), dtype=np.uint8), "gaussian"),
    ],
)
def test_the_likelihood_suits_the_data(data, expected):
    assert dpgm.EFPCA(**ONCE).fit(data).likelihood_ == expected


def test_grey_values_are_drawn_afresh_in_every_batch():
    vae = dpgm.VAE(1, likelihood="bernoulli", hidden_size=8, max_epochs=20, n_jobs=1).fit(np.full((200, 10), 0.3))
    assert vae.history_[-1] == pytest.approx(10 * (0.3 * np.log(0.3) + 0.7 * np.log(0.7)), abs=0.35)


@pytest.mark.parametrize("data", [TABLE[:2], TABLE[:, :1], np.ones((30, 3)) * 7.5, np.zeros((30, 3))])
def test_tiny_and_constant_data_are_fitted(data):
    vae = dpgm.VAE(**ONCE).fit(data)
    assert np.isfinite(list(vae.evaluate(data, 100).values())).all()
    assert vae.sample(3).shape == (3, data.shape[1])


def test_a_model_is_saved_as_it_was_fitted(tmp_path):
    vae = dpgm.VAE(**ONCE).fit(TABLE)
    vae.set_params(n_layers=5, activation="relu").save(tmp_path / "model.dpgm")
    np.testing.assert_allclose(dpgm.load(tmp_path / "model.dpgm").transform(TABLE), vae.transform(TABLE), atol=1e-6)


def test_without_torch_a_model_says_what_to_install():
    code = "import sys, dpgm; vae = dpgm.VAE(); sys.modules['torch'] = None; vae.fit([[1.0], [2.0]])"
    assert "pip install" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
