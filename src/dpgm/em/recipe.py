"""The settings of a fit by EM."""

from dataclasses import dataclass

from dpgm.embeddings.blending import Embeddings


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
