"""Mean-field variational inference for LDA (Blei, Ng and Jordan, 2003), in full passes or stochastic steps.

q gives each topic and each document's proportions a Dirichlet. The topics' concentrations are words x topics.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

from dpgm.kernels import lanes
from dpgm.kernels.sparse import as_kernel_input, row_arrays
from dpgm.kernels.variational import SCRATCH_ROWS, infer, weigh_words
from dpgm.parallel import Workers, balanced_rows, slices
from dpgm.training import Step

_WORD_BLOCK = 2048
_MAX_BLOCKS = 8
# A block of documents adds to word counts of its own, which pays once it has this many entries a word.
_ENTRIES_PER_WORD = 8
_LOCAL_TOLERANCE = 0.001
_STEPS_FOR_NEW_DOCUMENTS = 100


class Priors(NamedTuple):
    """Each topic's pseudo-count in a document, and a word's in a topic."""

    document: np.ndarray
    word: float


class Schedule(NamedTuple):
    """The course of a stochastic fit. Step t has the size (offset + t) ** -decay."""

    batch_size: int
    n_epochs: int
    offset: float
    decay: float


def document_concentrations(
    counts: csr_array, concentrations: np.ndarray, prior: np.ndarray, workers: Workers
) -> np.ndarray:
    """Return q's Dirichlet for each document, with the topics held fixed. A row depends on its document alone."""
    counts = as_kernel_input(counts)
    weights, _ = _word_weights(concentrations, concentrations.sum(axis=0), workers)
    documents = _even_start(counts, prior)
    _infer(counts, weights, prior, documents, _STEPS_FOR_NEW_DOCUMENTS, workers, learn=False)
    return documents


class CoordinateAscent:
    """Each epoch updates the documents, from where they were, and then the topics. So the ELBO never falls."""

    LASTING: tuple[str, ...] = ("concentrations", "_documents", "_last_change")

    def __init__(
        self, counts: csr_array, concentrations: np.ndarray, priors: Priors, local_steps: int, workers: Workers
    ) -> None:
        self.counts, self._used = counts, np.flatnonzero(np.diff(counts.indptr))
        self.concentrations, self.priors = np.array(concentrations, np.float64, order="C"), priors
        self.local_steps, self.workers = local_steps, workers
        self._n_tokens = float(self.counts.data.sum(dtype=np.float64))
        self._documents: np.ndarray | None = None
        self._last_change = 0.0

    def step(self) -> Step:
        """Return the ELBO and the tokens that moved between topics, per token."""
        before = self.concentrations.copy()
        bound = -self._topics_kl() + self._pass()
        change = float(np.abs(self.concentrations - before).sum()) / (2 * self._n_tokens)
        # Topics that start much alike part slowly at first, which is not to be taken for having settled.
        is_quickening, self._last_change = change > max(self._last_change, 1e-6), change
        return Step(bound / self._n_tokens, 1.0 if is_quickening else change)

    def revise(self) -> bool:
        return False

    @cached_property
    def _whole(self) -> csr_array:
        return as_kernel_input(self.counts[self._used])

    def _pass(self) -> float:
        if self._documents is None:
            self._documents = _even_start(self._whole, self.priors.document)
        word_counts, bound = self._expect(self._whole, self.concentrations, self._documents)
        self.concentrations = word_counts + self.priors.word
        return bound

    def _expect(self, counts: csr_array, rows: np.ndarray, documents: np.ndarray) -> tuple[np.ndarray, float]:
        """Update `documents`, whose columns are these `rows` of the concentrations. Return counts and bound."""
        weights, largest = _word_weights(rows, np.ones(len(self.concentrations)) @ self.concentrations, self.workers)
        prior = self.priors.document
        word_counts, bound = _infer(counts, weights, prior, documents, self.local_steps, self.workers, learn=True)
        return word_counts, bound + float(np.log(largest) @ np.bincount(counts.indices, counts.data, len(rows)))

    def _topics_kl(self) -> float:
        prior, (n_words, n_topics) = self.priors.word, self.concentrations.shape
        totals = self.concentrations.sum(axis=0)

        def of_words(words: slice) -> float:
            # Most words have no share in most topics, and there the terms cancel.
            values = self.concentrations[words][self.concentrations[words] > prior * (1 + 1e-7)]
            return float(np.sum((values - prior) * digamma(values) - gammaln(values) + gammaln(prior)))

        of_topics = np.sum(gammaln(totals) - (totals - n_words * prior) * digamma(totals))
        of_all_words = sum(self.workers.map(of_words, slices(n_words, _WORD_BLOCK)))
        return float(of_topics - n_topics * gammaln(n_words * prior) + of_all_words)


class StochasticAscent(CoordinateAscent):
    """Natural-gradient steps on batches (Hoffman et al., 2013). Nothing is kept for a document."""

    LASTING = ("concentrations", "random", "_n_steps", "_n_epochs")

    def __init__(
        self,
        counts: csr_array,
        concentrations: np.ndarray,
        priors: Priors,
        local_steps: int,
        workers: Workers,
        schedule: Schedule,
        random: np.random.Generator,
    ) -> None:
        super().__init__(counts, concentrations, priors, local_steps, workers)
        self.schedule, self.random = schedule, random
        self._n_steps = self._n_epochs = 0

    def step(self) -> Step:
        """Steps that shrink by plan say nothing of having settled, so the change is 0 once the plan is done."""
        bound = self._pass() - self._topics_kl()
        self._n_epochs += 1
        return Step(bound / self._n_tokens, 0.0 if self._n_epochs == self.schedule.n_epochs else np.inf)

    def _pass(self) -> float:
        n_documents, bound = len(self._used), 0.0
        for rows in np.array_split(self.random.permutation(n_documents), -(-n_documents // self.schedule.batch_size)):
            batch = self.counts[self._used[rows]]
            words = np.flatnonzero(np.bincount(batch.indices))
            batch = as_kernel_input(batch[:, words])
            word_counts, part = self._expect(
                batch, self.concentrations[words], _even_start(batch, self.priors.document)
            )
            self._n_steps += 1
            size = (self.schedule.offset + self._n_steps) ** -self.schedule.decay
            self.concentrations *= 1 - size
            self.concentrations += size * self.priors.word
            self.concentrations[words] += size * n_documents / len(rows) * word_counts
            bound += part
        return bound


def _even_start(counts: csr_array, prior: np.ndarray) -> np.ndarray:
    return prior + counts.sum(axis=1, dtype=np.float64)[:, None] / len(prior)


def _word_weights(rows: np.ndarray, totals: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    weights, largest = lanes.zeros(*rows.shape), np.empty(len(rows))
    logs = -digamma(totals)
    rows, scales = np.require(rows, np.float64, ["C", "W"]), np.exp(logs.clip(max=600))
    blocks = slices(len(rows), _WORD_BLOCK)
    workers.map(lambda words: weigh_words(rows[words], scales, weights[words], largest[words]), blocks)
    return weights, largest


def _infer(
    counts: csr_array,
    weights: np.ndarray,
    prior: np.ndarray,
    documents: np.ndarray,
    max_steps: int,
    workers: Workers,
    *,
    learn: bool,
) -> tuple[np.ndarray, float]:
    n_topics, prior = len(prior), np.array(prior, np.float64)

    def infer_block(rows: slice) -> tuple[np.ndarray, float]:
        word_counts, scratch = lanes.zeros(len(weights) * learn, n_topics), lanes.zeros(SCRATCH_ROWS, n_topics)
        arrays = weights, prior, documents[rows], word_counts, scratch
        return word_counts[:, :n_topics], infer(*row_arrays(counts, rows), *arrays, int(max_steps), _LOCAL_TOLERANCE)

    n_blocks = int(np.clip(counts.nnz / (_ENTRIES_PER_WORD * len(weights)), 2, _MAX_BLOCKS)) // 2 * 2
    team = workers.team
    blocks = balanced_rows(counts.indptr, team.size * -(-n_blocks // team.size) if learn else 4 * workers.count)
    parts = workers.map(infer_block, blocks[team.share(len(blocks))])
    team.exchange(documents, blocks)
    word_counts = np.zeros((len(weights) * learn, n_topics))
    for part, _ in parts:
        word_counts += part
    return team.sum(word_counts), team.total(sum(bound for _, bound in parts))[0]
