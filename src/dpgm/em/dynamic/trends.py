"""The M-step for the trends of single words in a topic, which its embedding is too coarse to follow.

A trend is the ratio of a word's observed to its expected counts nearby in time, with pseudo-counts added to both.
Each word averages over ranges and pseudo-counts, by how well they predict each cell from the others. The prior over
those is learned from all words, so where few words change, the rest stay flat.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from dpgm.parallel import Workers, slices

_N_RANGES = 4
_PSEUDO_COUNTS = (0.7, 4.0, 24.0)
_BLOCK_WORDS = 2048
_MOST_IN_PRIOR = 20_000
_PRIOR_ROUNDS = 40
# The log evidence by which all trends together must beat none.
_LEAST_EVIDENCE = 5.0


def fit_trends(
    counts: np.ndarray,
    still: np.ndarray,
    expected: np.ndarray,
    cell_eras: np.ndarray,
    positions: np.ndarray,
    drift: float,
    workers: Workers,
) -> tuple[np.ndarray, float]:
    """Return each word's factor on its `expected` counts in each era, and what time gains, in nats per token.

    The matrices are cells x words. Settings are judged against the counts due if topics stood `still`, since the
    `expected` ones have seen the cell that is to be predicted.
    """
    factors = np.ones((len(positions), counts.shape[1]), np.float32)
    gaps = np.diff(np.unique(positions[cell_eras]))
    if not (len(gaps) and factors.size and drift):
        return factors, 0.0
    ranges = np.geomspace(0.4 * np.median(gaps), max(gaps.sum() / 5, 1.5 * np.median(gaps)), _N_RANGES)
    nearness = np.exp(-np.minimum(np.abs(positions[:, None] - positions[cell_eras]) / ranges[:, None, None], 40))
    nearness = nearness.astype(np.float32)
    from_others = nearness[:, cell_eras] * (1 - np.eye(len(cell_eras), dtype=np.float32))
    blocks = list(slices(counts.shape[1], _BLOCK_WORDS))

    def ratios(kernels: np.ndarray, words: slice, base: np.ndarray, scale: float) -> Iterator[np.ndarray]:
        for kernel in kernels:
            seen, due = kernel @ counts[:, words], kernel @ base[:, words]
            yield from ((seen + scale * pseudo) / (due + scale * pseudo) for pseudo in _PSEUDO_COUNTS)

    def weigh(words: slice) -> tuple[np.ndarray, np.ndarray]:
        seen, due = counts[:, words], still[:, words]

        def gain(ratio: np.ndarray) -> np.ndarray:
            return np.einsum("cw,cw->w", seen, np.log(ratio)) - np.einsum("cw,cw->w", due, ratio - 1)

        gains = np.array([np.zeros(seen.shape[1]), *map(gain, ratios(from_others, words, still, 1))])
        # A word that comes in bursts is weak evidence. The 2 is because two cells each vouch for the other.
        dispersion = 2 * (gain((seen + 1e-6) / (due + 1e-6)) - gains.max(axis=0)) / len(seen)
        return gains / (2 * np.maximum(dispersion, 1)), gains.sum(axis=1)

    by_word, in_all = zip(*workers.map(weigh, blocks), strict=True)
    evidence = np.hstack(by_word)
    if (prior := _learn_prior(evidence[:, :: 1 + evidence.shape[1] // _MOST_IN_PRIOR])) is None:
        return factors, 0.0

    def average(words: slice) -> None:
        weights = softmax(evidence[:, words] + np.log(prior)[:, None], axis=0).astype(np.float32)
        factors[:, words] = weights[0]
        for weight, ratio in zip(weights[1:], ratios(nearness, words, expected, 1 / drift), strict=True):
            factors[:, words] += weight * ratio

    workers.map(average, blocks)
    return factors, float(np.sum(in_all, axis=0).max() / counts.sum(dtype=np.float64))


def _learn_prior(evidence: np.ndarray) -> np.ndarray | None:
    """The weights of the settings (rows) that best explain all words, or None if the first, no change, is as good."""
    peaks = evidence.max(axis=0)
    likelihoods = np.exp(evidence - peaks)
    # Where the counts cannot tell, no change is presumed.
    prior = np.append(len(evidence), np.ones(len(evidence) - 1))
    for _ in range(_PRIOR_ROUNDS):
        prior = prior * (likelihoods @ (1 / (prior @ likelihoods))) / len(peaks) + 1e-9
    return prior if np.sum(np.log(prior @ likelihoods) + peaks) > _LEAST_EVIDENCE else None
