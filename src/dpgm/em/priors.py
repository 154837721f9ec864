"""Priors on the topics' words: each turns the current counts into pseudo-counts."""

from typing import Protocol

import numpy as np
from scipy.special import softmax

from dpgm.kernels.lanes import WIDTH
from dpgm.parallel import Workers, slices

_BIAS_POWER = 0.55
_RIDGE = 0.1
_MAX_LOGIT_STEP = 4.0
_BACKTRACKS = 5


class WordPrior(Protocol):
    def update(self, word_counts: np.ndarray, pseudo_counts: np.ndarray, workers: Workers) -> None:
        """Fill `pseudo_counts` from `word_counts`. Both are words x topics."""

    def select(self, topics: np.ndarray) -> None:
        """Keep these topics, in this order."""


class FlatPrior:
    """LDA's symmetric Dirichlet."""

    LASTING = ()

    def __init__(self, pseudo_count: float) -> None:
        self.pseudo_count = pseudo_count

    def update(self, word_counts: np.ndarray, pseudo_counts: np.ndarray, workers: Workers) -> None:
        pseudo_counts[:] = self.pseudo_count

    def select(self, topics: np.ndarray) -> None:
        pass


class EmbeddedPrior:
    """A Dirichlet centred on softmax(word_vectors @ topic_vector + bias), worth `mass` tokens for an average topic.

    Each update moves the topic vectors one Newton step towards the softmax regression on their counts. All
    topics share one preconditioner: the Hessian at zero.
    """

    LASTING = ("topic_vectors", "probabilities")

    def __init__(self, word_vectors: np.ndarray, frequencies: np.ndarray, n_topics: int, mass: float) -> None:
        self.word_vectors = word_vectors
        self.mass = mass
        self.topic_vectors = np.zeros((n_topics, word_vectors.shape[1]), np.float32)
        base = frequencies**_BIAS_POWER / np.sum(frequencies**_BIAS_POWER)
        self.probabilities = np.tile(base.astype(np.float32), (n_topics, 1))
        centred = (word_vectors - self.probabilities[0] @ word_vectors) * np.sqrt(self.probabilities[0])[:, None]
        self._preconditioner = np.linalg.inv(centred.T @ centred + 1e-4 * np.eye(centred.shape[1])).astype(np.float32)

    def move_to(self, topic_vectors: np.ndarray) -> None:
        """Take the vectors of an earlier fit."""
        for topics in slices(len(topic_vectors), 2 * WIDTH):
            change = (topic_vectors[topics] - self.topic_vectors[topics]) @ self.word_vectors.T
            self.probabilities[topics] = np.maximum(softmax(change + np.log(self.probabilities[topics]), axis=1), 1e-12)
        self.topic_vectors = topic_vectors.copy()

    def update(self, word_counts: np.ndarray, pseudo_counts: np.ndarray, workers: Workers) -> None:
        sizes = np.ones(len(word_counts), np.float32) @ word_counts
        # The even part keeps a topic that has lost all its words a distribution.
        masses = self.mass * (0.99 * sizes / sizes.mean() + 0.01)

        def update_some(topics: slice) -> None:
            self._newton_step(topics, word_counts[:, topics], sizes[topics] + 1e-6)
            np.multiply(self.probabilities[topics].T, masses[topics], out=pseudo_counts[:, topics])

        n_groups = max(2, len(sizes) // (2 * WIDTH))
        workers.map(update_some, slices(len(sizes), -(-len(sizes) // n_groups)))

    def select(self, topics: np.ndarray) -> None:
        self.topic_vectors, self.probabilities = self.topic_vectors[topics], self.probabilities[topics]

    def _newton_step(self, topics: slice, counts: np.ndarray, sizes: np.ndarray) -> None:
        vectors, probabilities = self.topic_vectors[topics], self.probabilities[topics]
        ridge = _RIDGE / (sizes + 1)
        residuals = np.divide(counts.T, sizes[:, None], order="C") - probabilities
        gradient = residuals @ self.word_vectors - ridge[:, None] * vectors
        direction = gradient @ self._preconditioner
        logits = direction @ self.word_vectors.T
        logits -= np.vecdot(probabilities, logits)[:, None]

        slope, stiffness = np.vecdot(gradient, direction), ridge * np.vecdot(direction, direction)
        curvature = np.vecdot(probabilities * logits, logits) + stiffness
        reach = np.maximum(logits.max(axis=1), -logits.min(axis=1))
        step = np.minimum(slope / (curvature + 1e-12), _MAX_LOGIT_STEP / (reach + 1e-9))
        for attempt in range(_BACKTRACKS):
            moved = np.exp(step[:, None] * logits, out=residuals)
            moved *= probabilities
            normaliser = moved.sum(axis=1)
            is_worse = step * slope - stiffness * step**2 / 2 - np.log(normaliser) < -1e-5
            if not is_worse.any() or attempt == _BACKTRACKS - 1:
                break
            step[is_worse] *= 0.4
        vectors += step[:, None] * direction
        # The floor keeps products in the E-step clear of denormal numbers, which are slow.
        np.maximum(moved / normaliser[:, None], 1e-12, out=probabilities)
