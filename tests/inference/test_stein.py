import math

import pytest
import torch
from torch import nn
from torch.distributions import Normal

from dpgm.errors import InputError
from dpgm.inference import Conditioned, amortised_svgd, fit_posterior, stein_direction, stein_loss, svgd
from dpgm.inference.adam import Adam


def standard(z):
    return -0.5 * z.square().sum(-1)


def test_the_direction_is_the_formula_s():
    points = torch.randn(6, 3, dtype=torch.float64)
    offsets = points[:, None] - points
    width = torch.pdist(points).square().median() / math.log(7)
    kernel = (-offsets.square().sum(-1, keepdim=True) / width).exp()
    torch.testing.assert_close(stein_direction(standard, points), (kernel * (2 / width * offsets - points)).mean(1))


@pytest.mark.parametrize("n", [1, 4])
def test_particles_in_one_place_ascend_the_gradient(n):
    points = torch.randn(1, 3).expand(n, 3)
    torch.testing.assert_close(stein_direction(standard, points), -points)


def test_particles_recover_known_moments():
    root, mean = torch.tensor([[1.0, 0], [1.5, 0.8]]), torch.tensor([3.0, -2.0])
    found = svgd(lambda z: standard((z - mean) @ root.inverse().T), torch.randn(150, 2), 300)
    torch.testing.assert_close(found.mean(0), mean, atol=0.03, rtol=0)
    torch.testing.assert_close(found.T.cov(), root @ root.T, atol=0, rtol=0.1)
    assert svgd(standard, torch.randn(50, 1) + 5, 300).var(correction=0) == pytest.approx(0.94, abs=0.01)


@pytest.mark.parametrize("scale", [1, 1000])
def test_particles_reach_a_distant_target(scale):
    found = (svgd(lambda z: standard((z - 2e3) / scale), torch.randn(50, 2)) - 2e3) / scale
    assert found.mean(0).abs().max() < 0.05
    assert (found.std(0) - 0.94).abs().max() < 0.05


def test_a_sampler_keeps_its_variance_where_particles_lose_it():
    assert svgd(standard, torch.randn(20, 50), 200).var(0).mean() < 0.1
    log_scale = torch.full((50,), -1.0, requires_grad=True)
    optimizer = Adam([log_scale], 0.03)
    for _ in range(200):
        stein_loss(standard, log_scale.exp() * torch.randn(20, 8, 50)).backward()
        optimizer.step()
        optimizer.zero_grad()
    assert (2 * log_scale).exp().mean().item() == pytest.approx(1, abs=0.2)


def test_a_network_learns_to_draw_from_two_modes():
    def log_density(z):
        return torch.logaddexp(standard((z - 1.5) / 0.5), standard((z + 1.5) / 0.5))

    def sampler(noise):
        # Symmetry keeps it from falling into one mode.
        return 2 * noise + network(noise) - network(-noise)

    network = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1))
    optimizer = Adam(network.parameters(), 0.03)
    for step in range(400):
        optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / 400)
        stein_loss(log_density, sampler(torch.randn(100, 1))).backward()
        optimizer.step()
        optimizer.zero_grad()
    draws = sampler(torch.randn(5000, 1)).detach()
    assert draws.square().mean() == pytest.approx(2.5, rel=0.15)
    # A Gaussian of that variance would put a quarter there.
    assert (draws.abs() < 0.5).float().mean() < 0.15


def test_the_kernel_acts_within_a_row():
    draws = torch.randn(7, 3, 2, requires_grad=True)
    together = torch.autograd.grad(3 * stein_loss(standard, draws), draws)[0]
    alone = torch.autograd.grad(stein_loss(standard, draws[:, 1]), draws)[0]
    torch.testing.assert_close(together[:, 1], alone[:, 1])


@pytest.mark.parametrize(("scale", "is_exact"), [(0.5**0.5, True), (0.6, False)])
def test_the_rule_rests_at_the_posterior_and_gives_the_model_its_gradient(scale, is_exact):
    # With z ~ N(0, 1) and x = 1 ~ N(z + offset, 1), the posterior is N(1/2, 1/2) and d log p(x) / d offset is 1/2.
    mean, spread, offset = (torch.full((20_000, 2), value, requires_grad=True) for value in (0.5, scale, 0.0))
    model = Conditioned(Normal(0.0, 1.0), Normal(mean, spread), lambda z: standard(z + offset - 1))
    gradients = torch.autograd.grad(-20_000 * amortised_svgd(model, 4).total, [mean, spread, offset])
    errors = [(found.mean() - true) / found.std() * 200 for found, true in zip(gradients, (0, 0, 0.5), strict=True)]
    assert max(abs(errors[0]), abs(errors[2])) < 4
    assert abs(errors[1]) < 4 if is_exact else errors[1] > 10


def test_a_wild_posterior_of_global_latents():
    found = fit_posterior(lambda z: standard((z - 2) / 0.3), {"z": 1}, proposal="wild", n_particles=64, n_steps=300)
    draws = found.sample(4000)["z"]
    assert (draws.mean(), draws.std()) == pytest.approx((2, 0.3), abs=0.04)
    assert found.evidence(2000).log_likelihood[0] == pytest.approx(math.log(0.3 * math.sqrt(2 * math.pi)), abs=0.02)


def test_mistakes_are_named():
    with pytest.raises(InputError, match="at least 2 particles"):
        stein_loss(standard, torch.randn(1, 2))
    with pytest.raises(InputError, match="one value for each draw"):
        stein_loss(lambda z: z.sum(), torch.randn(4, 2))
    with pytest.raises(InputError, match="stopped being finite"):
        svgd(lambda z: z.sqrt().sum(1), torch.randn(9, 2), 2)
