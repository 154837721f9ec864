"""What every topic model has once it is fitted, however it was fitted: topics with words, names and shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dpgm.data.corpus import Corpus
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError, require_count
from dpgm.metrics.words import top_columns
from dpgm.models.options.topics import TopicOptions
from dpgm.models.topics.editing import Editing
from dpgm.models.topics.naming import name_topics


class NamedTopics(TransformerMixin, Editing, TopicOptions):
    """A fit hands its result to `_keep_topics`.

    The attributes show the topics as edited. `Editing` describes that.

    Attributes
    ----------
    components_
        Topics x words; each row sums to 1. `topic_numbers_` has the number of each row.
    mean_components_
        The same for a static model, and for a dynamic one its topics over all time.
    background_
        The distribution of the words that belong to no topic or to a hidden one, or None.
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
        require_count(n, "The number of words")
        return self.vocabulary_[top_columns(self.mean_components_, n)].tolist()

    def topic_table(self, n_words: int = 10) -> pd.DataFrame:
        """Return a row for each topic: its number, name, share and most probable words."""
        words = [", ".join(words) for words in self.top_words(n_words)]
        columns = {"name": self.topic_names_, "share": self.topic_shares_, "words": words}
        return pd.DataFrame({"topic": self.topic_numbers_, **columns})

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of `transform`'s columns: topic_0, topic_1, ..."""
        check_is_fitted(self)
        return np.array([f"topic_{number}" for number in self.topic_numbers_], object)

    def require_vocabulary(self) -> None:
        """Raise an error if the model cannot read texts."""
        if not self._has_words:
            raise InputError("The model was fitted on counts with no vocabulary, so it cannot read texts. Give counts.")

    @property
    def n_features_in_(self) -> int:
        return len(self.vocabulary_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self.tokenizer_ is not None or not self._has_words:
            raise AttributeError("The model was not fitted on named columns.")
        return self.vocabulary_

    @property
    def components_(self) -> np.ndarray:
        return self.mean_components_

    @property
    def mean_components_(self) -> np.ndarray:
        return self._rows.distributions[: self.n_components_]

    @property
    def background_(self) -> np.ndarray | None:
        return self._rows.distributions[-1] if len(self._rows.sizes) > self.n_components_ else None

    @property
    def topic_shares_(self) -> np.ndarray:
        sizes = self._rows.sizes[: self.n_components_]
        return sizes / sizes.sum()

    @property
    def background_share_(self) -> float:
        return float(self._rows.sizes[self.n_components_ :].sum())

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

    def _keep_topics(self, corpus: Corpus, distributions: np.ndarray, tokens: np.ndarray, n_topics: int) -> None:
        """Take the topics, largest first, and their numbers of tokens. One more row than `n_topics` is a background."""
        self._distributions, self._shares = distributions, tokens / tokens.sum()
        self.vocabulary_ = np.array(corpus.vocabulary, object)
        self.tokenizer_, self._has_words = corpus.tokenizer, corpus.has_vocabulary
        frequencies = np.einsum("k,kv->v", self._shares, distributions)
        self._fitted_names = name_topics(distributions[:n_topics], frequencies, self.vocabulary_)
        self._set_edits(())

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "vocabulary": self.vocabulary_.tolist() if self._has_words else None,
            "tokenizer": None if self.tokenizer_ is None else self.tokenizer_.to_json(),
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        n_words, self._has_words = self._distributions.shape[1], state["vocabulary"] is not None
        self.vocabulary_ = np.array([str(word) for word in state["vocabulary"] or range(n_words)], object)
        self.tokenizer_ = None if state["tokenizer"] is None else Tokenizer.from_json(state["tokenizer"])
        if self.n_features_in_ != n_words:
            raise ValueError("The vocabulary does not fit the topics.")
