"""What every static topic model does once it knows how to fit its topics."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from dpgm import metrics
from dpgm.data.corpus import Corpus
from dpgm.models.topics.documents import number_of_topics
from dpgm.models.topics.posteriors import POSTERIORS, LeaveOneOut, Posterior
from dpgm.models.topics.topic_model import TopicModel


class StaticModel(TopicModel):
    """Topics that do not change over time.

    Attributes
    ----------
    n_epochs_, converged_, history_, objective_
        How the fit went. `history_` has a value per token for each epoch: the "leave-one-out" log-likelihood or a lower
        "bound" on the log-likelihood, as `objective_` says.
    n_repairs_
        The number of topics that EM started afresh.
    """

    n_repairs_: int
    _posterior: Posterior

    def fit(self, X: Any, y: Any = None, *, times: Any = None) -> Self:
        """Learn topics from the documents `X`. A static model uses neither `y` nor `times`."""
        self._check_options()
        random = self._random()
        corpus = self._to_fit(X)
        self._fit(corpus, number_of_topics(self, corpus), random)
        return self

    @property
    def objective_(self) -> str:
        return "leave-one-out" if isinstance(self._posterior, LeaveOneOut) else "bound"

    @abstractmethod
    def _fit(self, corpus: Corpus, n_topics: int, random: np.random.Generator) -> None:
        """Learn the topics, hand them to `_keep_topics`, and set `_posterior` and `n_repairs_`."""

    def _weights(
        self, counts: csr_array, index: np.ndarray, distributions: np.ndarray, tilts: np.ndarray | None = None
    ) -> np.ndarray:
        return self._posterior.tilted(tilts).weights(counts, distributions, self.n_jobs)

    def _word_scores(self, reference: Corpus) -> dict[str, float]:
        return metrics.evaluate_topics(self.components_, reference, shares=self.topic_shares_)

    def _state(self) -> dict[str, Any]:
        own = {"posterior": self._posterior.KIND, "n_repairs": self.n_repairs_}
        return super()._state() | self._posterior.state() | own

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        kind = POSTERIORS[state.get("posterior", LeaveOneOut.KIND)]
        self._posterior, self.n_repairs_ = kind.restore(state, *self._distributions.shape), int(state["n_repairs"])
