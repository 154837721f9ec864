"""Which learner suits a corpus's size, and whether there is memory for it."""

import numpy as np
from scipy.sparse import csr_array

from dpgm import memory
from dpgm.em import sampling
from dpgm.em.learner import TopicLearner
from dpgm.em.recipe import Recipe
from dpgm.em.stepwise import StepwiseLearner
from dpgm.parallel import Workers

# The bytes that a fit holds at its peak for each word and topic: the matrices of `TopicWords`, the sums of the E-step,
# and the embedded prior. A fit in memory begins with spare topics, and one over time has more matrices.
STEPWISE_BYTES, IN_MEMORY_BYTES, DYNAMIC_BYTES = 26, 45, 55
_BYTES_PER_DOCUMENT_TOPIC, _BYTES_PER_ENTRY, _BYTES_PER_HELD_ENTRY = 10, 20, 12


def choose_learner(
    counts: csr_array, recipe: Recipe, random: np.random.Generator, workers: Workers
) -> TopicLearner | StepwiseLearner:
    is_large = sampling.is_large(counts, recipe.n_topics)
    require_memory(counts, recipe.n_topics, STEPWISE_BYTES if is_large else IN_MEMORY_BYTES)
    return (StepwiseLearner if is_large else TopicLearner)(counts, recipe, random, workers)


def require_memory(counts: csr_array, n_topics: int, bytes_per_word_topic: float) -> None:
    """Refuse a fit that cannot run here. Of a large corpus, only a sample is ever in memory."""
    n_documents, n_words = counts.shape
    cells, entries = min(n_documents * n_topics, sampling.MOST_CELLS / 2), min(counts.nnz, sampling.MOST_ENTRIES / 2)
    memory.require(
        bytes_per_word_topic * n_words * n_topics + _BYTES_PER_DOCUMENT_TOPIC * cells + _BYTES_PER_ENTRY * entries,
        f"A fit of {n_topics:,} topics to {n_words:,} words",
        "Ask for fewer --topics, or keep fewer words with --min-df or --max-words.",
    )


def require_memory_for_documents(counts: csr_array, n_topics: int) -> None:
    """The same, for a fit that holds all the counts, and a row for each document."""
    memory.require(
        _BYTES_PER_DOCUMENT_TOPIC * counts.shape[0] * n_topics + _BYTES_PER_HELD_ENTRY * counts.nnz,
        f"This way of fitting holds all {counts.shape[0]:,} documents, and",
        "Use --model etm, lda or dynamic-etm with --inference em, which read them from disk.",
    )
