"""Merging the spare topics with which a fit starts."""

import numpy as np

# Ward's criterion has 1 here. Less lets small, distinct topics survive.
_SIZE_POWER = 0.5


def merge_down(
    document_counts: np.ndarray, word_counts: np.ndarray, n_topics: int, n_kept: int = 0
) -> tuple[np.ndarray, list[float]]:
    """Add columns of both matrices together, in place, by Ward's criterion on the topics' Hellinger distances.

    Returns the `n_topics` columns that remain, and the overlap (Bhattacharyya coefficient) of each merged pair.
    The first `n_kept` columns are among them.
    """
    sizes = word_counts.sum(axis=0, dtype=np.float64) + 1e-9
    roots = np.sqrt(word_counts.T / sizes[:, None].astype(np.float32), order="C")
    overlap = roots @ roots.T
    is_pair = ~np.eye(len(sizes), dtype=bool)
    is_pair[:n_kept, :n_kept] = False
    remaining, overlaps = list(range(len(sizes))), []
    while len(remaining) > n_topics:
        costs = (np.outer(sizes, sizes) / np.add.outer(sizes, sizes)) ** _SIZE_POWER * (1 - overlap)
        pair = divmod(int(np.where(is_pair, costs, np.inf).argmin()), len(sizes))
        dropped, kept = sorted(pair, key=lambda topic: (topic < n_kept, sizes[topic]))
        overlaps.append(float(overlap[pair]))
        remaining.remove(dropped)
        is_pair[dropped] = is_pair[:, dropped] = False
        for counts in (document_counts, word_counts):
            counts[:, kept] += counts[:, dropped]
        sizes[kept] += sizes[dropped]
        roots[kept] = np.sqrt(word_counts[:, kept] / np.float32(sizes[kept]))
        overlap[kept] = overlap[:, kept] = roots @ roots[kept]
    return np.array(remaining), overlaps
