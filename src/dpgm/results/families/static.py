"""The results of a topic model."""

from typing import Any

from dpgm.data.corpus import Corpus
from dpgm.results.families import CORPUS_FOLDER, Contents, Description
from dpgm.results.tables import document_tables


def _prepare(model: Any, corpus: Corpus) -> Corpus:
    return corpus.aligned(model.vocabulary_, model.tokenizer_)


def _describe(model: Any, corpus: Corpus) -> Description:
    proportions = model.transform(corpus)
    tables = {
        "topics": model.topic_table(25).round(7),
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
CONTENTS = Contents(CORPUS_FOLDER, _TABLES, _prepare, _describe, records="documents")
