"""Latent Dirichlet allocation."""

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.em.recipe import Recipe
from dpgm.models.dirichlet_model import DirichletModel, document_prior
from dpgm.models.options.topics import LDAOptions


class LDA(DirichletModel, LDAOptions):
    """The textbook model (Blei, Ng and Jordan, 2003): symmetric Dirichlet priors, no embeddings, no background.

    >>> model = LDA(n_components=20).fit(texts)

    `TopicOptions` and `LDAOptions` describe the options, and `TopicModel` the attributes.
    """

    def _recipe(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> Recipe:
        return Recipe(
            n_topics=n_topics, document_prior=document_prior(self, n_topics), word_prior=self.topic_word_prior
        )
