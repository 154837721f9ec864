"""Effective samples per second of dpgm's HMC and of Pyro's, on the same log densities and one thread.

The effective size is the least over all coordinates and their squares. The rate leaves out the warm-up and Pyro's
compilation. Pyro runs chains in separate processes, so its rate on a core is one chain's. It does better with all
chains stacked into one state, and better still if it is also told the target's covariance.
"""

import argparse
import math
import time
import warnings

import pyro
import torch
from pyro.infer import HMC, NUTS
from torch.nn.functional import logsigmoid

from dpgm import inference
from dpgm.inference.warmup import TunedHMC

CHAINS, WARMUP = 100, 200
SETUPS = ("one-nuts", "stacked-nuts", "stacked-hmc", "whitened-hmc")


def gaussian():
    """Correlated, with deviations from 0.1 to 1."""
    whitener = torch.linalg.qr(torch.randn(50, 50)).Q / torch.logspace(-1, 0, 50)
    return 50, lambda z: -0.5 * (z @ whitener).square().sum(1)


def logistic():
    """A regression on 1,000 rows of correlated features."""
    features = torch.randn(1000, 25) + torch.randn(1000, 1)
    signs = 2 * torch.bernoulli((features @ (0.3 * torch.randn(25))).sigmoid()) - 1
    signed = (features * signs[:, None]).T.contiguous()
    return 25, lambda z: logsigmoid(z @ signed).sum(1) - 0.5 * z.square().sum(1)


def hierarchy():
    """The noisy means of 18 groups, with an unknown centre and spread, in the non-centred form."""
    means = 1 + 0.5 * torch.randn(18) + torch.randn(18)

    def log_density(z):
        effects = z[:, :1] + (z[:, 1:2] - 1).exp() * z[:, 2:]
        return -0.5 * ((effects - means).square().sum(1) + z.square().sum(1))

    return 20, log_density


TARGETS = {target.__name__: target for target in (gaussian, logistic, hierarchy)}


def run_dpgm(log_density, start, n_draws):
    """What `sample_hmc` does, with a clock between its two phases."""
    target = inference.Target.of(log_density)
    sampler, began = TunedHMC(target, 0.8, 500, None), time.process_time()
    chains, warmed = sampler.warm_up(target.at(start), WARMUP), time.process_time()
    return sampler.draw(chains, n_draws).positions, warmed - began, time.process_time() - warmed


def run_pyro(setup, log_density, known, n_draws):
    """`known` holds good draws. Pyro starts from some, and its HMC takes the length of its trajectories from them."""
    start, root = known[-1], torch.linalg.cholesky(known.flatten(0, 1).T.cov())
    options = {"jit_compile": True, "ignore_jit_warnings": True, "step_size": 0.1}
    options["potential_fn"] = lambda state: -log_density(state["z"]).sum()
    if setup == "one-nuts":
        start, kernel = start[:1], NUTS(full_mass=True, **options)
    elif setup == "stacked-nuts":
        kernel = NUTS(max_tree_depth=7, **options)
    elif setup == "stacked-hmc":
        widest = torch.linalg.eigvalsh(known.flatten(0, 1).T.corrcoef())[-1].sqrt().item()
        kernel = HMC(trajectory_length=widest * math.pi / 2, **options)
    else:
        options["potential_fn"] = lambda state: -log_density(state["z"] @ root.T).sum()
        start, kernel = start @ root.inverse().T, HMC(trajectory_length=math.pi / 2, adapt_mass_matrix=False, **options)
    kernel.initial_params = state = {"z": start.clone()}
    n_warmup = 3 * WARMUP if setup == "one-nuts" else WARMUP
    began = time.process_time()
    kernel.setup(n_warmup)
    for _ in range(n_warmup):
        state = kernel.sample(state)
    warmed = time.process_time()
    draws = torch.stack([(state := kernel.sample(state))["z"].detach() for _ in range(n_draws)])
    return draws @ root.T if setup == "whitened-hmc" else draws, warmed - began, time.process_time() - warmed


def report(name, draws, warming, drawing, ours=None):
    both = torch.cat([draws, (draws - draws.mean((0, 1))).square()], 2)
    rate = inference.effective_sample_size(both).min().item() / drawing
    ratio = f"; dpgm is {ours / rate:.1f}x" if ours else ""
    print(f"  {name}: {rate:,.0f} a second, after {warming:.1f} s of warm-up{ratio}", flush=True)
    return rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="*", default=list(TARGETS), choices=TARGETS)
    parser.add_argument("--setups", nargs="*", default=SETUPS, choices=SETUPS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    pyro.enable_validation(False)
    warnings.simplefilter("ignore")
    for name in arguments.targets:
        torch.manual_seed(0)
        size, log_density = TARGETS[name]()
        print(name)
        known, *seconds = run_dpgm(log_density, torch.randn(CHAINS, size), 500)
        ours = report("dpgm", known, *seconds)
        for setup in arguments.setups:
            report(setup, *run_pyro(setup, log_density, known, 500 if setup == "one-nuts" else 100), ours)


if __name__ == "__main__":
    main()
