"""A tiny fit for every way in which dpgm uses torch."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import distributions, nn

import dpgm

N_ROWS, BATCH_SIZE = 48, 16
RULES = ["score", "iwae", "renyi", "vr-max", "rws", "rem", "rem2", "svgd"]


class Case(NamedTuple):
    class_name: str
    kind: str
    options: dict[str, Any]

    def model(self, device, **changes):
        usual = {"n_components": 3, "max_epochs": 2, "batch_size": BATCH_SIZE, "n_jobs": 1, "device": device}
        return getattr(dpgm, self.class_name)(**usual | self.options | changes)

    def fitted(self, device, **changes):
        return self.model(device, **changes).fit(self.data(), times=self.times())

    def times(self):
        return np.arange(N_ROWS) % 3 + 2000 if self.kind == "dated" else None

    def data(self):
        random = np.random.default_rng(0)
        numbers = random.normal(size=(N_ROWS, 2)) @ random.normal(size=(2, 64)) + random.normal(size=(N_ROWS, 64))
        shares = np.exp(numbers / 2) / np.exp(numbers / 2).sum(axis=1, keepdims=True)
        words = [f"w{chr(97 + number // 26)}{chr(97 + number % 26)}" for number in range(64)]
        return {
            "numbers": lambda: numbers,
            "shares": lambda: shares,
            "chances": lambda: 1 / (1 + np.exp(-numbers)),
            "bits": lambda: (numbers > 0) * 1.0,
            "whole": lambda: np.floor(np.abs(numbers)),
            "marks": lambda: np.eye(64)[numbers.argmax(axis=1)],
            "images": lambda: (numbers > 0).reshape(-1, 8, 8) * 1.0,
            "colours": lambda: random.integers(256, size=(N_ROWS, 18, 5, 3)).astype(np.uint8),
            "texts": lambda: [" the ".join(random.choice(words, random.integers(2, 9), p=row)) for row in shares],
        }.get(self.kind, lambda: csr_array(random.multinomial(60, shares)))()


def topics(class_name, kind="counts", **options):
    return Case(class_name, kind, {"hidden_sizes": (8, 8)} | options)


def vae(kind="numbers", **options):
    return Case(
        "VAE", kind, {"hidden_size": 4, "n_layers": 1, "encoder_layers": 1, "validation_fraction": 0.25} | options
    )


def game(class_name, kind="numbers", **options):
    return Case(class_name, kind, {"hidden_size": 4, "n_layers": 1, "priming_steps": 4} | options)


def language(**options):
    return Case(
        "TopicRNN", "texts", {"hidden_size": 4, "batch_size": 8, "dropout": 0.1, "validation_fraction": 0.3} | options
    )


def own(*sizes):
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return nn.Linear(*sizes)


_DYNAMIC = {"inference": "amortized", "recurrent_size": 4}
_HEAVY_TAILS = distributions.TransformedDistribution(
    distributions.Laplace(torch.zeros(3), 1.0), distributions.AffineTransform(torch.ones(3), 2.0)
)
CASES = {
    "etm": topics("ETM", inference="amortized"),
    "etm-learned-words": topics("ETM", inference="amortized", learn_embeddings=True, start="random"),
    **{f"etm-{rule}": topics("ETM", inference="amortized", rule=rule, n_particles=20) for rule in RULES},
    "nvdm": topics("NVDM"),
    "nvdm-iwae": topics("NVDM", simplex=True, rule="iwae", n_particles=20),
    "prodlda": topics("ProdLDA"),
    "prodlda-embedded": topics("ProdLDA", embedded=True),
    "dynamic-etm": topics("DynamicETM", "dated", **_DYNAMIC),
    "dynamic-etm-recurrent": topics("DynamicETM", "dated", topic_posterior="recurrent", rule="iwae", **_DYNAMIC),
    "dynamic-lda": Case("DynamicLDA", "dated", {"inference": "reparameterized"}),
    "vae": vae("chances", likelihood="bernoulli"),
    **{f"vae-{rule}": vae("bits", rule=rule, n_particles=20, hidden_size=256, n_layers=2) for rule in RULES},
    **{f"vae-{name}": vae(proposal=name) for name in ("full", "flow", "wild", "mean-field")},
    "vae-binary": vae(proposal="binary", rule="rws", n_particles=4),
    "vae-refined": vae(refine_steps=2, skip=True, kl_warmup=1),
    "vae-poisson": vae("whole", likelihood="poisson"),
    "vae-classes": vae("whole", likelihood="categorical"),
    "vae-one-hot": vae("marks", likelihood="categorical"),
    "vae-gamma": vae("shares", likelihood="gamma"),
    "vae-dirichlet": vae("shares", likelihood="dirichlet"),
    "vae-own": vae(encoder=own(64, 6), decoder=own(3, 64), prior=_HEAVY_TAILS),
    "vae-pixelcnn": vae("images", network="pixelcnn", n_layers=2, skip=True),
    "vae-pixelcnn-refined": vae("colours", network="pixelcnn", refine_steps=1),
    "vae-lstm": vae("texts", n_layers=2, dropout=0.2, skip=True),
    "vae-lstm-iwae": vae("texts", rule="iwae", n_particles=20),
    "vae-lstm-refined": vae("texts", refine_steps=1),
    "efpca": Case("EFPCA", "numbers", {"bayesian": True}),
    "autoencoder": Case("AutoEncoder", "numbers", {"hidden_size": 4, "noise": 0.1}),
    "autoencoder-bits": Case("AutoEncoder", "bits", {"hidden_size": 4, "noise": 0.1}),
    "topic-rnn": language(),
    "topic-rnn-lstm": language(cell="lstm", n_layers=2, context="simplex", rule="iwae", n_particles=20),
    "topic-rnn-lda": language(cell="rnn", context="lda", shared_softmax=True),
    "topic-rnn-plain": language(context="none", tie_embeddings=False),
    "gan": game("GAN", network="residual", pack=2),
    "gan-images": game("GAN", "colours", veegan=True, gradient_penalty=1.0, max_epochs=3),
    "presgan": game("PresGAN", n_leapfrog=2),
    "presgan-residual": game("PresGAN", network="residual", joint_encoder=True),
    "presgan-images": game("PresGAN", "colours"),
    "presgan-own": game("PresGAN", generator=own(3, 64), critic=own(64, 1)),
    "rbm": Case("RBM", "chances", {"validation_fraction": 0.25}),
    "rbm-annealed": Case("RBM", "bits", {"n_components": 256, "persistent": False, "weight_decay": 0.01}),
}
SELECTION = ["etm", "prodlda", "dynamic-etm", "vae-rem", "vae-pixelcnn", "vae-lstm", "topic-rnn", "presgan", "rbm"]


def exact_answers(model, rows):
    """Return what a fitted model says without drawing."""
    found = {}
    if hasattr(model, "transform"):
        found["transform"] = model.transform(rows)
    if hasattr(model, "perplexity"):
        found["perplexity"] = model.perplexity(rows)
    if hasattr(model, "free_energy"):
        found["free_energy"] = model.free_energy(np.round(rows))
    if getattr(model, "kind_", "texts") != "texts":
        found["decoded"] = model.inverse_transform(np.eye(model.n_components_)[:2])
    return found


def drawn_answers(model, rows):
    """Return its samples and its estimates."""
    if isinstance(model, dpgm.RBM):
        drawn = {"sample": model.sample(2, n_steps=5), "gibbs": model.gibbs(rows, random_state=0)}
        return drawn | model.evaluate(rows, 8, anneal=5)
    if isinstance(model, dpgm.TopicRNN):
        found = {"sample": model.sample(2, length=3, prompt="the"), "next": model.predict_next(rows)}
        for manner in ({"topic": 1}, {"document": rows[0]}) if model.n_components_ else ():
            found |= {str(manner): model.sample(length=3, **manner), "topics": model.components_}
        return found
    found = {"sample": model.sample(2)} if hasattr(model, "sample") else {}
    if hasattr(model, "evidence"):
        found |= model.evaluate(rows, 30)
        if hasattr(model, "sample_latents"):
            found["latents"] = model.sample_latents(rows, 2)
        if getattr(model, "proposal", None) != "binary":
            found["annealed"] = model.score_samples(rows, 2, anneal=2)
    elif hasattr(model, "kind_"):
        found["score"] = model.score(rows)
    return found
