"""Each document's tokens in each topic, counted so that their expectation is the truth.

A posterior mean is pulled towards its prior, and most in a short document. But a document's expected counts are linear
in its shares, so a fixed weight for each word and topic inverts that. These scores are noisy, and can be negative, but
their mean over any group of documents is the group's share. No prior on a document enters them.
"""

import numpy as np

# Topics that a word tells apart less well than this, where 1 is perfectly, are unmixed only as far as such ones are.
_LEAST_CONTRAST = 0.02


def unmixing(distributions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return topics x words: weights whose mean over the words of one topic is 1 for that topic, and 0 for the others.

    Of all such weights, these have the least variance in a document of the shares `sizes`. A word's weights sum to 1.
    """
    roots = np.sqrt(sizes + 1e-12).astype(np.float32)
    scaled = np.multiply(distributions, roots[:, None], dtype=np.float32)
    relative = scaled / (roots @ scaled + np.float32(1e-30))
    contrasts, axes = np.linalg.eigh((relative @ scaled.T).astype(float))
    inverse = roots[:, None] * (axes / np.maximum(contrasts, _LEAST_CONTRAST)) @ axes.T
    return np.matmul(inverse.astype(np.float32), relative, out=scaled)
