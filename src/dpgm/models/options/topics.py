"""The options of the static topic models."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

from dpgm.models.options import number


@dataclass(eq=False, repr=False)
class TopicOptions:
    """The options of every topic model.

    Parameters
    ----------
    n_components
        The number of topics, the background not counted. By default it grows with the corpus, up to 50.
    random_state
        The seed. The same seed gives the same result on any number of cores.
    doc_topic_prior
        A topic's mean pseudo-count in a document; smaller gives a document fewer topics. By default 0.1, or less
        with over 100 topics.
    max_epochs
        The most passes through the documents.
    tol
        Stop once a pass moves less than this share of the tokens between topics.
    n_jobs
        The number of threads. By default, one for each core.
    callbacks
        Functions that are called with a `Progress` after each epoch. One that returns True stops the fit.
    """

    n_components: int | None = number(None, Integral, 1, 2000)
    _: KW_ONLY
    random_state: int | None = 0
    doc_topic_prior: float | None = number(None, Real, 1e-4, 1e4)
    max_epochs: int = number(200, Integral, 1)
    tol: float = number(0.004, Real, 0, 1)
    n_jobs: int | None = number(None, Integral, -1024, 1024)
    callbacks: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class ETMOptions(TopicOptions):
    """The options of the embedded topic model.

    Parameters
    ----------
    background
        ETM: set aside the words that belong to no topic.
    distinctness
        ETM: how strongly topics give up to the background the words that other topics use too.
    smoothing
        ETM: how strongly a topic is drawn towards the words that lie near it among the embeddings.
    embedding_size
        ETM: the most dimensions of the word embeddings.
    """

    background: bool = True
    distinctness: float = number(0.22, Real, 0, 100)
    smoothing: float = number(0.12, Real, 1e-4, 1e4)
    embedding_size: int = number(192, Integral, 2, 2048)


@dataclass(eq=False, repr=False, kw_only=True)
class LDAOptions(TopicOptions):
    """The options of latent Dirichlet allocation.

    Parameters
    ----------
    topic_word_prior
        LDA: each word's pseudo-count in a topic.
    """

    topic_word_prior: float = number(0.02, Real, 1e-6, 1e4)
