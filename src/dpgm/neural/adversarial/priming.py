"""A generator's first weights, by regression on rows that have been given latents.

A game that starts from random weights loses modes in its first steps, and seldom gets them back.
"""

import math

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from dpgm.inference.adam import Adam
from dpgm.inference.learner import rate_factor
from dpgm.neural.adversarial.dense import ResidualGenerator
from dpgm.neural.adversarial.parts import Generator

_MOST_CELLS, _BATCH, _RATE = 2e7, 64, 4e-3
_BLUR = 0.25
_MOST_MATCHED = 1500


def prime(generator: Generator, rows: Tensor, n_latents: int, n_steps: int) -> None:
    rows = rows[torch.randperm(len(rows))[: max(_BATCH, min(n_steps * _BATCH, int(_MOST_CELLS / rows.shape[1])))]]
    rows = rows.to(next(generator.parameters()).device)
    if isinstance(generator, ResidualGenerator):
        rows = rows[torch.arange(min(_MOST_MATCHED, n_steps * _BATCH // 8)) % len(rows)]
        codes, blur = _matched_draws(generator, rows, n_latents), rows.new_zeros(n_latents)
    else:
        codes, blur = _principal_components(rows, n_latents)
    optimizer = Adam(generator.parameters(), _RATE, memory=0.99)
    for step in range(n_steps):
        optimizer.param_groups[0]["lr"] = _RATE * rate_factor("cosine", step, n_steps)
        numbers = torch.randint(len(rows), (_BATCH,))
        functional.mse_loss(generator(torch.normal(codes[numbers], blur)), rows[numbers]).backward()
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def _matched_draws(generator: Generator, rows: Tensor, n_latents: int) -> Tensor:
    """Pair draws from the prior with the rows, so that the generator's outputs have the least way to go."""
    latents = torch.randn(len(rows), n_latents).to(rows)
    return latents[linear_sum_assignment(torch.cdist(rows, generator(latents)).square().cpu().numpy())[1]]


def _principal_components(rows: Tensor, n_latents: int) -> tuple[Tensor, Tensor]:
    """Return each row's scores, and the noise with which every latent has the prior's variance."""
    n_scores = min(n_latents, *rows.shape)
    scores = torch.pca_lowrank(rows, n_scores)[0] * math.sqrt(len(rows) * (1 - _BLUR**2))
    spare = (0, n_latents - n_scores)
    return functional.pad(scores, spare), functional.pad(scores.new_full((n_scores,), _BLUR), spare, value=1)
