"""Eras: the runs of periods within which a topic's words stay the same."""

import numpy as np

MOST_ERAS = 64


def choose_eras(positions: np.ndarray, tokens: np.ndarray, most: int = MOST_ERAS) -> np.ndarray:
    """Return each period's era, given its tokens. Up to `most` periods are an era each.

    Beyond that, neighbours are joined where the least text is moved the least in time, so no era bridges a long gap.
    """
    # Empty periods count a little, so that a long stretch of them has eras of its own.
    weights, centres = np.sqrt(tokens + 0.01 * tokens.mean()), positions.astype(float)
    firsts = np.arange(len(positions))
    while len(firsts) > most:
        left = int(np.argmin(np.diff(centres) ** 2 / (1 / weights[:-1] + 1 / weights[1:])))
        pair = slice(left, left + 2)
        centres[left], weights[left] = np.average(centres[pair], weights=weights[pair]), weights[pair].sum()
        firsts, centres, weights = (np.delete(array, left + 1) for array in (firsts, centres, weights))
    return np.searchsorted(firsts, np.arange(len(positions)), side="right") - 1


def era_positions(eras: np.ndarray, positions: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """The mean time of each era's tokens."""
    weights = tokens + 1e-6 * tokens.mean()
    return np.bincount(eras, weights * positions) / np.bincount(eras, weights)
