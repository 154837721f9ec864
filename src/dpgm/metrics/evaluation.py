"""All the scores of a set of topics at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.errors import InputError
from dpgm.metrics.completion import completion_perplexity, fold_in, split_counts
from dpgm.metrics.words import COHERENCE_WORDS, DIVERSITY_WORDS, coherence, diversity, top_columns


def evaluate_topics(
    topics: np.ndarray | Sequence[Sequence[str]],
    reference: Any,
    held_out: Any = None,
    *,
    shares: np.ndarray | None = None,
    prior: float | np.ndarray = 0.1,
) -> dict[str, float]:
    """Score topics from any tool: `coherence`, `diversity`, `quality` and, where possible, more.

    Parameters
    ----------
    topics
        Each topic's top words, best first, or a matrix of weights with the columns of `reference`.
    reference
        A `Corpus` or a count matrix, in which words are found together. Lists of words need a `Corpus`.
    held_out
        Documents with the same columns. With a matrix of topics, they add the `perplexity` of document completion.
    shares
        The topics' sizes, which add `weighted_quality`.
    prior
        The pseudo-count of each topic in a held-out document.
    """
    corpus = reference if isinstance(reference, Corpus) else Corpus(reference)
    scores = {}
    if isinstance(topics[0][0], str):
        if held_out is not None or not corpus.has_vocabulary:
            raise InputError("Lists of words need a Corpus with a vocabulary, and cannot predict held-out documents.")
        column_of = {word: column for column, word in enumerate(corpus.vocabulary)}
        lists: Any = [list(words[:DIVERSITY_WORDS]) for words in topics]
        columns = [[column_of.get(word, -1) for word in words] for words in lists]
    else:
        distributions = _distributions(topics, corpus.shape[1])
        columns = lists = top_columns(distributions, DIVERSITY_WORDS).tolist()
        if held_out is not None:
            if isinstance(held_out, Corpus):
                held_out = held_out.aligned(corpus.vocabulary, corpus.tokenizer).counts
            seen, unseen = split_counts(held_out)
            scores["perplexity"] = completion_perplexity(fold_in(distributions, seen, prior), distributions, unseen)
    npmi, distinct = coherence([words[:COHERENCE_WORDS] for words in columns], corpus.counts), diversity(lists)
    scores |= {"coherence": float(npmi.mean()), "diversity": distinct, "quality": float(npmi.mean()) * distinct}
    if shares is not None:
        scores["weighted_quality"] = float(np.average(npmi, weights=shares)) * distinct
    return scores


def _distributions(topics: Any, n_words: int) -> np.ndarray:
    weights = np.asarray(topics, np.float64)
    if weights.ndim != 2 or weights.shape[1] != n_words:
        raise InputError(f"The topics have shape {weights.shape}, but the reference has {n_words:,} words.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any(axis=1).all()):
        raise InputError("Each topic's weights must be finite, not negative and not all zero.")
    return weights / weights.sum(axis=1, keepdims=True)
