"""What a fitted dynamic topic model says of time: periods, shares, and words that change."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from dpgm.data.periods import Periods, find_strays
from dpgm.em.dynamic.shares import Shares
from dpgm.errors import InputError, require_count
from dpgm.metrics.words import top_columns
from dpgm.models.topics.edited_topics import Rows
from dpgm.models.topics.topic_model import TopicModel

# A word has changed if its probability has done so by this factor, and adds this much to the topic's divergence.
_LEAST_CHANGE, _LEAST_DIVERGENCE = 1.2, 2e-4


class Timeline(TopicModel):
    """Topics through time. A topic has one number and one name in all periods.

    Attributes
    ----------
    periods_, period_labels_, period_unit_
        Each period's first number or day, its label, and the name of its length.
    period_counts_, period_positions_
        The documents with words in each period, and the time from the first period to it, in periods.
    period_is_stray_
        Whether it lies far from nearly all the documents, as that of a mistyped date does.
    period_eras_
        Each period's era. The topics' words are the same throughout an era.
    shares_
        Periods x topics: the trend in each topic's share of the tokens that are not background.
    components_
        Periods x topics x words, which is built anew on each use.
    """

    _periods: Periods
    _trend: Shares
    period_counts_: np.ndarray
    period_eras_: np.ndarray

    @abstractmethod
    def _era_distributions(self, era: int) -> np.ndarray:
        """The fitted topics of one era, and then the background if there is one. Each row sums to 1."""

    def _topic_path(self, topic: int) -> np.ndarray:
        """One fitted topic in each era: eras x words. A model that can find it faster should."""
        return np.array([self._era_distributions(era)[topic] for era in range(self.period_eras_[-1] + 1)])

    def period_index(self, times: Any, *, nearest: bool = True) -> np.ndarray:
        """Return the place in `periods_` of each time, or -1 if undated. One in no period gets the `nearest`, or -1."""
        check_is_fitted(self)
        return self._periods.index(times, nearest=nearest)

    def find_period(self, period: Any) -> int:
        """Return the place in `periods_` of a label, or of a time within a period."""
        check_is_fitted(self)
        labels = self.period_labels_
        if str(period).strip() in labels:
            return labels.index(str(period).strip())
        try:
            found, nearest = (int(self.period_index([period], nearest=wish)[0]) for wish in (False, True))
        except InputError:
            found = nearest = -1
        if found < 0:
            hint = f", and the nearest is {labels[nearest]}" if nearest >= 0 else ""
            raise InputError(
                f"The model has no period {period}. Its periods run from {labels[0]} to {labels[-1]}{hint}."
            )
        return found

    def topics_at(self, index: int) -> np.ndarray:
        """Return `components_[index]`, topics x words, without building the rest."""
        return self._distributions_at(index)[: self.n_components_]

    def background_at(self, index: int) -> np.ndarray | None:
        """Return the background in the period `periods_[index]`, if the model has one."""
        return None if self.background_ is None else self._distributions_at(index)[-1]

    def top_words(self, n: int = 10, period: Any = None) -> list[list[str]]:
        """Return each topic's `n` most probable words, over all time or in a `period`, given as a label or a time."""
        overall = super().top_words(n)
        return overall if period is None else self._top_words_at(self.find_period(period), n)

    def share_intervals(self, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper ends, each periods x topics, of intervals that hold a share with this chance."""
        check_is_fitted(self)
        if not 0 < level < 1:
            raise InputError(f"The level of an interval must lie between 0 and 1, not {level!r}.")
        return self._edited_trend.intervals(level)

    def timeline(self, n_words: int = 10, *, level: float = 0.9) -> pd.DataFrame:
        """Return a row for each topic and period: its share and interval, the period's documents, and top words."""
        self.top_words(n_words)
        firsts = np.unique(self.period_eras_, return_index=True)[1]
        words = np.array([[", ".join(top) for top in self._top_words_at(first, n_words)] for first in firsts], object)
        topics, periods = np.indices(self.shares_.T.shape).reshape(2, -1)
        low, high = self.share_intervals(level)
        columns = {
            "topic": self.topic_numbers_[topics],
            "name": np.array(self.topic_names_, object)[topics],
            "period": self.periods_[periods],
            "share": self.shares_[periods, topics],
            "low": low[periods, topics],
            "high": high[periods, topics],
            "documents": self.period_counts_[periods],
            "words": words[self.period_eras_[periods], topics],
        }
        return pd.DataFrame(columns)

    def word_trajectories(self, topic: int | str, words: str | Iterable[str]) -> pd.DataFrame:
        """Return the probability of some words in a topic: a row for each period, and a column for each word."""
        path = self._edited_path(topic)
        words = [words] if isinstance(words, str) else [str(word) for word in words]
        known = pd.Index(self.vocabulary_)
        columns = known.get_indexer(words)
        columns = np.where(columns < 0, known.get_indexer([word.lower() for word in words]), columns)
        if (columns < 0).any():
            raise InputError(f"The model does not know the word {words[columns.argmin()]!r}. See `vocabulary_`.")
        return pd.DataFrame(path[:, columns][self.period_eras_], pd.Index(self.periods_, name="period"), words)

    def changing_words(self, topic: int | str, n: int = 10) -> pd.DataFrame:
        """Return up to `n` words that rose most in a topic and `n` that fell most, from the greatest rise down.

        `early` and `late` are a word's mean probabilities in the first and last fifth of the topic's text, so that
        periods which hardly have the topic do not decide. `change` is their difference.
        """
        path = self._edited_path(topic)
        require_count(n, "The number of words")
        sizes = np.bincount(self.period_eras_, self.shares_[:, self.topic_index(topic)] * self.period_counts_)
        edges = np.append(0, sizes.cumsum()) / sizes.sum()
        early, late = (5 * np.diff(np.clip(edges, *fifth)) @ path for fifth in [(0, 0.2), (0.8, 1)])
        ratio = (late + 1e-30) / (early + 1e-30)
        # A word's part in the divergence between the two, so that neither common nor rare words crowd the list.
        weight = np.where(np.maximum(ratio, 1 / ratio) >= _LEAST_CHANGE, np.abs(late - early) * np.log(ratio), 0)
        rising, falling = top_columns(np.array([weight, -weight]), n)
        chosen = np.concatenate(
            [rising[weight[rising] > _LEAST_DIVERGENCE], falling[weight[falling] < -_LEAST_DIVERGENCE][::-1]]
        )
        columns = {"word": self.vocabulary_, "change": late - early, "early": early, "late": late, "ratio": ratio}
        return pd.DataFrame({name: values[chosen] for name, values in columns.items()})

    @property
    def periods_(self) -> np.ndarray:
        return self._periods.values

    @property
    def period_labels_(self) -> list[str]:
        return self._periods.labels

    @property
    def period_unit_(self) -> str:
        return self._periods.unit

    @property
    def period_positions_(self) -> np.ndarray:
        return self._periods.elapsed

    @property
    def period_is_stray_(self) -> np.ndarray:
        return find_strays(self._periods.elapsed, self.period_counts_)

    @property
    def shares_(self) -> np.ndarray:
        return self._edited_trend.means

    @property
    def components_(self) -> np.ndarray:
        components = np.empty((len(self._periods), *self.mean_components_.shape))
        for era in np.unique(self.period_eras_):
            components[self.period_eras_ == era] = self._edited_era(era)[: self.n_components_]
        return components

    def _distributions_at(self, index: int) -> np.ndarray:
        check_is_fitted(self)
        if not (isinstance(index, Integral) and -len(self._periods) <= index < len(self._periods)):
            raise InputError(
                f"A period's index runs from 0 to {len(self._periods) - 1}, so cannot be {index!r}. "
                "`find_period` gives the index of a year or a date."
            )
        return self._edited_era(self.period_eras_[index])

    def _top_words_at(self, index: int, n: int) -> list[list[str]]:
        return self.vocabulary_[top_columns(self.topics_at(index), n)].tolist()

    @property
    def _edited_trend(self) -> Shares:
        is_changed = self._edited and (self._edited.reshapes or self._edited.hidden)
        return self._edited.trend(self._trend) if self._edited and is_changed else self._trend

    @property
    def _era_sizes(self) -> np.ndarray:
        """Eras x fitted rows: each one's share of the tokens then."""
        firsts = np.unique(self.period_eras_, return_index=True)[1]
        sizes = np.add.reduceat(self._trend.means * (self.period_counts_[:, None] + 1e-6), firsts)
        background = self._shares[self._n_fitted :]
        sizes *= (1 - background.sum()) / sizes.sum(axis=1, keepdims=True)
        return np.hstack([sizes, np.tile(background, (len(sizes), 1))])

    def _edited_era(self, era: int) -> np.ndarray:
        """The topics that are shown in one era, and then the background with the hidden ones in it."""
        if self._edited is None:
            return self._era_distributions(era)
        rows = self._edited.rows(Rows(self._era_distributions(era), self._era_sizes[era]))
        return rows.folded(self.n_components_).distributions

    def _edited_path(self, topic: int | str) -> np.ndarray:
        number = int(self.topic_numbers_[self.topic_index(topic)])
        return self._layer().path(number, self._topic_path, self._era_sizes)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "periods": self._periods.to_json(),
            "period_counts": self.period_counts_,
            "period_eras": self.period_eras_,
            "period_shares": self._trend.means,
            "period_share_errors": self._trend.errors,
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self._periods = Periods.from_json(state["periods"])
        self.period_counts_, self.period_eras_ = state["period_counts"], state["period_eras"]
        self._trend = Shares(state["period_shares"], state["period_share_errors"])
        shape = len(self._periods), self._n_fitted
        if not (
            self.period_counts_.shape == self.period_eras_.shape == shape[:1]
            and self.period_eras_.dtype.kind == "i"
            and self.period_eras_[0] == 0
            and np.isin(np.diff(self.period_eras_), (0, 1)).all()
            and all(part.shape == shape and np.isfinite(part).all() and part.min() >= 0 for part in self._trend)
        ):
            raise ValueError("The arrays do not describe topics through time.")
        if not all(part.shape[0] == shape[0] and np.isfinite(part).all() for part in self._edited_trend):
            raise ValueError("A split does not fit the periods.")
