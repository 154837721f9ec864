"""The documents that are the best evidence for each topic."""

import numpy as np
from scipy.sparse import csr_array

_ENOUGH_WORDS = 8  # different words; less is asked of a corpus whose typical document is shorter
_HALF_CREDIT = 4  # a document with this many of a topic's leading words gets half the credit for its share
_REPRINT_OVERLAP = 0.7
_WORDS_COMPARED = 300


def best_documents(
    proportions: np.ndarray, counts: csr_array, top_words: np.ndarray, n: int = 10, *, groups: np.ndarray | None = None
) -> list[np.ndarray]:
    """Choose up to `n` documents for each topic, best first.

    The largest shares alone would bring up scraps and reprints. So a document's share is weighted by how many
    of the topic's leading words it uses, very short documents are passed over, and so is one that nearly repeats
    a better one.

    Parameters
    ----------
    proportions : (N, K) array
    counts : (N, V) sparse array
    top_words : (K, M) array
        The numbers of each topic's leading words; about 20 suit.
    n : int
    groups : (N,) array, optional
        A topic takes one row from a group at most, such as one passage from a book.

    Returns
    -------
    K arrays of row numbers. An array is shorter than `n` where the evidence runs out.
    """
    counts = csr_array(counts)
    lengths = np.diff(counts.indptr)
    if not lengths.any():
        return [np.empty(0, np.intp) for _ in top_words]
    long_enough = lengths >= min(_ENOUGH_WORDS, np.median(lengths[lengths > 0]))
    columns = np.unique(top_words)
    uses = counts[:, columns].tocsc()
    chosen = []
    for topic, words in enumerate(np.searchsorted(columns, top_words)):
        shares = np.array(proportions[:, topic], np.float64)
        users = np.concatenate([uses.indices[uses.indptr[word] : uses.indptr[word + 1]] for word in set(words)])
        hits = np.bincount(users, minlength=len(shares))
        rows = np.flatnonzero(long_enough & (hits * shares > 0) & (shares >= 0.999 * shares[long_enough].mean()))
        scores = shares[rows] * hits[rows] / (hits[rows] + _HALF_CREDIT)
        contenders = rows[np.argsort(-scores, kind="stable")[: 50 * n]]
        chosen.append(_without_repeats(contenders, counts, n, groups))
    return chosen


def _without_repeats(rows: np.ndarray, counts: csr_array, n: int, groups: np.ndarray | None) -> np.ndarray:
    kept: dict[int, int] = {}  # by group
    bags: list[set[tuple[int, float]]] = []
    for row in rows:
        group = row if groups is None else groups[row]
        if group in kept:
            continue
        # Words are paired with their counts, since long documents share most of a small vocabulary anyway.
        span = slice(counts.indptr[row], min(counts.indptr[row + 1], counts.indptr[row] + _WORDS_COMPARED))
        bag = set(zip(counts.indices[span].tolist(), counts.data[span].tolist(), strict=True))
        if all(len(bag & other) <= _REPRINT_OVERLAP * min(len(bag), len(other)) for other in bags):
            kept[group] = row
            bags.append(bag)
            if len(kept) == n:
                break
    return np.array(list(kept.values()), np.intp)
