import math

import pytest
import torch
from torch.distributions import Beta, Gamma, constraints

from dpgm.errors import InputError
from dpgm.inference import HMC, Draws, Target, effective_sample_size, r_hat, sample_hmc, sample_posterior
from dpgm.inference.rotation import RotatingHMC
from dpgm.inference.warmup import TunedHMC


def standard(z):
    return -0.5 * z.square().flatten(1).sum(1)


def logistic(z):
    return -2 * z.cosh().log().sum(1)


def errors(values, truth):
    """How far the means of (draws, chains, ...) lie from the truth, in standard errors from independent chains."""
    means = values.double().mean(0)
    return ((means.mean(0) - truth).abs() / means.std(0) * math.sqrt(len(means))).max()


def test_one_call_recovers_a_gaussian_of_very_different_scales():
    scales, mean = torch.tensor([1e-3, 1.0, 1e3]), torch.tensor([0.01, -20.0, 3e3])
    root = scales[:, None] * torch.tensor([[1.0, 0, 0], [0.99, 0.14, 0], [-0.5, 0.5, 0.7]])
    whitener = root.double().inverse().T.float()
    draws = sample_hmc(lambda z: standard((z - mean) @ whitener), torch.randn(100, 3), 300)
    white = (draws.positions - mean) @ whitener
    assert errors(white, 0) < 4
    assert errors(white[..., None] * white[..., None, :], torch.eye(3)) < 4
    assert draws.effective_sample_size().min() > 0.25 * 300 * 100
    assert draws.remark() is None


def test_named_latents_have_their_known_moments():
    def log_joint(rate, chances):
        return Gamma(3.0, 2.0).log_prob(rate) + Beta(2.0, 5.0).log_prob(chances).sum(1)

    supports = {"rate": constraints.positive, "chances": constraints.unit_interval}
    found = sample_posterior(log_joint, {"rate": (), "chances": 2}, supports=supports, n_draws=100, n_warmup=60)
    assert errors(found["rate"], 1.5) < 4
    assert errors(found["rate"].square(), 3.0) < 4
    assert errors(found["chances"], 2 / 7) < 4
    table = found.summary()
    assert list(table.index) == ["rate", "chances[0]", "chances[1]"]
    assert abs(table.loc["rate", "mean"] - 1.5) < 4 * table.loc["rate", "standard_error"] < 0.1


def test_a_seed_gives_one_result_for_any_shape_and_leaves_torch_alone():
    start = torch.randn(3, 2, 2, dtype=torch.float64)
    state = torch.get_rng_state()
    first, again, other = (sample_hmc(standard, start, 5, n_warmup=10, random_state=seed) for seed in (1, 1, 2))
    assert first.positions.shape == (5, 3, 2, 2)
    assert first.positions.equal(again.positions)
    assert not first.positions.equal(other.positions)
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("gradient", [None, lambda z: -0.7 * z], ids=["exact", "approximate"])
def test_a_coarse_step_leaves_the_target_invariant(gradient):
    target = Target(lambda z: (standard(z), -z), gradient)
    draws = HMC(1.2, 3).run(target, torch.randn(20_000, 2), 5)
    assert 0.2 < draws.acceptance.mean() < 0.9
    assert errors(draws.positions.square(), 1) < 4


@pytest.mark.parametrize("mass", [{}, {"scale": torch.tensor([0.5, 2])}, {"covariance_root": torch.ones(2, 2).tril()}])
def test_leapfrog_conserves_energy_and_retraces_its_path(mass):
    hmc, target, sizes = HMC(n_leapfrog=20, **mass), Target.of(standard), torch.tensor(0.02)
    start, momentum = target.at(torch.randn(5, 2)), torch.randn(5, 2)
    end, last = hmc.leapfrog(target, start, momentum, sizes)
    assert (end.position - start.position).norm(dim=1).min() > 0.02
    torch.testing.assert_close(
        end.log_density + standard(last), start.log_density + standard(momentum), atol=5e-3, rtol=0
    )
    torch.testing.assert_close(hmc.leapfrog(target, end, -last, sizes)[0].position, start.position)


def test_coarse_rotations_leave_a_target_that_is_not_gaussian_invariant():
    draws = RotatingHMC(0.8, 2).run(logistic, torch.rand(20_000, 2).logit() / 2, 5)
    assert 0.5 < draws.acceptance.mean() < 0.97
    assert errors(draws.positions.square(), math.pi**2 / 12) < 4


@pytest.mark.parametrize("dense", [True, False])
def test_a_gaussian_takes_one_gradient_for_an_independent_draw(dense):
    calls = []

    def log_density(z):
        calls.append(None)
        return standard((z - 5) * torch.logspace(-1, 1, 20))

    sampler = TunedHMC(Target.of(log_density), 0.8, 500, dense)
    chains = sampler.warm_up(sampler.target.at(torch.randn(100, 20)), 100)
    calls.clear()
    white = (sampler.draw(chains, 100).positions - 5) * torch.logspace(-1, 1, 20)
    assert len(calls) < 115
    assert effective_sample_size(torch.cat([white, white.square()], 2)).min() > 0.8 * 100 * 100
    assert errors(white.square(), 1) < 4


def test_a_curved_target_keeps_to_leapfrog():
    sampler = TunedHMC(
        Target.of(lambda z: standard(z[:, :1]) + standard(3 * (z[:, 1:] - z[:, :1] ** 2))), 0.8, 50, None
    )
    sampler.warm_up(sampler.target.at(torch.randn(100, 2)), 60)
    assert not sampler.n_turns


def test_jitter_breaks_a_periodic_orbit():
    start = torch.randn(2000, 1)
    ends = [HMC(2 * math.pi / 20, 20, jitter=jitter).step(standard, start).chains.position for jitter in (0, 0.5)]
    stuck, free = (torch.cat([start, end], 1).T.corrcoef()[0, 1] for end in ends)
    assert stuck > 0.99
    assert abs(free) < 0.1


def test_the_step_adapts_to_its_target_and_only_in_warm_up():
    hmc = HMC(0.001, adaptation_rate=0.5)
    draws = hmc.run(lambda z: standard(z / 0.1), 0.1 * torch.randn(200, 10), 10, n_warmup=60)
    assert draws.acceptance.mean() == pytest.approx(0.67, abs=0.05)
    size = hmc.step_size
    hmc.run(standard, torch.randn(5, 10), 2)
    assert hmc.step_size == size


@pytest.mark.parametrize("beyond", [math.nan, math.inf, -math.inf])
def test_chains_never_enter_values_that_are_not_finite(beyond):
    draws = HMC(0.3, 3).run(lambda z: standard(z).where(z[:, 0] > 0, beyond), torch.randn(4000, 1).abs(), 5)
    assert (draws.positions > 0).all()
    assert errors(draws.positions, math.sqrt(2 / math.pi)) < 4
    assert "diverged" in draws.remark()


def test_a_distribution_s_checks_do_not_end_a_divergent_trajectory():
    moved = HMC(1e4).step(lambda z: Gamma(2.0, z[:, 0].exp()).log_prob(torch.ones(())), torch.randn(20, 1))
    assert moved.diverged.all()
    with pytest.raises(ValueError, match="rate"):
        Gamma(2.0, 0.0)


def test_a_step_changes_no_parameter_s_gradient():
    layer = torch.nn.Linear(2, 3)
    moved = HMC().step(lambda z: standard(layer(z)), torch.randn(4, 2, requires_grad=True))
    assert layer.weight.grad is None
    assert not moved.chains.position.requires_grad


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.8])
def test_the_effective_size_of_an_autoregression(correlation):
    series = [torch.randn(200)]
    for noise in torch.randn(499, 200):
        series.append(correlation * series[-1] + math.sqrt(1 - correlation**2) * noise)
    assert effective_sample_size(torch.stack(series)) == pytest.approx(1e5 * (1 - correlation) / (1 + correlation), 0.1)


def test_r_hat_sees_a_shifted_a_wider_and_a_drifting_chain():
    values = torch.randn(1000, 4, 4)
    values[:, 0, 1] += 1
    values[:, 0, 2] *= 3
    values[:, :, 3] += torch.linspace(-1, 1, 1000)[:, None]
    found = r_hat(values)
    assert found[0] < 1.01
    assert (found[1:] > 1.05).all()
    assert "disagree" in Draws(values, values[..., 0], torch.ones(1000, 4), torch.zeros(1000, 4).bool()).remark()


def test_a_log_density_that_is_too_coarse_gets_a_remark():
    draws = HMC().run(lambda z: standard(z) - 1e8, torch.randn(4, 2), 5)
    assert "float64" in draws.remark()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sample_hmc(lambda z: -z.square(), torch.randn(4, 2)), "one value for each of the 4 rows"),
        (lambda: sample_hmc(lambda z: standard(z.detach()), torch.randn(4, 2)), "no gradient"),
        (lambda: sample_hmc(lambda z: z.log().sum(1), torch.tensor([[1.0], [-1.0]])), "start of chain 1"),
        (lambda: sample_hmc(standard, [[0.0]]), "tensor of floats"),
        (lambda: sample_hmc(standard, torch.randn(4, 2), 0), "at least 1"),
        (lambda: HMC(step_size=0), "above 0"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
