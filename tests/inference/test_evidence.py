import math

import numpy as np
import pytest
import torch
from scipy import stats
from torch.distributions import MultivariateNormal, Normal

from dpgm.inference import Conditioned, importance_sample, measure_collapse
from dpgm.inference.evidence import pareto_shape


def test_the_estimate_and_its_standard_error_are_calibrated(linear):
    found = importance_sample(linear.condition(*linear.copies(1000)), 300)
    scores = (found.log_likelihood - linear.log_evidence(linear.start["loadings"]).item()) / found.standard_error
    assert abs(scores.mean()) < 4 / math.sqrt(1000)
    assert scores.std() == pytest.approx(1, abs=0.1)
    assert (found.elbo < found.log_likelihood).all()


def test_the_effective_sample_size_of_a_shifted_proposal():
    model = Conditioned.from_log_joint(lambda z: Normal(0, 1).log_prob(z).sum(-1), Normal(torch.full((20, 1), 0.5), 1))
    assert importance_sample(model, 5000).effective_sample_size.mean() == pytest.approx(5000 / math.exp(0.25), rel=0.01)


def test_an_exact_proposal_gives_the_evidence_and_no_alarm(linear):
    loadings = linear.start["loadings"]
    model = linear.condition(*linear.copies(2))
    found = importance_sample(Conditioned(model.prior, linear.posterior(loadings).expand([2]), model.log_likelihood))
    np.testing.assert_allclose(found.log_likelihood, linear.log_evidence(loadings).item())
    assert found.standard_error.max() < 1e-6
    assert found.pareto_k.max() < 0


@pytest.mark.parametrize("shape", [0.1, 0.5, 1.0])
def test_pareto_k_recovers_a_planted_tail(shape):
    weights = stats.genpareto(shape).rvs((20_000, 30), random_state=0)
    assert pareto_shape(torch.from_numpy(np.log(weights))).mean() == pytest.approx(shape, abs=0.05)


def test_memory_is_bounded_and_every_particle_is_drawn():
    sizes = []

    def log_likelihood(latents):
        sizes.append(latents.shape[0] * latents.shape[1])
        return latents[..., 0]

    importance_sample(Conditioned(Normal(0.0, 1.0), Normal(torch.zeros(7, 1), 1), log_likelihood, 500), 10_001)
    assert max(sizes) <= 500
    assert sum(sizes) == 70_007


def test_a_rough_likelihood_does_not_bias_the_estimate(linear):
    model = linear.condition(*linear.copies(400))
    model.rough_log_likelihood = lambda latents: model.log_likelihood(latents) + 0.5 + 0.2 * latents[..., 0]
    ratios = np.exp(importance_sample(model, 400).log_likelihood - linear.log_evidence(linear.start["loadings"]).item())
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / 20


def batches(means, scale, size, full=False):
    def proposal(mean):
        return MultivariateNormal(mean, scale**2 * torch.eye(mean.shape[1])) if full else Normal(mean, scale)

    return [Conditioned(Normal(0.0, 1.0), proposal(mean), None) for mean in means.split(size)]


@pytest.mark.parametrize("full", [False, True])
def test_mutual_information_of_separated_identical_and_gaussian_posteriors(full):
    apart = measure_collapse(batches(100 * torch.randn(300, 3), 0.01, 64, full))
    assert apart.mutual_information == pytest.approx(math.log(300))
    assert (apart.n_rows, apart.active_units, apart.remark) == (300, 3, None)

    same = measure_collapse(batches(torch.zeros(300, 3), 1.0, 64, full))
    assert (same.mutual_information, same.kl) == pytest.approx((0, 0), abs=1e-5)
    assert "collapsed" in same.remark

    # Where the proposals average to the prior, the KL is the information: half the log of a ratio of variances.
    mixed = measure_collapse(batches(0.8 * torch.randn(1500, 2), 0.6, 500, full))
    assert (mixed.mutual_information, mixed.kl) == pytest.approx((-2 * math.log(0.6),) * 2, abs=0.1)


def test_a_unit_is_active_by_the_variance_of_its_mean():
    signs = torch.tensor([1.0, -1.0]).repeat(50)[:, None]
    assert measure_collapse(batches(5 + signs * torch.tensor([0.099, 0.101, 2]), 3.0, 30)).active_units == 2
