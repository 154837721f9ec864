"""A small fit for each way of training."""

from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.sparse import csr_array

import dpgm
from dpgm.em import runs, sampling, stepwise

N_DOCUMENTS, N_WORDS = 240, 60


class Fit(NamedTuple):
    class_name: str
    data: str
    options: dict[str, Any]

    def model(self):
        return getattr(dpgm, self.class_name)(random_state=0, n_jobs=1, **self.options)


TOPICS = {"n_components": 4}
NETWORK = TOPICS | {"hidden_sizes": (16,), "max_epochs": 3, "batch_size": 64}
LATENTS = {"n_components": 2, "max_epochs": 3, "batch_size": 51}
FITS = {
    "etm": Fit("ETM", "counts", TOPICS),
    "etm-repaired": Fit("ETM", "counts", {"n_components": 12}),
    "etm-guided": Fit("ETM", "counts", TOPICS | {"guidance": 1.0}),
    "etm-stepwise": Fit("ETM", "counts", TOPICS),
    "etm-amortized": Fit("ETM", "counts", NETWORK | {"inference": "amortized"}),
    "lda-cavi": Fit("LDA", "counts", TOPICS | {"inference": "cavi", "max_epochs": 8}),
    "lda-svi": Fit("LDA", "counts", TOPICS | {"inference": "svi", "max_epochs": 6, "batch_size": 64}),
    "prodlda": Fit("ProdLDA", "counts", NETWORK),
    "dynamic-etm": Fit("DynamicETM", "dated", TOPICS),
    "dynamic-etm-sampled": Fit("DynamicETM", "dated", TOPICS),
    "dynamic-etm-amortized": Fit("DynamicETM", "dated", NETWORK | {"inference": "amortized"}),
    "dynamic-lda": Fit("DynamicLDA", "dated", TOPICS | {"max_epochs": 6}),
    "dynamic-lda-rep": Fit("DynamicLDA", "dated", TOPICS | {"inference": "reparameterized", "max_epochs": 6}),
    "vae": Fit("VAE", "chances", LATENTS | {"likelihood": "bernoulli"}),
    "vae-rem": Fit("VAE", "numbers", LATENTS | {"rule": "rem", "n_particles": 40}),
    "efpca": Fit("EFPCA", "numbers", LATENTS | {"proposal": "mean-field", "max_epochs": 2, "batch_size": 100}),
    "gan": Fit("GAN", "numbers", LATENTS),
    "presgan": Fit("PresGAN", "numbers", LATENTS),
    "rbm": Fit("RBM", "chances", LATENTS),
    "topic-rnn": Fit("TopicRNN", "texts", {"n_components": 3, "hidden_size": 8, "max_epochs": 2}),
}


def data_of(name):
    """Return `X` and `times`."""
    kind, random = FITS[name].data, np.random.default_rng(0)
    if kind in ("numbers", "chances"):
        numbers = random.normal(size=(300, 2)) @ random.normal(size=(2, 6)) + 0.1 * random.normal(size=(300, 6))
        return numbers if kind == "numbers" else 1 / (1 + np.exp(-numbers)), None
    chances = random.dirichlet(np.full(4, 0.3), N_DOCUMENTS) @ random.dirichlet(np.full(N_WORDS, 0.1), 4)
    if kind == "texts":
        words = [f"w{chr(97 + number // 26)}{chr(97 + number % 26)}" for number in range(N_WORDS)]
        return [" the ".join(random.choice(words, random.integers(5, 60), p=row)) for row in chances[:60]], None
    counts = csr_array(random.multinomial(40, chances))
    return counts, random.integers(2000, 2005, N_DOCUMENTS) if kind == "dated" else None


def learned(model):
    return {name: value for name, value in model._state().items() if isinstance(value, np.ndarray)}


@contextmanager
def first_gradients(n_steps=4):
    """Collect the gradients that the first steps of Adam are given."""
    from dpgm.inference.adam import Adam

    step, found = Adam.step, []

    def recording(self):
        gradients = [weights.grad.flatten().numpy() for weights in self.parameters if weights.grad is not None]
        if gradients and len(found) < n_steps:
            found.append(np.concatenate(gradients))
        step(self)

    with patch.object(Adam, "step", recording):
        yield found


@contextmanager
def as_if_large(most_entries=2000, first_words=50):
    """Scale the limits down, so that a small corpus goes the way of a large one."""
    with (
        patch.object(sampling, "MOST_ENTRIES", most_entries),
        patch.multiple(runs, RUN=most_entries // 10, MOST_AT_ONCE=most_entries * 2),
        patch.multiple(stepwise, LEAST_BATCH=most_entries // 2, FIRST_WORDS=first_words),
    ):
        yield


def limits_of(name):
    return as_if_large() if name.endswith(("stepwise", "sampled")) else nullcontext()
