"""Results in long form, a row for each observation, as plotting libraries and regressions want them."""

from typing import Any

import numpy as np
import pandas as pd

from dpgm.analysis import selection
from dpgm.errors import InputError, require_count
from dpgm.metrics.words import top_columns


def tidy_documents(
    model: Any, corpus: Any, *, min_share: float = 0.0, passages: bool = False, period: Any = None, where: Any = None
) -> pd.DataFrame:
    """Return a row for each document and topic: id, topic, name, share, its tokens, and the corpus's columns.

    Shares under `min_share` are left out, which keeps the table small, and so are documents with no counted word.
    `passages`, `period` and `where` are those of `document_fit`.
    """
    corpus, parts = selection.read(model, corpus), []
    if not 0 <= min_share <= 1:
        raise InputError(f"--min-share must lie between 0 and 1, not {min_share!r}.")
    for block, part in selection.blocks(corpus, selection.select(model, corpus, period, where), model.n_components_):
        firsts, summing = selection.gathering(part, passages)
        shares, tokens = np.asarray(model.transform(part)), summing @ part.counts.sum(axis=1, dtype=np.float64)
        shares = shares if passages else part.roll_up(shares)
        documents, topics = np.nonzero((shares >= min_share) & (tokens[:, None] > 0))
        parts.append((block[firsts][documents], topics, shares[documents, topics], tokens[documents]))
    rows, topics, shares, tokens = map(np.concatenate, zip(*parts, strict=True))
    found = _named(model, topics) | {"share": shares, "tokens": tokens if (tokens % 1).any() else tokens.astype(int)}
    return selection.labelled(model, corpus, rows, found, passages=passages)


def tidy_words(model: Any, n: int = 20, *, by_period: bool = False) -> pd.DataFrame:
    """Return a row for each topic and each of its `n` most probable words: topic, name, rank, word and probability.

    With `by_period`, a dynamic model has such rows for each `period`.
    """
    require_count(n, "The number of words", 1)
    if not by_period:
        return _words(model, model.mean_components_, n)
    if not hasattr(model, "topics_at"):
        raise InputError("Only a dynamic model has words by period. Fit one with --time (times=).")
    firsts = np.unique(model.period_eras_, return_index=True)[1]
    eras = [_words(model, model.topics_at(first), n) for first in firsts]
    tables = [eras[era].assign(period=period) for era, period in zip(model.period_eras_, model.periods_, strict=True)]
    table = pd.concat(tables).sort_values("topic", kind="stable", ignore_index=True)
    return table[["topic", "name", "period", "rank", "word", "probability"]]


def _words(model: Any, topics: np.ndarray, n: int) -> pd.DataFrame:
    columns = top_columns(topics, n)
    places, ranks = np.indices(columns.shape).reshape(2, -1)
    words = columns.ravel()
    found = {"rank": ranks + 1, "word": model.vocabulary_[words], "probability": topics[places, words]}
    return pd.DataFrame(_named(model, places) | found)


def _named(model: Any, places: np.ndarray) -> dict[str, Any]:
    return {"topic": model.topic_numbers_[places], "name": np.array(model.topic_names_, object)[places]}
