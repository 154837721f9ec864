"""Dynamic LDA by variational Kalman smoothing (Blei and Lafferty, 2006).

q gives each word's logit in a topic the posterior that its walk would have, had it been seen in every slice through
noise of one fixed variance. So all walks share their covariance, and only their means are free.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from dpgm.em.dynamic.smoother import smooth
from dpgm.em.time_slices import TimeSlices
from dpgm.kernels import lanes
from dpgm.kernels.sparse import row_arrays
from dpgm.kernels.variational import LEAST_WEIGHT, SCRATCH_ROWS, infer
from dpgm.parallel import Workers
from dpgm.training import Step

OBSERVATION_VARIANCE = 0.5
_LOCAL_STEPS, _LOCAL_TOLERANCE = 3, 0.001
# exp(x) - 1 - x < x ** 2 up to here, so a Newton step that raises no logit by more cannot lower the bound.
_MOST_RISE = 1.5


class Walk(NamedTuple):
    """The prior of a word's logit: the variance of its first value, and the variance that it gains in a period."""

    first: float
    step: float


class KalmanLearner:
    """Each epoch updates the documents from where they were, and then the topics. So the ELBO never falls.

    Attributes
    ----------
    logits
        Slices x topics x words: q's means.
    priors, documents
        The Dirichlets over topics: the prior's in each slice, and q's for each document.
    """

    LASTING = ("logits", "documents", "_word_counts")

    def __init__(
        self,
        slices: TimeSlices,
        logits: np.ndarray,
        walk: Walk,
        priors: np.ndarray,
        documents: np.ndarray,
        workers: Workers,
    ) -> None:
        self.slices, self.walk, self.priors, self.workers = slices, walk, priors, workers
        self.logits = np.tile(logits.astype(np.float32), (len(slices), 1, 1))
        self.documents = np.array(documents, np.float64, order="C")
        self._word_counts = np.zeros_like(self.logits)
        self._n_tokens = float(slices.counts.data.sum(dtype=np.float64))
        shared = smooth(np.zeros(len(slices)), 1 / OBSERVATION_VARIANCE, slices.positions, walk.step, start=walk.first)
        self._variances = shared.variances
        self._covariance_kl = float(shared.log_determinant - shared.variances.sum() / OBSERVATION_VARIANCE) / 2

    def step(self) -> Step:
        """Return the ELBO before the topics' update, and the tokens that moved between topics or words, per token."""
        bounds, moves = zip(*self.workers.map(self._expect, range(len(self.slices))), strict=True)
        kls, shifts = zip(*self.workers.map(self._maximise, range(self.logits.shape[1])), strict=True)
        return Step((sum(bounds) - sum(kls)) / self._n_tokens, max(sum(moves), sum(shifts)) / self._n_tokens)

    def revise(self) -> bool:
        return False

    def _expect(self, number: int) -> tuple[float, float]:
        """Update a slice's documents and its expected counts. Return its part of the ELBO, and the tokens moved."""
        rows, (n_topics, n_words) = self.slices.ranges[number], self.logits.shape[1:]
        topics = softmax(self.logits[number], axis=1)
        largest = np.maximum(topics.max(axis=0), np.finfo(np.float32).tiny)
        weights = lanes.padded(np.maximum(topics / largest, LEAST_WEIGHT).T)
        counts, scratch = lanes.zeros(n_words, n_topics), lanes.zeros(SCRATCH_ROWS, n_topics)
        arrays = weights, self.priors[number], self.documents[rows], counts, scratch
        bound = infer(*row_arrays(self.slices.counts, rows), *arrays, _LOCAL_STEPS, _LOCAL_TOLERANCE)
        counts = np.ascontiguousarray(counts[:, :n_topics].T)
        moved = float(np.abs(counts - self._word_counts[number]).sum()) / 2
        self._word_counts[number] = counts
        # By Jensen's inequality, E log softmax is at least the log softmax of the means, less half the variance.
        bound += counts.sum(axis=0, dtype=np.float64) @ (np.log(largest) - self._variances[number] / 2)
        return float(bound), moved

    def _maximise(self, topic: int) -> tuple[float, float]:
        """Take a Newton step on one topic's walks. Return the KL that they had before it, and the tokens moved."""
        logits, counts = self.logits[:, topic], self._word_counts[:, topic]
        steps = np.square(np.diff(logits, axis=0, prepend=np.float32(0))).sum(axis=1, dtype=np.float64)
        kl = steps @ (0.5 / self.slices.step_variances(self.walk.step, self.walk.first))
        better = newton_step(logits, counts, self.slices.positions, self.walk)
        moved, logits[:] = np.vdot(counts, np.abs(better - logits)) / 2, better
        return float(kl) + logits.shape[1] * self._covariance_kl, float(moved)


def newton_step(logits: np.ndarray, counts: np.ndarray, positions: np.ndarray, walk: Walk) -> np.ndarray:
    """Return `logits` (slices x words) that are likelier, given the `counts` and the `walk`.

    With the softmax's normaliser bounded by its tangent, each word's Newton step is one run of the Kalman smoother.
    """
    expected = softmax(logits, axis=1) * counts.sum(axis=1, keepdims=True) + np.float32(1e-20)
    values = logits + (counts - expected) / expected
    change = smooth(values.T, expected.T, positions, walk.step, start=walk.first).means.T
    change = change.astype(np.float32, order="C") - logits
    logits = logits + change * (_MOST_RISE / np.maximum(change.max(axis=0), _MOST_RISE))
    # The softmax ignores a shift, and the prior is highest without one.
    return logits - logits.mean(axis=1, keepdims=True)


def static_logits(counts: np.ndarray, variance: float, n_steps: int = 15) -> np.ndarray:
    """Return logits for `counts` (topics x words) that are near their mode under the prior N(0, variance)."""
    logits = np.log(counts + 0.1).astype(np.float32)
    for topic, (row, own) in enumerate(zip(logits[:, None], counts.astype(np.float32)[:, None], strict=True)):
        row = row - row.mean()
        for _ in range(n_steps):
            row = newton_step(row, own, np.zeros(1), Walk(variance, 0))
        logits[topic] = row
    return logits
