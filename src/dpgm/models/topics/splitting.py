"""Finding the themes within one topic, from the tokens that the documents have in it."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.dynamic.shares import estimate_shares
from dpgm.em.learner import TopicLearner
from dpgm.em.recipe import Recipe
from dpgm.errors import InputError
from dpgm.models.topics.edits import PART_PRIOR, deal, read_parts
from dpgm.parallel import Workers, serial_blas
from dpgm.training import train

_STARTS = 4
_EPOCHS, _TOLERANCE = 60, 0.003
_DIRECTIONS = 16
_WORD_PRIOR = 0.05
# Stray tokens in documents about other things would make a part of their own.
_LEAST_SHARE = 0.1
_LEAST_TOKENS = 2
_LEAST_DOCUMENTS = 3  # for each part
_MOST_DOCUMENTS = 20_000
# A word is divided as the whole topic is, until it has been seen more often than this.
_EVEN_TOKENS = 0.5
_ROUNDS_FOR_NEW_WORDS = 3


def divide(
    tokens: csr_array, lengths: np.ndarray, words: np.ndarray, n_parts: int, seed: int, n_jobs: int | None
) -> np.ndarray:
    """Return each part's share of each word's uses, the largest part first.

    `tokens` is documents x words, the topic's part of the counts. `lengths` are the whole documents', and `words` is
    the topic's distribution.
    """
    random = np.random.default_rng(seed)
    counts = _evidence(tokens, lengths, random)
    used = np.unique(counts.indices)
    n_distinct = len(np.unique(counts @ random.random(counts.shape[1])))
    if counts.shape[0] < _LEAST_DOCUMENTS * n_parts or min(n_distinct, len(used)) < n_parts:
        raise InputError(
            f"The topic cannot be split in {n_parts:,}: only {n_distinct:,} different documents have much of it. "
            "Ask for fewer --parts (n_parts), or give more documents."
        )
    recipe = Recipe(n_topics=n_parts, document_prior=PART_PRIOR, word_prior=_WORD_PRIOR, embedding_size=_DIRECTIONS)
    counts, fits = counts[:, used], []
    with serial_blas, Workers(n_jobs) as workers:
        for _ in range(_STARTS):
            learner = TopicLearner(counts, recipe, random, workers)
            history = train(learner, max_epochs=_EPOCHS, tolerance=_TOLERANCE)
            fits.append((history[-1].objective, learner.finish()))
    best = max(fits, key=lambda fit: fit[0])[1]
    division = np.tile((best.tokens[:, None] + 1), len(words))
    division[:, used] *= best.distributions
    division = _counted(tokens, words, division / division.sum(axis=0))
    return division[np.argsort(-division @ words, kind="stable")]


def extend(division: np.ndarray, tokens: csr_array, words: np.ndarray) -> np.ndarray:
    """Divide the words that were appended to the vocabulary as the documents that use them suggest."""
    n_known = division.shape[1]
    sizes = division @ words[:n_known]
    division = np.hstack([division, np.tile(sizes[:, None] / sizes.sum(), len(words) - n_known)])
    for _ in range(_ROUNDS_FOR_NEW_WORDS if len(words) > n_known else 0):
        division[:, n_known:] = _counted(tokens, words, division)[:, n_known:]
    return division


def trace(
    tokens: csr_array, masses: np.ndarray, periods: np.ndarray, positions: np.ndarray, parents: np.ndarray | None
) -> np.ndarray:
    """Return the trend in each part's share of the topic: parts x (shares, variances of their angles) x periods."""
    lengths = tokens.sum(axis=1)
    if not lengths[periods >= 0].any():
        raise InputError("No dated document has the topic, so its parts cannot be followed. Give --time (times=).")
    weights = read_parts(tokens, masses)
    parts = weights * (lengths / weights.sum(axis=1))[:, None]
    trend = estimate_shares(parts.astype(np.float32), periods, positions, parents)
    return np.stack([trend.means.T, trend.errors.T**2], axis=1)


def _evidence(tokens: csr_array, lengths: np.ndarray, random: np.random.Generator) -> csr_array:
    """Whole counts, rounded at random, of the documents that have much of the topic."""
    sizes = tokens.sum(axis=1)
    shares = sizes / np.maximum(lengths, 1e-30)
    # A topic that is thinly spread is judged by the documents that have more of it than usual.
    least = min(_LEAST_SHARE, np.average(shares, weights=sizes + 1e-30) / 2)
    rows = np.flatnonzero((shares >= least) & (sizes > 0))
    counts = tokens[np.sort(random.permutation(rows)[:_MOST_DOCUMENTS])]
    counts.data = np.floor(counts.data + random.random(counts.nnz))
    counts.eliminate_zeros()
    return counts[counts.sum(axis=1) >= _LEAST_TOKENS]


def _counted(tokens: csr_array, words: np.ndarray, division: np.ndarray) -> np.ndarray:
    """One step of EM over all the documents."""
    masses = division * words
    sizes = masses.sum(axis=1, keepdims=True)
    dealt = deal(tokens, tokens.data, read_parts(tokens, masses), masses / sizes)
    uses = np.array([np.bincount(tokens.indices, part, len(words)) for part in dealt])
    uses = uses + _EVEN_TOKENS * sizes / sizes.sum()
    return uses / uses.sum(axis=0)
