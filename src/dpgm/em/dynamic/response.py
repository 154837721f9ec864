"""Undoing the pull of the prior on documents' counts, which would flatten trends and narrow their intervals."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.inference import posterior_counts

_SAMPLE_ENTRIES = 200_000
_LEAST_SAMPLE = 100
_NUDGE = 0.3
_LEAST_RESPONSE = 0.3


def measure_response(
    counts: csr_array,
    topics: np.ndarray,
    prior: np.ndarray,
    n_topics: int,
    random: np.random.Generator,
    n_jobs: int | None,
) -> np.ndarray:
    """Return how far each topic's inferred share follows its true share, from 0 to 1.

    What does not come from a document comes from the prior. So the prior is nudged both ways, and the part of the nudge
    that reaches the counts is the part of a true change that would not.
    """
    rows = random.permutation(counts.shape[0])[: max(_LEAST_SAMPLE, _SAMPLE_ENTRIES * counts.shape[0] // counts.nnz)]
    nudges = np.zeros((len(rows), len(prior)))
    nudges[:, :n_topics] = random.choice([-_NUDGE, _NUDGE], (len(rows), n_topics))
    nudges[:, :n_topics] -= np.average(nudges[:, :n_topics], axis=1, weights=prior[:n_topics], keepdims=True)
    more, less = (
        (posterior_counts(counts[rows], topics, nudged, n_jobs) - nudged)[:, :n_topics]
        for nudged in (prior * (1 + nudges), prior * (1 - nudges))
    )
    asked = (nudges * prior)[:, :n_topics] / prior[:n_topics].sum()
    followed = np.vecdot((more - less).T, asked.T) / ((more + less).sum(axis=1) @ asked**2 + 1e-30)
    return np.clip(1 - followed, _LEAST_RESPONSE, 1)


def unshrink(tokens: np.ndarray, eras: np.ndarray, priors: np.ndarray, response: np.ndarray) -> None:
    """Move each document's `tokens`, in place, as far from its era's prior as the `response` says they should be."""
    for era, prior in enumerate(priors):
        rows = np.flatnonzero(eras == era)
        expected = np.outer(tokens[rows].sum(axis=1), prior / prior.sum())
        excess = (tokens[rows] - expected) / response
        tokens[rows] = expected + excess - np.outer(excess.sum(axis=1), prior / prior.sum())
