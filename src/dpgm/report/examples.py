"""Each topic's best documents. A page without excerpts leaves out all of this."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from dpgm.analysis import best_documents, relevant_words
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.report.excerpts import excerpt
from dpgm.report.provenance import public_ids
from dpgm.report.text import clip, json_size
from dpgm.report.topics import Topics

_PER_TOPIC = 6
_SPARE = 4
_IN_ALL = 1200
_MARKED_WORDS = 100


def examples(topics: Topics, proportions: np.ndarray, budget: int) -> list[list[dict[str, Any]]]:
    """Return the id, share and excerpt of each topic's best documents, within `budget` bytes."""
    corpus, texts, model = topics.corpus, topics.corpus.texts, topics.model
    tokenizer = corpus.tokenizer or Tokenizer()
    n = min(_PER_TOPIC, max(1, _IN_ALL // len(topics)))
    chosen = best_documents(proportions, corpus.counts, topics.top_words, n + _SPARE, groups=corpus.parents)
    shown = np.concatenate(chosen).tolist()
    ids = dict(zip(shown, public_ids([corpus.ids[row] for row in shown]), strict=True))
    marked = np.hstack([topics.top_words, relevant_words(model.components_, topics.frequencies, _MARKED_WORDS)])
    found = []
    for topic, (rows, words) in enumerate(zip(chosen, marked, strict=True)):
        # A small vocabulary puts other topics' words on every list.
        terms = model.vocabulary_[words[model.components_[topic, words] > 0.999 * topics.frequencies[words]]].tolist()
        quoted = ((row, [] if texts is None else excerpt(texts[row], terms, tokenizer)) for row in rows.tolist())
        entries = [
            {"id": clip(ids[row], 100), "share": round(float(proportions[row, topic]), 3), "pieces": pieces}
            for row, pieces in islice(_without_echoes(quoted), n)
        ]
        while entries and json_size(entries) > budget // len(topics):
            entries.pop()
        found.append(entries)
    return found


def _without_echoes(quoted: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """Skip an excerpt that mostly repeats an earlier one, as when two replies quote the same letter."""
    earlier: list[set[tuple[str, str, str, str]]] = []
    for row, pieces in quoted:
        words = re.findall(r"\w+", "".join(pieces))
        runs = set(zip(words, words[1:], words[2:], words[3:], strict=False))
        if all(len(runs & other) <= 0.4 * len(runs) for other in earlier):
            earlier.append(runs)
            yield row, pieces
