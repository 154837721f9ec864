"""A start for topics that change much: they are found in the earliest documents, and followed through the rest."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.inference import posterior_counts
from dpgm.em.learner import TopicLearner
from dpgm.em.recipe import Recipe, Start
from dpgm.em.time_slices import token_ratios
from dpgm.parallel import Workers
from dpgm.training import train

# The first stretch has a quarter of the documents. The others are shorter, so that topics change little in each.
_FIRST_SHARE, _LATER_STRETCHES = 0.25, 9
_FIRST_EPOCHS, _TOLERANCE = 30, 0.01
_ROUNDS = 4
# The weight of a topic's earlier words, and of the stretch's words at large, beside its own tokens in a stretch.
_MEMORY, _OPENNESS = 0.5, 0.02


def follow_topics(
    counts: csr_array, periods: np.ndarray, recipe: Recipe, random: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Return each document's largest topic. All have words, and an undated one has the period -1."""
    order = np.lexsort((random.random(len(periods)), periods, periods < 0))
    first, rest = np.split(order, [int(_FIRST_SHARE * np.count_nonzero(periods >= 0))])
    plain = replace(recipe, has_background=False, distinctness=0.0, embeddings=None, guidance=0.0)
    plain = replace(plain, start=Start(), steering=recipe.steering.of_rows(first))
    learner = TopicLearner(counts[first], plain, random, workers)
    train(learner, max_epochs=_FIRST_EPOCHS, tolerance=_TOLERANCE)
    topics, _, prior = learner.finish()[:3]

    labels = np.empty(len(periods), np.intp)
    for rows in [first, *np.array_split(rest, _LATER_STRETCHES)]:
        stretch = counts[rows].astype(np.float64)
        totals = stretch.sum(axis=0) + 1e-9
        topics = (1 - _OPENNESS) * topics + _OPENNESS * totals / totals.sum()
        memory = _MEMORY * totals.sum() / len(topics) * topics
        for _ in range(_ROUNDS):
            weights = posterior_counts(stretch, topics, prior, 1)
            topics = memory + topics * (weights.T @ token_ratios(stretch, weights, topics))
            topics /= topics.sum(axis=1, keepdims=True)
        labels[rows] = weights.argmax(axis=1)
    return labels
