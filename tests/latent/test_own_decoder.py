"""A researcher's decoder, on data whose answer is known."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Normal

import dpgm
from dpgm.errors import InputError

QUICK = {"hidden_size": 32, "encoder_layers": 0, "rule": "rem", "n_particles": 5, "n_jobs": 1}


class WithScale(nn.Linear):
    def forward(self, latents):
        return Normal(super().forward(latents), 0.5)


def test_the_default_rate_reaches_data_in_their_own_units(factors):
    torch.manual_seed(0)
    model = dpgm.VAE(2, decoder=nn.Linear(2, 6), max_epochs=20, **QUICK).fit(factors.train + 3)
    assert model.score_samples(factors.test + 3, 100).mean() > factors.log_density - 0.3
    assert np.allclose(model.noise_variance_, 0.25, atol=0.1)


def test_a_given_rate_holds_for_every_weight(factors):
    decoder = WithScale(2, 6)
    options = QUICK | {"learning_rate": 1e-3, "schedule": "constant", "batch_size": 100, "max_epochs": 1}
    model = dpgm.VAE(2, decoder=decoder, **options).fit(factors.train[:1000] + 3)
    assert 0 < (model.decoder_.bias - decoder.bias).abs().max() < 0.015  # nine steps
    assert model.noise_variance_ is None


def test_a_decoder_of_another_size_names_the_option(factors):
    with pytest.raises(InputError, match=r"(?s)cannot take 6 latents.*n_components"):
        dpgm.VAE(decoder=nn.Linear(2, 6), max_epochs=1, **QUICK).fit(factors.train)


@pytest.mark.parametrize("kind", [dpgm.VAE, dpgm.AutoEncoder])
@pytest.mark.parametrize(
    ("likelihood", "ending", "name"),
    [("bernoulli", [nn.Sigmoid(), nn.Unflatten(1, (2, 3))], "sigmoid"), ("poisson", [nn.Softplus()], "softplus")],
)
def test_chances_and_rates_are_not_taken_for_their_logarithms(factors, kind, likelihood, ending, name):
    options = {"decoder": nn.Sequential(nn.Linear(2, 6), *ending), "hidden_size": 4, "max_epochs": 1, "n_jobs": 1}
    with pytest.raises(InputError, match=f"decoder ends in {name}"):
        kind(2, likelihood=likelihood, **options).fit(factors.train[:50] > 0)
    assert kind(2, likelihood="gaussian", **options).fit(factors.train[:50]).reconstruct(factors.test).min() >= 0
