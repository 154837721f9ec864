"""The EM learner of the static topic models."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em import repair, start
from dpgm.em.priors import EmbeddedPrior, FlatPrior, WordPrior
from dpgm.embeddings import spectral
from dpgm.kernels import lanes
from dpgm.kernels.sparse import as_kernel_input, row_arrays
from dpgm.kernels.topics import expect, gather, maximize
from dpgm.parallel import Workers, balanced_rows, slices
from dpgm.training import Step

# The fit starts with spare topics, and merges down once they have had some epochs to form.
_SPARE_TOPICS = 0.28
_MERGE_EPOCH = 8
_PRIOR_EVERY = 4
_MOMENTUM = 0.7
_MAX_REPAIR_ROUNDS = 2
_WORD_BLOCK = 2048
_MAX_BLOCKS = 16
_MAX_PARTS_BYTES = 256e6
_HALF_LENGTH = 100
_KD = 1.0


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of a fit. With only `word_prior` beside the required ones, the model is LDA."""

    n_topics: int
    document_prior: float
    word_prior: float = 0.0
    embedding_size: int = 128
    smoothing: float = 0.0
    background: float | None = None
    distinctness: float = 0.0
    left_out: float = 1.0
    damp_bursts: bool = False


class Topics(NamedTuple):
    """A finished fit, largest topic first. The background, if any, is the last entry of the first three."""

    distributions: np.ndarray
    tokens: np.ndarray
    document_prior: np.ndarray
    word_prior: WordPrior


class TopicLearner:
    """Leave-one-out EM. All that lasts between epochs is each document's and each word's counts in the topics."""

    def __init__(self, counts: csr_array, recipe: Recipe, random: np.random.Generator, workers: Workers) -> None:
        is_used = np.diff(counts.indptr) > 0
        self.counts = counts = as_kernel_input(counts if is_used.all() else counts[is_used])
        self.recipe, self.workers = recipe, workers
        self.epoch = self.n_repairs = self._repair_rounds = 0
        self._has_background = recipe.background is not None
        self._frequencies = np.bincount(counts.indices, counts.data, counts.shape[1])
        self._n_tokens = self._frequencies.sum()
        n_documents, n_words = counts.shape

        n_spare = max(2, round(_SPARE_TOPICS * recipe.n_topics)) if recipe.n_topics > 1 else 0
        self._n_topics = min(recipe.n_topics + n_spare, n_documents)
        spectrum = spectral.decompose(counts, recipe.embedding_size, random, workers)
        self._document_vectors = spectrum.document_vectors(max(16, int(_KD * self._n_topics)), workers)
        labels = start.cluster(self._document_vectors, self._n_topics, random, workers)
        self._document_counts, self._word_counts = start.first_counts(
            counts, labels, self._n_topics, self._has_background
        )

        # A word that never occurs counts as a fraction of the rarest that does.
        seen = np.maximum(self._frequencies, self._frequencies[self._frequencies > 0].min() / 4)
        mass = recipe.smoothing * np.sqrt(np.count_nonzero(self._frequencies) * self._n_tokens / recipe.n_topics)
        self._word_prior: WordPrior = FlatPrior(recipe.word_prior)
        if recipe.smoothing:
            self._word_prior = EmbeddedPrior(spectrum.word_vectors(), seen, self._n_topics, float(mass))
        self._background_pseudo_counts = 0.1 * mass * seen / seen.sum()
        self._background_prior = recipe.document_prior
        if recipe.background:
            self._background_prior += recipe.background * float(
                self._document_counts[:, self._n_topics].mean(dtype=float)
            )
        # Short documents say too little about their share of background to be given much of it.
        length = self._n_tokens / n_documents
        self._distinctness = recipe.distinctness * length / (length + _HALF_LENGTH)

        # Each block of documents adds to word counts of its own. Their number must not depend on the cores.
        affordable = min(counts.nnz / (16 * n_words), _MAX_PARTS_BYTES / self._word_counts.nbytes, _MAX_BLOCKS)
        self._blocks = balanced_rows(counts.indptr, 2 ** int(np.log2(max(2, affordable))))
        self._word_blocks = list(slices(n_words, _WORD_BLOCK))
        self._allocate()

    def step(self) -> Step:
        if self.epoch == _MERGE_EPOCH:
            self._merge_spare_topics()
        self._maximize(update_prior=self._age < 2 or self._age % _PRIOR_EVERY == 0)
        step = self._expect(_MOMENTUM if self._age >= 1 else 0)
        self.epoch += 1
        self._age += 1
        return step

    def revise(self) -> bool:
        """Merge the spare topics, if that is still to do. Else give dead and duplicate topics a fresh start."""
        if self._merge_spare_topics():
            return True
        if self._repair_rounds == _MAX_REPAIR_ROUNDS:
            return False
        merger = repair.Merger(*self._topic_counts())
        while merger.merge_faulty():
            pass
        freed = np.flatnonzero(~merger.is_kept)
        for topic in freed:
            repair.split_into(topic, *self._topic_counts(), self.counts, self._document_vectors)
        if len(freed):
            self.n_repairs += len(freed)
            self._repair_rounds += 1
            self._age = 0
        return len(freed) > 0

    def finish(self) -> Topics:
        """Make a last pass with no extrapolation, and return the topics."""
        self._merge_spare_topics()
        self._maximize(update_prior=self._age == 0)
        self._expect(momentum=0)
        self._maximize(update_prior=True)
        n_columns = self._n_topics + self._has_background
        tokens = self._document_counts[:, :n_columns].sum(axis=0, dtype=np.float64)
        order = np.argsort(-tokens[: self._n_topics], kind="stable")
        self._word_prior.select(order)
        order = np.append(order, np.arange(self._n_topics, n_columns))
        # Damping decides which topics a word belongs to, not how common it is.
        counted = self._word_counts.sum(axis=1)
        undamping = np.divide(self._frequencies, counted, out=np.ones(len(counted)), where=counted > 0)
        distributions = np.multiply(self._weights.T[order], undamping, order="C")
        distributions /= distributions.sum(axis=1, keepdims=True)
        return Topics(distributions, tokens[order], self._document_prior[0, order].astype(float), self._word_prior)

    def _topic_counts(self) -> tuple[np.ndarray, np.ndarray]:
        return self._document_counts[:, : self._n_topics], self._word_counts[:, : self._n_topics]

    def _allocate(self) -> None:
        n_words, n_columns = self.counts.shape[1], self._n_topics + self._has_background
        self._weights, self._floors, self._pseudo_counts = (lanes.zeros(n_words, n_columns) for _ in range(3))
        self._parts = lanes.zeros(len(self._blocks) * n_words, n_columns)
        self._is_topic = lanes.zeros(1, n_columns)
        self._is_topic[0, : self._n_topics] = 1
        self._document_prior = self._is_topic * np.float32(self.recipe.document_prior)
        if self._has_background:
            self._document_prior[0, self._n_topics] = self._background_prior
            self._pseudo_counts[:, self._n_topics] = self._background_pseudo_counts
        self._age = 0

    def _merge_spare_topics(self) -> bool:
        if self._n_topics == self.recipe.n_topics:
            return False
        merger = repair.Merger(*self._topic_counts())
        for _ in range(self._n_topics - self.recipe.n_topics):
            merger.merge_cheapest()
        kept = np.flatnonzero(merger.is_kept)
        self._word_prior.select(kept)
        columns = np.append(kept, self._n_topics) if self._has_background else kept
        self._document_counts = lanes.padded(self._document_counts[:, columns])
        self._word_counts = lanes.padded(self._word_counts[:, columns])
        self._n_topics = len(kept)
        self._allocate()
        return True

    def _maximize(self, *, update_prior: bool) -> None:
        word_counts = self._topic_counts()[1]
        if update_prior:
            self._word_prior.update(word_counts, self._pseudo_counts[:, : self._n_topics], self.workers)
        rivalry = self._rivalry()

        def maximize_some(words: slice) -> np.ndarray:
            totals = np.zeros_like(rivalry)
            counts, pseudo_counts = self._word_counts[words], self._pseudo_counts[words]
            maximize(counts, pseudo_counts, rivalry, self._is_topic, self._weights[words], self._floors[words], totals)
            return totals

        totals = np.sum(self.workers.map(maximize_some, self._word_blocks), axis=0)
        self._scales = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)

    def _rivalry(self) -> np.ndarray:
        """Weigh each topic's counts as probabilities, relative to that of a typical word in the topics."""
        by_word = self._word_counts @ self._is_topic[0]
        sizes = np.ones(len(by_word), np.float32) @ self._word_counts
        typical = np.square(by_word / by_word.sum()).sum()
        return self._is_topic * np.float32(self._distinctness / (typical * self._n_topics)) / (sizes + 1)

    def _expect(self, momentum: float) -> Step:
        counts, n_words = self.counts, self.counts.shape[1]

        def expect_block(number: int) -> float:
            rows = self._blocks[number]
            block_counts = counts.data[counts.indptr[rows.start] : counts.indptr[rows.stop]]
            likelihoods = np.empty_like(block_counts)
            expect(
                *row_arrays(counts, rows),
                weights=self._weights,
                floors=self._floors,
                scales=self._scales,
                prior=self._document_prior,
                document_counts=self._document_counts[rows],
                word_counts=self._parts[number * n_words : (number + 1) * n_words],
                likelihoods=likelihoods,
                scratch=lanes.zeros(3, self._weights.shape[1]),
                left_out=np.float32(self.recipe.left_out),
                momentum=np.float32(momentum),
                damp_bursts=self.recipe.damp_bursts,
                max_passes=1,
                tolerance=np.float32(0),
            )
            return float(np.log(likelihoods, out=likelihoods) @ block_counts)

        def gather_block(words: slice) -> float:
            return float(gather(self._parts, self._word_counts, words.start, words.stop, np.float32(momentum)))

        log_likelihood = sum(self.workers.map(expect_block, range(len(self._blocks))))
        moved = sum(self.workers.map(gather_block, self._word_blocks))
        return Step(float(log_likelihood / self._n_tokens), float(moved / self._n_tokens))
