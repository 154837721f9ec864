"""Fit 20,000 rows of 12-dimensional linear-Gaussian data by each rule, and compare with the true density."""

import argparse

import numpy as np
from scipy.stats import multivariate_normal

import dpgm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rules", nargs="+", default=["elbo", "score", "iwae", "renyi", "rws", "rem", "rem2", "vr-max"])
parser.add_argument("--factors", type=int, default=4)
parser.add_argument("--noise", type=float, default=0.3)
arguments = parser.parse_args()

random = np.random.default_rng(1)
loadings, mean = random.normal(size=(arguments.factors, 12)), 3 * random.normal(size=12)
truth = multivariate_normal(mean, loadings.T @ loadings + arguments.noise**2 * np.eye(12), seed=random)
train, test = truth.rvs(20_000), truth.rvs(2000)
for rule in arguments.rules:
    vae = dpgm.VAE(rule=rule, max_epochs=20).fit(train)
    gaps = truth.logpdf(test) - vae.score_samples(test)
    print(f"{rule}: {gaps.mean():.3f} +- {gaps.std() / np.sqrt(len(gaps)):.3f} nats below the truth", flush=True)
