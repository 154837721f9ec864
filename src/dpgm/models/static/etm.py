"""The embedded topic model."""

from dataclasses import replace
from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.models.options.topics import ETMOptions
from dpgm.models.static.dirichlet_model import DirichletModel
from dpgm.models.static.encoded_model import EncodedModel
from dpgm.models.topics.embedded import Embedded
from dpgm.models.topics.network_model import Habits, distributions, word_frequencies
from dpgm.models.topics.posteriors import Encoded
from dpgm.models.topics.recipes import em_recipe, embedded_start, embeddings_of, guidance_for, with_frequencies

_HABITS = {
    "em": Habits(hidden_sizes=(800, 800), n_steps=700, model_factor=0.3, held_steps=100),
    "random": Habits(hidden_sizes=(800, 800), n_steps=2500, model_factor=5),
}
# How far the logits of random first topics stray from the corpus's.
_FIRST_SPREAD = 0.3


class ETM(Embedded, EncodedModel, DirichletModel, ETMOptions):
    """Topics that live among word embeddings (Dieng, Ruiz and Blei, 2020).

    >>> model = ETM(n_components=20).fit(texts)
    >>> model.top_words(10), model.transform(texts)

    With `inference="amortized"` this is the published model: a topic is softmax(rho alpha). By default that is the
    prior mean of a topic, a background takes the common words, and the fit is by EM. `ETMOptions` and its bases
    describe the options, and `NamedTopics` and `StaticModel` the other attributes.

    Attributes
    ----------
    word_embeddings_, topic_embeddings_
        Words x dimensions (rho), and topics x dimensions (alpha).
    """

    def _fit(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> None:
        if self.inference == "em":
            plan, embeddings = self._plan(corpus, n_topics), self._embed(corpus, random)
            usual = guidance_for(corpus.counts, embeddings, plan.steering)
            guidance = usual if self.guidance is None else self.guidance
            recipe = replace(em_recipe(self, plan.n_topics, embeddings), guidance=guidance)
            topics = self._fit_by_em(corpus, plan, recipe, random)
            self.word_embeddings_, self.topic_embeddings_ = embeddings_of(topics)
        else:
            self._check_network()
            # torch is imported after the start, into the memory that the start has freed.
            first, word_vectors = self._start(corpus, n_topics, random)
            if self.embedding_weight != 1:
                word_vectors = with_frequencies(word_vectors, word_frequencies(corpus))
            with self._torch(random):
                self._fit_amortized(corpus, n_topics, first, word_vectors, random)

    def _fit_amortized(
        self, corpus: Corpus, n_topics: int, first: Any, word_vectors: np.ndarray, random: np.random.Generator
    ) -> None:
        from dpgm.neural.topics.networks import EmbeddedTopics
        from dpgm.neural.topics.start import Basis, nearest_topic_vectors

        frequencies, habits, size = word_frequencies(corpus), _HABITS[self.start], word_vectors.shape[1]
        basis = Basis.of(word_vectors, frequencies)
        coordinates = nearest_topic_vectors(frequencies[None] if first is None else first, basis.words_in(word_vectors))
        if first is None:
            coordinates = coordinates + _FIRST_SPREAD * size**-0.5 * random.standard_normal(
                (n_topics, size), np.float32
            )
        encoder = self._encoder(len(word_vectors), n_topics, habits)
        if self.learn_embeddings:
            axes, whitened = np.eye(size, dtype=np.float32), basis.words_in(word_vectors)
            network = EmbeddedTopics(encoder, coordinates, axes, whitened, learn=True)
        else:
            network = EmbeddedTopics(encoder, coordinates, basis.whitening, word_vectors, learn=False)

        def keep() -> None:
            words = basis.words_out(network.word_vectors.numpy()) if self.learn_embeddings else word_vectors
            topics = basis.topics_out(network.coordinates.numpy())
            order = self._keep_encoded(corpus, Encoded(encoder.layers()), distributions(topics @ words.T))
            self.word_embeddings_, self.topic_embeddings_ = words, topics[order]

        self._fit_network(corpus, network, habits, keep)

    def _start(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> tuple[Any, np.ndarray]:
        """Return the first topics, or None for random ones, and the word vectors."""
        if self.start == "random":
            return None, self._embedding_matrix(corpus, random)
        embeddings = self._embed(corpus, random)
        first, word_vectors = embedded_start(corpus, n_topics, embeddings, self.embedding_size, random, self.n_jobs)
        return first.astype(np.float32), word_vectors
