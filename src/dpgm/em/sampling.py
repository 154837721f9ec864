"""When a corpus is too large for EM to remember its documents, and the sample of it on which topics then form."""

import numpy as np
from scipy.sparse import csr_array

# EM keeps documents x topics cells, and passes some forty times over the counts.
MOST_CELLS, MOST_ENTRIES = 40_000_000, 20_000_000
_ENTRIES_PER_TOPIC, _SAMPLE_ENTRIES = 55_000, (4_000_000, 17_000_000)
_LEAST_DOCUMENTS_PER_TOPIC = 10


def is_large(counts: csr_array, n_topics: int) -> bool:
    return bool(counts.nnz > MOST_ENTRIES or counts.shape[0] * n_topics > MOST_CELLS)


def sample_rows(counts: csr_array, n_topics: int, random: np.random.Generator, *, most: bool = False) -> np.ndarray:
    """Choose documents that have words, in order: enough for topics to form, or the `most` that are not large."""
    used = np.flatnonzero(np.diff(counts.indptr))
    entries = min(np.inf if most else np.clip(_ENTRIES_PER_TOPIC * n_topics, *_SAMPLE_ENTRIES), MOST_ENTRIES)
    wanted = int(min(entries * len(used) / counts.nnz, MOST_CELLS / n_topics))
    wanted = max(wanted, _LEAST_DOCUMENTS_PER_TOPIC * n_topics)
    return used if wanted >= len(used) else np.sort(random.choice(used, wanted, replace=False))
