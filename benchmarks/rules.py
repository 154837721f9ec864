"""Fit dynamically binarised images by each learning rule for the same processor time, on one thread, and score them.

A trial sets each rule's number of epochs, over which its learning rate falls. Everything else is the default.
"""

import argparse
import time

from images import binarised, read_images

import dpgm

TRIAL_ROWS = 5000


def fit(images, **options):
    start = time.process_time()
    vae = dpgm.VAE(20, likelihood="bernoulli", batch_size=100, n_jobs=1, **options).fit(images)
    return vae, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="an .npz file with x_train and x_test, or with x")
    parser.add_argument("--rules", nargs="+", default=["elbo", "iwae", "rws", "rem", "rem2"])
    parser.add_argument("--particles", type=int, default=50, help="for every rule but the ELBO")
    parser.add_argument("--seconds", type=float, default=180)
    arguments = parser.parse_args()
    train, test = read_images(arguments.data)
    fit(train[:200], max_epochs=1)

    print("| Rule | Epochs | Seconds | -log p(x) | -ELBO | KL | Active units | Effective sample size | Pareto k |")
    for rule in arguments.rules:
        options = {"rule": rule, "n_particles": 1 if rule == "elbo" else arguments.particles}
        trial = fit(train[:TRIAL_ROWS], max_epochs=1, validation_fraction=0, **options)[1]
        n_epochs = max(1, round(arguments.seconds / (trial * len(train) / TRIAL_ROWS)))
        vae, seconds = fit(train, max_epochs=n_epochs, **options)
        found = vae.evaluate(binarised(test), n_particles=1000)
        print(
            f"| {rule} | {vae.n_epochs_} | {seconds:.0f} | {-found['log_likelihood']:.2f} | {-found['elbo']:.1f} "
            f"| {found['kl']:.1f} | {found['active_units']:.0f} | {found['effective_sample_size']:.0f} "
            f"| {found['pareto_k']:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
