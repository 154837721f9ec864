import math

import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, MultivariateNormal, Normal

from dpgm.errors import InputError
from dpgm.inference import HMC, Conditioned, ContrastiveDivergence, anneal, gaussian, importance_sample, log_normaliser


def decoder_of(rows, loadings, noise):
    prior = gaussian(torch.zeros(len(loadings)), torch.zeros(len(loadings)))
    model = Conditioned(prior, prior.expand([len(rows)]), lambda z: Normal(z @ loadings, noise).log_prob(rows).sum(-1))
    covariance = loadings.T @ loadings + noise**2 * torch.eye(rows.shape[1])
    return model, MultivariateNormal(0 * rows[0], covariance).log_prob(rows).numpy()


def test_annealing_scores_a_sharp_decoder_from_its_prior():
    loadings = torch.randn(4, 12)
    model, truth = decoder_of(torch.randn(6, 4) @ loadings + 0.1 * torch.randn(6, 12), loadings, 0.1)
    found = anneal(model, 64, 150, n_leapfrog=4)
    assert (np.abs(found.log_likelihood - truth) < 4 * found.standard_error).all()
    assert found.standard_error.max() < 0.4
    assert (importance_sample(model, 5000).log_likelihood - truth).mean() < -3


@pytest.mark.parametrize("n_steps", [1, 4])
def test_the_weight_is_unbiased_however_short_the_path(n_steps):
    model, truth = decoder_of(torch.tensor([[1.0, -0.5]]).expand(8000, 2), torch.tensor([[1.0, 0.5]]), 0.7)
    ratios = np.exp(anneal(model, 1, n_steps, n_leapfrog=2).log_likelihood - truth)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / math.sqrt(len(ratios)) < 0.06


def test_the_normaliser_of_a_plain_density():
    found = log_normaliser(lambda z: -z.pow(4).sum(1), Normal(torch.zeros(3), 2.0), 1024, 30)
    assert abs(found.log_likelihood[0] - 3 * math.log(2 * math.gamma(1.25))) < 4 * found.standard_error[0] < 0.3


def test_discrete_latents_are_refused():
    coins = Bernoulli(torch.full((2, 3), 0.5))
    with pytest.raises(InputError, match="continuous"):
        anneal(Conditioned(coins, coins, lambda z: z.sum(-1)))


@pytest.mark.parametrize("persistent", [False, True])
def test_contrastive_divergence_fits_an_energy_by_hmc(persistent):
    data = 2 + 0.5 * torch.randn(500, 1)
    mean, log_scale = (torch.zeros(1, requires_grad=True) for _ in range(2))

    def energy(x):
        return ((x - mean) / log_scale.exp()).square().sum(1) / 2

    hmc = HMC(0.3, 4)
    rule = ContrastiveDivergence(energy, lambda x: hmc.step(lambda x: -energy(x), x).chains.position, 1, persistent)
    for _ in range(200):
        gradients = torch.autograd.grad(rule(data), [mean, log_scale])
        mean.data -= 0.1 * gradients[0]
        log_scale.data -= 0.1 * gradients[1]
    assert (mean.item(), log_scale.exp().item()) == pytest.approx((data.mean().item(), data.std().item()), abs=0.04)


def test_only_persistent_chains_go_on():
    for persistent, expected in ((False, 12), (True, 4)):
        rule = ContrastiveDivergence(torch.sum, lambda x: x + 1, 2, persistent)
        rule.advance(torch.zeros(1))
        assert rule.advance(torch.full((1,), 10.0)) == expected
