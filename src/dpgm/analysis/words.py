"""The words that describe a topic, from its most probable to its most distinctive."""

import numpy as np
from numpy.typing import ArrayLike

from dpgm.metrics import top_columns

TINY = 1e-30


def word_frequencies(
    topics: np.ndarray, shares: np.ndarray, background: np.ndarray | None = None, background_share: float = 0.0
) -> np.ndarray:
    """Return each word's probability (V,) in the whole corpus, as the model sees it.

    `topics` is (K, V), and their `shares` (K,) sum to 1 with the `background` (V,) left out.
    """
    frequencies = np.einsum("k,kv->v", np.asarray(shares, np.float64), topics)
    if background is not None:
        frequencies = (1 - background_share) * frequencies + background_share * background
    return np.maximum(frequencies, TINY)


def relevant_words(
    topics: np.ndarray, frequencies: np.ndarray, n: int = 10, *, distinctiveness: ArrayLike = 0.4, among: int = 500
) -> np.ndarray:
    """Rank each topic's words by log p(word | topic) - distinctiveness * log p(word).

    This is the relevance of Sievert and Shirley (2014), whose lambda is 1 - distinctiveness.

    Parameters
    ----------
    topics : (K, V) array
    frequencies : (V,) array
        From `word_frequencies`.
    n : int
        Words per topic, or all V if there are fewer.
    distinctiveness : float or (S,) array
        0 gives the most probable words, and 1 those most confined to the topic.
    among : int
        Only this many of a topic's most probable words compete, or words seen once would win at 1.

    Returns
    -------
    Word numbers, best first: (K, n), or (S, K, n) for several values of `distinctiveness`.
    """
    candidates = top_columns(topics, max(n, among))
    log_probabilities = np.log(np.maximum(np.take_along_axis(topics, candidates, axis=1), TINY), dtype=np.float64)
    relevance = log_probabilities - np.multiply.outer(distinctiveness, np.log(frequencies[candidates]))
    # Rounded, so that equally distinctive words keep their order of probability.
    order = np.argsort(-relevance.round(5), axis=-1, kind="stable")[..., :n]
    return candidates[np.arange(len(topics))[:, None], order]
