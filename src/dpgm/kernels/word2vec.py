"""Gradient steps of skip-gram and CBOW with negative sampling (Mikolov and others, 2013).

Four examples at a time share their negative words, so each row that is fetched serves four products. The matrices
are laid out by `lanes.zeros`.
"""

import numpy as np

from dpgm.kernels.compiling import kernel
from dpgm.kernels.lanes import WIDTH, fill, load, prefetch, store, total

BATCH = 4
_REACH, _STEPS = 8, 64
_SIGMOID = (1 / (1 + np.exp(-np.arange(-_REACH * _STEPS, _REACH * _STEPS + 1) / _STEPS))).astype(np.float32)


@kernel
def sort_pairs(
    words: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, classes: np.ndarray, ends: np.ndarray, pairs: np.ndarray
) -> None:
    """Pair each word with the others from `firsts` to `lasts`, and sort the pairs by the classes of their two words.

    `ends` (classes x classes) starts as zeros, and is left with the end of each group in `pairs`.
    """
    for centre in range(len(words)):
        for other in range(firsts[centre], lasts[centre]):
            ends[classes[words[other]], classes[words[centre]]] += other != centre
    filled = 0
    for row in range(len(ends)):
        for column in range(len(ends)):
            filled, ends[row, column] = filled + ends[row, column], filled
    for centre in range(len(words)):
        for other in range(firsts[centre], lasts[centre]):
            if other != centre:
                group = classes[words[other]], classes[words[centre]]
                pairs[ends[group], 0], pairs[ends[group], 1] = words[other], words[centre]
                ends[group] += 1


@kernel
def skip_gram(
    inputs: np.ndarray,
    outputs: np.ndarray,
    pairs: np.ndarray,
    negatives: np.ndarray,
    rate: np.float32,
    errors: np.ndarray,
) -> None:
    """Teach the first word of each pair to predict the second. `negatives` has a row for each batch of pairs."""
    for batch in range(len(negatives)):
        for coming in range(BATCH * (batch + 1), min(BATCH * (batch + 2), len(pairs))):
            for k in range(0, inputs.shape[1], WIDTH):
                prefetch(inputs, pairs[coming, 0], k)
                prefetch(outputs, pairs[coming, 1], k)
        _learn(inputs, outputs, pairs, BATCH * batch, negatives, batch, rate, errors)


@kernel
def continuous_bag(
    inputs: np.ndarray,
    outputs: np.ndarray,
    words: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    negatives: np.ndarray,
    rate: np.float32,
    errors: np.ndarray,
    means: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Teach the mean of the others from `firsts` to `lasts` to predict each word.

    `means` (2 BATCH rows) and `pairs` (BATCH x 2) are scratch.
    """
    for batch in range(len(negatives)):
        for row in range(BATCH):
            centre = BATCH * batch + row
            pairs[row, 0], pairs[row, 1] = row, words[centre]
            share = fill(1 / max(1, lasts[centre] - firsts[centre] - 1))
            for k in range(0, inputs.shape[1], WIDTH):
                summed = fill(0)
                for other in range(firsts[centre], lasts[centre]):
                    if other != centre:
                        summed = summed + load(inputs, words[other], k)
                store(means, row, k, share * summed)
                store(means, BATCH + row, k, share * summed)
        _learn(means, outputs, pairs, 0, negatives, batch, rate, errors)
        for row in range(BATCH):
            centre = BATCH * batch + row
            for k in range(0, inputs.shape[1], WIDTH):
                step = load(means, row, k) - load(means, BATCH + row, k)
                for other in range(firsts[centre], lasts[centre]):
                    if other != centre:
                        store(inputs, words[other], k, load(inputs, words[other], k) + step)


@kernel
def _sigmoid(logit: np.float32) -> np.float32:
    """From a table. Whatever the logit, NaN included, the look-up stays within it."""
    place = (logit + np.float32(_REACH + 0.5 / _STEPS)) * np.float32(_STEPS)
    return _SIGMOID[int(min(place, np.float32(len(_SIGMOID) - 1))) if place > 0 else 0]


@kernel
def _learn(
    inputs: np.ndarray,
    outputs: np.ndarray,
    pairs: np.ndarray,
    first: int,
    negatives: np.ndarray,
    batch: int,
    rate: np.float32,
    errors: np.ndarray,
) -> None:
    """One step for four pairs from `first` on. `errors` is scratch: a row for each negative word, and one more."""
    width, n_negatives, zero = inputs.shape[1], negatives.shape[1], fill(0)
    a, b, c, d = pairs[first, 0], pairs[first + 1, 0], pairs[first + 2, 0], pairs[first + 3, 0]
    for row in range(BATCH):
        products = zero
        for k in range(0, width, WIDTH):
            products = products + load(inputs, pairs[first + row, 0], k) * load(outputs, pairs[first + row, 1], k)
        errors[n_negatives, row] = rate * _sigmoid(-total(products))
    for n in range(n_negatives):
        word = negatives[batch, n]
        with_a, with_b, with_c, with_d = zero, zero, zero, zero
        for k in range(0, width, WIDTH):
            output = load(outputs, word, k)
            with_a, with_b = with_a + output * load(inputs, a, k), with_b + output * load(inputs, b, k)
            with_c, with_d = with_c + output * load(inputs, c, k), with_d + output * load(inputs, d, k)
        errors[n, 0], errors[n, 1] = total(with_a), total(with_b)
        errors[n, 2], errors[n, 3] = total(with_c), total(with_d)
    for n in range(n_negatives):
        for row in range(BATCH):
            is_negative = negatives[batch, n] != pairs[first + row, 1]
            errors[n, row] = -rate * _sigmoid(errors[n, row]) if is_negative else 0

    for k in range(0, width, WIDTH):
        olds = load(inputs, a, k), load(inputs, b, k), load(inputs, c, k), load(inputs, d, k)
        to_a, to_b, to_c, to_d = zero, zero, zero, zero
        for n in range(n_negatives):
            word = negatives[batch, n]
            output = load(outputs, word, k)
            of_a, of_b, of_c, of_d = fill(errors[n, 0]), fill(errors[n, 1]), fill(errors[n, 2]), fill(errors[n, 3])
            to_a, to_b = to_a + of_a * output, to_b + of_b * output
            to_c, to_d = to_c + of_c * output, to_d + of_d * output
            store(outputs, word, k, output + of_a * olds[0] + of_b * olds[1] + of_c * olds[2] + of_d * olds[3])
        steps = to_a, to_b, to_c, to_d
        for row in range(BATCH):
            source, word, error = pairs[first + row, 0], pairs[first + row, 1], fill(errors[n_negatives, row])
            output = load(outputs, word, k)
            store(inputs, source, k, load(inputs, source, k) + steps[row] + error * output)
            store(outputs, word, k, output + error * olds[row])
