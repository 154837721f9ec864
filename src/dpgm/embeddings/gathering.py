"""Getting a vector for each word of a corpus from what the user named, with an account of it."""

from typing import NamedTuple

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.embeddings import sources, word2vec
from dpgm.embeddings.blending import has_vector
from dpgm.embeddings.sentences import Sentences
from dpgm.errors import InputError
from dpgm.parallel import Workers

_NAMED_MISSING = 5
# Long documents say enough through their words. Short ones gain from being read whole, and cost little.
_SHORT_DOCUMENT = 20
_TOKENS_IN_TEXT = 64
_MOST_TEXTS = 25_000


class Gathered(NamedTuple):
    """A row for each word, zeros where it has none; a name for the source, free of paths; and lines for the user."""

    vectors: np.ndarray
    name: str
    account: list[tuple[str, str]]


def trained(
    method: str, corpus: Corpus, settings: word2vec.Settings, random: np.random.Generator, workers: Workers
) -> Gathered:
    sentences = Sentences.of(corpus, workers)
    vectors = word2vec.train(sentences, settings, random, workers, cbow=method == "cbow")
    context = "the order of the words in the texts" if sentences.has_order else "the counts, with no order of words"
    return Gathered(vectors, method, [("Word vectors", f"{method}, from {context}")])


def looked_up(source: sources.Source, corpus: Corpus, workers: Workers) -> Gathered:
    if source.needs_words and not corpus.has_vocabulary:
        raise InputError(
            "The counts have no vocabulary, so their words cannot be looked up in --embeddings. "
            "Give them one, or pass an array with a row for each column."
        )
    vectors = source.look_up(corpus.vocabulary, workers)
    frequencies = np.bincount(corpus.counts.indices, corpus.counts.data, len(vectors))
    is_found = has_vector(vectors)
    missing = [corpus.vocabulary[row] for row in np.argsort(-frequencies, kind="stable") if not is_found[row]]
    examples = ", ".join(missing[:_NAMED_MISSING])
    if not frequencies[is_found].any():
        raise InputError(
            f"No word of the corpus (such as {examples}) has a vector in {source.name}. "
            "Check that they share a language."
        )
    coverage = (
        f"{is_found.sum():,} of {len(is_found):,} words, "
        f"{np.floor(1000 * frequencies[is_found].sum() / frequencies.sum()) / 10:g}% of the tokens"
    )
    account = [("Word vectors", f"{source.name}, {vectors.shape[1]} dimensions"), ("Coverage", coverage)]
    return Gathered(vectors, source.name, account + [("Commonest words without one", examples)] * bool(missing))


def read_documents(
    source: sources.EncoderSource, corpus: Corpus, random: np.random.Generator, workers: Workers
) -> np.ndarray | None:
    """Encode the documents if most are short, or a sample of them if they are many. The rest get rows of zeros."""
    counts, sizes = corpus.counts, np.diff(corpus.counts.indptr)
    rows = np.flatnonzero(sizes)
    if np.median(sizes[rows]) > _SHORT_DOCUMENT:
        return None
    rows = np.sort(random.choice(rows, min(len(rows), _MOST_TEXTS), replace=False))

    def text(row: int) -> str:
        columns = counts.indices[counts.indptr[row] : counts.indptr[row + 1]]
        return corpus.texts[row] if corpus.texts else " ".join(corpus.vocabulary[column] for column in columns)

    read = source.encoder.encode(list(map(text, rows.tolist())), _TOKENS_IN_TEXT, workers)
    vectors = np.zeros((len(sizes), read.shape[1]), np.float32)
    vectors[rows] = read
    return vectors
