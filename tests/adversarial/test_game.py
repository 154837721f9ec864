import numpy as np
import pytest
import torch
from scipy.special import rel_entr
from torch import nn

import dpgm
from dpgm.neural.adversarial.losses import generator_loss, information_bound

REAL, GENERATED = np.array([5, 3, 1, 1]), np.array([1, 2, 3, 4])


def best_logits(pi):
    return torch.tensor(np.log((1 - pi) * REAL / (pi * GENERATED)))


def bound(logits, pi):
    real, generated = (logits.repeat_interleave(torch.tensor(counts)) for counts in (REAL, GENERATED))
    return information_bound(real, generated, pi)


@pytest.mark.parametrize("pi", [0.05, 0.3, 0.5, 0.9])
def test_the_objective_at_the_best_critic_is_the_mutual_information(pi):
    joint = np.stack([pi * GENERATED, (1 - pi) * REAL]) / 10
    information = rel_entr(joint, np.outer(joint.sum(1), joint.sum(0))).sum()
    logits = best_logits(pi).requires_grad_()
    assert bound(logits, pi).item() == pytest.approx(information)
    assert torch.autograd.grad(bound(logits, pi), logits)[0].abs().max() < 1e-12
    assert bound(logits + 0.3, pi) < information


def test_the_ends_of_pi_give_the_two_kl_divergences():
    forward, backward = rel_entr(REAL, GENERATED).sum() / 10, rel_entr(GENERATED, REAL).sum() / 10
    assert bound(best_logits(1e-6), 1e-6).item() / 1e-6 == pytest.approx(backward, rel=1e-4)
    assert bound(best_logits(1 - 1e-6), 1 - 1e-6).item() / 1e-6 == pytest.approx(forward, rel=1e-4)
    generated = best_logits(0.3).repeat_interleave(torch.tensor(GENERATED))
    assert generator_loss(generated, 0.3, "ratio").item() == pytest.approx(backward)


class Fixed(nn.Module):
    """Gives N(1, 1), whatever its weight."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(()))

    def forward(self, latents):
        return latents + 1 + 0 * self.weight


@pytest.mark.parametrize(("pi", "pack"), [(0.5, 1), (0.2, 1), (0.5, 2)])
def test_a_trained_critic_finds_the_mutual_information(pi, pack):
    # The sum of a pack says all that the pack does, and is as two Gaussians sqrt(pack) apart.
    grid = np.linspace(-9, 10, 4001)
    joint = np.stack([pi * np.exp(-((grid - pack**0.5) ** 2) / 2), (1 - pi) * np.exp(-(grid**2) / 2)])
    joint /= joint.sum()
    information = rel_entr(joint, np.outer(joint.sum(1), joint.sum(0))).sum()
    x = np.random.default_rng(0).normal(size=(20_000, 1))
    critic = nn.Linear(pack, 1)
    nn.init.zeros_(critic.weight), nn.init.zeros_(critic.bias)
    model = dpgm.GAN(
        generator=Fixed(), critic=critic, pi=pi, pack=pack, batch_size=1000, max_epochs=6, critic_learning_rate=0.1
    )
    assert model.fit(x).history_[-1] == pytest.approx(information, abs=0.01)


def test_presgan_finds_every_mode_of_a_ring_at_any_scale():
    random, angles = np.random.default_rng(0), np.arange(10) * np.pi / 5
    centres = 3 * np.c_[np.cos(angles), np.sin(angles)]
    x = random.choice(centres, 2000) + 0.05 * random.normal(size=(2000, 2))
    scale, shift = np.array([1e5, 1e-4]), np.array([-1e9, 3])
    model = dpgm.PresGAN(max_epochs=30, priming_steps=100, n_jobs=1).fit(x * scale + shift)
    distances = np.linalg.norm((model.sample(2000)[:, None] - shift) / scale - centres, axis=2)
    counts = np.bincount(distances.argmin(1)[distances.min(1) < 0.3], minlength=10)
    assert counts.min() > 60 and counts.sum() > 1400
    assert (model.noise_ / scale < 0.05).all() and 0.1 < model.curves_["mixing"][-1] < 1.2


def test_the_entropy_weight_spreads_the_samples():
    x = np.random.default_rng(0).normal(size=(1280, 1))
    options = {"network": "mlp", "n_layers": 1, "hidden_size": 8, "max_noise": 0.3, "learning_rate": 0.01}
    options |= {"critic_learning_rate": 0.02, "max_epochs": 10, "n_leapfrog": 2, "priming_steps": 100}
    plain, spread = (dpgm.PresGAN(entropy_weight=weight, **options).fit(x).sample(2000).std() for weight in (0, 2))
    assert plain < 1.3 < 2 < spread


def test_the_information_form_lowers_the_noise_within_its_bounds_and_the_entropy_raises_it():
    x = np.random.default_rng(0).normal(size=(640, 3))
    options = {"entropy_weight": 5, "min_noise": 0.2, "max_noise": 0.4, "noise_learning_rate": 0.1, "max_epochs": 6}
    for regulariser, expected in [("entropy", 0.4), ("mutual-information", 0.2)]:
        model = dpgm.PresGAN(1, regulariser=regulariser, schedule="constant", **options).fit(x)
        noise = model.noise_ / x.std(0)
        assert 0.1999 < noise.min() <= noise.max() < 0.4001
        assert (noise.max() if regulariser == "entropy" else noise.min()) == pytest.approx(expected, abs=0.02)


def test_veegan_learns_to_invert_its_generator():
    x = np.random.default_rng(0).normal(size=(1280, 2)) @ [[2, 1], [0, 1]]
    model = dpgm.GAN(veegan=True, max_epochs=20, n_layers=1, learning_rate=0.005).fit(x)
    latents = np.random.default_rng(1).normal(size=(200, 2))
    assert np.square(model.transform(model.inverse_transform(latents)) - latents).mean() < 0.1
    assert not hasattr(dpgm.GAN(), "transform")
