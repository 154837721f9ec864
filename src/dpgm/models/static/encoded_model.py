"""Static topic models that read a document with an encoder network."""

from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.errors import InputError
from dpgm.models.static.static_model import StaticModel
from dpgm.models.topics.network_model import NetworkModel, return_freed_memory
from dpgm.models.topics.posteriors import Encoded
from dpgm.parallel import slices

_BLOCK_ROWS, _BLOCK_COLUMNS = 8192, 4096


class EncodedModel(NetworkModel, StaticModel):
    """A static model with `EncoderOptions`."""

    def encode(self, X: Any) -> np.ndarray:
        """Return the mean of each document's Gaussian posterior, of which `transform` gives the softmax."""
        corpus = self._read(X)
        if not isinstance(self._posterior, Encoded):
            raise InputError("The model has no encoder. Fit it with --inference amortized, or use transform.")
        means = self._posterior.means(corpus.counts, self.n_jobs)
        return means if isinstance(X, Corpus) else corpus.roll_up(means)

    def _keep_encoded(self, corpus: Corpus, posterior: Encoded, topics: np.ndarray) -> np.ndarray:
        """Sort `topics` in place, largest first, keep them, and return that order."""
        tokens = np.zeros(len(topics))
        for rows in slices(len(corpus), _BLOCK_ROWS):
            counts = corpus.counts[rows]
            tokens += counts.sum(axis=1, dtype=np.float64) @ posterior.weights(counts, topics, self.n_jobs)
        order = np.argsort(-tokens, kind="stable")
        for columns in slices(topics.shape[1], _BLOCK_COLUMNS):
            topics[:, columns] = topics[order, columns]
        return_freed_memory()
        self._keep_topics(corpus, topics, tokens[order], len(topics))
        self._posterior, self.n_repairs_ = posterior.select(order), 0
        return order
