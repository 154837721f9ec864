"""tomotopy's LDA on a count matrix."""

import time
import warnings

import numpy as np
import tomotopy
from joblib import cpu_count


def as_tokens(counts):
    names = np.arange(counts.shape[1]).astype(str).astype(object)
    tokens = np.repeat(names[counts.indices], counts.data.astype(int))
    return [document.tolist() for document in np.split(tokens, np.cumsum(counts.sum(axis=1)).astype(int)[:-1])]


def fit_tomotopy(counts, n_topics, seed, *, sweeps=1000, weights="ONE"):
    """Return the seconds of the fit on every core, its topics, and a function from counts to proportions."""
    warnings.filterwarnings("ignore", message="The training result may differ")
    documents = as_tokens(counts)
    start = time.perf_counter()
    model = tomotopy.LDAModel(k=n_topics, tw=tomotopy.TermWeight[weights], seed=seed)
    for document in filter(None, documents):
        model.add_doc(document)
    model.train(sweeps, workers=cpu_count())
    seconds = time.perf_counter() - start

    topics = np.full((n_topics, counts.shape[1]), 1e-12)
    topics[:, [int(word) for word in model.used_vocabs]] = [model.get_topic_word_dist(k) for k in range(n_topics)]

    def transform(counts):
        return np.array(model.infer([model.make_doc(words) for words in as_tokens(counts)], workers=cpu_count())[0])

    return seconds, topics / topics.sum(axis=1, keepdims=True), transform
