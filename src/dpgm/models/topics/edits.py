"""Edits to a model's topics, each of which says what it does to names, words, documents and trends.

An edit changes dictionaries whose keys are topics' numbers. The fit itself is never touched.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.inference import posterior_counts
from dpgm.kernels.sparse import sampled_product

# The mean pseudo-count of a part among a document's tokens of the topic that was split.
PART_PRIOR = 0.1
# A count of which a topic has less says nothing of its parts, and most counts are such.
_LEAST_TOKEN = 0.01
# Topics that are worth merging rise and fall together, and so do their errors. Real speeches give about this figure.
_CORRELATION = 0.4
_TINY = 1e-30

Arrays = dict[int, np.ndarray]


class Trend(NamedTuple):
    """A topic's share in each period, and the variance of its angle, arcsin(sqrt(share))."""

    shares: np.ndarray
    variances: np.ndarray


class Reading(NamedTuple):
    """Some documents' weights in every topic, and the `tokens` of each stored count in those that will be split."""

    counts: csr_array
    weights: Arrays
    tokens: Arrays


@dataclass(frozen=True, eq=False)
class Edit:
    """`topics` are the numbers of those that it acts on, and `results` of those that come of it."""

    KIND: ClassVar[str]
    topics: tuple[int, ...]

    @property
    def results(self) -> tuple[int, ...]:
        return self.topics

    def label(self, names: dict[int, str], given: set[int], hidden: dict[int, str]) -> None:
        """Change the `names` of the topics that are shown, the set of those whose name was `given`, and the hidden."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        return {"kind": self.KIND} | {part.name: getattr(self, part.name) for part in fields(self)}


@dataclass(frozen=True, eq=False)
class Rename(Edit):
    KIND = "rename"
    name: str

    def __str__(self) -> str:
        return f"Renamed topic {self.topics[0]} to “{self.name}”."

    def label(self, names: dict[int, str], given: set[int], hidden: dict[int, str]) -> None:
        (topic,) = self.topics
        names[topic] = self.name
        given.add(topic)


@dataclass(frozen=True, eq=False)
class Hide(Edit):
    KIND = "hide"

    def __str__(self) -> str:
        return f"Hid {listing(self.topics)}."

    def label(self, names: dict[int, str], given: set[int], hidden: dict[int, str]) -> None:
        hidden.update({topic: names.pop(topic) for topic in self.topics})


@dataclass(frozen=True, eq=False)
class Reshape(Edit):
    """An edit that puts other topics, with these `names`, in the place of some."""

    names: tuple[str, ...]
    is_named_by_user: bool

    def label(self, names: dict[int, str], given: set[int], hidden: dict[int, str]) -> None:
        for topic in self.topics:
            del names[topic]
        names.update(zip(self.results, self.names, strict=True))
        given.difference_update(self.topics)
        given.update(self.results if self.is_named_by_user else ())

    def reshape(self, masses: Arrays, reading: Reading | None = None) -> None:
        """Change the `masses`, each a topic's share times its words' probabilities, and any documents' weights."""
        raise NotImplementedError

    def retrace(self, trends: dict[int, Trend]) -> None:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Merge(Reshape):
    KIND = "merge"

    def __str__(self) -> str:
        return f"Merged {listing(self.topics)} into topic {self.results[0]}."

    @property
    def results(self) -> tuple[int, ...]:
        return (min(self.topics),)

    def reshape(self, masses: Arrays, reading: Reading | None = None) -> None:
        for arrays in [masses, reading.weights, reading.tokens] if reading else [masses]:
            if arrays.keys() >= set(self.topics):
                arrays[self.results[0]] = np.sum([arrays.pop(topic) for topic in self.topics], axis=0)

    def retrace(self, trends: dict[int, Trend]) -> None:
        shares, variances = np.array([trends.pop(topic) for topic in self.topics]).swapaxes(0, 1)
        whole = shares.sum(axis=0)
        # If shares vary as a Dirichlet's do, a sum has its parts' mean variance in its angle.
        errors = np.sqrt(variances * shares / np.maximum(whole, _TINY))
        apart, as_one = (errors**2).sum(axis=0), errors.sum(axis=0) ** 2
        trends[self.results[0]] = Trend(whole, apart + _CORRELATION * (1 - whole).clip(0) * (as_one - apart))


@dataclass(frozen=True, eq=False)
class Split(Reshape):
    """A topic's tokens are dealt out among parts, so no other topic changes.

    Attributes
    ----------
    parts
        Their numbers, of which the first is the topic's own.
    division
        Parts x words: each part's share of a word's uses in the topic.
    trends
        For a dynamic model, parts x 2 x periods: the `Trend` of each part's share of the topic.
    """

    KIND = "split"
    parts: tuple[int, ...]
    division: np.ndarray = field(repr=False)
    trends: np.ndarray | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"Split topic {self.topics[0]} into {listing(self.parts)}."

    @property
    def results(self) -> tuple[int, ...]:
        return self.parts

    def reshape(self, masses: Arrays, reading: Reading | None = None) -> None:
        (topic,) = self.topics
        whole = masses[topic]
        masses.update({part: whole * row for part, row in zip(self.parts, self.division, strict=True)})
        if reading is None:
            return
        tokens, weights, divided = reading.tokens[topic], reading.weights[topic], whole * self.division
        shares = read_parts(as_counts(reading.counts, tokens), divided)
        shares /= shares.sum(axis=1, keepdims=True)
        reading.weights.update(zip(self.parts, weights * shares.T, strict=True))
        reading.tokens.update(zip(self.parts, deal(reading.counts, tokens, shares, as_rows(divided)), strict=True))

    def retrace(self, trends: dict[int, Trend]) -> None:
        if self.trends is None:
            raise ValueError("The split has no trends.")
        whole = trends[self.topics[0]]
        for part, (fractions, variances) in zip(self.parts, self.trends, strict=True):
            # The variance of a product of two independent estimates, to first order.
            weights = np.array([fractions * (1 - whole.shares), whole.shares * (1 - fractions)]).clip(_TINY)
            variances = np.average([whole.variances, variances], axis=0, weights=weights)
            trends[part] = Trend(whole.shares * fractions, variances)


_KINDS = {kind.KIND: kind for kind in (Rename, Hide, Merge, Split)}


def restore(state: Mapping[str, Any]) -> Edit:
    """Take back an edit's `state`."""
    types = {"topics": int, "parts": int, "names": str}
    values: dict[str, Any] = {
        name: tuple(map(types[name], value)) if name in types else value for name, value in state.items()
    }
    kind: Any = _KINDS[values.pop("kind")]
    return kind(**values | ({"name": str(values["name"])} if "name" in values else {}))


def listing(topics: tuple[int, ...]) -> str:
    *others, last = map(str, topics)
    return f"topics {', '.join(others)} and {last}" if others else f"topic {last}"


def as_rows(masses: np.ndarray) -> np.ndarray:
    """Scale masses to distributions over words."""
    return masses / masses.sum(axis=-1, keepdims=True)


def as_counts(pattern: csr_array, tokens: np.ndarray) -> csr_array:
    """Put a topic's `tokens` in the places of a matrix's stored counts, and drop those that are next to nothing."""
    kept = np.flatnonzero(tokens >= _LEAST_TOKEN)
    return csr_array((tokens[kept], pattern.indices[kept], np.searchsorted(kept, pattern.indptr)), shape=pattern.shape)


def read_parts(counts: csr_array, masses: np.ndarray) -> np.ndarray:
    """Return each document's tokens in a topic's parts, plus their prior, from its `counts` in that topic."""
    sizes = masses.sum(axis=1)
    return posterior_counts(counts, as_rows(masses), PART_PRIOR * len(sizes) * sizes / sizes.sum(), n_jobs=1)


def deal(
    pattern: csr_array, tokens: np.ndarray, weights: np.ndarray, distributions: np.ndarray, wanted: Any = None
) -> list[np.ndarray]:
    """Share the `tokens` of a matrix's stored counts among topics, and return those of all or of the `wanted`."""
    odds = tokens / np.maximum(sampled_product(pattern, weights, distributions.T), _TINY)
    lengths = np.diff(pattern.indptr)
    return [
        (odds * np.repeat(weights[:, topic], lengths) * distributions[topic, pattern.indices]).astype(np.float32)
        for topic in (range(len(distributions)) if wanted is None else wanted)
    ]
