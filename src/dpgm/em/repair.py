"""Finding topics that add nothing, and giving their places to new ones."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

# A topic is dead below this share of the average topic's tokens.
_DEAD_SHARE = 0.01
# A topic is redundant if its novelty is below the first, or below the second times that of a typical topic.
_LEAST_NOVELTY = 0.02
_LEAST_RELATIVE_NOVELTY = 0.25
_WORDS_COMPARED = 2000
_BLENDING_ROUNDS = 10
# Redundant topics are dropped together, as long as none of them loses this share of the blend that explains it.
_MOST_BLEND_LOST = 0.3
# A document has a say in a topic's split if it has this share of the topic's part in the document richest in it.
_LEAST_SAY = 0.01
# A background holds a theme if it has this share of the tokens, and owns its words at least to this degree.
_THEME_SHARE = 0.04
_THEME_PURITY = 0.55
# Its share varies if the variance among documents is this many times that of chance.
_THEME_DISPERSION = 1.5


def find_faulty(word_counts: np.ndarray, n_kept: int = 0) -> list[int]:
    """Return the topics, after the first `n_kept`, that are dead, or that repeat another topic or a blend of others."""
    sizes = word_counts.sum(axis=0)
    is_dead = sizes < _DEAD_SHARE * sizes.mean()
    faulty, sound = np.flatnonzero(is_dead).tolist(), np.flatnonzero(~is_dead).tolist()
    commonest = np.argsort(-word_counts.sum(axis=1), kind="stable")[: max(_WORDS_COMPARED, 20 * len(sizes))]
    # The other words count as one, so that a topic of rare words is still seen to be new.
    compared = word_counts[commonest]
    compared = np.vstack([compared, np.maximum(sizes - compared.sum(axis=0), 0)])
    while len(sound) > 1:
        novelty, blends = _novelty(compared[:, sound] / sizes[sound] + np.float32(1e-12))
        least = max(_LEAST_NOVELTY, _LEAST_RELATIVE_NOVELTY * np.quantile(novelty, 0.75))
        novelty[np.less(sound, n_kept)] = np.inf
        dropped: list[int] = []
        lost = np.zeros(len(sound))
        for place in np.argsort(novelty, kind="stable")[: np.count_nonzero(novelty < least)]:
            if (lost + blends[place])[[*dropped, place]].max() < _MOST_BLEND_LOST:
                dropped.append(place)
                lost += blends[place]
        if not dropped:
            break
        faulty += [sound[place] for place in dropped]
        sound = np.delete(sound, dropped).tolist()
    return [topic for topic in faulty if topic >= n_kept]


def _novelty(topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared Hellinger distance from each column to its best blend of the others, and the blends, as columns."""
    blends = 1 - np.eye(topics.shape[1], dtype=np.float32)
    for _ in range(_BLENDING_ROUNDS):
        blends *= topics.T @ (topics / (topics @ blends))
        blends[blends < 1e-12] = 0
    return 1 - np.sqrt(topics * (topics @ blends)).sum(axis=0), blends


def dissolve(topics: list[int], document_counts: np.ndarray, word_counts: np.ndarray) -> None:
    """Empty some topics into the others, in proportion to what those have of each document and each word."""
    for counts in (document_counts, word_counts):
        orphans = counts[:, topics].sum(axis=1, keepdims=True)
        counts += 1e-6 * orphans
        counts[:, topics] = 0
        counts *= 1 + orphans / np.maximum(counts.sum(axis=1, keepdims=True), 1e-18)


def split_into(
    free: Sequence[int], document_counts: np.ndarray, word_counts: np.ndarray, counts: csr_array, vectors: np.ndarray
) -> None:
    """Fill each empty topic in `free` with half of the topic whose documents, as unit `vectors`, then differ most."""

    def spreads_of(columns: np.ndarray) -> np.ndarray:
        sizes = columns.sum(axis=0)
        return np.where(sizes > 0, sizes - np.linalg.norm(columns.T @ vectors, axis=1), -np.inf)

    spreads, lengths = spreads_of(document_counts), np.maximum(document_counts.sum(axis=1), 1e-18)
    for empty in free:
        topic = int(spreads.argmax())
        shares = document_counts[:, topic] / lengths
        rows = np.flatnonzero(shares >= _LEAST_SAY * shares.max())
        weights, shares, theirs = document_counts[rows, topic], shares[rows], counts[rows]
        centre = weights @ vectors[rows] / weights.sum()
        centred = vectors[rows] - centre
        widest = np.linalg.eigh((centred * weights[:, None]).T @ centred).eigenvectors[:, -1]
        is_moved = vectors @ widest > centre @ widest
        moved_by_word = (shares * is_moved[rows]) @ theirs / np.maximum(shares @ theirs, 1e-18)
        _transfer(document_counts, topic, empty, is_moved)
        _transfer(word_counts, topic, empty, np.minimum(moved_by_word, 1))
        spreads[[topic, empty]] = spreads_of(document_counts[:, [topic, empty]])


def find_theme(counts: csr_array, in_background: np.ndarray, in_topics: np.ndarray, n_free: int) -> np.ndarray | None:
    """Return the share of each word's background count that could be a topic, or None.

    A topic that is in every document looks like background. It shows itself by taking more of some documents than
    of others. Failing that, it is taken for a topic only if it is the very one missing from the number asked for.
    """
    frequencies = in_background.astype(np.float64) + in_topics
    common = in_background / np.maximum(frequencies, 1e-18)
    share = np.average(common, weights=frequencies)
    if share < _THEME_SHARE or np.average(common, weights=in_background) < _THEME_PURITY:
        return None
    lengths = counts.sum(axis=1, dtype=np.float64)
    excess = counts @ common / lengths - share
    dispersion = np.mean(lengths * excess**2) / np.average((common - share) ** 2, weights=frequencies).clip(1e-18)
    if dispersion < _THEME_DISPERSION:
        return np.full(len(common), 0.99) if n_free == 1 else None
    # A word that rises in step with the background has a slope of 1. Chance alone gives one of 1 / dispersion.
    slopes = (excess @ counts) / (lengths @ excess**2) * in_background.sum() / (in_background + 1e-18)
    return np.clip((slopes * dispersion - 1) / (dispersion - 1), 0.01, 0.99)


def move_theme(
    free: int, background: int, moved: np.ndarray, document_counts: np.ndarray, word_counts: np.ndarray
) -> None:
    """Fill the empty topic `free` with the share `moved` of each word in the column `background`."""
    overall = np.average(moved, weights=word_counts[:, background])
    _transfer(document_counts, background, free, overall)
    _transfer(word_counts, background, free, moved)


def _transfer(counts: np.ndarray, source: int, free: int, shares: np.ndarray) -> None:
    counts[:, free] = counts[:, source] * shares
    counts[:, source] -= counts[:, free]
