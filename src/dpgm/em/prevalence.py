"""A prior on each document's topics that follows its covariates, as in the structural topic model.

A row x of the design matrix tilts the prior that all documents share: each topic's pseudo-count is multiplied by
exp(x . slopes), and the total stays as it was.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax

from dpgm.em.dynamic.eras import sum_by

# This share of the prior is never tilted, so that every topic stays within reach of every document.
_UNTILTED = 0.05
# A document's proportions are worth at most this many independent draws, since its tokens come in runs.
_MOST_DRAWS = 4.0
# The precision of a slope's Gaussian prior.
_RIDGE = 0.5
_ITERATIONS = 5


class Covariates(NamedTuple):
    """The distinct rows of a design matrix, and the one that each document has."""

    matrix: csr_array
    cells: np.ndarray

    def tilts(self, slopes: np.ndarray) -> np.ndarray:
        return (self.matrix @ slopes).astype(np.float32)[self.cells]


def tilted(prior: np.ndarray, logits: np.ndarray | None) -> np.ndarray:
    """Tilt the first columns of a `prior`, which has one row or a row for each of `logits`. Zeros change nothing."""
    if logits is None:
        return prior
    result = np.array(np.broadcast_to(prior, (len(logits), prior.shape[-1])), order="C")
    plain = result[:, : logits.shape[1]]
    moved = plain * np.exp(logits - logits.max(axis=1, keepdims=True))
    moved *= (1 - _UNTILTED) * plain.sum(axis=1, keepdims=True) / moved.sum(axis=1, keepdims=True)
    plain[:] = _UNTILTED * plain + moved
    return result


def fit_slopes(
    covariates: Covariates, counts: np.ndarray, priors: np.ndarray, kinds: np.ndarray, slopes: np.ndarray | None
) -> np.ndarray:
    """Improve the `slopes` (columns x topics) of a multinomial regression of the documents' `counts` in the topics.

    A document's untilted prior is the row of `priors` that `kinds` names.
    """
    from scipy.optimize import minimize

    keys, groups = np.unique(covariates.cells * len(priors) + kinds, return_inverse=True)
    draws = sum_by(groups, len(keys), counts * (_MOST_DRAWS / (_MOST_DRAWS + counts.sum(axis=1, keepdims=True))))
    design, offsets = covariates.matrix[keys // len(priors)], np.log(priors)[keys % len(priors)]
    totals = draws.sum(axis=1, keepdims=True, dtype=float)
    # On this scale the curvature is about 1 along each slope.
    scales = (design.power(2).T @ totals * draws.sum(axis=0) / totals.sum() + _RIDGE) ** -0.5

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        tried = scales * flat.reshape(scales.shape)
        logs = log_softmax(offsets + design @ tried, axis=1)
        gradient = design.T @ (totals * np.exp(logs) - draws) + _RIDGE * tried
        return _RIDGE / 2 * np.vdot(tried, tried) - np.vdot(draws, logs), (scales * gradient).ravel()

    first = np.zeros(scales.size) if slopes is None else (slopes / scales).ravel()
    options = {"maxiter": _ITERATIONS * (3 if slopes is None else 1), "gtol": 0.05}
    return scales * minimize(loss, first, jac=True, method="L-BFGS-B", options=options).x.reshape(scales.shape)
