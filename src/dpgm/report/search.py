"""The index behind the word search: which topics share out each word's uses."""

from typing import Any

import numpy as np

from dpgm.report.text import json_size
from dpgm.report.topics import Topics

_SMALLEST_SHARE = 0.02
_BLOCK = 2048


def search_index(topics: Topics, budget: int) -> dict[str, Any]:
    """Index words, the most frequent first, in blocks until `budget` bytes are spent.

    In a block, `sizes` says how many of the `topics` and `percents` belong to each word in turn. The
    background has the number after the last topic's.
    """
    order = np.argsort(-topics.frequencies, kind="stable")
    blocks, numbers = [], np.append(topics.numbers, topics.numbers[-1] + 1)
    for start in range(0, len(order), _BLOCK):
        words = order[start : start + _BLOCK]
        shares = topics.ownership(words).T
        listed = (shares >= _SMALLEST_SHARE) | (shares == shares.max(axis=1, keepdims=True)) & (shares > 0)
        block = {
            "words": topics.spell(words),
            "sizes": listed.sum(axis=1).tolist(),
            "topics": numbers[listed.nonzero()[1]].tolist(),
            "percents": np.rint(100 * shares[listed]).astype(int).tolist(),
        }
        budget -= json_size(block)
        if budget < 0:
            break
        blocks.append(block)
    return {"blocks": blocks, "vocabularySize": len(order)}
