"""How far the fitted topics lie from those that wrote the documents, as far as it bears on shares.

A fit expects documents to have few topics. Where they mix many, it draws the topics towards each other, and then every
difference in shares looks too large. Where topics share most of their words, it draws them apart, and differences look
too small. A sampler that learns its priors starts at the fitted topics, and tells how its own topics score on them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.scores.sampler import MOST_TOKENS, Sampler
from dpgm.em.scores.unmixing import unmixing
from dpgm.em.words import Census

_LEAST_TOKENS_A_TOPIC = 200
_SWEEPS_A_DRAW, _DRAWS_A_ROUND, _MOST_ROUNDS, _KEPT_ROUNDS = 3, 5, 12, 3
# The topics have stopped moving apart when a round adds less than this to their mean score on themselves.
_SETTLED = 0.003
# The sampler has left a fitted topic for another if that scores less than this on its start, and so much of it has
# gone elsewhere than to the mean of all topics.
_LEAST_OWN, _MOST_ASTRAY = 0.8, 0.1
_MOST_CONDITION = 10.0
# If after this round the Dirichlet on words exceeds this, topics share most words, and it would part them too far.
_DENSE_ROUND, _DENSE_PRIOR = 2, 0.2
# The sampler's draws are correlated and its model is not quite right. So their spread is widened by this factor, and
# the correction is taken to be uncertain by this share of itself.
_WIDENING, _DOUBT = 1.8, 0.13


class Calibration(NamedTuple):
    """`correction` turns scores on the fitted topics into shares.

    The error that it leaves in any shares, or differences of them, has the variance `((doubts @ shares) ** 2).sum(0)`.
    """

    correction: np.ndarray
    doubts: np.ndarray


def calibrate(
    counts: csr_array, distributions: np.ndarray, sizes: np.ndarray, n_topics: int, periods: np.ndarray | None = None
) -> Calibration | None:
    """Return the correction of scores by `unmixing`, or None if the fitted topics stand as they are.

    They do if the sampler leaves them for others. That is usual on real text, which no mixture describes exactly.
    A row of `distributions` beyond `n_topics` is a background. `periods` are the documents'.
    """
    first = counts.data[:MOST_TOKENS]
    if n_topics < 2 or (first % 1).any() or min(first.sum(), MOST_TOKENS) < _LEAST_TOKENS_A_TOPIC * n_topics:
        return None
    weights, topical = unmixing(distributions, sizes)[:n_topics], sizes[:n_topics].sum()
    # The background has the same share of every document, and so can be made a part of every topic.
    topics = topical * distributions[:n_topics] + sizes[n_topics:] @ distributions[n_topics:]
    shares = sizes[:n_topics] / topical
    sampler = Sampler(counts, topics, shares, weights, periods)
    responses = _sample(sampler, _responder(sampler, weights, topics, shares, Census.of(counts).frequencies), shares)
    if responses is None or np.linalg.cond(responses).max() > _MOST_CONDITION:
        return None
    responses /= responses.sum() / (len(responses) * n_topics)
    mean = responses.mean(axis=0)
    spread = _WIDENING * (np.linalg.inv(responses) @ mean - np.eye(n_topics)) / np.sqrt(len(responses))
    return Calibration(np.linalg.inv(mean), np.concatenate([spread, [_DOUBT * (np.eye(n_topics) - mean)]]))


def _responder(
    sampler: Sampler, weights: np.ndarray, topics: np.ndarray, shares: np.ndarray, totals: np.ndarray
) -> Callable[[], np.ndarray]:
    """Return a function that draws a response: the mean score on each fitted topic (rows) of each topic's words.

    A word counts with its `totals` in the whole corpus. One that the sample lacks keeps its fitted topics.
    """
    with_sizes = np.vstack([weights, np.ones(len(totals))], dtype=np.float32) * totals.astype(np.float32)
    joint = np.delete((topics.T * shares).astype(np.float32), sampler.seen, axis=0) + 1e-30
    unseen = np.delete(with_sizes, sampler.seen, axis=1) @ (joint / joint.sum(axis=1, keepdims=True))
    by_token = (with_sizes[:, sampler.seen] / sampler.word_counts.sum(axis=1)).astype(np.float32)

    def draw() -> np.ndarray:
        sampler.run(_SWEEPS_A_DRAW)
        sums = by_token @ sampler.word_counts + unseen
        return sums[:-1] / np.maximum(sums[-1], 1)

    return draw


def _sample(sampler: Sampler, draw: Callable[[], np.ndarray], shares: np.ndarray) -> np.ndarray | None:
    """Return the last responses once they have settled, or None if the topics are lost."""
    responses, highest, n_settled, is_dense = [], -np.inf, 0, False
    for number in range(1, _MOST_ROUNDS + 1):
        responses += [draw() for _ in range(_DRAWS_A_ROUND)]
        response = np.mean(responses[-_DRAWS_A_ROUND:], axis=0)
        if not _has_kept_topics(response, shares):
            return None
        own = np.trace(response) / response.sum()
        highest, n_settled = max(highest, own), n_settled + 1 if own < highest + _SETTLED else 0
        if number == _DENSE_ROUND and (is_dense := sampler.word_prior > _DENSE_PRIOR):
            sampler.free_word_prior()
        # Under the free prior the topics move slowly, and either way.
        if n_settled >= _KEPT_ROUNDS and not is_dense:
            break
    return np.array(responses[-_KEPT_ROUNDS * _DRAWS_A_ROUND :], float)


def _has_kept_topics(response: np.ndarray, shares: np.ndarray) -> bool:
    """Whether each of the sampler's topics is near its start, or is that start with the mean topic mixed in."""
    scores = response / (np.abs(response.sum(axis=0)) + 1e-30)
    found, start = scores - shares[:, None], np.eye(len(shares)) - shares[:, None]
    astray = np.abs(found - start * (found * start).sum(axis=0) / (start * start + 1e-30).sum(axis=0)).sum(axis=0) / 2
    return bool(((np.diag(scores) > _LEAST_OWN) | (astray < _MOST_ASTRAY)).all())
