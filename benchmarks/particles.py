"""Time dpgm's weighted rules and its scoring against Pyro's vectorised objectives, on the same networks.

Both sides start from the same weights, and take the same number of Adam steps of 20 rows. dpgm's time is a whole
`fit`, with its checks and its measures of collapse. Pyro's validation is off, which makes it faster.
"""

import argparse
import copy

import gpus
import pyro
import pyro.distributions as dist
import torch
from images import binarised, read_images
from pyro.infer import SVI, RenyiELBO, ReweightedWakeSleep
from pyro.infer.importance import vectorized_importance_weights

import dpgm

LATENTS, BATCH, RATE = 20, 20, 1e-3
CASES = {"iwae-1000": ("iwae", 1000), "iwae-50": ("iwae", 50), "rem-1000": ("rem", 1000), "rws-1000": ("rws", 1000)}


def plain(network):
    """The same weights in torch's own layers."""
    layers = []
    for layer in network.layers:
        layers += [torch.nn.Linear(layer.in_features, layer.out_features), torch.nn.SiLU()]
        layers[-2].load_state_dict(layer.state_dict())
    return torch.nn.Sequential(*layers[:-1]).to(network.output_layer.weight.device)


class PyroVAE:
    def __init__(self, vae):
        self.encoder, self.decoder = plain(vae.encoder_.network), plain(vae.decoder_.network)
        self.centre, self.spread = vae.encoder_.centre, vae.encoder_.spread
        self.prior = dist.Normal(self.centre.new_zeros(LATENTS), self.centre.new_ones(LATENTS)).to_event(1)

    def model(self, x):
        pyro.module("decoder", self.decoder)
        with pyro.plate("rows", len(x), dim=-1):
            z = pyro.sample("z", self.prior)
            pyro.sample("x", dist.Bernoulli(logits=self.decoder(z)).to_event(1), obs=x)

    def guide(self, x):
        pyro.module("encoder", self.encoder)
        mean, log_variance = self.encoder((x - self.centre) / self.spread).chunk(2, -1)
        with pyro.plate("rows", len(x), dim=-1):
            pyro.sample("z", dist.Normal(mean, (log_variance / 2).exp()).to_event(1))

    def fit(self, rows, rule, n_particles):
        pyro.clear_param_store()
        options = {"num_particles": n_particles, "vectorize_particles": True, "max_plate_nesting": 1}
        loss = RenyiELBO(alpha=0, **options) if rule == "iwae" else ReweightedWakeSleep(insomnia=1, **options)
        svi = SVI(self.model, self.guide, pyro.optim.Adam({"lr": RATE}), loss)
        for batch in torch.from_numpy(rows).to(self.centre.device).split(BATCH):
            svi.step(batch)

    @torch.no_grad()
    def score(self, rows, n_particles):
        """A row at a time, which is Pyro's fastest, since its weights sum over a batch."""
        pyro.clear_param_store()
        options = {"num_samples": n_particles, "max_plate_nesting": 1}
        logs = [
            vectorized_importance_weights(self.model, self.guide, row[None], **options)[0]
            for row in torch.from_numpy(rows).to(self.centre.device)
        ]
        return (torch.stack(logs).logsumexp(1) - torch.tensor(n_particles).log()).mean().item()

    def as_dpgm(self, like):
        """Both sides are scored by one routine."""
        vae = copy.deepcopy(like)
        for ours, theirs in ((vae.encoder_, self.encoder), (vae.decoder_, self.decoder)):
            for layer, fitted in zip(ours.network.layers, theirs[::2], strict=True):
                layer.load_state_dict(fitted.state_dict())
        return vae


def timed(device, function, rows, *arguments):
    """A copy takes a few rows first, so that neither side's time holds a GPU's loading of its kernels."""
    copy.deepcopy(function)(rows[:BATCH], *arguments)
    start = gpus.now(device)
    return function(rows, *arguments), gpus.now(device) - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="MNIST, as an .npz file with x_train and x_test")
    parser.add_argument("--cases", nargs="*", default=["iwae-1000", "iwae-50", "rem-1000"], choices=CASES)
    parser.add_argument("--steps", type=int, default=200, help="with 1,000 particles; ten times as many with 50")
    parser.add_argument("--scored", type=int, default=300, help="test rows")
    parser.add_argument("--device", default="cpu", help=gpus.HELP)
    arguments = parser.parse_args()
    device = arguments.device
    pyro.enable_validation(False)
    pyro.set_rng_seed(0)
    train, test = map(binarised, read_images(arguments.data))
    test = test[: arguments.scored]
    options = {"batch_size": BATCH, "schedule": "constant", "validation_fraction": 0, "max_epochs": 1, "device": device}

    for case in arguments.cases:
        rule, n_particles = CASES[case]
        n_steps = arguments.steps * (10 if n_particles < 1000 else 1)
        rows = train[: n_steps * BATCH]
        untrained = dpgm.VAE(LATENTS, learning_rate=1e-12, **options).fit(rows)
        vae = dpgm.VAE(LATENTS, rule=rule, n_particles=n_particles, learning_rate=RATE, **options)
        peer = PyroVAE(untrained)
        ours, theirs = timed(device, vae.fit, rows)[1], timed(device, peer.fit, rows, rule, n_particles)[1]
        print(
            f"{case}, {n_steps} steps: {1000 * ours / n_steps:.1f} ms against {1000 * theirs / n_steps:.1f} ms, "
            f"{theirs / ours:.1f}x; log p(x) {vae.score(test):.2f} against {peer.as_dpgm(untrained).score(test):.2f}",
            flush=True,
        )
    scores, ours = timed(device, vae.score_samples, test, 5000)
    mean, theirs = timed(device, PyroVAE(vae).score, test, 5000)
    print(
        f"scoring with 5,000 particles: {1000 * ours / len(test):.1f} ms a row against {1000 * theirs / len(test):.1f}"
        f" ms, {theirs / ours:.1f}x; log p(x) {scores.mean():.2f} against {mean:.2f}"
    )


if __name__ == "__main__":
    main()
