"""The static topic models that have an encoder. Each states its distributions, and leaves the losses to a rule."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal

from dpgm.inference.adam import Adam
from dpgm.inference.conditioned import Conditioned
from dpgm.neural.topics.bags import AnyBags
from dpgm.neural.topics.encoder import Encoder
from dpgm.neural.topics.likelihoods import embedded_topics, mixture_log_likelihood, product_log_likelihood
from dpgm.neural.variational import LatentNetwork

# As in torch's batch normalisation.
_MOMENTUM = 0.1
_EPSILON = 1e-5
# Whitened word vectors are long beside a step of Adam's.
_WORD_FACTOR = 3


class TopicNetwork(LatentNetwork):
    """A model of documents with a Gaussian prior on their latents. `can_thin` is that of `NamedRule`."""

    can_thin = True
    prior_scale = 1.0

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def model_parameters(self) -> list[nn.Parameter]:
        """Return what is learned, apart from the encoder."""
        return [weights for weights in self.parameters(recurse=False) if weights.requires_grad]

    def optimizers(self, plan: Any, options: Any) -> list[Any]:
        """Return what trains the network by a `Plan`."""
        model = Adam(self.model_parameters(), plan.model_factor * plan.learning_rate)
        return [*self.encoder.optimizers(plan.learning_rate, options.weight_decay, plan.first_factor), model]

    def _distributions(self, bags: AnyBags) -> tuple[Normal, Normal]:
        proposal = self.encoder(bags)
        zero = proposal.loc.new_zeros(())
        return Normal(zero, zero + self.prior_scale, validate_args=False), proposal


class EmbeddedTopics(TopicNetwork):
    """The ETM: a document mixes the topics softmax(word_vectors @ topic_vector) in logistic-normal proportions.

    What is trained are the topic vectors' `coordinates` in the columns of `axes`, and with `learn` the word vectors.
    """

    axes: Tensor
    word_vectors: Tensor

    def __init__(
        self, encoder: Encoder, coordinates: np.ndarray, axes: np.ndarray, word_vectors: np.ndarray, *, learn: bool
    ) -> None:
        super().__init__(encoder)
        self.coordinates = nn.Parameter(torch.tensor(coordinates))
        self.register_buffer("axes", torch.tensor(axes), persistent=False)
        if learn:
            self.word_vectors = nn.Parameter(torch.tensor(word_vectors))
        else:
            self.register_buffer("word_vectors", torch.from_numpy(word_vectors), persistent=False)

    def optimizers(self, plan: Any, options: Any) -> list[Any]:
        topics, *words = self.model_parameters()
        rates = plan.model_factor * plan.learning_rate, _WORD_FACTOR * plan.learning_rate
        encoder = self.encoder.optimizers(plan.learning_rate, options.weight_decay, plan.first_factor)
        return [*encoder, Adam([topics], rates[0]), Adam(words, rates[1])]

    def condition(self, batch: AnyBags) -> Conditioned:
        topics = embedded_topics(self.coordinates @ self.axes.T, self.word_vectors, batch.words)
        return Conditioned(
            *self._distributions(batch), lambda latents: mixture_log_likelihood(batch, latents.softmax(-1), topics)
        )


class LogLinear(TopicNetwork):
    """The NVDM: a document's words come from softmax(word_weights @ z + bias), or on the `simplex` from softmax(z)."""

    def __init__(self, encoder: Encoder, word_weights: np.ndarray, bias: np.ndarray, *, simplex: bool) -> None:
        super().__init__(encoder)
        self.simplex = simplex
        self.weights, self.bias = nn.Parameter(torch.tensor(word_weights)), nn.Parameter(torch.tensor(bias))

    def condition(self, batch: AnyBags) -> Conditioned:
        weights = self.word_weights()
        return Conditioned(*self._distributions(batch), lambda latents: self._log_likelihood(batch, latents, weights))

    def word_weights(self) -> Tensor:
        """Return each word's (rows) weight in each topic."""
        return self.weights

    def decoder(self) -> tuple[Tensor, Tensor]:
        """Return the weights and the bias that give a new document's logits."""
        return self.word_weights(), self.bias

    def _log_likelihood(self, bags: AnyBags, latents: Tensor, weights: Tensor) -> Tensor:
        return product_log_likelihood(bags, latents.softmax(-1) if self.simplex else latents, weights, self.bias)


class ProductOfExperts(LogLinear):
    """ProdLDA: the simplex NVDM, with dropout on the proportions and batch normalisation of each word's logit.

    The logits are linear in the proportions, so their mean and variance over a batch follow from those of the
    proportions, and no matrix of documents x words is normalised. With `word_vectors`, `weights` has a row for each of
    their dimensions.
    """

    can_thin = False
    mean: Tensor
    covariance: Tensor
    word_vectors: Tensor | None

    def __init__(
        self,
        encoder: Encoder,
        weights: np.ndarray,
        bias: np.ndarray,
        word_vectors: np.ndarray | None,
        *,
        concentration: float,
        dropout: float,
    ) -> None:
        super().__init__(encoder, weights, bias, simplex=True)
        n_topics = weights.shape[1]
        # The Laplace approximation to a symmetric Dirichlet, in the softmax basis. One topic would have no variance.
        self.prior_scale = ((1 - 1 / max(n_topics, 2)) / concentration) ** 0.5
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("mean", torch.full((n_topics,), 1 / n_topics))
        self.register_buffer("covariance", torch.eye(n_topics) / n_topics**2)
        self.register_buffer("word_vectors", None if word_vectors is None else torch.tensor(word_vectors), False)

    def word_weights(self) -> Tensor:
        return self.weights if self.word_vectors is None else self.word_vectors @ self.weights

    def decoder(self) -> tuple[Tensor, Tensor]:
        weights = _standardised(self.word_weights(), self.covariance)
        return weights, self.bias - weights @ self.mean

    def _log_likelihood(self, bags: AnyBags, latents: Tensor, weights: Tensor) -> Tensor:
        proportions = self.dropout(latents.softmax(-1))
        mean, covariance, rows = self.mean, self.covariance, proportions.flatten(0, 1)
        if self.training and len(rows) > 1:
            mean = rows.mean(0)
            covariance = (rows - mean).T @ (rows - mean) / len(rows)
            self.mean.lerp_(mean.detach(), _MOMENTUM)
            self.covariance.lerp_(covariance.detach() * len(rows) / (len(rows) - 1), _MOMENTUM)
        return product_log_likelihood(bags, proportions - mean, _standardised(weights, covariance), self.bias)


def _standardised(weights: Tensor, covariance: Tensor) -> Tensor:
    variances = ((weights @ covariance) * weights).sum(1, keepdim=True)
    return weights * (variances.clamp(min=0) + _EPSILON).rsqrt()
