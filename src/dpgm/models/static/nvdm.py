"""The neural variational document model."""

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.models.options.topics import ETMOptions, NVDMOptions
from dpgm.models.static.product_model import ProductModel, first_bias, random_weights, topic_weights
from dpgm.models.topics.network_model import Habits
from dpgm.models.topics.recipes import em_recipe, first_topics

# By whether the latents lie on the simplex, where they are small, so that the weights must grow large; and by start.
_HABITS = {
    (False, "em"): Habits(hidden_sizes=(300, 300), n_steps=700, held_steps=60),
    (False, "random"): Habits(hidden_sizes=(300, 300), n_steps=2000, model_factor=3),
    (True, "em"): Habits(hidden_sizes=(300, 300), n_steps=700, model_factor=10, held_steps=60),
    (True, "random"): Habits(hidden_sizes=(300, 300), n_steps=2000, model_factor=25),
}
_SIMPLEX_SCALE = 1.5
_GAUSSIAN_LENGTH = 1.4


class NVDM(ProductModel, NVDMOptions):
    """A document's words come from softmax(z W + b), where z is Gaussian (Miao, Yu and Blunsom, 2016).

    >>> model = NVDM(n_components=20, simplex=True).fit(texts)

    With `simplex`, the proportions softmax(z) take the place of z. Without it the model has factors rather than topics:
    `encode` gives z, and `transform` only describes z, by its softmax.
    """

    def _fit(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> None:
        with self._torch(random):
            from dpgm.neural.topics.networks import LogLinear

            simplex, n_words = bool(self.simplex), corpus.shape[1]
            if self.start == "em":
                topics = first_topics(corpus.counts, em_recipe(ETMOptions(), n_topics, None), random, self.n_jobs)
                scale = _SIMPLEX_SCALE if simplex else _GAUSSIAN_LENGTH / n_topics**0.5
                weights = scale * topic_weights(topics, n_topics, corpus)
            else:
                weights = random_weights(n_words, n_topics, random)
            habits = _HABITS[simplex, self.start]
            encoder = self._encoder(n_words, n_topics, habits)
            network = LogLinear(encoder, weights, first_bias(corpus), simplex=simplex)
            self._fit_network(corpus, network, habits, lambda: self._keep_product(corpus, network))

    def _topic_logits(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """A document with one topic alone or, off the simplex, with latents of the usual length along one axis."""
        return (1 if self.simplex else len(weights) ** 0.5) * weights + bias
