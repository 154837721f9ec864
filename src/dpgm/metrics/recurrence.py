"""How well topics come back in another fit."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from dpgm.embeddings.spectral import unit_rows
from dpgm.parallel import serial_blas

# A topic is stable from the first of these, and unstable below the second.
STABLE, UNSTABLE = 0.5, 0.25
# At 1 a topic's first two or three words would decide, and at 0.5 the chance counts of its rarest.
_POWER = 0.75


class Matches(NamedTuple):
    """Each topic's partner in the other fit, how fully it came back there, and the topic that absorbed it or -1."""

    partners: np.ndarray
    scores: np.ndarray
    absorbers: np.ndarray


def signatures(topics: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
    """Return unit vectors of what each of the `topics` (K, V) has more of than is `usual`, by default their mean.

    Topics that share nothing but common words have signatures at right angles.
    """
    topics = np.asarray(topics, np.float32)
    if usual is None:
        usual = topics.mean(axis=0) * (len(topics) > 1)
    excess = np.maximum(topics - usual, 0, dtype=np.float32) ** np.float32(_POWER)
    return unit_rows(excess)


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cosines between two sets of signatures, the same on any number of cores."""
    with serial_blas:
        return first @ second.T


def match(own: np.ndarray, others: np.ndarray) -> Matches:
    """Pair the signatures of a fit one to one with those of another, which has at least as many.

    A score runs up to 1 for an exact copy. It is 0 for a partner no closer than the topic's nearest neighbour in its
    own fit, or than the other fit's topics on average. So the pieces of a topic that was cut at random score low,
    although each resembles its partner.
    """
    across = likeness(own, others)
    # scipy.optimize has such a solver too, but takes longer to import than a small fit. This one takes 0 for no edge.
    topics, partners = min_weight_full_bipartite_matching(csr_array(np.rint(1e5 * across) + 1), maximize=True)
    nearest = (likeness(own, own) * ~np.eye(len(own), dtype=bool)).max(axis=1)
    paired = across[topics, partners]
    chance = np.maximum(nearest, (across.sum(axis=1) - paired) / max(1, len(others) - 1))
    scores = np.clip((paired - chance) / np.maximum(1 - chance, 1e-3), 0, 1)

    owners = np.full(len(others), -1)
    owners[partners] = topics
    closest = across.argmax(axis=1)
    is_absorbed = (closest != partners) & (across[topics, closest] > nearest)
    return Matches(partners, scores.astype(np.float64), np.where(is_absorbed, owners[closest], -1))


def in_both_halves(scores: np.ndarray) -> np.ndarray:
    """Average the lower score of each pair of refits (refits x topics), whose documents have nothing in common.

    A topic that rests on a document or two comes back in the half that has them, and never in both.
    """
    return np.minimum(scores[::2], scores[1::2]).mean(axis=0)
