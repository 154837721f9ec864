"""The E-step for runs of documents that keep no state, so that the counts may stay on disk."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.pools import Pools
from dpgm.em.prevalence import tilted
from dpgm.em.recipe import Steering
from dpgm.em.steps import Batch
from dpgm.em.words import Census, TopicWords
from dpgm.kernels import lanes
from dpgm.kernels.active import expect_active, scatter
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers, balanced_rows, slices

# Sizes in entries. The sums of many more than `MOST_AT_ONCE` would outgrow float32.
RUN, MOST_AT_ONCE = 1 << 14, 1 << 24
_RUNS_AT_ONCE = 32
# A document is read among this many topics, or twice as many if documents are long.
_ACTIVE, _LONG = 32, 400


class Reading(NamedTuple):
    """The first four are arguments of `scatter`. Then come the documents' tokens in their `active` topics, and each
    count's log-likelihood."""

    indptr: np.ndarray
    indices: np.ndarray
    active: np.ndarray
    shares: np.ndarray
    tokens: np.ndarray
    log_likelihoods: np.ndarray


def read(counts: csr_array, batch: Batch, odds: np.float32, words: TopicWords) -> Reading:
    """Read a few documents by the topics and the prior of a `batch`."""
    counts, is_long = as_kernel_input(counts), words.census.n_tokens > _LONG * words.census.n_documents
    n_documents, n_active = counts.shape[0], min(_ACTIVE * (1 + is_long), batch.prior.shape[1])
    active, shares = np.zeros((n_documents, n_active), np.int32), lanes.zeros(counts.nnz, n_active)
    likelihoods, tokens = np.empty_like(counts.data), lanes.zeros(n_documents, n_active)
    topics = batch.weights, batch.floors, batch.scales, batch.prior, words.n_topics, odds
    habits = np.float32(words.left_out), words.recipe.damp_bursts
    expect_active(counts.indptr, counts.indices, counts.data, *topics, *habits, active, shares, likelihoods, tokens)
    return Reading(counts.indptr, counts.indices, active, shares, tokens, counts.data * np.log(likelihoods))


class Reader:
    """Reads a corpus under its `steering`, in order of the documents' `groups` and then of their pools.

    Attributes
    ----------
    order, pointers
        The documents in that order, and where each one's entries would begin. Runs are slices of these.
    slopes
        The effects of the covariates, once the caller has them.
    """

    def __init__(
        self, counts: csr_array, census: Census, steering: Steering, workers: Workers, groups: np.ndarray | None = None
    ) -> None:
        self.counts, self.census, self.steering, self.workers = counts, census, steering, workers
        keys = [key for key in (steering.pools, groups) if key is not None]
        self.order = np.lexsort(keys) if keys else np.arange(counts.shape[0])
        self.pointers = np.append(0, np.diff(counts.indptr)[self.order].cumsum(dtype=np.int64))
        self.slopes: np.ndarray | None = None
        self._word_ranges = balanced_rows(np.append(0, census.holders.cumsum()), workers.count)

    def runs(self, rows: slice) -> list[slice]:
        pointers = self.pointers[rows.start : rows.stop + 1] - self.pointers[rows.start]
        found = balanced_rows(pointers, max(1, -(-pointers[-1] // RUN)))
        return [slice(rows.start + run.start, rows.start + run.stop) for run in found]

    def add_up(
        self, runs: list[slice], batch: Batch, odds: np.float32, words: TopicWords, sums: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Add the words' counts in some `runs` to `sums`. Return each column's tokens, and the log-likelihood."""
        sizes, log_likelihood = np.zeros(sums.shape[1]), 0.0
        for some in slices(len(runs), _RUNS_AT_ONCE):
            readings = self.workers.map(lambda run: self._read(self.order[run], batch, odds, words), runs[some])
            self._scatter(readings, sums)
            for reading in readings:
                sizes += np.bincount(reading.active.ravel(), reading.tokens.ravel(), len(sizes))
                log_likelihood += float(reading.log_likelihoods.sum())
        return sizes, log_likelihood

    def _read(self, rows: np.ndarray, batch: Batch, odds: np.float32, words: TopicWords) -> Reading:
        counts, steering, prior = self.counts[rows], self.steering.of_rows(rows), batch.prior
        seeds, pools, covariates = steering.seeds, steering.pools, steering.covariates
        if covariates is not None and self.slopes is not None:
            prior = tilted(prior, (covariates.matrix[covariates.cells] @ self.slopes).astype(np.float32))
        if seeds is not None:
            prior = _plus(prior, seeds.for_documents(counts))
        if pools is not None:
            # A document keeps nothing between passes, so its pool must be read first.
            alone = read(counts, batch._replace(prior=prior), odds, words)
            tokens = lanes.zeros(len(rows), prior.shape[1])
            np.put_along_axis(tokens, alone.active, alone.tokens, axis=1)
            prior = _plus(prior, Pools(pools).pseudo_counts(tokens[:, : words.n_topics]))
        return read(counts, batch._replace(prior=prior), odds, words)

    def _scatter(self, readings: list[Reading], sums: np.ndarray) -> None:
        """Each thread takes some of the words through all the runs, so the sums do not depend on the threads."""

        def add_some(words: slice) -> None:
            for reading in readings:
                scatter(*reading[:4], sums, words.start, words.stop)

        self.workers.map(add_some, self._word_ranges)


def _plus(prior: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Give each document a row of the `prior`, and add to its first columns."""
    return prior + np.pad(added.astype(np.float32), ((0, 0), (0, prior.shape[1] - added.shape[1])))
