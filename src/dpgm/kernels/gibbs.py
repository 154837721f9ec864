"""One sweep of collapsed Gibbs sampling for a mixture of topics."""

import numpy as np

from dpgm.kernels.compiling import kernel


@kernel
def sweep(
    documents: np.ndarray,
    words: np.ndarray,
    topics: np.ndarray,
    document_counts: np.ndarray,
    word_counts: np.ndarray,
    document_priors: np.ndarray,
    word_prior: np.ndarray,
    word_weights: np.ndarray,
    scales: np.ndarray,
    uniforms: np.ndarray,
) -> None:
    """Draw each token's topic anew, and keep the counts in step.

    `document_priors` has a row for each document.
    A word's weight in a topic is its count n plus `word_prior[n]`, or plus the last entry. `scales` normalise those.
    Tokens should come in random order: neighbours then share no counts, and the processor works on several at once.
    """
    n_topics, last = document_priors.shape[1], len(word_prior) - 1
    running = np.empty(n_topics, np.float32)
    for token in range(len(words)):
        document, word, topic = documents[token], words[token], topics[token]
        document_counts[document, topic] -= 1
        word_counts[word, topic] -= 1
        word_weights[word, topic] = word_counts[word, topic] + word_prior[min(int(word_counts[word, topic]), last)]
        total = np.float32(0)
        for k in range(n_topics):
            total += (document_counts[document, k] + document_priors[document, k]) * word_weights[word, k] * scales[k]
            running[k] = total
        drawn = 0
        for k in range(n_topics - 1):
            drawn += running[k] < total * uniforms[token]
        topics[token] = drawn
        document_counts[document, drawn] += 1
        word_counts[word, drawn] += 1
        word_weights[word, drawn] = word_counts[word, drawn] + word_prior[min(int(word_counts[word, drawn]), last)]
