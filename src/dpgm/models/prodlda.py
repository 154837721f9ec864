"""LDA with a product of experts in place of the mixture."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.models.embedded import Embedded
from dpgm.models.encoded_model import EncodedModel, Habits, distributions, word_frequencies
from dpgm.models.nvdm import FIRST_SPREAD, fitted_product
from dpgm.models.options.topics import ProdLDAOptions

_HABITS = Habits(hidden_sizes=(300, 300), n_steps=1500)


class ProdLDA(Embedded, EncodedModel, ProdLDAOptions):
    """A document's words come from softmax(theta W + b), with batch normalisation (Srivastava and Sutton, 2017).

    >>> model = ProdLDA(n_components=20).fit(texts)

    `components_` is the softmax of each topic's weights W, which say how it shifts a word's odds.

    Attributes
    ----------
    word_embeddings_, topic_embeddings_
        With `embedded`: words x dimensions, and topics x dimensions, whose products are W.
    """

    def _fit(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> None:
        with self._torch(random):
            from dpgm.neural.topics.networks import ProductOfExperts

            n_words = corpus.shape[1]
            word_vectors = self._embedding_matrix(corpus, random) if self.embedded else None
            n_rows = n_words if word_vectors is None else word_vectors.shape[1]
            network = ProductOfExperts(
                self._encoder(n_words, n_topics, _HABITS, dropout=self.dropout, batch_norm=True),
                FIRST_SPREAD * random.standard_normal((n_rows, n_topics), np.float32),
                np.log(word_frequencies(corpus), dtype=np.float32),
                word_vectors,
                concentration=self.doc_topic_prior,
                dropout=self.dropout,
            )

            def keep() -> None:
                topics = distributions(network.word_weights().numpy().T)
                order = self._keep_encoded(corpus, fitted_product(network), topics)
                if word_vectors is not None:
                    self.word_embeddings_, self.topic_embeddings_ = word_vectors, network.weights.numpy().T[order]

            self._fit_network(corpus, network, _HABITS, keep)

    def _state(self) -> dict[str, Any]:
        names = ("word_embeddings", "topic_embeddings") if hasattr(self, "word_embeddings_") else ()
        return super()._state() | {name: getattr(self, f"{name}_") for name in names}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        if "word_embeddings" in state:
            self.word_embeddings_, self.topic_embeddings_ = state["word_embeddings"], state["topic_embeddings"]
