"""The dynamic ETM as it was published: topics that are softmax(rho alpha), fitted with encoder networks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from dpgm.data.corpus import Corpus
from dpgm.data.periods import Periods
from dpgm.em import sizing
from dpgm.em.logistic_normal import first_posteriors
from dpgm.em.time_slices import TimeSlices
from dpgm.models.dynamic.sliced_model import SlicedModel, with_undated
from dpgm.models.topics.embedded import Embedded
from dpgm.models.topics.network_model import Habits, distributions, word_frequencies
from dpgm.models.topics.posteriors import Encoded, checked
from dpgm.models.topics.recipes import embedded_start, with_frequencies

if TYPE_CHECKING:
    from dpgm.neural.topics.dynamic_embedded import DynamicEmbeddedTopics
    from dpgm.neural.topics.start import Basis

_HABITS = Habits(hidden_sizes=(800, 800), n_steps=1500, model_factor=0.3, held_steps=100, epochs=(2, 100))
_RUNS_IN_A_BATCH = 2
# The prior N(0, I) of a topic's first vector suits word vectors of this length, which is about that of skip-gram's.
_WORD_LENGTH = 3.0
# The most noise that q starts with in a word's logit, and in the trend.
_MOST_FIRST_VARIANCE = 0.02


@dataclass(eq=False)
class EncodedDynamics:
    """The fitted model, which needs no torch. `trend` and `biases` end in a row for undated documents.

    Attributes
    ----------
    word_vectors, topic_vectors
        Words x dimensions (rho), and eras x topics x dimensions (alpha).
    eras, trend
        Each period's era, and each era's prior mean of a document's logits (eta).
    encoder, biases
        What gives the logits' distance from the trend, and what each era's trend adds to its first layer.
    """

    word_vectors: np.ndarray
    topic_vectors: np.ndarray
    eras: np.ndarray
    trend: np.ndarray
    encoder: Encoded
    biases: np.ndarray
    topic_variance: float

    def era_distributions(self, era: int) -> np.ndarray:
        return distributions(self.topic_vectors[era] @ self.word_vectors.T)

    def topic_path(self, topic: int) -> np.ndarray:
        return distributions(self.topic_vectors[:, topic] @ self.word_vectors.T)

    def weights(
        self, counts: csr_array, index: np.ndarray, distributions: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        return self.proportions(-1 if index[0] < 0 else self.eras[index[0]], counts, n_jobs)

    def proportions(self, era: int, counts: csr_array, n_jobs: int | None) -> np.ndarray:
        (weight, bias), *later = self.encoder.layers
        distances = Encoded([(weight, bias + self.biases[era]), *later]).means(counts, n_jobs)
        return softmax(self.trend[era] + distances, axis=1)

    def state(self) -> dict[str, Any]:
        arrays = {"topic_walks": self.topic_vectors, "trend": self.trend, "trend_biases": self.biases}
        return arrays | self.encoder.state() | {"topic_variance": self.topic_variance}

    @classmethod
    def restore(cls, state: Mapping[str, Any], eras: np.ndarray, n_topics: int, n_words: int) -> Self:
        encoder, n_eras, size = Encoded.restore(state, n_topics, n_words), eras[-1] + 1, state["topic_walks"].shape[-1]
        return cls(
            checked(state["word_embeddings"], n_words, size),
            checked(state["topic_walks"], n_eras, n_topics, size),
            eras,
            checked(state["trend"], n_eras + 1, n_topics),
            encoder,
            checked(state["trend_biases"], n_eras + 1, len(encoder.layers[0][1])),
            float(state["topic_variance"]),
        )


class AmortizedDynamics(Embedded, SlicedModel):
    """The part of `DynamicETM` that fits it with `inference="amortized"`."""

    topic_posterior: str
    recurrent_size: int
    recurrent_layers: int
    learn_embeddings: bool
    _dynamics: Any

    @property
    def topic_variance_(self) -> float:
        return float(self._dynamics.topic_variance)

    def _fit_amortized(
        self, corpus: Corpus, n_topics: int, periods: Periods, index: np.ndarray, random: np.random.Generator
    ) -> None:
        sizing.require_memory_for_documents(corpus.counts, n_topics)
        with self._torch(random):
            from dpgm.neural.topics.dynamic_batches import DatedDocuments
            from dpgm.neural.topics.start import Basis

            slices = TimeSlices(corpus.counts, index, periods.positions)
            embeddings, frequencies = self._embed(corpus, random), word_frequencies(corpus)
            topics, word_vectors = embedded_start(
                corpus, n_topics, embeddings, self.embedding_size, random, self.n_jobs
            )
            if self.embedding_weight != 1:
                word_vectors = _WORD_LENGTH * with_frequencies(word_vectors, frequencies)
            basis = Basis.of(word_vectors, frequencies)
            tokens, variance = self._first_tokens(slices, topics)
            network = self._network(slices, topics, tokens, variance, basis, word_vectors)
            del tokens

            def keep() -> None:
                words = basis.words_out(network.word_vectors.numpy()) if self.learn_embeddings else word_vectors
                vectors, trend = basis.topics_out(network.topics.means().numpy()), network.trend.means()[:, 0].numpy()
                context: Any = network.encoder.context
                encoder, biases = Encoded(network.encoder.layers()), trend @ context.weight.numpy().T
                fit = EncodedDynamics(words, vectors, slices.eras, trend, encoder, biases, variance)
                self._keep_dynamics(corpus, periods, index, slices, fit)

            self._fit_network(corpus, network, _HABITS, keep, DatedDocuments(slices, _RUNS_IN_A_BATCH))

    def _keep_dynamics(
        self, corpus: Corpus, periods: Periods, index: np.ndarray, slices: TimeSlices, fit: EncodedDynamics
    ) -> None:
        """Take a `fit` that has a row for each slice, put its topics in order, and give it a row for each era."""
        weights = np.empty((len(slices.rows), fit.trend.shape[1]), np.float32)
        for number, rows in enumerate(slices.ranges):
            weights[rows] = fit.proportions(number, slices.counts[rows], self.n_jobs)
        order = self._keep_slices(corpus, periods, index, slices, weights, fit.era_distributions)
        sizes = np.array([weights[rows].sum(axis=0) for rows in slices.ranges]) + np.float32(1e-12)
        self.word_embeddings_ = fit.word_vectors
        self.topic_embeddings_ = np.einsum("tk,tkl->kl", sizes / sizes.sum(axis=0), fit.topic_vectors)[order]
        self._dynamics = replace(
            fit,
            topic_vectors=slices.in_eras(fit.topic_vectors[:, order]),
            trend=with_undated(slices, fit.trend[:, order]),
            encoder=fit.encoder.select(order),
            biases=with_undated(slices, fit.biases),
        )

    def _network(
        self,
        slices: TimeSlices,
        topics: np.ndarray,
        tokens: np.ndarray,
        variance: float,
        basis: "Basis",
        word_vectors: np.ndarray,
    ) -> "DynamicEmbeddedTopics":
        """Build the network at static `topics`, in which the documents have these `tokens`."""
        from dpgm.neural.topics.dynamic_embedded import DynamicEmbeddedTopics
        from dpgm.neural.topics.dynamic_walks import FactorisedWalks, RecurrentWalks, slice_features
        from dpgm.neural.topics.start import nearest_topic_vectors

        n_topics, trained = len(topics), basis.words_in(word_vectors)
        recurrence = slice_features(slices), int(self.recurrent_size), int(self.recurrent_layers)
        centre = first_posteriors(tokens, np.zeros(n_topics))[0].mean(axis=0, keepdims=True)
        trend = RecurrentWalks(centre, self._trend_steps(slices), np.ones(n_topics), _MOST_FIRST_VARIANCE, *recurrence)

        # The prior is a sphere among the word vectors as given, and the basis only stretches that along its own axes.
        scales = np.square(basis.whitening).sum(axis=0) ** -1
        length = float(scales.sum()) + 1e-6
        steps, most = slices.step_variances(variance / length), _MOST_FIRST_VARIANCE / length
        prior = nearest_topic_vectors(topics, trained), steps, scales, most
        walks = RecurrentWalks(*prior, *recurrence) if self.topic_posterior == "recurrent" else FactorisedWalks(*prior)
        encoder = self._encoder(len(trained), n_topics, _HABITS, n_context=n_topics)
        return DynamicEmbeddedTopics(encoder, trend, walks, trained, learn=bool(self.learn_embeddings))
