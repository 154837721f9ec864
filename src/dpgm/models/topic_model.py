"""What every static topic model does once it knows how to fit its topics."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from dpgm import metrics
from dpgm.data.corpus import Corpus
from dpgm.errors import InputError
from dpgm.metrics.completion import Average
from dpgm.models.documents import as_corpus, number_of_topics
from dpgm.models.posteriors import POSTERIORS, EncodedProduct, LeaveOneOut, Posterior
from dpgm.models.updating import Updating


class TopicModel(Updating):
    """Topics that do not change over time. Documents are strings, lists of tokens, a `Corpus` or a count matrix.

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
        corpus = as_corpus(X, n_jobs=self.n_jobs)
        self._fit(corpus, number_of_topics(self, corpus), random)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return each document's topic proportions, the background left out. A row depends on its document alone.

        A document with no known word gets the prior's proportions. A `Corpus` of passages gets a row for each passage.
        """
        corpus = self._read(X)
        proportions = self._proportions(corpus)
        return proportions if isinstance(X, Corpus) else corpus.roll_up(proportions)

    def fit_transform(self, X: Any, y: Any = None, *, times: Any = None) -> np.ndarray:
        """Fit, and transform the same documents, counting their words only once."""
        corpus = as_corpus(X, n_jobs=self.n_jobs)
        return self.fit(corpus, times=times).transform(corpus)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the log-likelihood per token of a random half of each document, given the other half."""
        return -float(np.log(self.perplexity(X)))

    def perplexity(self, X: Any, *, unseen: Any = None, average: Average = "token") -> float:
        """Return the perplexity of document completion, exp(-score). Unknown words are not scored.

        Each document of `X` is split at random, unless `unseen` gives the other halves. With the `average` "document",
        each document counts the same whatever its length.
        """
        if not isinstance(self._posterior, EncodedProduct):
            return self._perplexity(self._read(X), unseen, average)
        counts = self._read(X).counts
        seen, rest = metrics.split_counts(counts) if unseen is None else (counts, self._read(unseen).counts)
        if seen.shape != rest.shape:
            raise InputError(f"There are {seen.shape[0]:,} documents, but {rest.shape[0]:,} unseen halves.")
        return self._posterior.perplexity(seen, rest, self._distributions, average, self.n_jobs)

    def evaluate(self, X: Any, *, reference: Any = None) -> dict[str, float]:
        """Return the perplexity of `X`, and the topics' coherence, diversity and quality in `reference` or `X`."""
        corpus = self._read(X)
        together = corpus if reference is None else self._read(reference)
        scores = metrics.evaluate_topics(self.components_, together, shares=self.topic_shares_)
        return {"perplexity": self.perplexity(corpus), **scores}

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

    def _state(self) -> dict[str, Any]:
        own = {"posterior": self._posterior.KIND, "n_repairs": self.n_repairs_}
        return super()._state() | self._posterior.state() | own

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        kind = POSTERIORS[state.get("posterior", LeaveOneOut.KIND)]
        self._posterior, self.n_repairs_ = kind.restore(state, *self._distributions.shape), int(state["n_repairs"])
