"""Each topic's best documents. Nothing else in the report reads a document's text or id."""

from typing import Any

import numpy as np

from dpgm.analysis import best_documents, relevant_words
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.report.excerpts import excerpt
from dpgm.report.provenance import public_ids
from dpgm.report.text import clip, json_size
from dpgm.report.topics import Topics

_PER_TOPIC = 8
_IN_ALL = 1600
_MARKED_WORDS = 100


def examples(topics: Topics, proportions: np.ndarray, budget: int) -> list[list[dict[str, Any]]]:
    """Return the id, share and excerpt of each topic's best documents, within `budget` bytes."""
    corpus, model = topics.corpus, topics.model
    tokenizer = corpus.tokenizer or Tokenizer()
    n = min(_PER_TOPIC, max(1, _IN_ALL // len(topics)))
    chosen = best_documents(proportions, corpus.counts, topics.top_words, n, groups=corpus.parents)
    shown = np.concatenate(chosen).tolist()
    ids = dict(zip(shown, public_ids([corpus.ids[row] for row in shown]), strict=True))
    marked = np.hstack([topics.top_words, relevant_words(model.components_, topics.frequencies, _MARKED_WORDS)])
    found = []
    for topic, (rows, words) in enumerate(zip(chosen, marked, strict=True)):
        # A small vocabulary puts other topics' words on every list.
        terms = model.vocabulary_[words[model.components_[topic, words] > 0.999 * topics.frequencies[words]]].tolist()
        entries = [
            {
                "id": clip(ids[row], 100),
                "share": round(float(proportions[row, topic]), 3),
                "pieces": [] if corpus.texts is None else excerpt(corpus.texts[row], terms, tokenizer),
            }
            for row in rows.tolist()
        ]
        while entries and json_size(entries) > budget // len(topics):
            entries.pop()
        found.append(entries)
    return found
