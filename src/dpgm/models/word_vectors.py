"""Word vectors for a corpus, without a topic model."""

from typing import Any

import numpy as np

from dpgm.embeddings import blending, gathering, sources
from dpgm.embeddings.vectors import WordVectors
from dpgm.errors import InputError
from dpgm.models import options
from dpgm.models.base import generator
from dpgm.models.options.embeddings import Word2VecOptions
from dpgm.models.topics.documents import as_corpus
from dpgm.parallel import Workers, serial_blas


def embed(
    documents: Any,
    embeddings: Any = "skipgram",
    *,
    download: bool = False,
    device: str = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
    **training: Any,
) -> WordVectors:
    """Return vectors for the words of some strings, a `Corpus` or counts.

    `embeddings` is "skipgram", "cbow" or "spectral" to learn them, or any source that a model takes, to look them up.
    An encoder runs on the `device`. A word that gets no vector is left out.
    `training` holds the options of `Word2VecOptions`.
    """
    settings, method = Word2VecOptions(**training), sources.method(embeddings)
    options.check(settings)
    for name, value in training.items():
        applies = method in ("skipgram", "cbow") or (method, name) == ("spectral", "size")
        if not applies and value != getattr(Word2VecOptions, name):
            raise InputError(f"{options.flag(name)} is for training by skipgram or cbow. Leave it out.")
    random = generator(random_state)

    source = None if method else sources.open_source(embeddings, download=download, device=device)
    corpus = as_corpus(documents, n_jobs=n_jobs).require_words()
    with serial_blas, Workers(n_jobs) as workers:
        if source is not None:
            vectors, _, account = gathering.looked_up(source, corpus, workers)
        elif method == "spectral":
            vectors = blending.word_vectors(corpus.counts, None, settings.size, random, workers)
            account = [("Word vectors", "spectral, from the counts")]
        else:
            vectors, _, account = gathering.trained(str(method), corpus, settings, random, workers)
    # The commonest word comes first, as readers of word2vec's files expect.
    rows = np.argsort(-corpus.counts.sum(axis=0).astype(np.float64), kind="stable")
    rows = rows[blending.has_vector(vectors)[rows]]
    return WordVectors([corpus.vocabulary[row] for row in rows.tolist()], vectors[rows], account)
