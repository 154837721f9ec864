"""What every static topic model does once it knows its recipe."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dpgm import metrics
from dpgm.data.corpus import Corpus
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.em.inference import posterior_counts
from dpgm.em.learner import TopicLearner, Topics
from dpgm.em.recipe import Recipe
from dpgm.errors import InputError
from dpgm.models import options
from dpgm.models.base import Model
from dpgm.models.documents import as_corpus, choose_topics
from dpgm.models.naming import name_topics
from dpgm.models.options.topics import TopicOptions
from dpgm.parallel import Workers, serial_blas


class TopicModel(TransformerMixin, Model, TopicOptions):
    """A mixture of word distributions. Documents are strings, lists of tokens, a `Corpus` or a count matrix.

    Attributes
    ----------
    components_
        Topics x words; each row sums to 1. Topic 0 is the largest.
    background_
        The distribution of the words that belong to no topic, or None.
    vocabulary_, tokenizer_
        The word of each column, and what finds those words in a text (None if the model was fitted on counts).
    topic_names_, topic_shares_
        Each topic's name, and its share of the tokens that are not background.
    background_share_
        The background's share of all tokens.
    doc_topic_prior_
        The pseudo-count of each topic in a document, followed by the background's.
    n_epochs_, converged_, history_, n_repairs_
        How the fit went: its leave-one-out log-likelihood per token in each epoch, and the topics started afresh.
    """

    def fit(self, X: Any, y: Any = None, *, times: Any = None) -> Self:
        """Learn topics from the documents `X`. A static model uses neither `y` nor `times`."""
        options.check(self)
        random = self._random()
        corpus = as_corpus(X, n_jobs=self.n_jobs)
        n_topics = choose_topics(corpus.counts, self.n_components)
        recipe = self._recipe(n_topics, self.doc_topic_prior or min(0.1, 10 / n_topics))
        with serial_blas, Workers(self.n_jobs) as workers:
            learner = TopicLearner(corpus.counts, recipe, random, workers)
            record = self._train(learner, self.tol)
            topics = learner.finish()

        shares = topics.tokens / topics.tokens.sum()
        vocabulary = np.array(corpus.vocabulary, object)
        frequencies = np.einsum("k,kv->v", shares, topics.distributions)
        self._record(*record)
        self._keep(topics)
        self._distributions, self._shares, self.doc_topic_prior_ = topics.distributions, shares, topics.document_prior
        self.vocabulary_, self.tokenizer_, self._has_words = vocabulary, corpus.tokenizer, corpus.has_vocabulary
        self.topic_names_ = name_topics(topics.distributions[:n_topics], frequencies, vocabulary)
        self.n_repairs_ = learner.n_repairs
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return each document's topic proportions, the background left out. A row depends on its document alone.

        A document with no known word gets the prior's proportions. A `Corpus` of passages gets a row for each passage.
        """
        corpus = self._read(X)
        counts = posterior_counts(corpus.counts, self._distributions, self.doc_topic_prior_, self.n_jobs)
        proportions = counts[:, : self.n_components_] / counts[:, : self.n_components_].sum(axis=1, keepdims=True)
        return proportions if isinstance(X, Corpus) else corpus.roll_up(proportions)

    def fit_transform(self, X: Any, y: Any = None, *, times: Any = None) -> np.ndarray:
        """Fit, and transform the same documents, counting their words only once."""
        corpus = as_corpus(X, n_jobs=self.n_jobs)
        return self.fit(corpus, times=times).transform(corpus)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the log-likelihood per token of a random half of each document, given the other half."""
        return -float(np.log(self.perplexity(X)))

    def perplexity(self, X: Any) -> float:
        """Return the perplexity of document completion, exp(-score). Unknown words are not scored."""
        seen, unseen = metrics.split_counts(self._read(X).counts)
        proportions = metrics.fold_in(self._distributions, seen, self.doc_topic_prior_, self.n_jobs)
        return metrics.completion_perplexity(proportions, self._distributions, unseen)

    def evaluate(self, X: Any, *, reference: Any = None) -> dict[str, float]:
        """Return the perplexity of `X`, and the topics' coherence, diversity and quality in `reference` or `X`."""
        corpus = self._read(X)
        together = corpus if reference is None else self._read(reference)
        scores = metrics.evaluate_topics(self.components_, together, shares=self.topic_shares_)
        return {"perplexity": self.perplexity(corpus), **scores}

    def top_words(self, n: int = 10) -> list[list[str]]:
        """Return each topic's `n` most probable words."""
        check_is_fitted(self)
        if n < 1:
            raise InputError(f"The number of words must be at least 1, not {n}.")
        return self.vocabulary_[metrics.top_columns(self.components_, n)].tolist()

    def topic_table(self, n_words: int = 10) -> pd.DataFrame:
        """Return a row for each topic: its number, name, share and most probable words."""
        words = [", ".join(words) for words in self.top_words(n_words)]
        columns = {"name": self.topic_names_, "share": self.topic_shares_, "words": words}
        return pd.DataFrame({"topic": range(self.n_components_), **columns})

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of `transform`'s columns: topic_0, topic_1, ..."""
        check_is_fitted(self)
        return np.array([f"topic_{number}" for number in range(self.n_components_)], object)

    def require_vocabulary(self) -> None:
        """Raise an error if the model cannot read texts."""
        if not self._has_words:
            raise InputError("The model was fitted on counts with no vocabulary, so it cannot read texts. Give counts.")

    @property
    def n_components_(self) -> int:
        return len(self.topic_names_)

    @property
    def n_features_in_(self) -> int:
        return len(self.vocabulary_)

    @property
    def components_(self) -> np.ndarray:
        return self._distributions[: self.n_components_]

    @property
    def background_(self) -> np.ndarray | None:
        return self._distributions[-1] if len(self._distributions) > self.n_components_ else None

    @property
    def topic_shares_(self) -> np.ndarray:
        return self._shares[: self.n_components_] / self._shares[: self.n_components_].sum()

    @property
    def background_share_(self) -> float:
        return float(self._shares[self.n_components_ :].sum())

    @property
    def _repr_html_(self) -> Any:
        """A table of the topics once there are some; before that, scikit-learn's diagram."""
        return self._html_table if hasattr(self, "vocabulary_") else super()._repr_html_

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        show = getattr(self, "_repr_html_", None)
        return {"text/plain": repr(self)} | ({"text/html": show()} if show else {})

    def _html_table(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return str(self.topic_table().to_html(index=False, justify="left", formatters={"share": "{:.1%}".format}))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _read(self, documents: Any) -> Corpus:
        check_is_fitted(self)
        return as_corpus(documents, like=self, n_jobs=self.n_jobs)

    @abstractmethod
    def _recipe(self, n_topics: int, document_prior: float) -> Recipe:
        """Translate the options for the learner."""

    def _keep(self, topics: Topics) -> None:
        """Take from a finished fit what only this kind of model has."""

    def _state(self) -> dict[str, Any]:
        return {
            "distributions": self._distributions,
            "shares": self._shares,
            "document_prior": self.doc_topic_prior_,
            "vocabulary": self.vocabulary_.tolist() if self._has_words else None,
            "tokenizer": None if self.tokenizer_ is None else self.tokenizer_.to_json(),
            "topic_names": self.topic_names_,
            "n_repairs": self.n_repairs_,
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        parts = self._distributions, self._shares, self.doc_topic_prior_ = (
            state["distributions"],
            state["shares"],
            state["document_prior"],
        )
        n_rows, n_words = self._distributions.shape
        self._has_words = state["vocabulary"] is not None
        self.vocabulary_ = np.array([str(word) for word in state["vocabulary"] or range(n_words)], object)
        self.tokenizer_ = None if state["tokenizer"] is None else Tokenizer.from_json(state["tokenizer"])
        self.topic_names_, self.n_repairs_ = [str(name) for name in state["topic_names"]], int(state["n_repairs"])
        if not (
            self._shares.shape == self.doc_topic_prior_.shape == (n_rows,)
            and self.n_features_in_ == n_words
            and max(1, n_rows - 1) <= self.n_components_ <= n_rows
            and all(np.isfinite(part).all() and part.min() >= 0 for part in parts)
            and np.allclose(self._distributions.sum(axis=1), 1)
        ):
            raise ValueError("The arrays do not describe a topic model.")
