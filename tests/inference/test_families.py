import numpy as np
import pytest
import torch
from scipy import special, stats

from dpgm.inference import families
from dpgm.inference.proposals import Diagonal, Flow, Full

OUTPUTS = np.array([0.3, -1.2, 0.8, 1.5])
SHAPES, MEANS = np.exp(OUTPUTS.reshape(2, 2).T)
CLASSES = special.softmax(OUTPUTS.reshape(2, 2), axis=1)
CASES = {
    "bernoulli": (families.Bernoulli(4), [1, 0, 0, 1], stats.bernoulli(special.expit(OUTPUTS)).logpmf),
    "gaussian": (families.Gaussian(4), [0.1, -2, 3, 1], stats.norm(OUTPUTS, 0.501).logpdf),
    "poisson": (families.Poisson(4), [0, 2, 7, 3], stats.poisson(np.exp(OUTPUTS)).logpmf),
    "categorical": (families.Categorical(2, 2), [1, 0], lambda x: np.log(CLASSES[[0, 1], x])),
    "one-hot": (families.OneHot(4), [0, 0, 1, 0], stats.multinomial(1, special.softmax(OUTPUTS)).logpmf),
    "gamma": (families.Gamma(2), [0.4, 6], stats.gamma(SHAPES, scale=MEANS / SHAPES).logpdf),
    "dirichlet": (families.Dirichlet(4), [0.1, 0.2, 0.3, 0.4], stats.dirichlet(np.exp(OUTPUTS)).logpdf),
}


@pytest.mark.parametrize("name", CASES)
def test_densities_match_scipy(name):
    family, row, log_density = CASES[name]
    outputs, rows = torch.tensor(OUTPUTS).float()[None, None], torch.tensor([row]).float()
    assert family.holds(np.array([row])).all()
    assert family.log_prob(outputs, rows).item() == pytest.approx(np.sum(log_density(row)), abs=1e-4)
    assert family.distribution(outputs).log_prob(rows).item() == pytest.approx(np.sum(log_density(row)), abs=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_the_log_normalisers_gradient_is_the_mean_statistic(name):
    """The score is t(x) - grad A, up to a change of parameters, so it averages to zero over the family's draws."""
    family, outputs = CASES[name][0], torch.tensor(OUTPUTS).float().repeat(20_000, 1).requires_grad_()
    (scores,) = torch.autograd.grad(family.log_prob(outputs[None], family.sample(outputs.detach())).sum(), outputs)
    assert (scores.mean(0).abs() < 4 * scores.std(0) / 20_000**0.5).all()


@pytest.mark.parametrize("kind", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("scale", [0, 1, 10, 300])
def test_the_bernoullis_products_equal_its_sums_even_where_they_underflow(scale, kind):
    outputs, rows = (scale * torch.randn(100, 5, 203)).to(kind), torch.rand(5, 203).round()
    expected = special.log_expit(outputs.double().numpy() * (2 * rows.numpy() - 1)).sum(-1)
    np.testing.assert_allclose(families.Bernoulli(203).log_prob(outputs, rows), expected, rtol=1e-5)


def test_large_counts_keep_their_precision():
    output = torch.tensor([[[14.0]]])
    found = families.Poisson(1).log_prob(output, torch.tensor([[1_203_000.0]]))
    assert found.item() == pytest.approx(stats.poisson(np.exp(14)).logpmf(1_203_000), abs=1e-3)


@pytest.mark.parametrize("kind", [Diagonal, Full, Flow])
@pytest.mark.parametrize("size", [1, 2])
def test_a_proposal_integrates_to_one_and_its_draws_follow_its_density(kind, size):
    family = kind(size).requires_grad_(False)
    for weights in family.parameters():
        weights += 0.04 * torch.randn_like(weights)
    parameters = 0.4 * torch.randn(1, family.n_parameters)
    proposal = family(parameters)
    grid = torch.cartesian_prod(*[torch.arange(-12, 12, 0.1)] * size).reshape(-1, 1, size)
    masses = proposal.log_prob(grid).exp() * 0.1**size
    assert masses.sum() == pytest.approx(1, abs=2e-3)

    def moments(latents):
        return torch.cat([latents, latents.square(), latents.prod(-1, keepdim=True)], -1)[:, 0]

    for draws in (proposal.sample((20_000,)), family.draw(parameters, torch.randn(20_000, 1, size))):
        found = moments(draws)
        assert ((found.mean(0) - (masses * moments(grid)).sum(0)).abs() < 4 * found.std(0) / 20_000**0.5).all()
