"""The M-step for one topic's embedding: a Gaussian random walk, seen through the counts of the topic's words."""

import numpy as np

from dpgm.em.dynamic.eras import sum_by
from dpgm.em.dynamic.smoother import smooth

_NEWTON_STEPS = 4
_BACKTRACKS = 6
_LEAST_EIGENVALUE = 1e-5
# The step variances that are tried, in units of the least that the counts could show.
_VARIANCES = 4.0 ** np.arange(1, 10)
# A walk must predict left-out cells better than no change does, by this many standard errors.
_LEAST_EVIDENCE = 2.0
# The best variance for prediction lets one text's rare words lead a topic. A tenth of it predicts nearly as well.
_CAUTION = 0.1
MOST_LOGIT = 6.0


def fit_walk(
    counts: np.ndarray, cell_eras: np.ndarray, positions: np.ndarray, vectors: np.ndarray, drift: float
) -> np.ndarray:
    """Return the most probable offsets of a topic's embedding: eras x dimensions.

    `counts` is cells x words, and `vectors` holds those words' embeddings. In the eigenbasis of their covariance under
    the topic, a Newton step is a Kalman smoother for each direction.
    """
    still = np.zeros((len(positions), vectors.shape[1]), np.float32)
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
    if len(totals) < 2 or len(np.unique(cell_eras[sizes > 0])) < 2:
        return still
    mean = totals / totals.sum()
    centred = vectors - mean @ vectors
    spreads, rotation = np.linalg.eigh((centred.T * mean) @ centred)
    if spreads[-1] < 1e-10:
        return still
    is_kept = spreads > _LEAST_EIGENVALUE * spreads[-1]
    spreads, rotation = spreads[is_kept], rotation[:, is_kept]
    centred = centred @ rotation

    precisions = np.outer(spreads, sizes)
    variance = (
        drift
        * _CAUTION
        * _choose_variance((counts @ centred).T / (precisions + 1e-20), precisions, positions[cell_eras])
    )
    if not variance:
        return still
    offsets = _climb(sum_by(cell_eras, len(positions), counts), centred, spreads, positions, variance)
    return offsets @ rotation.T


def _choose_variance(values: np.ndarray, precisions: np.ndarray, positions: np.ndarray) -> float:
    """The step variance under which each cell is best predicted from the others, or 0 without clear evidence."""
    variances = np.append(0, _VARIANCES / (precisions[-1].sum() * np.ptp(positions)))
    fits = smooth(values, precisions, positions, variances[:, None], start=1e4 / precisions.sum(axis=1))
    left_out = (values - fits.means) / np.maximum(1 - precisions * fits.variances, 1e-6)
    losses = np.einsum("dc,vdc,vdc->vc", precisions, left_out, left_out)
    best = int(losses.sum(axis=1).argmin())
    gains = losses[0] - losses[best]
    return float(variances[best]) if gains.sum() > _LEAST_EVIDENCE * gains.std() * np.sqrt(len(gains)) else 0.0


def _climb(
    counts: np.ndarray, vectors: np.ndarray, spreads: np.ndarray, positions: np.ndarray, variance: float
) -> np.ndarray:
    """Newton steps with the curvature of the unchanging topic, each shortened until the posterior rises."""
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
    precisions, stiffness = np.outer(spreads, sizes), 1 / (2 * variance * np.diff(positions))
    offsets = np.zeros((len(positions), len(spreads)), np.float32)
    expected = np.outer(sizes, totals / totals.sum())
    for _ in range(_NEWTON_STEPS):
        gradient = (counts - expected) @ vectors
        values = offsets.T + gradient.T / (precisions + 1e-20)
        target = smooth(values, precisions, positions, variance, start=1e4 / precisions.sum(axis=1)).means.T
        step = (target - offsets).astype(np.float32)
        logits = step @ vectors.T
        for _ in range(_BACKTRACKS):
            moved = expected * np.exp(np.minimum(logits, 4 * MOST_LOGIT))
            growth = (moved.sum(axis=1) + 1e-20) / (sizes + 1e-20)
            roughness = [stiffness @ np.square(np.diff(path, axis=0)).sum(axis=1) for path in (offsets, offsets + step)]
            if np.vdot(counts, logits) - sizes @ np.log(growth) > roughness[1] - roughness[0]:
                break
            step, logits = 0.4 * step, 0.4 * logits
        else:
            break
        offsets += step
        expected = match_margins(moved, sizes, totals)
    return offsets - sizes @ offsets / sizes.sum()


def match_margins(table: np.ndarray, sizes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Scale a table in place, so that its rows add up to `sizes`, and its columns nearly to `totals`."""
    for _ in range(2):
        table *= (sizes / (table.sum(axis=1) + 1e-30))[:, None]
        table *= totals / (table.sum(axis=0) + 1e-30)
    table *= (sizes / (table.sum(axis=1) + 1e-30))[:, None]
    return table
