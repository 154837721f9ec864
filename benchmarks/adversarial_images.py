"""Mode collapse on MNIST, stacked MNIST and MNIST with five rare classes: each model after the same steps."""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
from digits import Classifier
from PIL import Image

import dpgm
from dpgm.metrics import compare_samples, mode_coverage

MODELS = {
    "gan": lambda: dpgm.GAN(),
    "pacgan": lambda: dpgm.GAN(pack=2),
    "veegan": lambda: dpgm.GAN(veegan=True),
    "presgan": lambda: dpgm.PresGAN(),
    "no-entropy": lambda: dpgm.PresGAN(entropy_weight=0),
}
BATCH, N_SAMPLES, N_COMPARED = 64, 10_000, 5000
RARE_CLASSES = range(5)


def task(mnist, name):
    """Return the training images, and test images of the same distribution."""
    random, sets = np.random.default_rng(0), (mnist["x_train"], mnist["x_test"])
    if name == "stacked":
        return [np.stack([random.permutation(images) for _ in range(3)], -1) for images in sets]
    if name == "rare":
        classes = [sets[0][mnist["y_train"] == digit][: 5 if digit in RARE_CLASSES else 5000] for digit in range(10)]
        return random.permutation(np.concatenate(classes)), sets[1][~np.isin(mnist["y_test"], RARE_CLASSES)]
    return sets


def judge(samples, test, classifier):
    found, real = (
        np.concatenate([classifier.probabilities(part) for part in np.array_split(images, 40)])
        for images in (samples, test)
    )
    # Stacked digits have too many modes for the test set to show their shares, which are products of the channels'.
    shares = math.prod(np.ix_(*real.mean(0).astype(float))).ravel()
    coverage, confident = mode_coverage(found, reference=shares), mode_coverage(found, confidence=0.99)
    real_rows = np.random.default_rng(0).permutation(test)[:N_COMPARED]
    comparison = compare_samples(real_rows, samples[:N_COMPARED], classifier.features)
    return {
        "modes": coverage.modes,
        "label KL": coverage.kl,
        "confident modes": confident.modes,
        "confident share": confident.confident_share,
        "confident counts": confident.counts[:10].tolist(),
        "Frechet": comparison.frechet_distance,
        "precision": comparison.precision,
        "recall": comparison.recall,
    }


def save_grid(images, path, n_down=6, n_across=12):
    cells = images[: n_down * n_across].round().astype(np.uint8).reshape(n_down, n_across, *images.shape[1:])
    Image.fromarray(np.concatenate(np.concatenate(cells, 1), 1)).save(path)


def fit(name, training, n_steps, path, **options):
    """Fit a model and save it at `path`, or load it from there. Return it, and the CPU seconds of a new fit."""
    if path.exists():
        return dpgm.load(path), None
    epochs = max(1, round(n_steps / math.ceil(len(training) / BATCH)))
    start = time.process_time()
    model = MODELS[name]().set_params(max_epochs=epochs, n_jobs=1, **options).fit(training)
    model.save(path)
    return model, round(time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist")
    parser.add_argument("out", type=Path, help="a folder for the classifier, the models and their samples")
    parser.add_argument("--tasks", nargs="+", default=["mnist", "stacked", "rare"])
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=[*MODELS, "real"])
    parser.add_argument("--steps", type=int, default=4700)
    parser.add_argument("--options", type=json.loads, default={}, help="further options of the models, as JSON")
    arguments = parser.parse_args()
    arguments.out.mkdir(exist_ok=True)
    mnist = dict(np.load(arguments.mnist))
    classifier = Classifier(mnist, arguments.out / "classifier.pt")
    for task_name in arguments.tasks:
        training, test = task(mnist, task_name)
        for name in arguments.models:
            if name == "real":
                print(task_name, name, judge(training[:N_SAMPLES], test, classifier), flush=True)
                continue
            label = "-".join([task_name, name, *(f"{key}={value}" for key, value in arguments.options.items())])
            model, seconds = fit(name, training, arguments.steps, arguments.out / f"{label}.dpgm", **arguments.options)
            samples = model.sample(N_SAMPLES, mean=True)
            save_grid(samples, arguments.out / f"{label}.png")
            last = {key: round(values[-1], 3) for key, values in model.curves_.items()}
            print(label, judge(samples, test, classifier), last, f"{seconds} s", flush=True)


if __name__ == "__main__":
    main()
