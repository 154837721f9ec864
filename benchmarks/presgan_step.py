"""A PresGAN step against a plain autograd version of the same algorithm, networks and settings."""

import argparse
import copy
import time

import numpy as np
import torch
from torch import nn
from torch.nn.functional import softplus

import dpgm


def dcgan():
    leaky = nn.LeakyReLU(0.2)
    generator = nn.Sequential(
        *(nn.Linear(32, 128), leaky, nn.Linear(128, 3136), leaky, nn.Unflatten(1, (64, 7, 7))),
        *(nn.ConvTranspose2d(64, 32, 4, 2, 1), leaky, nn.ConvTranspose2d(32, 1, 4, 2, 1), nn.Tanh(), nn.Flatten()),
    )
    critic = nn.Sequential(
        *(nn.Unflatten(1, (1, 28, 28)), nn.Conv2d(1, 32, 4, 2, 1), leaky, nn.Conv2d(32, 64, 4, 2, 1), leaky),
        *(nn.Flatten(), nn.Linear(3136, 128), leaky, nn.Linear(128, 1)),
    )
    return generator, critic


class Waves(nn.Module):
    def __init__(self, *, moves):
        super().__init__()
        self.waves, self.moves = nn.Linear(2, 64), nn.Linear(64, 2, bias=False) if moves else None

    def forward(self, rows):
        waves = self.waves(rows).sin()
        return rows + 0.15 * self.moves(waves) if self.moves else torch.cat([rows, waves], 1)


def residual():
    leaky = nn.LeakyReLU(0.2)
    generator = nn.Sequential(nn.Linear(2, 2), *(Waves(moves=True) for _ in range(4)))
    critic = nn.Sequential(Waves(moves=False), nn.Linear(66, 64), leaky, nn.Linear(64, 64), leaky, nn.Linear(64, 1))
    return generator, critic


class Plain:
    def __init__(self, generator, critic, n_features, n_chains, n_burn_in, n_draws):
        self.generator, self.critic, self.average = generator, critic, copy.deepcopy(generator)
        self.n_chains, self.n_burn_in, self.n_draws = n_chains, n_burn_in, n_draws
        self.n_latents = generator[0].in_features
        self.log_noise, self.step_size = torch.full((n_features,), -1.7, requires_grad=True), 1 / self.n_latents
        groups = critic.parameters(), generator.parameters(), [self.log_noise]
        self.optimizers = [torch.optim.Adam(weights, 2e-4, (0.5, 0.99)) for weights in groups]

    def trajectory(self, rows, start):
        def energy(latents):
            latents = latents.detach().requires_grad_()
            errors = (rows - self.generator(latents)) / self.log_noise.exp()
            values = (errors.square().sum(1) + latents.square().sum(1)) / 2
            return values.detach(), torch.autograd.grad(values.sum(), latents)[0]

        sizes, momentum, end = self.step_size * (0.5 + torch.rand(len(start), 1)), torch.randn_like(start), start
        potential, gradient = energy(start)
        before = potential + momentum.square().sum(1) / 2
        for _ in range(5):
            momentum = momentum - sizes / 2 * gradient
            end = end + sizes * momentum
            potential, gradient = energy(end)
            momentum = momentum - sizes / 2 * gradient
        chances = (before - potential - momentum.square().sum(1) / 2).clamp(max=0).exp().nan_to_num(0)
        return end.where((torch.rand_like(chances) < chances)[:, None], start), chances.mean().item()

    def information(self):
        latents, noise = torch.randn(self.n_chains, self.n_latents), self.log_noise.exp()
        means, draws, acceptance = self.generator(latents), [], []
        rows = (means + noise * torch.randn_like(means)).detach()
        for _ in range(self.n_burn_in + self.n_draws):
            latents, rate = self.trajectory(rows, latents)
            draws.append(latents)
            acceptance.append(rate)
        self.step_size *= 1 + 0.1 * (np.mean(acceptance) - 0.67)
        later = self.generator(torch.cat(draws[self.n_burn_in :])).view(-1, *means.shape)
        return ((later - means) / noise).square().sum(2).mean() / 4

    def step(self, real):
        noise = self.log_noise.exp()
        generated = self.generator(torch.randn(len(real), self.n_latents)) + noise * torch.randn_like(real)
        real = real + noise.detach() * torch.randn_like(real)
        self.optimizers[0].zero_grad()
        (softplus(-self.critic(real)).mean() + softplus(self.critic(generated.detach())).mean()).backward()
        self.optimizers[0].step()
        (softplus(-self.critic(generated)).mean() - 0.01 * (self.information() + self.log_noise.sum())).backward()
        for optimizer in self.optimizers[1:]:
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            self.log_noise.clamp_(-6.9, -1.6)
            for average, weights in zip(self.average.parameters(), self.generator.parameters(), strict=True):
                average.lerp_(weights, 0.01)


def compare(networks, shape, batch_size, n_steps, effort, clock):
    """Return the median milliseconds of a step on each side. The two take turns, an epoch each."""
    x = np.random.default_rng(0).uniform(-1, 1, (n_steps * batch_size, *shape))
    rows, ours, theirs, started = torch.tensor(x).float().flatten(1), [], [], [clock()]
    plain = Plain(*networks(), rows.shape[1], **effort)

    def take_turn(progress):
        ours.append((middle := clock()) - started[0])
        for batch in rows.split(batch_size):
            plain.step(batch)
        started[0] = clock()
        theirs.append(started[0] - middle)

    dpgm.PresGAN(max_epochs=4, priming_steps=0, gradient_penalty=0, callbacks=take_turn, **effort).fit(x)
    return (1000 * np.median(times[1:]) / n_steps for times in (ours, theirs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread of a busy machine")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    for networks, shape, batch_size, n_steps in [(dcgan, (28, 28), 64, 5), (residual, (2,), 128, 50)]:
        for name, share, n_each in [("default", 4, 1), ("thesis's", 1, 2)]:
            effort = {"n_chains": batch_size // share, "n_burn_in": n_each, "n_draws": n_each}
            ours, theirs = compare(networks, shape, batch_size, n_steps, effort, clock)
            print(f"{networks.__name__}, {name} HMC: {ours:.1f} ms against {theirs:.1f} ms, {theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
