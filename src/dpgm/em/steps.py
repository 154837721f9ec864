"""The E-step and the M-step over a whole corpus, cut into blocks for the threads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.prevalence import tilted
from dpgm.em.recipe import Recipe
from dpgm.kernels import lanes
from dpgm.kernels.sparse import row_arrays
from dpgm.kernels.topics import SCRATCH_ROWS, expect, gather, maximize
from dpgm.parallel import Workers, balanced_rows, slices
from dpgm.training import Step

_WORD_BLOCK = 2048
# A block of documents adds to word counts of its own, which pays once it has this many entries a word.
_ENTRIES_PER_WORD = 16
_MAX_BLOCKS = 16
_MAX_PARTS_BYTES = 256e6
# Documents of this many tokens get half of the distinctness: shorter ones have little background to give.
_HALF_LENGTH = 72
# With fewer tokens a topic, too little is left when one is left out, so the fit moves towards plain EM.
_TOKENS_TO_LEAVE_OUT = 50
# Keeps a shrinking topic within reach of the documents.
_LEAST_PRIOR = 0.1
# Given topics are read into each document by at most so many passes, until less than this share of it moves.
_READING_PASSES, _READING_TOLERANCE, _READING_MOMENTUM = 6, 0.03, 0.9


class Batch(NamedTuple):
    """Some documents, and the topics and the prior by which they are read. The kernel `expect` explains the arrays."""

    rows: slice
    weights: np.ndarray
    floors: np.ndarray
    scales: np.ndarray
    prior: np.ndarray


class Steps:
    """Updates the documents' and the words' counts in `n_topics` topics, and in a background after them.

    All matrices are laid out by `lanes.zeros`. The caller keeps `pseudo_counts` (words x topics) up to date.
    The blocks depend on the data alone, and are summed in order, so that any number of threads gives one result.

    Attributes
    ----------
    tilts, own_priors
        None, or logits that tilt each document's prior (documents x topics), and pseudo-counts that are then added.
    """

    tilts: np.ndarray | None = None
    own_priors: np.ndarray | None = None

    def __init__(
        self,
        counts: csr_array,
        document_counts: np.ndarray,
        word_counts: np.ndarray,
        n_topics: int,
        recipe: Recipe,
        workers: Workers,
    ) -> None:
        self.counts, self.document_counts, self.word_counts = counts, document_counts, word_counts
        self.n_topics, self.recipe, self.workers = n_topics, recipe, workers
        self.weights, self._floors, self.pseudo_counts = (lanes.zeros(*word_counts.shape) for _ in range(3))
        self._is_topic = lanes.zeros(1, word_counts.shape[1])
        self._is_topic[0, :n_topics] = 1
        self._n_tokens = float(counts.data.sum(dtype=np.float64))
        self.distinctness = recipe.distinctness / (1 + (_HALF_LENGTH * counts.shape[0] / self._n_tokens) ** 2)
        self.left_out = recipe.left_out * min(1, self._n_tokens / (_TOKENS_TO_LEAVE_OUT * n_topics))

        n_words = counts.shape[1]
        affordable = min(counts.nnz / (_ENTRIES_PER_WORD * n_words), _MAX_PARTS_BYTES / word_counts.nbytes, _MAX_BLOCKS)
        self._blocks = balanced_rows(counts.indptr, 2 ** int(np.log2(max(2, affordable))))
        self._word_blocks = list(slices(n_words, _WORD_BLOCK))
        self._parts = lanes.zeros(len(self._blocks) * n_words, word_counts.shape[1])

    def topic_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Views of the documents' and the words' counts without the background."""
        return self.document_counts[:, : self.n_topics], self.word_counts[:, : self.n_topics]

    def document_prior(self, sizes: np.ndarray) -> np.ndarray:
        """Each topic's pseudo-count in a document, given the topics' numbers of tokens."""
        weights = sizes / sizes.mean() + _LEAST_PRIOR if self.recipe.prior_follows_sizes else np.ones(len(sizes))
        return self.recipe.document_prior * weights / weights.mean()

    def shared_priors(self) -> tuple[np.ndarray, np.ndarray]:
        """The priors before any tilt, as rows, and the row of each document."""
        sizes = _column_sums(self.document_counts)[: self.n_topics]
        return self.document_prior(sizes)[None], np.zeros(self.counts.shape[0], np.intp)

    def read_by(self, topics: np.ndarray) -> None:
        """Put `topics` (words x topics, on any scale) in the place of the last M-step's, and infer the documents."""
        columns = slice(topics.shape[1])
        self.weights[:, columns] = topics / np.maximum(_column_sums(topics) * self._scales[0, columns], 1e-30)
        np.minimum(self._floors, self.weights, out=self._floors)
        self.expect(_READING_MOMENTUM, learns=False)

    def maximize(self) -> None:
        """Turn the words' counts into `weights`, to which the topics' probabilities are proportional."""
        in_topics = self.word_counts @ self._is_topic[0]
        # Measured against the probability of a typical token's word, rivalry means the same for any vocabulary.
        typical = np.square(in_topics / in_topics.sum()).sum()
        strength = np.float32(self.distinctness / (typical * self.n_topics))
        rivalry = self._is_topic * strength / (_column_sums(self.word_counts) + 1)

        def maximize_some(words: slice) -> np.ndarray:
            totals = np.zeros_like(rivalry)
            counts, pseudo_counts = self.word_counts[words], self.pseudo_counts[words]
            maximize(counts, pseudo_counts, rivalry, self._is_topic, self.weights[words], self._floors[words], totals)
            return totals

        totals = np.sum(self.workers.map(maximize_some, self._word_blocks), axis=0)
        self._scales = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)

    def expect(self, momentum: float, *, learns: bool = True) -> Step:
        """Share every count among the topics anew. Return the log-likelihood and the tokens moved, per token.

        Unless it `learns`, each document gets several passes, the words' counts stay, and nothing is measured.
        """
        counts, n_words = self.counts, self.counts.shape[1]
        sizes = _column_sums(self.document_counts)
        prior = lanes.zeros(*self._is_topic.shape)
        prior[0, : self.n_topics] = self.document_prior(sizes[: self.n_topics])
        odds = sizes[self.n_topics :].sum() / sizes[: self.n_topics].sum()

        def expect_block(number: int) -> float:
            part = self._parts[number * n_words : (number + 1) * n_words]
            whole = Batch(self._blocks[number], self.weights, self._floors, self._scales, prior)
            return sum(expect_batch(batch, part) for batch in self._batches(whole, part))

        def expect_batch(batch: Batch, part: np.ndarray) -> float:
            rows = batch.rows
            block_counts = counts.data[counts.indptr[rows.start] : counts.indptr[rows.stop]]
            likelihoods = np.empty_like(block_counts)
            expect(
                *row_arrays(counts, rows),
                weights=batch.weights,
                floors=batch.floors,
                scales=batch.scales,
                prior=self._prior_of(batch),
                background=self.n_topics if self.recipe.has_background else 0,
                odds=odds,
                document_counts=self.document_counts[rows],
                word_counts=part if learns else part[:0],
                likelihoods=likelihoods,
                scratch=lanes.zeros(SCRATCH_ROWS, prior.shape[1]),
                left_out=np.float32(self.left_out),
                momentum=np.float32(momentum),
                damp_bursts=self.recipe.damp_bursts,
                max_passes=1 if learns else _READING_PASSES,
                tolerance=np.float32(0 if learns else _READING_TOLERANCE),
            )
            return float(np.log(likelihoods, out=likelihoods) @ block_counts) if learns else 0.0

        def gather_block(words: slice) -> float:
            return float(gather(self._parts, self.word_counts, words.start, words.stop, np.float32(momentum)))

        log_likelihood = sum(self.workers.map(expect_block, range(len(self._blocks))))
        moved = sum(self.workers.map(gather_block, self._word_blocks)) if learns else 0.0
        return Step(log_likelihood / self._n_tokens, moved / self._n_tokens)

    def _prior_of(self, batch: Batch) -> np.ndarray:
        prior = tilted(batch.prior, None if self.tilts is None else self.tilts[batch.rows])
        return prior if self.own_priors is None else prior + self.own_priors[batch.rows]

    def _batches(self, block: Batch, part: np.ndarray) -> Iterator[Batch]:
        """Cut a block into documents that are read alike. Each batch is added to `part` before the next is made."""
        yield block


def _column_sums(matrix: np.ndarray) -> np.ndarray:
    """Several times faster than `sum(axis=0)` on a tall matrix."""
    return np.ones(len(matrix), np.float32) @ matrix
