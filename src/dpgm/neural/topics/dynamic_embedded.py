"""The dynamic ETM with its structured, amortised posterior (Dieng, Ruiz and Blei, 2019)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal

from dpgm.inference.adam import Adam
from dpgm.inference.conditioned import Conditioned
from dpgm.neural.topics.dynamic_batches import DatedBags
from dpgm.neural.topics.dynamic_walks import FactorisedWalks, RecurrentWalks
from dpgm.neural.topics.encoder import Encoder
from dpgm.neural.topics.likelihoods import embedded_topics
from dpgm.neural.topics.networks import TopicNetwork


class DynamicEmbeddedTopics(TopicNetwork):
    """A document's logits come from N(trend, I), and its words from the topics softmax(word_vectors @ topic_vector).

    The trend (eta) and the topics' vectors (alpha) are those of its slice. The encoder sees the trend, and gives the
    logits' distance from it.
    """

    def __init__(
        self,
        encoder: Encoder,
        trend: RecurrentWalks,
        topics: FactorisedWalks | RecurrentWalks,
        word_vectors: np.ndarray,
        *,
        learn: bool,
    ) -> None:
        super().__init__(encoder)
        self.trend, self.topics, self.learns_words = trend, topics, learn
        self.word_vectors = nn.Parameter(torch.tensor(word_vectors), requires_grad=learn)

    def condition(self, batch: DatedBags) -> Conditioned:
        trend, trend_kl = self.trend(batch.row_slices.tolist())
        vectors, topics_kl = self.topics(batch.slices)
        self._kl: Tensor = trend_kl + topics_kl
        topics = [
            embedded_topics(own, self.word_vectors, words) for own, words in zip(vectors, batch.words, strict=True)
        ]
        trend = trend[:, 0]
        distance = self.encoder(batch.bags, trend)
        proposal = Normal(trend + distance.loc, distance.scale, validate_args=False)
        prior = Normal(trend, torch.ones_like(trend), validate_args=False)
        return Conditioned(prior, proposal, batch.log_likelihood(topics))

    def global_kl(self) -> Tensor:
        return self._kl

    def model_parameters(self) -> list[nn.Parameter]:
        return [*self.topics.parameters(), *[self.word_vectors] * self.learns_words]

    def optimizers(self, plan: Any, options: Any) -> list[Any]:
        rate, model_rate, decay = plan.learning_rate, plan.model_factor * plan.learning_rate, options.weight_decay
        return [
            *self.encoder.optimizers(rate, decay, plan.first_factor),
            *self.trend.optimizers(rate, decay),
            *self.topics.optimizers(rate, decay),
            Adam([self.trend.centre], rate),
            Adam([self.topics.centre, *[self.word_vectors] * self.learns_words], model_rate),
        ]
