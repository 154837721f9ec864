"""Fitting a model again, from another seed and on a sample of the documents."""

import warnings
from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.em.recipe import Start
from dpgm.embeddings import sources
from dpgm.errors import InputError, require_count
from dpgm.models import catalog
from dpgm.models.topics.documents import as_corpus

LEAST_DOCUMENTS = 20
# The passages of one text stay together, unless there are too few texts to sample from.
_LEAST_TEXTS = 100
# Topics have their words long before the last tokens have settled.
_TOLERANCE = 0.01

# Is told how many of how many fits are done.
Counter = Callable[[int, int], object]


class TooFewDocumentsError(InputError):
    """There is too little to sample from."""


class Sampler:
    """Draws samples of the documents that have words. Copies of a document, and passages of a text, stay together."""

    def __init__(self, corpus: Corpus, random: np.random.Generator) -> None:
        self._random, self.rows = random, np.flatnonzero(np.diff(corpus.counts.indptr))
        keys = corpus.weighed(np.random.default_rng(0).random(corpus.shape[1]))
        if corpus.parents is not None and len(np.unique(corpus.parents[self.rows])) >= _LEAST_TEXTS:
            keys = np.bincount(corpus.parents, keys)[corpus.parents]
        distinct, self._groups = np.unique(keys[self.rows], return_inverse=True)
        self.n_distinct = len(distinct)

    def require_enough(self) -> None:
        if self.n_distinct < LEAST_DOCUMENTS:
            raise TooFewDocumentsError(
                f"Refits need at least {LEAST_DOCUMENTS} different documents with words, and there are "
                f"{self.n_distinct}. Give more, or split long texts with --paragraphs."
            )

    def parts(self, *shares: float) -> list[np.ndarray]:
        """Return the rows of random samples that hold these shares of the documents, and none in common."""
        places = self._random.permutation(self.n_distinct)[self._groups]
        edges = np.rint(np.cumsum(shares) * self.n_distinct)
        numbers = np.searchsorted(edges, places, side="right")
        return [self.rows[numbers == number] for number in range(len(shares))]


class Refitter:
    """Fits copies of a model to one sample. Fits by EM share its SVD, which no other sample sees."""

    def __init__(self, model: Any, corpus: Corpus, random: np.random.Generator) -> None:
        self.model, self.corpus, self._random = model, corpus, random

    def fit(self, n_topics: int) -> Any:
        model = self._copy().set_params(n_components=n_topics)
        # What a sample gives cause to warn of is nothing that the user can act on.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            if is_by_em(model) and model.pool is None:
                return model.fit_from(self.corpus, Start(spectrum=self._spectrum))
            return model.fit(self.corpus)

    @cached_property
    def _spectrum(self) -> Any:
        return self._copy().decompose(self.corpus)

    def _copy(self) -> Any:
        return unfitted(self.model, random_state=int(self._random.integers(2**31)))


def is_by_em(model: Any) -> bool:
    return getattr(model, "inference", None) == "em"


def require_topic_model(model: Any, purpose: str) -> None:
    names = {entry.class_name for entry in catalog.MODELS.values() if entry.family in ("static", "dynamic")}
    if names.isdisjoint(kind.__name__ for kind in type(model).__mro__):
        raise InputError(f"{purpose} needs a topic model, such as dpgm.ETM(), not a {type(model).__name__}.")


def documents_for(model: Any, documents: Any, times: Any) -> Corpus:
    """Return the documents as a corpus, which has their times if the model is dynamic."""
    like, seeds = model if hasattr(model, "vocabulary_") else None, getattr(model, "seed_words", None)
    corpus = as_corpus(documents, like=like, n_jobs=model.n_jobs, seed_words=seeds)
    if catalog.family_of(model) != "dynamic":
        return corpus
    from dpgm.models.dynamic.dynamic_model import dated

    return dated(corpus, times)


def for_refits(model: Any, **changes: Any) -> Any:
    """Return an unfitted copy that is not steered towards any topics."""
    options = model.get_params(deep=False)
    changes = {"callbacks": None, "seed_words": None, "prevalence": None} | changes
    return unfitted(model, **{name: value for name, value in changes.items() if name in options})


def hastened(model: Any) -> Any:
    """Return an unfitted copy that stops a little sooner."""
    return unfitted(model, tol=max(model.tol, _TOLERANCE)) if is_by_em(model) else model


def unfitted(model: Any, **changes: Any) -> Any:
    """As scikit-learn's `clone`, without copying what the options hold, such as word vectors."""
    options = model.get_params(deep=False)
    # A loaded model knows the name of its word vectors' source, but may no longer have the source.
    if isinstance(name := options.get("embeddings"), str) and name == getattr(model, "_source_name", None):
        try:
            sources.open_source(name)
        except InputError:
            warnings.warn(f"The refits use the corpus's own word vectors, for want of {name}.", stacklevel=4)
            options |= {"embeddings": None, "embedding_weight": None}
    return type(model)(**options).set_params(**changes)


def by_em(model: Any, *, static: bool = False) -> Any:
    """Return the nearest model that EM fits, with no embeddings but the corpus's own: the quickest of its kind."""
    is_dynamic = catalog.family_of(model) == "dynamic" and not static
    kind = catalog.MODELS["lda" if catalog.name_of(model) == "lda" else "dynamic-etm" if is_dynamic else "etm"]
    options = model.get_params(deep=False)
    kept = {option.name for option in fields(kind.options)} & options.keys()
    if not is_by_em(model):
        kept &= {"n_components", "random_state", "n_jobs", "period"}
    if sources.method(options.get("embeddings")) != "spectral":
        kept -= {"embeddings", "embedding_weight", "guidance"}
    return kind.estimator(**{name: options[name] for name in kept})


def require_pairs(n_refits: Any) -> int:
    if require_count(n_refits, "--refits (n_refits)", 2) % 2:
        raise InputError(f"--refits (n_refits) must be even, since they come in pairs of halves, not {n_refits}.")
    return int(n_refits)
