"""What a list of edits, applied in order, makes of fitted topics."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.dynamic.shares import Shares
from dpgm.models.topics.edits import Arrays, Edit, Reading, Reshape, Split, Trend, as_rows, deal

_LEAST_SIZE = 1e-12
_RIDGE = 1e-3


class Rows(NamedTuple):
    """Distributions over words, and each one's share of the tokens: topics, and then what is no topic."""

    distributions: np.ndarray
    sizes: np.ndarray

    def folded(self, n_topics: int) -> "Rows":
        """Make one background of all that follows the topics."""
        if len(self.sizes) <= n_topics + 1:
            return self
        background = as_rows(np.einsum("k,kv->v", self.sizes[n_topics:] + _LEAST_SIZE, self.distributions[n_topics:]))
        sizes = np.append(self.sizes[:n_topics], self.sizes[n_topics:].sum())
        return Rows(np.vstack([self.distributions[:n_topics], background]), sizes)


class EditedTopics:
    """Its rows and columns are the topics that are shown, by number; then the hidden ones; then any background.

    Attributes
    ----------
    names, hidden
        The names of the topics that are shown and of those that are not, by number.
    given
        The numbers of the topics that a user named.
    reshapes
        The merges and splits.
    """

    def __init__(self, fitted_names: Sequence[str], edits: Sequence[Edit]) -> None:
        """Raise ValueError or KeyError if an edit does not fit what those before it left."""
        self._n_fitted, names, hidden = len(fitted_names), dict(enumerate(fitted_names)), dict[int, str]()
        self.given: set[int] = set()
        self.next_number = self._n_fitted
        for edit in edits:
            is_taken = any(0 <= number < self.next_number for number in {*edit.results} - {*edit.topics})
            if is_taken or min(edit.results) < 0 or not names.keys() >= {*edit.topics}:
                raise ValueError("An edit does not fit the topics.")
            edit.label(names, self.given, hidden)
            self.next_number = max(self.next_number, max(edit.results) + 1)
        self.names, self.hidden = dict(sorted(names.items())), dict(sorted(hidden.items()))
        self.reshapes = [edit for edit in edits if isinstance(edit, Reshape)]
        self._order = [*self.names, *self.hidden]

    def rows(self, fitted: Rows) -> Rows:
        masses = self._masses(fitted)
        for edit in self.reshapes:
            edit.reshape(masses)
        rows = [
            (as_rows(masses[number]), masses[number].sum())
            if number in masses
            else (fitted.distributions[number], fitted.sizes[number])
            for number in self._with_background(fitted)
        ]
        return Rows(*(np.array(part) for part in zip(*rows, strict=True)))

    def weights(self, counts: csr_array, weights: np.ndarray, fitted: Rows) -> np.ndarray:
        """From some documents' `weights` in the fitted rows to those in the edited ones."""
        edited = self._read(counts, weights, fitted).weights
        return np.column_stack([edited[number] for number in self._with_background(fitted)])

    def tokens(self, topic: int, counts: csr_array, weights: np.ndarray, fitted: Rows) -> np.ndarray:
        """How much of each stored count belongs to one topic."""
        return self._read(counts, weights, fitted, topic).tokens[topic]

    def trend(self, fitted: Shares) -> Shares:
        """The shares through time of the topics that are shown, among themselves."""
        trends = dict(enumerate(map(Trend, fitted.means.T, fitted.errors.T**2)))
        for edit in self.reshapes:
            edit.retrace(trends)
        shares, variances = np.array([trends[number] for number in self.names]).transpose(1, 2, 0)
        # What is left is a smaller sample, and one topic alone has all of it for certain.
        left = shares.sum(axis=1, keepdims=True) if self.hidden else 1.0
        return Shares(shares / left, np.sqrt(variances / left) * (len(self.names) > 1))

    def path(self, topic: int, fitted_path: Callable[[int], np.ndarray], sizes: np.ndarray) -> np.ndarray:
        """One topic in each era, from the fitted topics' paths and their `sizes` (eras x rows)."""
        sources, edits = self._lineage([topic])
        if not edits:
            return fitted_path(topic)
        masses = {number: (sizes[:, number, None] + _LEAST_SIZE) * fitted_path(number) for number in sources}
        for edit in edits:
            edit.reshape(masses)
        return as_rows(masses[topic])

    def vectors(self, topic_vectors: np.ndarray, word_vectors: np.ndarray, fitted: Rows) -> np.ndarray:
        """A topic lies at the mean of those that it is made of, moved as far as a split changed its words' logits."""
        found, distributions = [], self.rows(fitted).distributions
        for place, topic in enumerate(self.names):
            sources, edits = self._lineage([topic])
            sizes = fitted.sizes[sources] + _LEAST_SIZE
            vector = np.average(topic_vectors[sources], axis=0, weights=sizes) if edits else topic_vectors[topic]
            if any(isinstance(edit, Split) for edit in edits):
                before = as_rows(sizes @ fitted.distributions[sources])
                centred = word_vectors - before @ word_vectors
                covariance = (before * centred.T) @ centred
                covariance += _RIDGE * np.trace(covariance) / len(covariance) * np.eye(len(covariance))
                change = np.log((distributions[place] + 1e-30) / (before + 1e-30))
                vector = vector + np.linalg.lstsq(covariance, (before * change) @ centred)[0]
            found.append(vector)
        return np.array(found, topic_vectors.dtype)

    def _with_background(self, fitted: Rows) -> list[int]:
        return self._order + [-1] * (len(fitted.sizes) > self._n_fitted)

    def _masses(self, fitted: Rows) -> Arrays:
        touched = {number for edit in self.reshapes for number in edit.topics if number < self._n_fitted}
        return {number: (fitted.sizes[number] + _LEAST_SIZE) * fitted.distributions[number] for number in touched}

    def _read(self, counts: csr_array, weights: np.ndarray, fitted: Rows, *wanted: int) -> Reading:
        split = [edit.topics[0] for edit in self.reshapes if isinstance(edit, Split)]
        sources = self._lineage([*wanted, *split])[0]
        tokens = deal(counts, counts.data, weights, fitted.distributions, sources) if sources else []
        columns = dict(zip([*range(self._n_fitted), -1], weights.T, strict=False))
        reading, masses = Reading(counts, columns, dict(zip(sources, tokens, strict=True))), self._masses(fitted)
        for edit in self.reshapes:
            edit.reshape(masses, reading)
        return reading

    def _lineage(self, topics: Iterable[int]) -> tuple[list[int], list[Reshape]]:
        """The fitted topics that went into these, and the edits that took them there."""
        needed, edits = set(topics), list[Reshape]()
        for edit in reversed(self.reshapes):
            if needed.intersection(edit.results):
                needed = needed.difference(edit.results).union(edit.topics)
                edits.insert(0, edit)
        return sorted(needed), edits
