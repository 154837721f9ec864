"""The settings of a fit by EM."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dpgm.em.prevalence import Covariates
from dpgm.em.seeds import Seeds
from dpgm.embeddings.blending import Embeddings
from dpgm.embeddings.spectral import Spectrum


@dataclass(frozen=True, eq=False)
class Start:
    """What a fit is given to begin with. With no `topics`, it begins at clusters of the documents.

    Attributes
    ----------
    topics, shares
        Topics x words, and the topics' sizes, on any scale. Spare ones are merged, and missing ones made by splits.
    background, background_share
        The background's words, by default the corpus's, and its share of all tokens.
    keep_order
        Whether each of the `topics` keeps its place. If not, faulty ones are repaired, and the largest comes first.
    company
        How much of the usual last step, in which leading words follow their company, is still to do.
    spectrum
        An SVD of documents with the same columns, which spares the fit its own.
    word_vectors, topic_vectors
        The embeddings of an earlier fit of the `topics`, which spare it too.
    in_period, mean_prior
        Of an earlier dynamic fit: the topics and background in a period, and a topic's pseudo-count in a document.
    """

    topics: np.ndarray | None = None
    shares: np.ndarray | None = None
    background: np.ndarray | None = None
    background_share: float = 0.4
    keep_order: bool = True
    spectrum: Spectrum | None = None
    word_vectors: np.ndarray | None = None
    topic_vectors: np.ndarray | None = None
    in_period: Callable[[int], np.ndarray] | None = None
    mean_prior: float = 0.0
    company: float = 1.0


@dataclass(frozen=True, eq=False)
class Steering:
    """What the user knows beside the words: `seeds`, and each document's pool and `covariates`."""

    seeds: Seeds | None = None
    pools: np.ndarray | None = None
    covariates: Covariates | None = None

    def of_rows(self, rows: np.ndarray) -> Self:
        covariates = self.covariates and self.covariates._replace(cells=self.covariates.cells[rows])
        return replace(self, pools=None if self.pools is None else self.pools[rows], covariates=covariates)

    @property
    def n_seeded(self) -> int:
        return 0 if self.seeds is None else self.seeds.members.shape[1]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What a model asks of the learner. The defaults, with a `word_prior`, make it LDA.

    Attributes
    ----------
    document_prior, prior_follows_sizes
        The mean pseudo-count of a topic in a document, and whether larger topics get more of it.
    word_prior, smoothing
        A flat pseudo-count for each word in a topic or, in its place, the strength of the embedded prior.
    embedding_size
        The most directions of the SVD, which gives the first topics and the word vectors.
    embeddings
        Vectors from another source, which are combined with those of the SVD.
    guidance
        How strongly a document is drawn towards the topics of those most like it. By default only with `embeddings`.
    distinctness
        How strongly topics give up the words that others use too. It needs a background to take them.
    left_out
        How many times a token is taken out of its document before its topic is guessed.
    damp_bursts
        Whether a word's repeats in one document count for less towards its topics.
    """

    n_topics: int
    document_prior: float
    prior_follows_sizes: bool = False
    word_prior: float = 0.0
    smoothing: float = 0.0
    embedding_size: int = 128
    embeddings: Embeddings | None = None
    guidance: float | None = None
    has_background: bool = False
    distinctness: float = 0.0
    left_out: float = 1.0
    damp_bursts: bool = False
    start: Start = Start()
    steering: Steering = Steering()

    def of_rows(self, rows: np.ndarray) -> Self:
        """Return the recipe for some of the documents."""
        embeddings = self.embeddings
        if embeddings is not None and embeddings.documents is not None:
            embeddings = embeddings._replace(documents=embeddings.documents[rows])
        return replace(self, embeddings=embeddings, steering=self.steering.of_rows(rows))
