"""What every topic model has once it is fitted, however it was fitted: topics with words, names and shares."""

import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dpgm.data.corpus import Corpus
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError
from dpgm.metrics.words import top_columns
from dpgm.models import options
from dpgm.models.base import Model
from dpgm.models.documents import as_corpus
from dpgm.models.naming import name_topics
from dpgm.models.options.topics import TopicOptions


class NamedTopics(TransformerMixin, Model, TopicOptions):
    """The base of the static and the dynamic topic models. A fit hands its result to `_keep_topics`.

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
    """

    def top_words(self, n: int = 10) -> list[list[str]]:
        """Return each topic's `n` most probable words."""
        check_is_fitted(self)
        if n < 1:
            raise InputError(f"The number of words must be at least 1, not {n}.")
        return self.vocabulary_[top_columns(self._topics, n)].tolist()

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
    def topic_numbers_(self) -> np.ndarray:
        return np.arange(self.n_components_)

    @property
    def n_features_in_(self) -> int:
        return len(self.vocabulary_)

    @property
    def components_(self) -> np.ndarray:
        return self._topics

    @property
    def _topics(self) -> np.ndarray:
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

    def _check_options(self) -> None:
        """Refuse an option that is out of range, and warn of one that was set to no effect."""
        options.check(self)
        unused = self.unused_options()
        for option in fields(self):
            value = getattr(self, option.name)
            if option.name in unused and not np.array_equal(value, np.asarray(option.default)):
                needs = " and ".join(f"{name}={values[0]!r}" for name, values in self.NEEDS[option.name].items())
                warnings.warn(f"{option.name} has no effect here: it needs {needs}.", stacklevel=3)

    def _keep_topics(self, corpus: Corpus, distributions: np.ndarray, tokens: np.ndarray, n_topics: int) -> None:
        """Take the topics, largest first, and their numbers of tokens. One more row than `n_topics` is a background."""
        self._distributions, self._shares = distributions, tokens / tokens.sum()
        self.vocabulary_ = np.array(corpus.vocabulary, object)
        self.tokenizer_, self._has_words = corpus.tokenizer, corpus.has_vocabulary
        frequencies = np.einsum("k,kv->v", self._shares, distributions)
        self.topic_names_ = name_topics(distributions[:n_topics], frequencies, self.vocabulary_)

    def _state(self) -> dict[str, Any]:
        return {
            "distributions": self._distributions,
            "shares": self._shares,
            "vocabulary": self.vocabulary_.tolist() if self._has_words else None,
            "tokenizer": None if self.tokenizer_ is None else self.tokenizer_.to_json(),
            "topic_names": self.topic_names_,
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        parts = self._distributions, self._shares = state["distributions"], state["shares"]
        n_rows, n_words = self._distributions.shape
        self._has_words = state["vocabulary"] is not None
        self.vocabulary_ = np.array([str(word) for word in state["vocabulary"] or range(n_words)], object)
        self.tokenizer_ = None if state["tokenizer"] is None else Tokenizer.from_json(state["tokenizer"])
        self.topic_names_ = [str(name) for name in state["topic_names"]]
        if not (
            self._shares.shape == (n_rows,)
            and self.n_features_in_ == n_words
            and max(1, n_rows - 1) <= self.n_components_ <= n_rows
            and all(np.isfinite(part).all() and part.min() >= 0 for part in parts)
            and np.allclose(self._distributions.sum(axis=1), 1)
        ):
            raise ValueError("The arrays do not describe a topic model.")
