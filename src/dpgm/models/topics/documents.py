"""What a topic model is given, as a `Corpus`, and how many topics that can carry."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from dpgm.data.corpus import Corpus
from dpgm.data.seed_lists import phrases_in
from dpgm.errors import InputError
from dpgm.models.observations import as_matrix, column_names, require_width
from dpgm.parallel import balanced_rows

_MOST_DEFAULT_TOPICS = 50
_BLOCK_ENTRIES, _PLENTY = 1_000_000, 5000
# Counts are summed in float32.
_COUNT_RANGE = (1e-9, 1e12)


def as_corpus(documents: Any, *, like: Any = None, n_jobs: int | None = None, seed_words: Any = None) -> Corpus:
    """Take strings, lists of tokens, a `Corpus` or counts. With `like`, a fitted model, count as that does.

    Otherwise each phrase among the `seed_words` is counted as one term.
    """
    if isinstance(documents, Corpus):
        corpus = documents
    else:
        if not (isinstance(documents, Iterable) or hasattr(documents, "__array__")):
            raise InputError(f"The documents must be a list of strings, a Corpus or counts, not {documents!r:.50}.")
        if not (issparse(documents) or hasattr(documents, "__len__") or hasattr(documents, "__array__")):
            documents = list(documents)
        corpus = _of_texts(documents, like, n_jobs, seed_words) if is_text(documents) else _of_counts(documents, like)
    if (largest := corpus.counts.data.max(initial=0)) and not _COUNT_RANGE[0] <= largest <= _COUNT_RANGE[1]:
        raise InputError(f"The largest count is {largest:g}. Scale the counts, so that 1 means one occurrence.")
    return corpus if like is None else corpus.aligned(like.vocabulary_, like.tokenizer_, n_jobs)


def number_of_topics(model: Any, corpus: Corpus) -> int:
    """Settle a model's `n_components` for a corpus, which has its times if the model is dynamic."""
    if model.n_components != "auto":
        return choose_topics(corpus.counts, model.n_components)
    from dpgm.models.topics.choosing import choose

    return choose(model, corpus)


def capacity(counts: csr_array) -> int:
    """Return the most topics that the counts can carry."""
    return min(_distinct(counts))


def _distinct(counts: csr_array) -> tuple[int, int]:
    """The numbers of different documents and words, as far as they could limit the topics."""
    marks, is_used = np.random.default_rng(0).random(counts.shape[1]), np.zeros(counts.shape[1], bool)
    fingerprints = np.zeros(0)
    for rows in balanced_rows(counts.indptr, 1 + counts.nnz // _BLOCK_ENTRIES):
        block = counts[rows]
        fingerprints, is_used[block.indices] = np.union1d(fingerprints, block @ marks), True
        if min(len(fingerprints), int(np.count_nonzero(is_used))) >= _PLENTY:
            break
    return int(np.count_nonzero(fingerprints)), int(np.count_nonzero(is_used))


def choose_topics(counts: csr_array, wanted: int | None) -> int:
    """Return `wanted` if the corpus can carry that many topics, or for None a number that suits its size."""
    n_documents, n_words = _distinct(counts)
    most = min(n_words, n_documents)
    if most == 0:
        raise InputError("The corpus is empty: no document has a word to count.")
    if wanted is None:
        suited = max(np.sqrt(counts.nnz) / 15, min(5, np.sqrt(most)))
        return max(1, round(min(suited, most / 2, _MOST_DEFAULT_TOPICS)))
    if wanted > most:
        remedy = ", or split long texts with --paragraphs" if n_documents < n_words else ""
        raise InputError(
            f"{wanted:,} topics are more than this corpus can carry: it has {n_documents:,} distinct documents "
            f"with words (n_samples={counts.shape[0]}), and {n_words:,} words (n_features={counts.shape[1]}).\n"
            f"Ask for at most {most:,} with --topics (n_components){remedy}."
        )
    return int(wanted)


def is_text(documents: Any) -> bool:
    """Anything but a table of numbers is left to the reader of texts, which explains what it cannot take."""
    if issparse(documents):
        return False
    if isinstance(documents, pd.DataFrame):
        return any(isinstance(cell, str) for cell in documents.head(100).to_numpy().flat)
    if not isinstance(documents, list | tuple):
        array = np.asarray(documents)
        return array.dtype.kind in "OUST" and (array.ndim < 2 or all(isinstance(cell, str) for cell in array.flat))
    first_cells = (row[0] for row in documents if isinstance(row, list | tuple | np.ndarray) and len(row))
    return isinstance(next(first_cells, ""), str)


def _of_texts(texts: Any, like: Any, n_jobs: int | None, seed_words: Any) -> Corpus:
    if like is not None:
        like.require_vocabulary()
    elif phrases := phrases_in(seed_words):
        return Corpus.from_texts(texts, n_jobs=n_jobs, keep_words=phrases)
    return Corpus.from_texts(texts, like=like, n_jobs=n_jobs)


def _of_counts(counts: Any, like: Any) -> Corpus:
    words, counts = column_names(counts), as_matrix(counts, accept_sparse="csr")
    if (least := np.min(counts.data if issparse(counts) else counts, initial=0)) < 0:
        raise InputError(f"Negative values in data, such as {least:g}: a topic model's counts cannot be negative.")
    if like is not None and words is None:
        require_width(like, counts.shape[1], ": a column for each word of its vocabulary")
    return Corpus(counts, words)
