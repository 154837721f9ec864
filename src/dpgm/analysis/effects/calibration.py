"""How far the fitted topics lie from those that wrote the documents, as far as it bears on shares.

A fit expects documents to have few topics. Where they mix many, it draws the topics towards each other, and then every
difference in shares looks too large. A sampler that learns its priors starts at the fitted topics, and tells how the
words of its own topics score on them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.analysis.effects.sampler import MOST_TOKENS, Sampler
from dpgm.em.words import Census
from dpgm.models.edited_topics import Rows

_LEAST_TOKENS_A_TOPIC = 200
_SWEEPS_A_DRAW, _DRAWS_A_ROUND, _MOST_ROUNDS, _KEPT_ROUNDS = 3, 5, 12, 3
# The topics have stopped moving apart when a round adds less than this to their mean score on themselves.
_SETTLED = 0.003
# The sampler has left the fitted topics for others if one of its topics scores less than this on its own start.
_LEAST_OWN = 0.8
_MOST_CONDITION = 10.0
# If after this round the Dirichlet on words exceeds this, topics share most words, and it would part them too far.
_DENSE_ROUND, _DENSE_PRIOR = 2, 0.2


class Calibration(NamedTuple):
    """The matrix that turns scores on the fitted topics into shares, and draws of it that show its uncertainty."""

    correction: np.ndarray
    draws: np.ndarray


def calibrate(counts: csr_array, weights: np.ndarray, fitted: Rows) -> Calibration | None:
    """Return the correction of the scores `counts @ weights.T`, or None if the fitted topics stand as they are.

    They do if the sampler leaves them for others. That is usual on real text, which no mixture describes exactly.
    A row of `fitted` beyond those of `weights` is a background.
    """
    n_topics, first = len(weights), counts.data[:MOST_TOKENS]
    if n_topics < 2 or (first % 1).any() or min(first.sum(), MOST_TOKENS) < _LEAST_TOKENS_A_TOPIC * n_topics:
        return None
    # The background has the same share of every document, and so can be made a part of every topic.
    sizes, background = fitted.sizes[:n_topics], fitted.sizes[n_topics:] @ fitted.distributions[n_topics:]
    topics = Rows(sizes.sum() * fitted.distributions[:n_topics] + background, sizes / sizes.sum())
    sampler = Sampler(counts, *topics, weights)
    responses = _sample(sampler, _responder(sampler, weights, topics, Census.of(counts).frequencies))
    if responses is None or np.linalg.cond(responses).max() > _MOST_CONDITION:
        return None
    responses /= responses.sum() / (len(responses) * n_topics)
    return Calibration(np.linalg.inv(responses.mean(axis=0)), np.linalg.inv(responses))


def _responder(sampler: Sampler, weights: np.ndarray, topics: Rows, totals: np.ndarray) -> Callable[[], np.ndarray]:
    """Return a function that draws a response: the mean score on each fitted topic (rows) of each topic's words.

    A word counts with its `totals` in the whole corpus. One that the sample lacks keeps its fitted topics.
    """
    with_sizes = np.vstack([weights, np.ones(len(totals))]) * totals
    joint = np.delete(topics.distributions.T, sampler.seen, axis=0) * topics.sizes + 1e-30
    unseen = np.delete(with_sizes, sampler.seen, axis=1) @ (joint / joint.sum(axis=1, keepdims=True))
    by_token = (with_sizes[:, sampler.seen] / sampler.word_counts.sum(axis=1)).astype(np.float32)

    def draw() -> np.ndarray:
        sampler.run(_SWEEPS_A_DRAW)
        sums = by_token @ sampler.word_counts + unseen
        return sums[:-1] / np.maximum(sums[-1], 1)

    return draw


def _sample(sampler: Sampler, draw: Callable[[], np.ndarray]) -> np.ndarray | None:
    """Return the last responses once they have settled, or None if the topics are lost."""
    responses, highest, n_settled, is_dense = [], -np.inf, 0, False
    for number in range(1, _MOST_ROUNDS + 1):
        responses += [draw() for _ in range(_DRAWS_A_ROUND)]
        response = np.mean(responses[-_DRAWS_A_ROUND:], axis=0)
        if not (np.diag(response) > _LEAST_OWN * np.abs(response.sum(axis=0))).all():
            return None
        own = np.trace(response) / response.sum()
        highest, n_settled = max(highest, own), n_settled + 1 if own < highest + _SETTLED else 0
        if number == _DENSE_ROUND and (is_dense := sampler.word_prior > _DENSE_PRIOR):
            sampler.free_word_prior()
        # Under the free prior the topics move slowly, and either way.
        if n_settled >= _KEPT_ROUNDS and not is_dense:
            break
    return np.array(responses[-_KEPT_ROUNDS * _DRAWS_A_ROUND :])
