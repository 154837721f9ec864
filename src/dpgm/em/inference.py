"""Topic proportions for documents, with the topics held fixed."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.kernels import lanes
from dpgm.kernels.sparse import as_kernel_input, row_arrays
from dpgm.kernels.topics import SCRATCH_ROWS, expect
from dpgm.parallel import Workers, balanced_rows

_MAX_PASSES = 100
_TOLERANCE = 0.001


def posterior_counts(counts: csr_array, topics: np.ndarray, prior: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
    """Return each document's expected tokens in each of `topics` (topics x words), plus the Dirichlet `prior`.

    The prior is a vector, or has a row for each document. A row of the result depends on its own document alone.
    """
    counts = as_kernel_input(counts)
    n_topics = len(topics)
    weights, scales, pseudo_counts = (
        lanes.padded(topics.T),
        lanes.padded(np.ones((1, n_topics))),
        lanes.padded(np.atleast_2d(prior)),
    )
    document_counts = lanes.zeros(counts.shape[0], n_topics)

    def infer(rows: slice) -> None:
        expect(
            *row_arrays(counts, rows),
            weights=weights,
            floors=weights,
            scales=scales,
            prior=pseudo_counts[rows] if len(pseudo_counts) > 1 else pseudo_counts,
            background=0,
            odds=np.float32(0),
            document_counts=document_counts[rows],
            word_counts=lanes.zeros(0, n_topics),
            likelihoods=np.empty(counts.indptr[rows.stop] - counts.indptr[rows.start], np.float32),
            scratch=lanes.zeros(SCRATCH_ROWS, n_topics),
            left_out=np.float32(1),
            momentum=np.float32(0),
            damp_bursts=False,
            max_passes=_MAX_PASSES,
            tolerance=np.float32(_TOLERANCE),
        )

    with Workers(n_jobs) as workers:
        workers.map(infer, balanced_rows(counts.indptr, max(4 * workers.count, counts.nnz // 200_000)))
    return document_counts[:, :n_topics] + prior
