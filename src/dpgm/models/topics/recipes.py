"""What each model asks of EM, for its own fit or for the start of another."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.em import sizing
from dpgm.em.learner import Topics
from dpgm.em.priors import EmbeddedPrior
from dpgm.em.recipe import Recipe, Steering
from dpgm.models.options.topics import DirichletOptions, ETMOptions, LDAOptions
from dpgm.parallel import Workers, serial_blas
from dpgm.training import train

# With fewer topics, one for the common words costs too much.
_TOPICS_FOR_A_BACKGROUND = 10
# A fit that another will take over need not settle as far.
_START_TOLERANCE = 0.01
_START_EPOCHS = 100
# Documents with fewer different words than this, on average, say too little of their own topics, and are guided.
_FEW_WORDS, GUIDANCE_OF_SHORT = 10, 0.5


def document_prior(options: DirichletOptions, n_topics: int) -> float:
    return options.doc_topic_prior or min(0.1, 10 / n_topics)


def lda_recipe(options: Any, n_topics: int) -> Recipe:
    """The textbook model, with whichever of `LDAOptions`'s priors the `options` have."""
    word_prior = getattr(options, "topic_word_prior", LDAOptions.topic_word_prior)
    return Recipe(n_topics=n_topics, document_prior=document_prior(options, n_topics), word_prior=word_prior)


def em_recipe(options: Any, n_topics: int, embeddings: Any) -> Recipe:
    """Translate `BackgroundOptions` and `EmbeddingOptions` for the learner."""
    # One topic is the whole corpus, and a background would only take a part of it at random.
    has_background = bool(options.background) and n_topics > 1
    return Recipe(
        n_topics=n_topics,
        document_prior=document_prior(options, n_topics),
        prior_follows_sizes=True,
        smoothing=options.smoothing,
        embedding_size=options.embedding_size,
        embeddings=embeddings,
        has_background=has_background,
        distinctness=options.distinctness if has_background else 0.0,
        left_out=1.3,
        damp_bursts=True,
    )


def guidance_for(counts: csr_array, embeddings: Any, steering: Steering) -> float | None:
    """The static ETM's default. None leaves it to the learner, which guides only by `embeddings` from outside."""
    is_steered = any(part is not None for part in vars(steering).values())
    is_short = counts.nnz < _FEW_WORDS * np.count_nonzero(np.diff(counts.indptr))
    return GUIDANCE_OF_SHORT if is_short and embeddings is None and not is_steered else None


def embeddings_of(topics: Topics) -> tuple[np.ndarray, np.ndarray]:
    """Return the word and topic vectors of a fit by `em_recipe`."""
    assert isinstance(topics.word_prior, EmbeddedPrior)
    return topics.word_prior.word_vectors, topics.word_prior.topic_vectors


def first_topics(counts: csr_array, recipe: Recipe, random: np.random.Generator, n_jobs: int | None) -> Topics:
    """Run EM, unseen by callbacks, to give another method its start."""
    with serial_blas, Workers(n_jobs, shared=True) as workers:
        learner = sizing.choose_learner(counts, recipe, random, workers)
        train(learner, max_epochs=_START_EPOCHS, tolerance=_START_TOLERANCE)
        return learner.finish()


def embedded_start(
    corpus: Corpus, n_topics: int, embeddings: Any, size: int, random: np.random.Generator, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the topics that EM finds, for an amortized fit to start at, and their word vectors."""

    def fit(background: bool) -> Topics:
        options = ETMOptions(embedding_size=size, background=background)
        recipe = em_recipe(options, n_topics - background, embeddings)
        return first_topics(corpus.counts, recipe, random, n_jobs)

    # The model has no background, so EM's becomes one of the topics, if it is large enough to deserve that.
    topics = fit(background=True) if n_topics >= _TOPICS_FOR_A_BACKGROUND else None
    if topics is None or topics.tokens[-1] < topics.tokens.mean():
        topics = fit(background=False)
    return topics.distributions, embeddings_of(topics)[0]


def with_frequencies(word_vectors: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Add a dimension for how common a word is, which unit vectors do not say and the model has no bias to hold."""
    logs = np.log(frequencies)
    column = (logs - logs.mean()) / (logs.std() + 1e-6) / np.sqrt(word_vectors.shape[1])
    return np.column_stack([word_vectors, column.astype(np.float32)])
