"""Short names for topics, made of their words."""

from collections.abc import Container
from itertools import chain, count

import numpy as np

from dpgm.metrics.words import top_columns

_WORDS_IN_A_NAME = 3
_CANDIDATES = 20


def name_topics(
    topics: np.ndarray, frequencies: np.ndarray, vocabulary: np.ndarray, taken: Container[str] = ()
) -> list[str]:
    """Name each topic by the words that add most to its divergence from the corpus. No two names are the same."""
    names: list[str] = []
    for number, topic in enumerate(topics):
        # The small plain term ranks words by probability where a topic is the whole corpus.
        (columns,) = top_columns(topic[None] * (np.log(topic / frequencies) + 0.1), _CANDIDATES)
        words: list[str] = []
        for column in columns:
            if len(words) == _WORDS_IN_A_NAME + 2:
                break
            is_minor = topic[column] < 0.05 * topic[columns[0]]
            if not is_minor and not any(_share_a_stem(vocabulary[column], word) for word in words):
                words.append(vocabulary[column])
        longer = (", ".join(words[:length]) for length in range(_WORDS_IN_A_NAME, _WORDS_IN_A_NAME + 3))
        numbered = (f"{words[0]} ({other})" for other in count(number))
        names.append(next(name for name in chain(longer, numbered) if name not in names and name not in taken))
    return names


def _share_a_stem(first: str, second: str) -> bool:
    """Whether two words look like forms of one, as "tax" and "taxes" or "country" and "countries" do."""
    shorter, longer = sorted((first, second), key=len)
    stem = shorter[: max(4, len(shorter) - 1)]
    return longer.isalpha() and len(stem) > 2 and longer.startswith(stem) and len(longer) - len(shorter) <= 3
