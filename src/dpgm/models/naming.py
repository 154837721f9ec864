"""Short names for topics, made of their words."""

import numpy as np

from dpgm.metrics.words import top_columns

_WORDS_IN_A_NAME = 3
_CANDIDATES = 20


def name_topics(topics: np.ndarray, frequencies: np.ndarray, vocabulary: np.ndarray) -> list[str]:
    """Name each topic by the words that add most to its divergence from the corpus. No two names are the same."""
    # The small plain term ranks words by probability where a topic is the whole corpus.
    salience = topics * (np.log(topics / frequencies) + 0.1)
    names: list[str] = []
    for number, columns in enumerate(top_columns(salience, _CANDIDATES)):
        words: list[str] = []
        for column in columns:
            is_minor = topics[number, column] < 0.05 * topics[number, columns[0]]
            if not is_minor and not any(_share_a_stem(vocabulary[column], word) for word in words):
                words.append(vocabulary[column])
        longer = (", ".join(words[:length]) for length in range(_WORDS_IN_A_NAME, _WORDS_IN_A_NAME + 3))
        names.append(next((name for name in longer if name not in names), f"{words[0]} ({number})"))
    return names


def _share_a_stem(first: str, second: str) -> bool:
    """Whether two words look like forms of one, as "tax" and "taxes" or "country" and "countries" do."""
    shorter, longer = sorted((first, second), key=len)
    stem = shorter[: max(4, len(shorter) - 1)]
    return longer.isalpha() and len(stem) > 2 and longer.startswith(stem) and len(longer) - len(shorter) <= 3
