"""What a topic network does at the observed words of a batch. Dense matrices are laid out by `lanes.zeros`."""

import numpy as np

from dpgm.kernels.compiling import kernel
from dpgm.kernels.lanes import WIDTH, fill, load, prefetch, store, total

# Added to a word's probability, so that its logarithm and its inverse are finite. It adds no mass that float32 sees.
LEAST_PROBABILITY = 1e-25
_FLOOR = np.float32(LEAST_PROBABILITY)


@kernel
def sum_rows(indptr: np.ndarray, words: np.ndarray, shares: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add to each row of `out` the rows of `weights` at its `words`, times their `shares`."""
    for document in range(len(indptr) - 1):
        first, last = indptr[document], indptr[document + 1]
        # Four rows at a time keep more reads from memory under way, and quarter the writes.
        rest = last - (last - first) % 4
        for entry in range(first, rest, 4):
            a, b, c, d = words[entry], words[entry + 1], words[entry + 2], words[entry + 3]
            p, q, r, s = fill(shares[entry]), fill(shares[entry + 1]), fill(shares[entry + 2]), fill(shares[entry + 3])
            for k in range(0, weights.shape[1], WIDTH):
                added = p * load(weights, a, k) + q * load(weights, b, k)
                added = added + r * load(weights, c, k) + s * load(weights, d, k)
                store(out, document, k, load(out, document, k) + added)
        for entry in range(rest, last):
            a, p = words[entry], fill(shares[entry])
            for k in range(0, weights.shape[1], WIDTH):
                store(out, document, k, load(out, document, k) + p * load(weights, a, k))


@kernel
def descend_rows(
    words: np.ndarray,
    indptr: np.ndarray,
    documents: np.ndarray,
    shares: np.ndarray,
    sum_gradients: np.ndarray,
    weights: np.ndarray,
    squares: np.ndarray,
    visits: np.ndarray,
    gradient: np.ndarray,
    step: int,
    rate: float,
    memory: float,
    decay: float,
    epsilon: float,
) -> None:
    """Move the rows `words` of `weights` against the gradient that the `sum_gradients` of `sum_rows` imply.

    The next three arguments list each word's documents. `squares` holds a row's running mean of its squared gradient,
    and `visits` the last step that moved it. The steps since then owe it their `decay`, and their forgetting.
    `gradient` is a scratch row.
    """
    width = weights.shape[1]
    correction = 1 - memory**step
    for number, word in enumerate(words):
        n_steps = step - visits[word]
        visits[word] = step
        penalty, coming = fill(np.float32(decay * n_steps)), words[min(number + 1, len(words) - 1)]
        first = indptr[number]
        share, document = fill(shares[first]), documents[first]
        for k in range(0, width, WIDTH):
            prefetch(weights, coming, k)
            store(gradient, 0, k, penalty * load(weights, word, k) + share * load(sum_gradients, document, k))
        for entry in range(first + 1, indptr[number + 1]):
            share, document = fill(shares[entry]), documents[entry]
            for k in range(0, width, WIDTH):
                store(gradient, 0, k, load(gradient, 0, k) + share * load(sum_gradients, document, k))
        length = fill(0)
        for k in range(0, width, WIDTH):
            length = length + load(gradient, 0, k) * load(gradient, 0, k)
        squares[word] = memory**n_steps * squares[word] + (1 - memory) * total(length) / width
        size = fill(np.float32(rate / (np.sqrt(squares[word] / correction) + epsilon)))
        for k in range(0, width, WIDTH):
            store(weights, word, k, load(weights, word, k) - size * load(gradient, 0, k))


@kernel
def mixture(
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    proportions: np.ndarray,
    topics: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set `out` to the log-likelihood of each row of `proportions`, whose rows run through the documents repeatedly."""
    for row in range(len(proportions)):
        document, summed = row % (len(indptr) - 1), 0.0
        for entry in range(indptr[document], indptr[document + 1]):
            joint = fill(0)
            for k in range(0, topics.shape[1], WIDTH):
                joint = joint + load(proportions, row, k) * load(topics, words[entry], k)
            summed += counts[entry] * np.log(total(joint) + _FLOOR)
        out[row] = summed


@kernel
def mixture_gradients(
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    proportions: np.ndarray,
    topics: np.ndarray,
    out_gradients: np.ndarray,
    to_proportions: np.ndarray,
    to_topics: np.ndarray,
) -> None:
    """Add the gradients of `mixture` to the last two arguments."""
    for row in range(len(proportions)):
        document = row % (len(indptr) - 1)
        for entry in range(indptr[document], indptr[document + 1]):
            word, joint = words[entry], fill(0)
            for k in range(0, topics.shape[1], WIDTH):
                joint = joint + load(proportions, row, k) * load(topics, word, k)
            ratio = fill(out_gradients[row] * counts[entry] / (total(joint) + _FLOOR))
            for k in range(0, topics.shape[1], WIDTH):
                store(to_proportions, row, k, load(to_proportions, row, k) + ratio * load(topics, word, k))
                store(to_topics, word, k, load(to_topics, word, k) + ratio * load(proportions, row, k))
