"""Mixtures of narrow Gaussians in the plane: the modes that a model finds, and the share of its samples near one."""

import argparse
import time

import numpy as np

import dpgm


def ring(n_modes, radius):
    angles = 2 * np.pi * np.arange(n_modes) / n_modes
    return radius * np.c_[np.cos(angles), np.sin(angles)]


def spiral(n_modes):
    angles = 2.5 * np.sqrt(np.arange(1, n_modes + 1))
    return angles[:, None] * np.c_[np.cos(angles), np.sin(angles)]


GRID = 2.0 * np.indices((5, 5)).reshape(2, -1).T - 4
# Each layout's centres, and the standard deviation of its modes.
LAYOUTS = {
    "grid": (GRID, 0.05),
    "ring": (ring(25, 1.0), 0.01),
    "random": (np.random.default_rng(5).uniform(-5, 5, (25, 2)), 0.05),
    "spiral": (spiral(25), 0.1),
    "two rings": (np.r_[ring(9, 1e-3), ring(16, 2e-3)], 2e-5),
    "far grid": (GRID @ [[1000, 300], [0, 400]] + 1e6, 25.0),
}
N_SAMPLES = 10_000
THESIS = {"network": "mlp", "activation": "tanh", "hidden_size": 128, "n_components": 10, "batch_size": 100}
THESIS |= {"learning_rate": 1e-4, "critic_learning_rate": 1e-3, "schedule": "constant"}
THESIS |= {"priming_steps": 0, "averaging": 0, "gradient_penalty": 0}
# The thesis's bounds are in the ring's units, in which a column's standard deviation is 2.12.
THESIS_NOISE = {"min_noise": 0.01 / 2.12, "max_noise": 0.3 / 2.12, "noise_learning_rate": 1e-4}


def draw(centres, deviation, seed, n_rows=5000):
    random = np.random.default_rng(seed)
    return random.choice(centres, n_rows) + deviation * random.normal(size=(n_rows, 2))


def near_counts(samples, centres, deviation):
    """Count each mode's samples within six standard deviations."""
    distances = np.linalg.norm(samples[:, None] - centres, axis=2)
    return np.bincount(distances.argmin(1)[distances.min(1) < 6 * deviation], minlength=len(centres))


def report(label, model, centres, deviation, seeds, *, mean=False):
    """A mode is found if it has a tenth of its fair share of the samples."""
    rows = []
    for seed in range(seeds):
        start = time.process_time()
        model.set_params(random_state=seed, n_jobs=1).fit(draw(centres, deviation, seed))
        counts = near_counts(model.sample(N_SAMPLES, mean=mean), centres, deviation) / N_SAMPLES
        shares, mixing = counts * len(centres), model.curves_.get("mixing", [np.nan])[-1]
        rows.append([np.sum(shares >= 0.1), shares.min(), counts.sum(), mixing, time.process_time() - start])
    columns = zip(("modes", "least share", "near", "mixing", "seconds"), np.round(rows, 2).T.tolist(), strict=True)
    print(label, dict(columns), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=["thesis", "defaults", *LAYOUTS])
    parser.add_argument("--weights", nargs="+", default=["gan", "0.1"], help='entropy weights, "default" or "gan"')
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=150, help="for the thesis's settings")
    arguments = parser.parse_args()
    for case in arguments.cases:
        for weight in arguments.weights:
            model = dpgm.PresGAN(entropy_weight=None if weight in ("default", "gan") else float(weight))
            model = dpgm.GAN() if weight == "gan" else model
            if case == "thesis":
                model.set_params(**THESIS, **({} if weight == "gan" else THESIS_NOISE), max_epochs=arguments.epochs)
            layout = LAYOUTS.get(case, (ring(10, 3.0), 0.05))
            report(f"{case}, {weight}:", model, *layout, arguments.seeds, mean=case == "thesis")


if __name__ == "__main__":
    main()
