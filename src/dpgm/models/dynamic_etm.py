"""The dynamic embedded topic model."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.data.periods import Periods
from dpgm.em.dynamic.eras import choose_eras
from dpgm.em.inference import posterior_counts
from dpgm.em.learner import TopicLearner
from dpgm.models.dynamic_model import DynamicTopicModel
from dpgm.models.embedded import Embedded
from dpgm.models.etm import ETM
from dpgm.models.options.dynamic import DynamicETMOptions
from dpgm.parallel import Workers, serial_blas


class Dynamics(Protocol):
    """What a way of fitting leaves behind. The methods serve those of the same names in `DynamicTopicModel`."""

    def era_distributions(self, era: int) -> np.ndarray: ...

    def topic_path(self, topic: int) -> np.ndarray: ...

    def weights(
        self, counts: csr_array, index: np.ndarray, distributions: np.ndarray, n_jobs: int | None
    ) -> np.ndarray: ...

    def state(self) -> dict[str, Any]: ...


class _Still:
    def __init__(self, distributions, prior, n_eras):
        self.distributions, self.prior, self.n_eras = distributions, prior, n_eras

    def era_distributions(self, era):
        return self.distributions

    def topic_path(self, topic):
        return np.tile(self.distributions[topic], (self.n_eras, 1))

    def weights(self, counts, index, distributions, n_jobs):
        return posterior_counts(counts, distributions, self.prior, n_jobs)

    def state(self):
        return {"document_prior": self.prior}


class DynamicETM(Embedded, DynamicTopicModel, DynamicETMOptions):
    """Embedded topics whose shares and words change over time.

    >>> model = DynamicETM(n_components=20).fit(texts, times=years)
    >>> model.timeline(), model.top_words(10, period=1990), model.changing_words(0)

    `DynamicETMOptions` and its bases describe the options, and `DynamicTopicModel` the methods.

    Attributes
    ----------
    word_embeddings_, topic_embeddings_
        Words x dimensions (rho), and topics x dimensions (alpha) over all time.
    """

    _dynamics: Dynamics

    def _fit(
        self, corpus: Corpus, n_topics: int, periods: Periods, index: np.ndarray, random: np.random.Generator
    ) -> None:
        recipe = ETM._recipe(self, corpus, n_topics, random)
        with serial_blas, Workers(self.n_jobs) as workers:
            learner = TopicLearner(corpus.counts, recipe, random, workers)
            self._record(*self._train(learner, self.tol))
            topics = learner.finish()
        self._keep_topics(corpus, topics.distributions, topics.tokens, n_topics)
        self.word_embeddings_, self.topic_embeddings_ = topics.word_prior.word_vectors, topics.word_prior.topic_vectors
        self.period_eras_ = choose_eras(periods.positions, np.bincount(index + 1, minlength=len(periods) + 1)[1:])
        self._dynamics = _Still(topics.distributions, topics.document_prior, self.period_eras_[-1] + 1)
        tokens = self._weights(corpus.counts, index, topics.distributions) - topics.document_prior
        self._keep_shares(tokens[:, :n_topics], corpus, periods, index)
        self.objective_, self.n_repairs_ = "leave-one-out", learner.n_repairs

    def _era_distributions(self, era: int) -> np.ndarray:
        return self._dynamics.era_distributions(era)

    def _topic_path(self, topic: int) -> np.ndarray:
        return self._dynamics.topic_path(topic)

    def _weights(self, counts: csr_array, index: np.ndarray, distributions: np.ndarray) -> np.ndarray:
        return self._dynamics.weights(counts, index, distributions, self.n_jobs)

    def _state(self) -> dict[str, Any]:
        embeddings = {"word_embeddings": self.word_embeddings_, "topic_embeddings": self.topic_embeddings_}
        return super()._state() | self._dynamics.state() | embeddings | {"n_repairs": self.n_repairs_}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self.word_embeddings_, self.topic_embeddings_ = state["word_embeddings"], state["topic_embeddings"]
        self.n_repairs_ = int(state["n_repairs"])
        self._dynamics = _Still(self._distributions, state["document_prior"], self.period_eras_[-1] + 1)
