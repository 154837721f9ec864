"""The local step of variational inference for LDA. Dense matrices are laid out by `lanes.zeros`."""

import math

import numpy as np

from dpgm.kernels.compiling import kernel
from dpgm.kernels.lanes import WIDTH, fill, load, store, total

# A topic's weight is at least this, beside the 1 of the heaviest, so that no product of two is denormal.
LEAST_WEIGHT = 1e-17
SCRATCH_ROWS = 2


@kernel
def exp_digamma(x: float) -> float:
    """exp(digamma(x)), to nine digits: by the recurrence up to 6, and there by the series in x - 1/2."""
    shift = 0.0
    while x < 6:
        shift += 1 / x
        x += 1
    y = x - 0.5
    r = 1 / (y * y)
    series = y * (1 + r * (1 / 24 + r * (-37 / 5760 + r * 10313 / 2903040)))
    return series * math.exp(-shift) if shift else series


@kernel
def weigh_words(concentrations: np.ndarray, scales: np.ndarray, weights: np.ndarray, largest: np.ndarray) -> None:
    """Set `weights` to exp(E log beta), with each word's row divided by its `largest`."""
    for word in range(len(concentrations)):
        most = 1e-300
        row = np.empty(len(scales))
        for k in range(len(scales)):
            row[k] = exp_digamma(concentrations[word, k]) * scales[k]
            most = max(most, row[k])
        largest[word] = most
        for k in range(len(scales)):
            weights[word, k] = max(row[k] / most, LEAST_WEIGHT)


@kernel
def infer(
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    concentrations: np.ndarray,
    word_counts: np.ndarray,
    scratch: np.ndarray,
    max_steps: int,
    tolerance: float,
) -> float:
    """Update each document's Dirichlet `concentrations` in place, until less than `tolerance` of it moves.

    If `word_counts` has rows, the last step's expected counts are added to it, and the documents' terms of the ELBO are
    returned, as they stand with that step's responsibilities and the concentrations from which those came.
    """
    n_topics, width, bound = len(prior), weights.shape[1], 0.0
    topics, sums = 0, 1
    expected = np.empty(n_topics)
    normaliser = math.lgamma(prior.sum())
    for k in range(n_topics):
        normaliser -= math.lgamma(prior[k])
    for document in range(len(indptr) - 1):
        first, last, gamma = indptr[document], indptr[document + 1], concentrations[document]
        length, has_settled = counts[first:last].sum(), False
        for step in range(max_steps):
            is_last = has_settled or step == max_steps - 1
            is_learning = is_last and len(word_counts) > 0
            most, whole = 1e-300, 0.0
            for k in range(n_topics):
                expected[k] = exp_digamma(gamma[k])
                most, whole = max(most, expected[k]), whole + gamma[k]
            for k in range(n_topics):
                scratch[topics, k], scratch[sums, k] = max(expected[k] / most, LEAST_WEIGHT), 0
            if is_learning:
                scale = exp_digamma(whole)
                bound += normaliser - math.lgamma(whole) + length * math.log(most / scale)
                for k in range(n_topics):
                    bound += math.lgamma(gamma[k]) + (prior[k] - gamma[k]) * math.log(max(expected[k], 1e-300) / scale)

            for entry in range(first, last):
                word, joint = words[entry], fill(0)
                for k in range(0, width, WIDTH):
                    joint = joint + load(scratch, topics, k) * load(weights, word, k)
                evidence = total(joint)
                ratio = fill(counts[entry] / evidence)
                for k in range(0, width, WIDTH):
                    share = ratio * (load(scratch, topics, k) * load(weights, word, k))
                    store(scratch, sums, k, load(scratch, sums, k) + share)
                    if is_learning:
                        store(word_counts, word, k, load(word_counts, word, k) + share)
                if is_learning:
                    bound += counts[entry] * math.log(evidence)

            moved = 0.0
            for k in range(n_topics):
                moved += abs(prior[k] + scratch[sums, k] - gamma[k]) / 2
                gamma[k] = prior[k] + scratch[sums, k]
            if is_last:
                break
            has_settled = moved <= tolerance * length
    return bound
