"""The last step of a fit: a word that topics share goes more to those whose leading words it occurs with."""

import math

import numpy as np
from scipy.sparse import csr_array

from dpgm.kernels.occurrence import document_shares, top_columns

_LEADING_WORDS = 28
_MOST_DOCUMENTS, _MOST_ENTRIES = 40_000, 4_000_000
# Added to the documents in which two words meet, and to those in which chance would have them meet.
_MEETINGS = 0.3
# Words that are closer than this are a name or a signature, and say no more of the topic.
_CLOSEST = 0.6
_MOST_CHANGE = 0.7


def favour_company(distributions: np.ndarray, tokens: np.ndarray, counts: csr_array, strength: float) -> None:
    """Move leading words between the rows of `distributions`, in place. The last row is the background.

    A word keeps its frequency in the corpus, so one that has a single topic is left as it is.
    """
    leading = top_columns(distributions[:-1], _LEADING_WORDS)
    if leading.shape[1] < 2:
        return
    topics, columns = np.arange(len(leading))[:, None], np.unique(leading)
    weights = distributions[topics, leading]
    others = weights[:, None, :] * (1 - np.eye(leading.shape[1]))
    company = np.vecdot(_closeness(leading, counts), others) / others.sum(axis=2).clip(1e-300)
    company -= np.average(company, axis=1, weights=weights, keepdims=True)

    before = tokens @ distributions[:, columns]
    distributions[topics, leading] *= np.exp(np.clip(strength * company, -_MOST_CHANGE, _MOST_CHANGE))
    after = tokens @ distributions[:, columns]
    distributions[:, columns] *= np.divide(before, after, out=np.ones_like(after), where=after > 0)
    distributions /= distributions.sum(axis=1, keepdims=True)


def _closeness(leading: np.ndarray, counts: csr_array) -> np.ndarray:
    """Topics x words x words: a smoothed and capped NPMI, in evenly spaced documents. The diagonal is 0."""
    rows = np.flatnonzero(np.diff(counts.indptr))
    rows = rows[:: math.ceil(max(len(rows) / _MOST_DOCUMENTS, counts.nnz / _MOST_ENTRIES))]
    first, second = np.triu_indices(leading.shape[1], 1)
    pairs = np.array([leading[:, first].ravel(), leading[:, second].ravel()])
    one, other, both = document_shares(pairs, counts[rows])
    added = _MEETINGS / len(rows)
    npmi = np.log((both + added) / (one * other + added)) / np.log((1 + 2 * added) / (both + added))
    closeness = np.zeros((*leading.shape, leading.shape[1]))
    closeness[:, first, second] = closeness[:, second, first] = np.minimum(npmi, _CLOSEST).reshape(len(leading), -1)
    return closeness
