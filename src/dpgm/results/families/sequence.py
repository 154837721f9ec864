"""The results of a TopicRNN."""

from typing import Any

import numpy as np
import pandas as pd

from dpgm.data.account import OK
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset
from dpgm.data.language import as_strings
from dpgm.results.families import DATA_FILE, Contents, Description
from dpgm.results.tables import latent_table

_LISTED_WORDS = 25


def feature_table(model: Any, data: Dataset) -> pd.DataFrame:
    """Return a row for each input record: id, status, perplexity, topic_0, ..., state_0, ..., the user's columns."""
    perplexities = np.exp([-scores.mean() for scores in model.score_tokens(data.values)])
    features = dict(zip(model.get_feature_names_out(), np.asarray(model.transform(data.values)).T, strict=True))
    return latent_table(data, np.empty((len(perplexities), 0)), perplexity=perplexities, **features)


def _prepare(model: Any, data: Any) -> Dataset:
    if isinstance(data, Dataset):
        return data
    texts = as_strings(data)
    ids, metadata = range(1, len(texts) + 1), pd.DataFrame(index=range(len(texts)))
    if isinstance(data, Corpus):
        ids, metadata = data.records["id"], data.metadata if data.parents is None else metadata
    return Dataset("texts", texts, list(map(str, ids)), np.full(len(texts), OK, object), metadata)


def _describe(model: Any, data: Dataset) -> Description:
    tables = {"documents": feature_table(model, data)}
    if model.n_components_:
        words = [", ".join(words) for words in model.top_words(_LISTED_WORDS)]
        tables["topics"] = pd.DataFrame({"topic": range(len(words)), "words": words})
    return Description(tables, {})


_TABLES = {"topics": ("topic", "words"), "documents": ("id", "status", "perplexity")}
CONTENTS = Contents(DATA_FILE, _TABLES, _prepare, _describe, records="documents")
