"""The results of a topic model."""

from typing import Any

import numpy as np

from dpgm.analysis.selection import read
from dpgm.data.corpus import Corpus
from dpgm.results.families import CORPUS_FOLDER, Contents, Description
from dpgm.results.tables import document_tables


def _describe(model: Any, corpus: Corpus) -> Description:
    proportions = np.asarray(model.transform(corpus))
    leading = proportions.argmax(axis=1)[np.diff(corpus.counts.indptr) > 0]
    tables = {
        "topics": model.topic_table(25).round(7).assign(documents=np.bincount(leading, minlength=proportions.shape[1])),
        "documents": document_tables(model, corpus, proportions),
    }
    if hasattr(model, "seed_table") and len(seeds := model.seed_table()):
        tables["seed_account"] = seeds
    return Description(tables, {"proportions": proportions})


_TABLES = {
    "topics": ("topic", "name", "share"),
    "documents": ("id", "status", "topic_"),
    "seed_account": ("list", "topic", "seed"),
}
CONTENTS = Contents(CORPUS_FOLDER, _TABLES, read, _describe, records="documents")
