"""LDA with a product of experts in place of the mixture."""

from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.models.options.topics import ETMOptions, ProdLDAOptions
from dpgm.models.static.product_model import ProductModel, first_bias, random_weights, topic_weights
from dpgm.models.topics.embedded import Embedded
from dpgm.models.topics.network_model import Habits
from dpgm.models.topics.recipes import em_recipe, embeddings_of, first_topics

_HABITS = {
    "em": Habits(hidden_sizes=(300, 300), n_steps=700, held_steps=60),
    "random": Habits(hidden_sizes=(300, 300), n_steps=2000, model_factor=3),
}
_FIRST_SCALE = 0.5
_RIDGE = 0.01


class ProdLDA(Embedded, ProductModel, ProdLDAOptions):
    """A document's words come from softmax(theta W + b), with batch normalisation (Srivastava and Sutton, 2017).

    >>> model = ProdLDA(n_components=20).fit(texts)

    Attributes
    ----------
    word_embeddings_, topic_embeddings_
        With `embedded`: words x dimensions, and topics x dimensions, whose products are W before it is normalised.
        Otherwise None.
    """

    def _fit(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> None:
        with self._torch(random):
            from dpgm.neural.topics.networks import ProductOfExperts

            habits, (weights, word_vectors) = _HABITS[self.start], self._start(corpus, n_topics, random)
            encoder = self._encoder(corpus.shape[1], n_topics, habits, dropout=self.dropout, batch_norm=True)
            settings = {"concentration": self.doc_topic_prior, "dropout": self.dropout}
            network = ProductOfExperts(encoder, weights, first_bias(corpus), word_vectors, **settings)

            def keep() -> None:
                order = self._keep_product(corpus, network)
                topic_vectors: Any = None if word_vectors is None else network.weights.numpy().T[order]
                self.word_embeddings_, self.topic_embeddings_ = word_vectors, topic_vectors

            self._fit_network(corpus, network, habits, keep)

    def _start(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> tuple[np.ndarray, Any]:
        """Return the first weights, and the word vectors or None."""
        if self.start == "random":
            vectors = self._embedding_matrix(corpus, random) if self.embedded else None
            return random_weights(corpus.shape[1] if vectors is None else vectors.shape[1], n_topics, random), vectors
        options = ETMOptions(embedding_size=self.embedding_size) if self.embedded else ETMOptions()
        recipe = em_recipe(options, n_topics, self._embed(corpus, random) if self.embedded else None)
        topics = first_topics(corpus.counts, recipe, random, self.n_jobs)
        weights = _FIRST_SCALE * topic_weights(topics, n_topics, corpus)
        if not self.embedded:
            return weights, None
        vectors = embeddings_of(topics)[0]
        gram = (vectors.T @ vectors).astype(np.float64)
        ridge = (_RIDGE * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
        return np.linalg.solve(gram + ridge, vectors.T @ weights).astype(np.float32), vectors

    def _topic_logits(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """A document with one topic alone lies so far out that rare words would lead, so this one stops short of it."""
        centre = weights.mean(axis=0)
        furthest, usual = np.median((weights - centre).max(axis=0)), len(weights) ** 0.5
        return usual / max(furthest, usual) * (weights - centre) + centre + bias
