"""Models in which a document adds up its topics' logits, and so multiplies their probabilities."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.em.learner import Topics
from dpgm.models.static.encoded_model import EncodedModel
from dpgm.models.topics.network_model import distributions, word_frequencies
from dpgm.models.topics.posteriors import EncodedProduct

if TYPE_CHECKING:
    from dpgm.neural.topics.networks import LogLinear

_RANDOM_SPREAD = 0.02
# A product lets any topic veto a word, so a start must not rule out the words of other topics.
_CORPUS_SHARE = 0.1


def random_weights(n_rows: int, n_topics: int, random: np.random.Generator) -> np.ndarray:
    return _RANDOM_SPREAD * random.standard_normal((n_rows, n_topics), np.float32)


def topic_weights(topics: Topics, n_topics: int, corpus: Corpus) -> np.ndarray:
    """Return how much each topic raises the log-odds of each word (rows), against the other topics."""
    lifts = topics.distributions[:n_topics].T / word_frequencies(corpus)[:, None]
    logs = np.log((1 - _CORPUS_SHARE) * lifts + _CORPUS_SHARE)
    return np.ascontiguousarray(logs - logs.mean(axis=1, keepdims=True), np.float32)


def first_bias(corpus: Corpus) -> np.ndarray:
    return np.log(word_frequencies(corpus), dtype=np.float32)


class ProductModel(EncodedModel):
    """A row of `components_` is the distribution of a document that is typical of that topic.

    Scores use the model's own likelihood, which is no mixture of those rows.
    """

    _posterior: EncodedProduct

    def _predict(self, corpus: Corpus, rows: np.ndarray, seen: csr_array, unseen: csr_array) -> np.ndarray:
        return self._posterior.log_likelihoods(seen, unseen, self.n_jobs)

    def _keep_product(self, corpus: Corpus, network: "LogLinear") -> np.ndarray:
        """Keep the topics, largest first, and return that order."""
        weights, bias = (part.numpy() for part in network.decoder())
        posterior = EncodedProduct(network.encoder.layers(), weights.T, bias, network.simplex)
        return self._keep_encoded(corpus, posterior, distributions(self._topic_logits(weights.T, bias)))

    @abstractmethod
    def _topic_logits(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """Return for each row of `weights` the logits of a document that is typical of that topic."""
