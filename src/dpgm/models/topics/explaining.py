"""How well a topic model predicts each document, by a measure that depends on that document alone."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from dpgm.data.corpus import Corpus


def log_likelihoods(model: Any, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's log-likelihood under the topics, and under the words' overall frequencies.

    The tokens are dealt in turn to two halves, and each half predicts the other, so none vouches for itself.
    """
    halves = _halves(corpus.counts)
    seen, rest = (csr_array(vstack(order, format="csr")) for order in (halves, halves[::-1]))
    found = model._predict(corpus, np.tile(np.arange(len(corpus)), 2), seen, rest)
    frequencies = np.einsum("k,kv->v", model._shares, model._distributions)
    return found.reshape(2, -1).sum(axis=0), corpus.counts @ np.log(np.maximum(frequencies, 1e-30))


def _halves(counts: csr_array) -> list[csr_array]:
    """Lay a row's counts end to end on a line. One half takes what lies from 0 to 1, from 2 to 3, and so on."""
    counts = counts.astype(np.float64).sorted_indices()
    edges = np.append(0, counts.data.cumsum())
    ends = edges[1:] - np.repeat(edges[counts.indptr[:-1]], np.diff(counts.indptr))
    before, after = (place // 2 + np.minimum(place % 2, 1) for place in (ends - counts.data, ends))
    first = counts.copy()
    first.data = np.clip(after - before, 0, counts.data)
    first.eliminate_zeros()
    return [first, counts - first]
