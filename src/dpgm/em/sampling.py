"""When a corpus is too large for EM to remember its documents, and the sample of it on which topics then form."""

import numpy as np
from scipy.sparse import csr_array

# EM keeps documents x topics cells, and passes some forty times over the counts.
MOST_CELLS, MOST_ENTRIES = 40_000_000, 20_000_000
_ENTRIES_PER_TOPIC, _SAMPLE_ENTRIES = 55_000, (4_000_000, 17_000_000)
_LEAST_DOCUMENTS_PER_TOPIC = 10
# So many documents of a pool lend each other nearly all that any number would.
_TOGETHER = 16


def is_large(counts: csr_array, n_topics: int) -> bool:
    return bool(counts.nnz > MOST_ENTRIES or counts.shape[0] * n_topics > MOST_CELLS)


def sample_rows(
    counts: csr_array,
    n_topics: int,
    random: np.random.Generator,
    pools: np.ndarray | None = None,
    *,
    most: bool = False,
) -> np.ndarray:
    """Choose documents that have words, in order: enough for topics to form, or the `most` that are not large."""
    used = np.flatnonzero(np.diff(counts.indptr))
    entries = min(np.inf if most else np.clip(_ENTRIES_PER_TOPIC * n_topics, *_SAMPLE_ENTRIES), MOST_ENTRIES)
    wanted = int(min(entries * len(used) / counts.nnz, MOST_CELLS / n_topics))
    wanted = max(wanted, _LEAST_DOCUMENTS_PER_TOPIC * n_topics)
    if wanted >= len(used):
        return used
    if pools is None:
        return np.sort(random.choice(used, wanted, replace=False))
    # Drawn one by one, documents would come without the rest of their pools.
    turns = random.permutation(-(-len(used) // _TOGETHER)).repeat(_TOGETHER)[: len(used)]
    return np.sort(used[np.argsort(pools[used], kind="stable")][np.argsort(turns, kind="stable")[:wanted]])
