"""Where an embedded topic model starts, and the coordinates in which it is trained."""

from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.optimize import minimize

from dpgm.neural.topics.products import word_logits

_WEIGHT_POWER = 0.5
_SHRINKAGE = 0.1
_PROJECTION_STEPS = 40
_RIDGE = 1e-4


class Basis(NamedTuple):
    """An invertible change of the embeddings' coordinates, which leaves every topic as it is.

    Adam takes steps of one size in every coordinate. That suits any embeddings once they are centred and whitened.
    """

    centre: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, word_vectors: np.ndarray, frequencies: np.ndarray) -> Self:
        weights = (frequencies**_WEIGHT_POWER / np.sum(frequencies**_WEIGHT_POWER)).astype(np.float32)
        centre = weights @ word_vectors
        spread = (word_vectors - centre) * np.sqrt(weights)[:, None]
        variances, axes = np.linalg.eigh((spread.T @ spread).astype(np.float64))
        whitening = axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-12)
        return cls(centre, whitening.astype(np.float32))

    def words_in(self, word_vectors: np.ndarray) -> np.ndarray:
        return (word_vectors - self.centre) @ self.whitening

    def words_out(self, word_vectors: np.ndarray) -> np.ndarray:
        return word_vectors @ np.linalg.inv(self.whitening) + self.centre

    def topics_out(self, topic_vectors: np.ndarray) -> np.ndarray:
        return topic_vectors @ self.whitening.T


def nearest_topic_vectors(topics: np.ndarray, word_vectors: np.ndarray) -> np.ndarray:
    """Return for each row of `topics` a vector whose softmax(word_vectors @ vector) diverges from it least."""
    targets, words = torch.from_numpy(topics.astype(np.float32) @ word_vectors), torch.from_numpy(word_vectors)

    def cross_entropy(flat: np.ndarray) -> tuple[float, np.ndarray]:
        vectors = torch.tensor(flat, dtype=torch.float32).view_as(targets).requires_grad_()
        _, normalisers = word_logits(vectors, words, np.empty(0, int))
        loss = normalisers.sum() - (vectors * (targets - _RIDGE * vectors)).sum()
        return loss.item(), torch.autograd.grad(loss, vectors)[0].double().flatten().numpy()

    options = {"maxiter": _PROJECTION_STEPS}
    found = minimize(cross_entropy, np.zeros(targets.numel()), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(targets.shape).astype(np.float32)
