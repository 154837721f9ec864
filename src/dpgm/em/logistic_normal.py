"""A Gaussian posterior over each document's logits, with the topics and the prior's mean held fixed."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from dpgm.kernels import lanes
from dpgm.kernels.bags import mixture_gradients
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers, slices

_BLOCK_ROWS = 1024
_N_STEPS = 60
_MOST_MOVE = 1.0


def first_posteriors(tokens: np.ndarray, prior_means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Guess the means and standard deviations of the logits from each document's `tokens` in the topics."""
    logits = np.log(tokens + tokens.shape[1] / 4 * softmax(prior_means, axis=-1))
    logits += (prior_means - logits).mean(axis=1, keepdims=True)
    return logits.astype(np.float32), (1 + tokens).astype(np.float32) ** -0.5


def posterior_means(counts: csr_array, topics: np.ndarray, prior_means: np.ndarray, workers: Workers) -> np.ndarray:
    """Return the means that maximise each document's ELBO under the prior N(prior_means, I).

    The gradients are reparameterised. All documents get the same draws, so a row depends on its document alone.
    """
    counts, table = as_kernel_input(counts), lanes.padded(topics.T)
    blocks = slices(counts.shape[0], _BLOCK_ROWS)
    return np.vstack(workers.map(lambda rows: _ascend(counts[rows], table, prior_means.astype(np.float32)), blocks))


def _ascend(counts: csr_array, table: np.ndarray, prior: np.ndarray) -> np.ndarray:
    n_rows, n_topics = counts.shape[0], len(prior)
    lengths, ones = counts.sum(axis=1)[:, None], np.ones(n_rows, np.float32)
    unused = lanes.zeros(*table.shape)

    def tokens_under(proportions: np.ndarray) -> np.ndarray:
        gradients, entries = lanes.zeros(n_rows, n_topics), (counts.indptr, counts.indices, counts.data)
        mixture_gradients(*entries, lanes.padded(proportions), table, ones, gradients, unused)
        return proportions * gradients[:, :n_topics]

    means, scales = first_posteriors(tokens_under(np.tile(softmax(prior), (n_rows, 1))), prior)
    noise = np.random.default_rng(0).standard_normal((_N_STEPS, n_topics), np.float32)
    for step, draw in enumerate(noise / np.sqrt(np.square(noise).mean(axis=0))):
        above, below = (softmax(means + sign * scales * draw, axis=1) for sign in (1, -1))
        up, down = (tokens_under(proportions) - lengths * proportions for proportions in (above, below))
        rate, curvature = min(1, 6 / (step + 1)), 1 + lengths * (above + below) / 2
        means += rate * np.clip(((up + down) / 2 + prior - means) / curvature, -_MOST_MOVE, _MOST_MOVE)
        # The likelihood ignores a shift, along which those steps would be slow.
        means += (prior - means).mean(axis=1, keepdims=True)
        scales *= np.exp(rate / 4 * np.clip((up - down) / 2 * draw * scales + 1 - scales**2, -4, 4))
    return means
