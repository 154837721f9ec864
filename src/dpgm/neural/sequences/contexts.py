"""Where the topic vector comes from: an encoder of the words that are not stop words, or LDA."""

import math

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.distributions import Distribution
from torch.nn import functional

from dpgm.em.inference import posterior_counts
from dpgm.inference.proposals import gaussian
from dpgm.neural.sequences.chunks import Chunks

# A word that stands `age` places back weighs (1 + age / scale) ** -power. The encoder learns both.
_FADING_SCALE, _FADING_POWER = 100.0, 1.5
_LDA_PRIOR = 0.1


class Context(nn.Module):
    """`topics` (words, topics) times a vector is what the topics add to the words' logits."""

    def __init__(self, n_words: int, n_stop_words: int, n_topics: int) -> None:
        super().__init__()
        self.n_stop_words, self.n_topics = n_stop_words, n_topics
        self.topics = nn.Parameter(torch.zeros(n_words, n_topics))
        self.fading = nn.Parameter(torch.tensor([_FADING_SCALE, _FADING_POWER]).log())

    def start(self, distributions: Tensor, biases: Tensor) -> None:
        """Begin at a topic model. Both arguments are (words that are not stop words, topics)."""
        self.topics[self.n_stop_words :] = biases

    def before(self, chunks: Chunks, n_places: int) -> Tensor:
        """Return the vector (rows, n_places, topics) at each chunk's first places, from earlier words alone."""
        raise NotImplementedError

    def features(self, counts: csr_array) -> Tensor:
        """Describe whole documents, from their counts of the words that are not stop words."""
        raise NotImplementedError

    def vector(self, features: Tensor) -> Tensor:
        """Return what multiplies `topics`. Proportions differ less than Gaussian latents do, so they are stretched."""
        return 2 * math.sqrt(self.n_topics) * (features - 1 / self.n_topics)

    def single_topics(self) -> Tensor:
        """Return for each topic a vector that has it alone, and is as long as a usual draw from the Gaussian prior."""
        return math.sqrt(self.n_topics) * torch.eye(self.n_topics).to(self.topics)

    def _window(self, chunks: Chunks, n_places: int) -> tuple[Tensor, Tensor]:
        """Return the words (rows, span) that these places look back on, and their weights (n_places, span)."""
        words, window = torch.cat([chunks.earlier, chunks.own[:, : n_places - 1]], 1), chunks.earlier.shape[1]
        places = torch.arange(words.shape[1] + 1, device=words.device)
        ages = places[window:, None] - places[:-1]
        scale, power = self.fading.exp()
        return words, (1 + ages.clamp(min=0) / scale) ** -power * ((ages > 0) & (ages <= window))


class EncodedContext(Context):
    """A Gaussian over the latents, which starts as N(0, I) and takes in words as a conjugate prior would.

    In the model, words tell of the latents only through the sum of their rows of `topics`. So that sum, through one
    matrix, gives the precision times the mean, and each word adds to the precision. It suits any number of words.
    """

    def __init__(self, n_words: int, n_stop_words: int, n_topics: int, on_simplex: bool) -> None:
        super().__init__(n_words, n_stop_words, n_topics)
        self.on_simplex = on_simplex
        self.mixing = nn.Parameter(torch.eye(n_topics))
        self.log_precisions = nn.Parameter(torch.full((n_topics,), -math.log(n_topics)))
        self.log_gain = nn.Parameter(torch.zeros(()))

    def update(self, chunks: Chunks) -> tuple[Distribution, Distribution]:
        """Return the latents' distribution before each chunk, and after it. Before a document it is N(0, I)."""
        words, cut = torch.cat(chunks, 1), [chunks.earlier.shape[1]]
        weights = torch.cat([self._window(chunks, 1)[1][0], self.log_gain.exp().expand(chunks.own.shape[1])])
        weights = weights * (words >= self.n_stop_words)
        is_read = weights > 0
        # Each row is two bags: the earlier words, and its own.
        sizes, totals = (
            torch.stack([part.sum(1) for part in both.tensor_split(cut, 1)], 1) for both in (is_read, weights)
        )
        starts = sizes.flatten().cumsum(0) - sizes.flatten()
        sums = functional.embedding_bag(
            words[is_read], self.topics, starts, mode="sum", per_sample_weights=weights[is_read]
        )
        means, log_variances = self._moments(sums.unflatten(0, sizes.shape).cumsum(1), totals.cumsum(1))
        return gaussian(means[:, 0], log_variances[:, 0]), gaussian(means[:, 1], log_variances[:, 1])

    def before(self, chunks: Chunks, n_places: int) -> Tensor:
        words, weights = self._window(chunks, n_places)
        weights = weights * (words >= self.n_stop_words)[:, None]
        sums = weights @ functional.embedding(words.clamp(min=0), self.topics)
        return self.vector(self.shape(self._moments(sums, weights.sum(2))[0]))

    def features(self, counts: csr_array) -> Tensor:
        parts = counts @ self.topics[self.n_stop_words :].numpy(force=True), counts.sum(axis=1)
        sums, totals = (self.log_gain.exp() * torch.from_numpy(part).to(self.topics) for part in parts)
        return self.shape(self._moments(sums, totals)[0])

    def shape(self, latents: Tensor) -> Tensor:
        return latents.softmax(-1) if self.on_simplex else latents

    def vector(self, features: Tensor) -> Tensor:
        return super().vector(features) if self.on_simplex else features

    def _moments(self, sums: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
        """From weighted `sums` of words' rows of the topics, and the weights' `totals`, to mean and log-variance."""
        precisions = 1 + totals[..., None] * self.log_precisions.exp()
        return sums @ self.mixing / precisions, -precisions.log()


class LDAContext(Context):
    """The proportions of a topic model that is fitted first, and then left as it is (Mikolov and Zweig, 2012)."""

    distributions: Tensor

    def __init__(self, n_words: int, n_stop_words: int, n_topics: int) -> None:
        super().__init__(n_words, n_stop_words, n_topics)
        self.register_buffer("distributions", torch.zeros(n_words - n_stop_words, n_topics))
        self.fading.requires_grad = False

    def start(self, distributions: Tensor, biases: Tensor) -> None:
        super().start(distributions, biases)
        self.distributions.copy_(distributions)

    def before(self, chunks: Chunks, n_places: int) -> Tensor:
        words, weights = (part.numpy(force=True) for part in self._window(chunks, n_places))
        rows, places, sources = np.nonzero((words >= self.n_stop_words)[:, None] & (weights > 0))
        cells = rows * n_places + places, words[rows, sources] - self.n_stop_words
        counts = csr_array((weights[places, sources], cells), (len(words) * n_places, len(self.distributions)))
        return self.vector(self.features(counts)).unflatten(0, (len(words), n_places))

    def features(self, counts: csr_array) -> Tensor:
        prior = np.full(self.n_topics, _LDA_PRIOR)
        found = posterior_counts(counts, self.distributions.numpy(force=True).T, prior, torch.get_num_threads())
        return torch.from_numpy(found / found.sum(axis=1, keepdims=True)).to(self.topics)
