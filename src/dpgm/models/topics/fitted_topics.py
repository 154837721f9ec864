"""The topics as they were fitted, the edits that lie over them, and how documents are read through both."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from dpgm.data.corpus import Corpus
from dpgm.metrics.completion import log_likelihoods
from dpgm.models.base import Model
from dpgm.models.topics import edits
from dpgm.models.topics.edited_topics import EditedTopics, Rows
from dpgm.models.topics.edits import Edit, Split
from dpgm.parallel import balanced_rows

# Earlier releases would read an edited model as if it were not, so its file must be one that they refuse.
_EDITED_FORMAT = 2
# Documents are read in blocks of about this many stored counts, and this many weights.
_BLOCK = 4_000_000


class Mixture(NamedTuple):
    """A block of documents: their `rows` and `counts`, and numbers proportional to their shares of some `topics`."""

    rows: np.ndarray
    counts: csr_array
    weights: np.ndarray
    topics: Rows

    def proportions(self, n_topics: int) -> np.ndarray:
        weights = self.weights[:, :n_topics]
        return weights / weights.sum(axis=1, keepdims=True)

    def log_likelihoods(self, counts: csr_array) -> np.ndarray:
        """The log-probability of each row of `counts`, which belong to the same documents."""
        return log_likelihoods(self.proportions(len(self.topics.sizes)), self.topics.distributions, counts)


class FittedTopics(Model):
    """Private attributes are as fitted: `_n_fitted` topics, and then the background if there is one.

    `_edited` is None while the topics stand as they were fitted.
    """

    vocabulary_: np.ndarray
    _distributions: np.ndarray
    _shares: np.ndarray
    _fitted_names: list[str]
    _edits: tuple[Edit, ...] = ()
    _edited: EditedTopics | None = None
    _edited_rows: Rows | None = None

    def unedited(self) -> Self:
        """Return the model as it was fitted. It shares its arrays with this one, which keeps its edits."""
        check_is_fitted(self)
        fitted = copy(self)
        fitted._set_edits(())
        return fitted

    @property
    def _n_fitted(self) -> int:
        return len(self._fitted_names)

    @property
    def _rows(self) -> Rows:
        """The topics that are shown, and then the background with the hidden ones in it."""
        return self._edited_rows or Rows(self._distributions, self._shares)

    def _set_edits(self, wanted: Iterable[Edit]) -> None:
        wanted = tuple(wanted)
        edited = EditedTopics(self._fitted_names, wanted) if wanted else None
        rows = edited.rows(Rows(self._distributions, self._shares)).folded(len(edited.names)) if edited else None
        self._edits, self._edited, self._edited_rows = wanted, edited, rows

    def _period_of(self, corpus: Corpus) -> np.ndarray:
        """Each row's place among the model's periods, or -1."""
        return np.full(len(corpus), -1)

    def _by_era(self, index: np.ndarray) -> Iterator[tuple[np.ndarray, Rows]]:
        """Group the rows that are read by the same fitted topics."""
        yield np.arange(len(index)), Rows(self._distributions, self._shares)

    def _tilts(self, corpus: Corpus) -> np.ndarray | None:
        """What each row's covariates say of its topics, if the model has learned that."""
        return None

    def _weights(
        self, counts: csr_array, index: np.ndarray, distributions: np.ndarray, tilts: np.ndarray | None = None
    ) -> np.ndarray:
        """Return numbers proportional to some documents' shares of the `distributions`, which are those of their era.

        `index` holds their periods. Undated documents come together, with -1 and the distributions over all time.
        """
        raise NotImplementedError

    def _fitted_mixtures(
        self, corpus: Corpus, counts: csr_array | None = None, rows: np.ndarray | None = None
    ) -> Iterator[Mixture]:
        """Read the corpus in blocks, or in its place other `counts` that belong to some of its `rows`."""
        index, tilts = self._period_of(corpus), self._tilts(corpus)
        counts = corpus.counts if counts is None else counts
        if rows is not None:
            index, tilts = index[rows], None if tilts is None else tilts[rows]
        costs = np.maximum(np.diff(counts.indptr), self._n_fitted)
        for members, topics in self._by_era(index):
            edges = np.append(0, costs[members].cumsum())
            for span in balanced_rows(edges, -(-int(edges[-1]) // _BLOCK)):
                block = members[span]
                own, tilt = counts[block], () if tilts is None else (tilts[block],)
                yield Mixture(block, own, self._weights(own, index[block], topics.distributions, *tilt), topics)

    def _mixtures(
        self, corpus: Corpus, counts: csr_array | None = None, rows: np.ndarray | None = None
    ) -> Iterator[Mixture]:
        """The same, as edited. The hidden topics follow those that are shown, and precede the background."""
        for block in self._fitted_mixtures(corpus, counts, rows):
            if self._edited:
                weights = self._edited.weights(block.counts, block.weights, block.topics)
                block = block._replace(weights=weights, topics=self._edited.rows(block.topics))
            yield block

    def _format_version(self) -> int:
        return _EDITED_FORMAT if self._edits else 1

    def _state(self) -> dict[str, Any]:
        state: dict[str, Any] = {
            "distributions": self._distributions,
            "shares": self._shares,
            "topic_names": self._fitted_names,
        }
        for number, edit in enumerate(self._edits):
            own = edit.state()
            arrays = {name: own.pop(name) for name in list(own) if isinstance(own[name], np.ndarray)}
            state.setdefault("edits", []).append(own)
            state |= {f"edits.{number}.{name}": array for name, array in arrays.items()}
        return state

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        parts = self._distributions, self._shares = state["distributions"], state["shares"]
        self._fitted_names = [str(name) for name in state["topic_names"]]
        n_rows, n_words = self._distributions.shape
        if not (
            self._shares.shape == (n_rows,)
            and max(1, n_rows - 1) <= self._n_fitted <= n_rows
            and all(np.isfinite(part).all() and part.min() >= 0 for part in parts)
            and np.allclose(self._distributions.sum(axis=1), 1)
        ):
            raise ValueError("The arrays do not describe a topic model.")
        self._set_edits(_stored_edits(state, n_words))
        if self._edited and not self._edited.names:
            raise ValueError("Every topic is hidden.")


def _stored_edits(state: Mapping[str, Any], n_words: int) -> Sequence[Edit]:
    found = []
    for number, own in enumerate(state.get("edits", ())):
        prefix = f"edits.{number}."
        edit = edits.restore(own | {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)})
        if isinstance(edit, Split) and not (
            edit.division.shape == (len(edit.parts), n_words)
            and edit.division.min() > 0
            and np.allclose(edit.division.sum(axis=0), 1)
        ):
            raise ValueError("A split does not divide the words.")
        found.append(edit)
    return found
