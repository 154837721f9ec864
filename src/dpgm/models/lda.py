"""Latent Dirichlet allocation."""

from dpgm.em.recipe import Recipe
from dpgm.models.options.topics import LDAOptions
from dpgm.models.topic_model import TopicModel


class LDA(TopicModel, LDAOptions):
    """The textbook model (Blei, Ng and Jordan, 2003): symmetric Dirichlet priors, no embeddings, no background.

    >>> model = LDA(n_components=20).fit(texts)

    `TopicOptions` and `LDAOptions` describe the options, and `TopicModel` the attributes.
    """

    def _recipe(self, n_topics: int, document_prior: float) -> Recipe:
        return Recipe(n_topics=n_topics, document_prior=document_prior, word_prior=self.topic_word_prior)
