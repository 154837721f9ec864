"""The E-step over a whole corpus in memory, cut into blocks for the threads and the processes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.prevalence import tilted
from dpgm.em.recipe import Recipe
from dpgm.em.words import Census, TopicWords, column_sums
from dpgm.kernels import lanes
from dpgm.kernels.sparse import row_arrays
from dpgm.kernels.topics import SCRATCH_ROWS, expect, gather
from dpgm.parallel import Workers, balanced_rows
from dpgm.training import Step

# A block of documents adds to word counts of its own, which pays once it has this many entries a word.
_ENTRIES_PER_WORD = 16
_MAX_BLOCKS = 16
_MAX_PARTS_BYTES = 256e6
# Given topics are read into each document by at most so many passes, until less than this share of it moves.
_READING_PASSES, _READING_TOLERANCE, _READING_MOMENTUM = 4, 0.05, 1.5


class Batch(NamedTuple):
    """Some documents, and the topics and the prior by which they are read. The kernel `expect` explains the arrays."""

    rows: slice
    weights: np.ndarray
    floors: np.ndarray
    scales: np.ndarray
    prior: np.ndarray


class Steps(TopicWords):
    """Updates the documents' counts in the topics along with the words'.

    The blocks depend on the data alone, and are summed in order, so that any number of threads gives one result.
    Of several processes, each updates its own blocks, and learns of the others' only if `document_counts` is read.

    Attributes
    ----------
    tilts, own_priors
        None, or logits that tilt each document's prior (documents x topics), and pseudo-counts that are then added.
    """

    LASTING: tuple[str, ...] = (*TopicWords.LASTING, "_document_counts", "tilts", "own_priors")
    tilts: np.ndarray | None = None
    own_priors: np.ndarray | None = None

    def __init__(
        self,
        counts: csr_array,
        document_counts: np.ndarray,
        word_counts: np.ndarray,
        n_topics: int,
        census: Census,
        recipe: Recipe,
        workers: Workers,
    ) -> None:
        super().__init__(word_counts, n_topics, census, recipe, workers)
        self.counts, self._document_counts, self._is_whole = counts, document_counts, True
        n_words, team = counts.shape[1], workers.team
        affordable = min(counts.nnz / (_ENTRIES_PER_WORD * n_words), _MAX_PARTS_BYTES / word_counts.nbytes, _MAX_BLOCKS)
        n_blocks = 2 ** int(np.log2(max(2, affordable)))
        self._all_blocks = balanced_rows(counts.indptr, team.size * -(-n_blocks // team.size))
        self._blocks = self._all_blocks[team.share(len(self._all_blocks))]
        self._my_rows = slice(self._blocks[0].start, self._blocks[-1].stop) if self._blocks else slice(0)
        self._parts = lanes.zeros(len(self._blocks) * n_words, word_counts.shape[1])

    @property
    def document_counts(self) -> np.ndarray:
        self.gather()
        return self._document_counts

    def gather(self) -> None:
        if not self._is_whole:
            self.workers.team.exchange(self._document_counts, self._all_blocks)
            self._is_whole = True

    def sizes(self, kind: type = np.float32) -> np.ndarray:
        """Each column's tokens."""
        mine = self._document_counts[self._my_rows]
        return self.workers.team.sum(column_sums(mine) if kind is np.float32 else mine.sum(axis=0, dtype=kind))

    def topic_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Views of the documents' and the words' counts without the background."""
        return self.document_counts[:, : self.n_topics], self.in_topics()

    def shared_priors(self) -> tuple[np.ndarray, np.ndarray]:
        """The priors before any tilt, as rows, and the row of each document."""
        sizes = self.sizes()[: self.n_topics]
        return self.document_prior(sizes)[None], np.zeros(self.counts.shape[0], np.intp)

    def read_by(self, topics: np.ndarray) -> None:
        """Put `topics` (words x topics, on any scale) in the place of the last M-step's, and infer the documents."""
        columns = slice(topics.shape[1])
        self.weights[:, columns] = topics / np.maximum(column_sums(topics) * self.scales[0, columns], 1e-30)
        np.minimum(self.floors, self.weights, out=self.floors)
        self.expect(_READING_MOMENTUM, learns=False)

    def expect(self, momentum: float, *, learns: bool = True) -> Step:
        """Share every count among the topics anew. Return the log-likelihood and the tokens moved, per token.

        Unless it `learns`, each document gets several passes, the words' counts stay, and nothing is measured.
        """
        counts, n_words = self.counts, self.counts.shape[1]
        prior, odds = self.prior_and_odds(self.sizes())
        team = self.workers.team
        team.check_agreement(self.scales)

        def expect_block(number: int) -> float:
            part = self._parts[number * n_words : (number + 1) * n_words]
            whole = Batch(self._blocks[number], self.weights, self.floors, self.scales, prior)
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
                document_counts=self._document_counts[rows],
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

        def add_up(parts: np.ndarray, sums: np.ndarray, momentum: float) -> float:
            moves = self.workers.map(
                lambda words: gather(parts, sums, words.start, words.stop, np.float32(momentum)), self.word_blocks
            )
            return float(sum(moves))

        [log_likelihood] = team.total(sum(self.workers.map(expect_block, range(len(self._blocks)))))
        self._is_whole, parts = False, self._parts
        if learns and team.size > 1:
            add_up(self._parts, parts := lanes.zeros(*self.word_counts.shape), momentum=0)
            team.sum(parts)
        moved = add_up(parts, self.word_counts, momentum) if learns else 0.0
        return Step(log_likelihood / self.census.n_tokens, moved / self.census.n_tokens)

    def _prior_of(self, batch: Batch) -> np.ndarray:
        prior = tilted(batch.prior, None if self.tilts is None else self.tilts[batch.rows])
        return prior if self.own_priors is None else prior + self.own_priors[batch.rows]

    def _batches(self, block: Batch, part: np.ndarray) -> Iterator[Batch]:
        """Cut a block into documents that are read alike. Each batch is added to `part` before the next is made."""
        yield block
