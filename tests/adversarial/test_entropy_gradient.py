"""For x = Wz + noise x e and C = WW' + diag(noise²), dH/dW = C⁻¹W and dH/dlog(noise) = noise² diag(C⁻¹)."""

import numpy as np
import pytest
import torch
from torch import nn

import dpgm
from dpgm.inference.hmc import HMC
from dpgm.inference.seeding import seeded
from dpgm.inference.targets import Target
from dpgm.neural.adversarial.dcgan import DCGANGenerator
from dpgm.neural.adversarial.dense import MLPGenerator, ResidualGenerator
from dpgm.neural.adversarial.entropy import estimate_entropy, posterior
from dpgm.neural.adversarial.own import OwnGenerator
from dpgm.neural.adversarial.units import Units


@pytest.fixture(autouse=True)
def seed():
    with seeded(0):
        yield


def linear(weight):
    generator = MLPGenerator([weight.shape[1], len(weight)], "tanh", squashes=False)
    generator.layers[0].weight.data = weight.clone()
    return generator


def own(module, n_features):
    return OwnGenerator(module, "generator", Units("gaussian", (n_features,), np.zeros(1), np.ones(1)))


def estimates(generator, noise, n_latents, *, hmc=None, trajectories=(4, 2), form="entropy", n_runs=16):
    """Each run's gradients by the first weight and by log(noise), its mixing and its acceptance."""
    weight, log_noise = next(generator.parameters()), noise.log().requires_grad_()
    if hmc is None:
        hmc = HMC(0.1, adaptation_rate=0.5)
        for _ in range(25):
            estimate_entropy(generator, log_noise, torch.randn(100, n_latents), hmc, 0, 1)
    runs = []
    for _ in range(n_runs):
        found = estimate_entropy(generator, log_noise, torch.randn(250, n_latents), hmc, *trajectories)
        runs.append((*torch.autograd.grad(getattr(found, form), [weight, log_noise]), found.mixing, found.acceptance))
    return [torch.stack(values) for values in zip(*runs, strict=True)]


def exact(weight, noise):
    inverse = torch.linalg.inv(weight @ weight.T + noise.square().diag())
    return inverse @ weight, noise.square() * inverse.diag()


def agrees(runs, expected):
    errors = runs.std(0) / len(runs) ** 0.5
    return bool(((runs.mean(0) - expected).abs() < 4.5 * errors).all() and errors.max() < 0.03)


@pytest.mark.parametrize(
    ("weight", "noise"),
    [([[1.0]], [0.5]), ([[1.0, 0.3], [-0.4, 0.8], [0.5, 0.5]], [0.3, 0.5, 0.4])],
)
def test_both_regularisers_match_the_closed_form(weight, noise):
    weight, noise = torch.tensor(weight), torch.tensor(noise)
    by_weight, by_noise = exact(weight, noise)
    entropy = estimates(linear(weight), noise, weight.shape[1], trajectories=(8, 2))
    information = estimates(linear(weight), noise, weight.shape[1], trajectories=(8, 2), form="information")
    assert agrees(entropy[0], by_weight) and agrees(entropy[1], by_noise)
    assert agrees(information[0], by_weight) and agrees(information[1], by_noise - 1)
    assert not agrees(entropy[0], -by_weight)


@pytest.mark.parametrize("trajectories", [(2, 2), (1, 1)])
def test_the_whole_gradient_is_recovered_under_little_noise_in_ten_dimensions(trajectories):
    weight, noise = torch.eye(10), torch.full((10,), 0.1)
    by_weight, _, mixing, acceptance = estimates(linear(weight), noise, 10, trajectories=trajectories)
    recovered = float(by_weight.mean(0).trace() / exact(weight, noise)[0].trace())
    assert acceptance.mean().item() == pytest.approx(0.67, abs=0.05)
    assert recovered == pytest.approx(1, abs=0.03 if trajectories == (2, 2) else 0.15)
    assert mixing.mean().item() == pytest.approx(recovered, abs=0.01)


def test_mixing_shows_a_slow_chain_that_acceptance_does_not():
    weight, noise = torch.eye(10), torch.full((10,), 0.1)
    by_weight, _, mixing, acceptance = estimates(linear(weight), noise, 10, hmc=HMC(0.005, adaptation_rate=0))
    recovered = float(by_weight.mean(0).trace() / exact(weight, noise)[0].trace())
    assert acceptance.mean() > 0.99 and recovered < 0.25
    assert mixing.mean().item() == pytest.approx(recovered, abs=0.01)


def test_the_variance_does_not_grow_as_the_noise_falls():
    weight, noise = torch.ones(1, 1), torch.tensor([0.01])
    by_weight = estimates(linear(weight), noise, 1, hmc=HMC(0.008, adaptation_rate=0))[0]
    # The thesis's estimator multiplies z by a residual of size 1 / noise, so 250 rows would leave a deviation of 6.
    assert by_weight.std() < 0.2 and by_weight.mean().item() == pytest.approx(1, abs=0.1)


class Inside(nn.Linear):
    def forward(self, latents):
        return super().forward(latents) + 3 * torch.randn(len(latents), 1)


class Given(nn.Linear):
    def draw_noise(self, n_rows):
        return torch.randn(n_rows, 1)

    def forward(self, latents, noise):
        return super().forward(latents) + 3 * noise


@pytest.mark.parametrize("kind", [Inside, Given])
def test_other_noise_is_held_fixed_during_hmc_and_only_then(kind):
    module = kind(1, 1)
    module.weight.data.fill_(1)
    generator = own(module, 1)
    by_weight, by_noise, *_ = estimates(generator, torch.tensor([0.5]), 1)
    assert agrees(by_weight, 0.8) and agrees(by_noise, 0.2)
    assert not torch.equal(generator(torch.zeros(5, 1)), generator(torch.zeros(5, 1)))


def test_hmc_leaves_batch_norm_and_the_gradients_alone():
    generator = own(nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 3)), 3).train()
    before = {name: value.clone() for name, value in generator.state_dict().items()}
    found = estimate_entropy(generator, torch.full((3,), -1.0), torch.randn(50, 2), HMC(0.05), 1, 1)
    assert found.acceptance > 0.9 and generator.module.training
    assert all(torch.equal(value, before[name]) for name, value in generator.state_dict().items())
    assert all(weights.grad is None for weights in generator.parameters())


@pytest.mark.parametrize(
    "build",
    [
        lambda: MLPGenerator([3, 8, 8, 5], "leaky-relu", squashes=True),
        lambda: MLPGenerator([3, 8, 5], "tanh", squashes=False),
        lambda: ResidualGenerator(3, 2, 8, 3),
        lambda: DCGANGenerator(3, (28, 28), 4, 16),
        lambda: DCGANGenerator(3, (35, 9, 3), 2, 16),
        lambda: DCGANGenerator(3, (5, 7, 2), 4, 16),
    ],
)
def test_the_gradient_by_hand_is_autograds(build):
    generator = build()
    for weights in generator.parameters():
        weights.data.normal_(0, 0.3)
    latents = torch.randn(4, 3)
    rows = generator(torch.randn(4, 3)).detach()
    precision = 1 + torch.rand(1, rows.shape[1])

    def log_density(latents):
        return -(((rows - generator(latents)).square() * precision).sum(1) + latents.square().sum(1)) / 2

    expected = Target.of(log_density).at(latents)
    target = posterior(generator.frozen(), generator.arrange(rows), generator.arrange(precision))
    torch.testing.assert_close(target.at(latents), expected, rtol=1e-3, atol=1e-3)
    torch.testing.assert_close(target.slope(latents[:1].expand(4, 3))[0], expected.gradient[0], rtol=1e-3, atol=1e-3)


def test_bfloat16_does_not_stop_the_chains_under_little_noise(monkeypatch):
    monkeypatch.setattr("dpgm.neural.layers.HAS_BFLOAT16", True)
    random = np.random.default_rng(0)
    images = np.tanh(random.normal(size=(400, 2)) @ random.normal(size=(2, 64))).reshape(-1, 8, 8)
    options = {"hidden_size": 4, "batch_size": 16, "priming_steps": 30, "max_epochs": 6, "n_jobs": 1}
    model = dpgm.PresGAN(2, max_noise=0.002, **options).fit(images)
    assert model.curves_["mixing"][-1] > 0.4
