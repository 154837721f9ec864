"""Held-out likelihood of a VAE, a PresGAN with no entropy term (the thesis's "GAN") and a PresGAN, on one DCGAN."""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import torch
from adversarial_images import BATCH, fit, save_grid
from images import read_images
from torch import nn

import dpgm
from dpgm.neural.adversarial.dcgan import DCGANGenerator, DCGANReader

METHODS = {
    "laplace": {},
    "map": {"proposal": "map"},
    "encoder": {"proposal": "encoder"},
    "hmc": {"proposal": "hmc"},
    "inverse-hmc": {"proposal": "hmc", "start": "inverse"},
    "annealed": {"anneal": 50, "n_particles": 4},
}


def dense_size(shape):
    return 128 * math.prod(shape[2:])


class Decoder(nn.Module):
    """PresGAN's generator, with noise for each pixel inside its bounds."""

    def __init__(self, shape):
        super().__init__()
        self.generator, self.shape = DCGANGenerator(32, shape, 32, dense_size(shape)), shape
        self.log_noise = nn.Parameter(torch.full((math.prod(shape),), math.log(0.2)))

    def forward(self, latents):
        self.log_noise.data.clamp_(math.log(1e-3), math.log(0.2))
        return torch.distributions.Normal(self.generator(latents), self.log_noise.exp(), validate_args=False)


class Encoder(DCGANReader):
    def forward(self, images):
        return super().forward(images.flatten(1)[:, None])


def fit_vae(training, n_steps, path):
    """Return the VAE's decoder as a PresGAN, so that one routine scores all three."""
    if not path.exists():
        torch.manual_seed(0)
        shape, epochs = training.shape[1:], round(n_steps / math.ceil(len(training) / BATCH))
        networks = {"encoder": Encoder(shape, 1, 0, 32, dense_size(shape), 64), "decoder": Decoder(shape)}
        vae = dpgm.VAE(
            32, likelihood="gaussian", batch_size=BATCH, max_epochs=epochs, validation_fraction=0, **networks
        )
        decoder = vae.fit((training / 127.5 - 1).astype(np.float32)).decoder_
        model = dpgm.PresGAN(max_epochs=1).fit(training[:BATCH])
        model.generator_.load_state_dict(decoder.generator.state_dict())
        model._coder.network.log_noise.data = decoder.log_noise.data.clamp(math.log(1e-3), math.log(0.2))
        model.save(path)
    return dpgm.load(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("out", type=Path, help="a folder for the models; those that are there are not fitted again")
    parser.add_argument("--models", nargs="+", default=["vae", "no-entropy", "presgan"])
    parser.add_argument("--methods", nargs="*", default=["map", "laplace"], choices=METHODS)
    parser.add_argument("--steps", type=int, default=4700)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--particles", type=int, default=500)
    arguments = parser.parse_args()
    arguments.out.mkdir(exist_ok=True)
    training, test = read_images(arguments.images)
    # The thesis's densities are of pixels from -1 to 1.
    change = test[0].size * math.log(127.5)
    for name in arguments.models:
        path = arguments.out / f"{arguments.images.stem}-{name}.dpgm"
        model = (
            fit_vae(training, arguments.steps, path) if name == "vae" else fit(name, training, arguments.steps, path)[0]
        )
        save_grid(model.sample(72, mean=True), path.with_suffix(".png"))
        for method in arguments.methods:
            how, start = (
                {"n_particles": arguments.particles, "training": training} | METHODS[method],
                time.process_time(),
            )
            found = model.evidence(test[: arguments.rows], **how)
            np.save(path.with_suffix(f".{method}-{arguments.rows}.npy"), found.log_likelihood + change)
            scores = found.summary(how["n_particles"])
            print(
                f"{path.stem}, {method}: {scores['log_likelihood'] + change:.1f} ± {scores['standard_error']:.1f}, "
                f"effective size {scores['effective_sample_size']:.1f}, noise {model.noise_.mean() / 127.5:.3f}, "
                f"{time.process_time() - start:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
