"""How a fitted static model infers a document's topics, and predicts the rest of it. None of this needs torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from dpgm.em.guidance import Guide
from dpgm.em.inference import posterior_counts
from dpgm.em.prevalence import tilted
from dpgm.em.variational import document_concentrations
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers, serial_blas, slices

_BLOCK_ROWS = 128
_LEAST_PRIOR = 1e-30
_LOGITS_AT_ONCE = 2**22

Layers = list[tuple[np.ndarray, np.ndarray]]


class Posterior(ABC):
    """A way to infer, which goes by its `KIND` in a model file. `topics` are rows, and a background is the last."""

    KIND: ClassVar[str]

    @abstractmethod
    def weights(self, counts: csr_array, topics: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Return numbers proportional to each document's share of each topic."""

    def tilted(self, tilts: np.ndarray | None) -> Self:
        """Return the way to infer the documents whose covariates give these `tilts`. Most ways have no use for them."""
        return self

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return arrays and JSON values."""

    @classmethod
    @abstractmethod
    def restore(cls, state: Mapping[str, Any], n_topics: int, n_words: int) -> Self:
        """Take back a `state`. Raise ValueError if it does not fit such topics."""


@dataclass(eq=False)
class LeaveOneOut(Posterior):
    """The E-step of the fit by EM, under a Dirichlet `prior`. One with `tilts` serves only their documents."""

    KIND = "em"
    prior: np.ndarray
    tilts: np.ndarray | None = field(default=None, kw_only=True)

    def tilted(self, tilts: np.ndarray | None) -> Self:
        return replace(self, tilts=tilts)

    def weights(self, counts: csr_array, topics: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return posterior_counts(counts, topics, tilted(self.prior, self.tilts), n_jobs)

    def state(self) -> dict[str, Any]:
        return {"document_prior": self.prior}

    @classmethod
    def restore(cls, state: Mapping[str, Any], n_topics: int, n_words: int) -> Self:
        return cls(checked(state["document_prior"], n_topics, least=_LEAST_PRIOR))


@dataclass(eq=False)
class Guided(LeaveOneOut):
    """The same, with pseudo-counts for each document that a `guide` predicts from its words' embeddings."""

    KIND = "em-guided"
    guide: Guide

    def weights(self, counts: csr_array, topics: np.ndarray, n_jobs: int | None) -> np.ndarray:
        with Workers(n_jobs) as workers:
            priors = tilted(self.prior, self.tilts) + self.guide.pseudo_counts(counts, workers)
        return posterior_counts(counts, topics, priors, n_jobs)

    def state(self) -> dict[str, Any]:
        _, word_weights, slopes, intercepts, masses = self.guide
        arrays = {"word_weights": word_weights, "slopes": slopes, "intercepts": intercepts, "masses": masses}
        return super().state() | {f"guide.{name}": array for name, array in arrays.items()}

    @classmethod
    def restore(cls, state: Mapping[str, Any], n_topics: int, n_words: int) -> Self:
        (size, n_guided), masses = state["guide.slopes"].shape, state["guide.masses"]
        guide = Guide(
            checked(state["word_embeddings"], n_words, size),
            checked(state["guide.word_weights"], n_words),
            checked(state["guide.slopes"], size, n_guided),
            checked(state["guide.intercepts"], n_guided),
            checked(masses, 1 + n_topics - n_guided, least=0),
        )
        return cls(checked(state["document_prior"], n_topics, least=_LEAST_PRIOR), guide)


@dataclass(eq=False)
class MeanField(Posterior):
    """LDA's variational updates. The topics are the means of Dirichlets whose concentrations sum to `totals`."""

    KIND = "mean-field"
    prior: np.ndarray
    totals: np.ndarray

    def weights(self, counts: csr_array, topics: np.ndarray, n_jobs: int | None) -> np.ndarray:
        with Workers(n_jobs) as workers:
            return document_concentrations(counts, topics.T * self.totals, self.prior, workers)

    def state(self) -> dict[str, Any]:
        return {"document_prior": self.prior, "topic_concentrations": self.totals}

    @classmethod
    def restore(cls, state: Mapping[str, Any], n_topics: int, n_words: int) -> Self:
        return cls(
            *(checked(state[name], n_topics, least=_LEAST_PRIOR) for name in ("document_prior", "topic_concentrations"))
        )


@dataclass(eq=False)
class Encoded(Posterior):
    """An encoder: affine `layers` with ReLU between them, from a document's normalised counts to a Gaussian.

    The last layer gives the means, and then the log-variances. The proportions are the softmax of the means.
    """

    KIND = "encoder"
    layers: Layers

    def means(self, counts: csr_array, n_jobs: int | None) -> np.ndarray:
        """Return each document's posterior mean. One with no words gets the prior's."""
        counts, (first, first_bias) = as_kernel_input(counts), self.layers[0]
        lengths = counts.sum(axis=1, dtype=np.float64)[:, None]
        # Double precision hides that BLAS rounds a row differently beside other rows.
        later = [(weight.astype(np.float64), bias) for weight, bias in self.layers[1:]]

        def encode(rows: slice) -> np.ndarray:
            units = counts[rows] @ first / np.maximum(lengths[rows], 1e-30) + first_bias
            for weight, bias in later:
                units = np.maximum(units, 0) @ weight + bias
            return np.where(lengths[rows] > 0, units[:, : units.shape[1] // 2], 0)

        with serial_blas, Workers(n_jobs) as workers:
            return np.vstack(workers.map(encode, slices(counts.shape[0], _BLOCK_ROWS)))

    def weights(self, counts: csr_array, topics: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return softmax(self.means(counts, n_jobs), axis=1)

    def select(self, order: np.ndarray) -> Self:
        """Return the same with the topics in another order."""
        (weight, bias), columns = self.layers[-1], np.append(order, len(order) + order)
        return replace(self, layers=[*self.layers[:-1], (weight.take(columns, axis=1), bias[columns])])

    def state(self) -> dict[str, Any]:
        return {
            f"encoder.{number}.{name}": array
            for number, layer in enumerate(self.layers)
            for name, array in zip(("weight", "bias"), layer, strict=True)
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any], n_topics: int, n_words: int) -> Self:
        return cls(_layers(state, n_topics, n_words))


@dataclass(eq=False)
class EncodedProduct(Encoded):
    """An encoder for a model whose words come from softmax(z @ logits + bias), or on the `simplex` from softmax(z)."""

    KIND = "encoder-product"
    logits: np.ndarray
    bias: np.ndarray
    simplex: bool

    def log_likelihoods(self, seen: csr_array, unseen: csr_array, n_jobs: int | None) -> np.ndarray:
        """Return the log-probability of each row of `unseen`, given that of `seen`."""
        latents, found = self.means(seen, n_jobs), np.empty(seen.shape[0])
        latents = softmax(latents, axis=1) if self.simplex else latents
        for rows in slices(len(found), max(1, _LOGITS_AT_ONCE // len(self.bias))):
            logs = log_softmax(latents[rows] @ self.logits + self.bias, axis=1)
            found[rows] = unseen[rows].multiply(logs).sum(axis=1)
        return found

    def select(self, order: np.ndarray) -> Self:
        return replace(super().select(order), logits=self.logits[order])

    def state(self) -> dict[str, Any]:
        return super().state() | {"word_logits": self.logits, "word_bias": self.bias, "simplex": self.simplex}

    @classmethod
    def restore(cls, state: Mapping[str, Any], n_topics: int, n_words: int) -> Self:
        logits, bias = checked(state["word_logits"], n_topics, n_words), checked(state["word_bias"], n_words)
        return cls(_layers(state, n_topics, n_words), logits, bias, bool(state["simplex"]))


POSTERIORS: dict[str, type[Posterior]] = {
    LeaveOneOut.KIND: LeaveOneOut,
    Guided.KIND: Guided,
    MeanField.KIND: MeanField,
    Encoded.KIND: Encoded,
    EncodedProduct.KIND: EncodedProduct,
}


def _layers(state: Mapping[str, Any], n_topics: int, n_words: int) -> Layers:
    layers, n_inputs = [], n_words
    for number in takewhile(lambda number: f"encoder.{number}.bias" in state, count()):
        bias = state[f"encoder.{number}.bias"]
        layers.append((checked(state[f"encoder.{number}.weight"], n_inputs, len(bias)), checked(bias, len(bias))))
        n_inputs = len(bias)
    if not layers or n_inputs != 2 * n_topics:
        raise ValueError("The encoder does not end in the topics.")
    return layers


def checked(array: np.ndarray, *shape: int, least: float = -np.inf) -> np.ndarray:
    if array.shape != shape or not np.isfinite(array).all() or array.min() < least:
        raise ValueError("An array does not fit the topics.")
    return array
