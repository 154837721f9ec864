"""The neural variational document model."""

from typing import TYPE_CHECKING

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.models.encoded_model import EncodedModel, Habits, distributions, word_frequencies
from dpgm.models.options.topics import NVDMOptions
from dpgm.models.posteriors import EncodedProduct

if TYPE_CHECKING:
    from dpgm.neural.topics.networks import LogLinear

_HABITS = {
    False: Habits(hidden_sizes=(300, 300), n_steps=1500),
    True: Habits(hidden_sizes=(300, 300), n_steps=1500, model_factor=10),
}
FIRST_SPREAD = 0.02


def fitted_product(network: "LogLinear") -> EncodedProduct:
    weights, bias = (part.numpy() for part in network.decoder())
    return EncodedProduct(network.encoder.layers(), weights.T, bias, network.simplex)


class NVDM(EncodedModel, NVDMOptions):
    """A document's words come from softmax(z W + b), where z is Gaussian (Miao, Yu and Blunsom, 2016).

    >>> model = NVDM(n_components=20, simplex=True).fit(texts)

    Without `simplex` the model has factors rather than topics. `components_` is then the softmax of each factor's
    weights, `encode` gives z, and `transform` only describes z, by its softmax. With `simplex` the weights of a
    document are those proportions, and a topic is the distribution of a document that has no other.
    """

    def _fit(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> None:
        with self._torch(random):
            from dpgm.neural.topics.networks import LogLinear

            simplex, n_words = bool(self.simplex), corpus.shape[1]
            weights = FIRST_SPREAD * random.standard_normal((n_words, n_topics), np.float32)
            bias = np.log(word_frequencies(corpus), dtype=np.float32)
            network = LogLinear(self._encoder(n_words, n_topics, _HABITS[simplex]), weights, bias, simplex=simplex)

            def keep() -> None:
                posterior = fitted_product(network)
                self._keep_encoded(corpus, posterior, distributions(posterior.logits + simplex * posterior.bias))

            self._fit_network(corpus, network, _HABITS[simplex], keep)
