"""The topics at which a TopicRNN starts: LDA's, fitted by EM to the words that are not stop words."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.language import LanguageVocabulary
from dpgm.data.text.stream import Stream
from dpgm.em.recipe import Recipe
from dpgm.models.options.sequences import TopicRNNOptions
from dpgm.models.options.topics import LDAOptions
from dpgm.models.topics.documents import capacity, choose_topics
from dpgm.models.topics.recipes import first_topics

_PASSAGE = 500
_MOST_DEFAULT_TOPICS = 100
_DOCUMENT_PRIOR = 0.1
# How far a vector from the prior moves a logit at the start.
_SIZE_RANGE = (0.1, 1.0)


def starting_topics(
    stream: Stream,
    held: Stream | None,
    vocabulary: LanguageVocabulary,
    options: TopicRNNOptions,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return LDA's distributions, and the biases of the logits that answer to them. Both are (words, topics)."""
    counts = _passages(stream, vocabulary)
    usual = choose_topics(counts, None)
    # Given enough text, prediction gains from more topics than a reader would want.
    wanted = options.n_components or min(_MOST_DEFAULT_TOPICS, round(usual * (1 + usual / 25)))
    n_topics = choose_topics(counts, wanted if options.context == "lda" else min(wanted, capacity(counts)))
    recipe = Recipe(n_topics=n_topics, document_prior=_DOCUMENT_PRIOR, word_prior=LDAOptions.topic_word_prior)
    found = first_topics(counts, recipe, random, options.n_jobs).distributions
    frequencies = counts.sum(axis=0, dtype=np.float64) + 0.5
    frequencies /= frequencies.sum()
    # Latents may outnumber the topics that the corpus can carry. The rest start as noise.
    spare = frequencies * random.exponential(size=(wanted - n_topics, len(frequencies)))
    distributions = np.concatenate([found, spare / spare.sum(axis=1, keepdims=True)]).T

    biases = np.log1p(distributions / frequencies[:, None])
    biases -= frequencies @ biases
    biases /= max(0.1, np.sqrt(frequencies @ np.square(biases).sum(axis=1)))
    size = _size(biases, frequencies, counts if held is None else _passages(held, vocabulary))
    return distributions, np.clip(size, *_SIZE_RANGE) * biases


def _passages(stream: Stream, vocabulary: LanguageVocabulary) -> csr_array:
    """Count the words that are not stop words, with long documents cut into several passages."""
    long = np.flatnonzero(np.diff(stream.bounds) > _PASSAGE)
    cuts = [np.arange(stream.bounds[row], stream.bounds[row + 1] - _PASSAGE // 2, _PASSAGE) for row in long]
    return vocabulary.count_others(Stream(np.unique(np.concatenate([stream.bounds, *cuts])), stream.ids))


def _size(biases: np.ndarray, frequencies: np.ndarray, counts: csr_array) -> float:
    """Return the factor on `biases` that explains how alike two words of a passage are. LDA finds topics in noise too.

    To first order, the mean product of two such words' rows is factor ** 2 times the trace of covariance ** 2.
    """
    lengths = counts.sum(axis=1)
    products = np.square(counts @ biases).sum(axis=1) - counts @ np.square(biases).sum(axis=1)
    likeness = (products / lengths.clip(1)).sum() / max(1, (lengths - 1).clip(0).sum())
    covariance = biases.T @ (frequencies[:, None] * biases)
    return float(np.sqrt(max(0, likeness) / (np.square(covariance).sum() + 1e-12)))
