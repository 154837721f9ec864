"""How far the fitted topics lie from those that wrote the documents, as far as it bears on shares.

A fit expects documents to have few topics. Where they mix many, it draws the topics towards each other, and then every
difference in shares looks too large. A Gibbs sampler that learns both of its priors starts at the fitted topics, and
tells how the words of its own topics score on them.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma

from dpgm.em.words import Census
from dpgm.kernels.gibbs import sweep
from dpgm.models.edited_topics import Rows

# The sample has at most so many tokens. A long document gives it about so many, or more if there are few documents.
_MOST_TOKENS, _DOCUMENT_TOKENS = 200_000, 100
_LEAST_TOKENS_A_TOPIC = 200
_ROUND, _MOST_ROUNDS, _KEPT_ROUNDS = 15, 12, 3
_PRIORS_EVERY = 3
# The topics have stopped moving apart when a round adds less than this to their mean score on themselves.
_SETTLED = 0.003
# The sampler's topics are not the fitted ones if their mean score on themselves falls below this, or one's below that.
_LEAST_MEAN, _LEAST_OWN = 0.985, 0.75
# Topics with no background beside them share out the common words unevenly, which the sampler may undo.
_LEAST_MEAN_WITHOUT_BACKGROUND = 0.93
_MOST_CONDITION = 10.0
_HEAVY = 1e6


class Sampler:
    """Collapsed Gibbs sampling of a sample of the tokens, with an asymmetric prior on documents."""

    def __init__(self, counts: csr_array, weights: np.ndarray, topics: np.ndarray, sizes: np.ndarray) -> None:
        self.random = random = np.random.default_rng(0)
        lengths = counts.sum(axis=1, dtype=np.float64)
        rows = random.permutation(np.flatnonzero(lengths))
        most = max(_DOCUMENT_TOKENS, _MOST_TOKENS // len(rows))
        rows = rows[np.minimum(lengths[rows], most).cumsum() <= _MOST_TOKENS]
        sample = counts[rows].tocoo()
        kept = random.binomial(sample.data.astype(np.int64), np.minimum(most / lengths[rows], 1)[sample.row])
        entries = random.permutation(np.repeat(np.arange(sample.nnz), kept))
        self.documents, self.words = sample.row[entries].astype(np.uint32), sample.col[entries].astype(np.uint32)
        self.topics = np.zeros(len(entries), np.uint32)
        self.document_prior, self.word_prior = 0.2 * len(sizes) * sizes, 0.05

        # Counts so heavy that the sweep cannot change them give each token an independent first topic.
        start = np.maximum(counts[rows] @ weights.T / lengths[rows, None], 0) + 0.05 * sizes
        self.document_counts, self.word_counts = (
            np.array(_HEAVY * part + 1, "f4", order="C") for part in (start, 10 * topics.T)
        )
        self._sweep(np.ones(len(sizes)))
        for owners, tally in ((self.documents, self.document_counts), (self.words, self.word_counts)):
            tally.flat = np.bincount(owners.astype(np.int64) * len(sizes) + self.topics, minlength=tally.size)

        # Each word counts with its frequency in the whole corpus. One that the sample lacks keeps its fitted topics.
        frequencies, sampled = Census.of(counts).frequencies, self.word_counts.sum(axis=1)
        with_sizes = np.vstack([weights, np.ones(len(sampled))]) * frequencies
        joint = topics.T[sampled == 0] * sizes + 1e-30
        self._unsampled = with_sizes[:, sampled == 0] @ (joint / joint.sum(axis=1, keepdims=True))
        self._weights = (with_sizes / np.maximum(sampled, 1)).astype(np.float32)
        self._n_words = np.count_nonzero(sampled)
        self._longer = _more_than(np.bincount(self.documents))

    def round(self) -> np.ndarray:
        """Return, after every few sweeps, the mean score on each fitted topic (rows) of each topic's words."""
        responses = []
        for _ in range(_ROUND // _PRIORS_EVERY):
            sizes = np.bincount(self.topics, minlength=len(self.document_prior))
            self._learn_priors(sizes)
            for _ in range(_PRIORS_EVERY):
                self._sweep(1 / (sizes + self._n_words * self.word_prior))
                sizes = np.ones(len(self.document_counts), np.float32) @ self.document_counts
            totals = self._weights @ self.word_counts + self._unsampled
            responses.append(totals[:-1] / np.maximum(totals[-1], 1))
        return np.array(responses)

    def _sweep(self, scales: np.ndarray) -> None:
        priors = self.document_prior.astype(np.float32), np.float32(self.word_prior)
        uniforms = self.random.random(len(self.words), np.float32)
        counts = self.document_counts, self.word_counts
        sweep(self.documents, self.words, self.topics, *counts, *priors, scales.astype(np.float32), uniforms)

    def _learn_priors(self, sizes: np.ndarray) -> None:
        """Minka's fixed point for a Dirichlet-multinomial, from the histograms of the counts."""
        steps = np.arange(len(self._longer))
        in_documents = np.array([_more_than(column, len(steps)) for column in self.document_counts.T])
        in_words = _more_than(self.word_counts.ravel())
        for _ in range(10):
            prior, mass = self.document_prior, self._n_words * self.word_prior
            gains = (in_documents / (prior[:, None] + steps)).sum(axis=1) / (self._longer / (prior.sum() + steps)).sum()
            self.document_prior = np.clip(prior * gains, 1e-4, 100)
            gain = (in_words / (self.word_prior + np.arange(len(in_words)))).sum() / self._n_words
            self.word_prior = min(self.word_prior * gain / (digamma(sizes + mass) - digamma(mass)).sum(), 100)


class Calibration(NamedTuple):
    """The matrix that turns scores on the fitted topics into shares, and draws of it that show its uncertainty."""

    correction: np.ndarray
    draws: np.ndarray


def calibrate(counts: csr_array, weights: np.ndarray, fitted: Rows) -> Calibration | None:
    """Return the correction of the scores `counts @ weights.T`, or None if the fitted topics stand as they are.

    They do if the sampler leaves them for others. That is usual on real text, where words come in bursts that it takes
    for signs of ever purer documents. A row of `fitted` beyond those of `weights` is a background.
    """
    n_topics, first = len(weights), counts.data[:_MOST_TOKENS]
    if n_topics < 2 or (first % 1).any() or min(first.sum(), _MOST_TOKENS) < _LEAST_TOKENS_A_TOPIC * n_topics:
        return None
    # The background has the same share of every document, and so can be made a part of every topic.
    sizes, background = fitted.sizes[:n_topics], fitted.sizes[n_topics:] @ fitted.distributions[n_topics:]
    sampler = Sampler(counts, weights, sizes.sum() * fitted.distributions[:n_topics] + background, sizes / sizes.sum())
    least_mean = _LEAST_MEAN if background.any() else _LEAST_MEAN_WITHOUT_BACKGROUND
    rounds, own, n_settled = [], [], 0
    while len(rounds) < _MOST_ROUNDS and n_settled < _KEPT_ROUNDS:
        rounds.append(sampler.round())
        response = rounds[-1].mean(axis=0)
        own.append(np.trace(response) / response.sum())
        if own[-1] < least_mean or (np.diag(response) < _LEAST_OWN * response.sum(axis=0)).any():
            return None
        n_settled = n_settled + 1 if len(own) > 1 and own[-1] < max(own[:-1]) + _SETTLED else 0
    responses = np.concatenate(rounds[-_KEPT_ROUNDS:])
    if np.linalg.cond(responses).max() > _MOST_CONDITION:
        return None
    responses /= responses.sum() / (len(responses) * n_topics)
    return Calibration(np.linalg.inv(responses.mean(axis=0)), np.linalg.inv(responses))


def _more_than(values: np.ndarray, length: int = 0) -> np.ndarray:
    """How many of some whole numbers exceed 0, 1, 2, ..."""
    return len(values) - np.bincount(values.astype(np.int64), minlength=length + 1).cumsum()[:-1]
