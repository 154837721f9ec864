"""The embedded topic model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.em.learner import Topics
from dpgm.em.priors import EmbeddedPrior
from dpgm.em.recipe import Recipe
from dpgm.models.dirichlet_model import DirichletModel, document_prior
from dpgm.models.embedded import Embedded
from dpgm.models.options.topics import ETMOptions


class ETM(Embedded, DirichletModel, ETMOptions):
    """Topics that live among word embeddings learned from the corpus, beside a background of common words.

    >>> model = ETM(n_components=20).fit(texts)
    >>> model.top_words(10), model.transform(texts)

    The embedded topic softmax(rho' alpha) of Dieng, Ruiz and Blei's model is here the prior mean of a topic, and
    the fit is by EM. `TopicOptions` and `ETMOptions` describe the options, and `TopicModel` the other attributes.

    Attributes
    ----------
    word_embeddings_, topic_embeddings_
        Words x dimensions (rho), and topics x dimensions (alpha).
    """

    def _recipe(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> Recipe:
        # One topic is the whole corpus, and a background would only take a part of it at random.
        has_background = bool(self.background) and n_topics > 1
        return Recipe(
            n_topics=n_topics,
            document_prior=document_prior(self, n_topics),
            prior_follows_sizes=True,
            smoothing=self.smoothing,
            embedding_size=self.embedding_size,
            embeddings=self._embed(corpus, random),
            has_background=has_background,
            distinctness=self.distinctness if has_background else 0.0,
            left_out=1.2,
            damp_bursts=True,
        )

    def _keep(self, topics: Topics) -> None:
        assert isinstance(topics.word_prior, EmbeddedPrior)
        self.word_embeddings_, self.topic_embeddings_ = topics.word_prior.word_vectors, topics.word_prior.topic_vectors

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"word_embeddings": self.word_embeddings_, "topic_embeddings": self.topic_embeddings_}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self.word_embeddings_, self.topic_embeddings_ = state["word_embeddings"], state["topic_embeddings"]
