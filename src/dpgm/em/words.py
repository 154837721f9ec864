"""The words' side of EM, whose size does not depend on the number of documents: their census, and the M-step."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.company import favour_company
from dpgm.em.priors import WordPrior
from dpgm.em.recipe import Recipe
from dpgm.kernels import lanes
from dpgm.kernels.topics import maximize
from dpgm.parallel import Workers, slices

WORD_BLOCK = 2048
_CENSUS_BLOCK = 1 << 21
# Documents of this many tokens get half of the distinctness: shorter ones have little background to give.
_HALF_LENGTH = 85
# What a unit of distinctness is worth: in the rivalry of topics, and in how far leading words follow their company.
_RIVALRY, _COMPANY = 0.6, 105
# With fewer tokens a topic, too little is left when one is left out, so the fit moves towards plain EM.
_TOKENS_TO_LEAVE_OUT = 50
# Keeps a shrinking topic within reach of the documents.
_LEAST_PRIOR = 0.1
_UNDAMPING_DOCUMENTS = 15
# The background's pseudo-counts, as shares: of a topic's for its words, and of its own mean count in a new document.
_BACKGROUND_SMOOTHING = 0.1
_BACKGROUND_PRIOR = 0.1


class Census(NamedTuple):
    """Each word's tokens and the documents that hold it, and the number of documents that have words."""

    frequencies: np.ndarray
    holders: np.ndarray
    n_documents: int

    @classmethod
    def of(cls, counts: csr_array) -> Self:
        n_words = counts.shape[1]
        frequencies, holders = np.zeros(n_words), np.zeros(n_words, np.int64)
        for entries in slices(counts.nnz, _CENSUS_BLOCK):
            words = counts.indices[entries].astype(np.intp)
            frequencies += np.bincount(words, counts.data[entries], n_words)
            holders += np.bincount(words, minlength=n_words)
        return cls(frequencies, holders, int(np.count_nonzero(np.diff(counts.indptr))))

    @property
    def n_tokens(self) -> float:
        return float(self.frequencies.sum())

    @property
    def smoothed(self) -> np.ndarray:
        """A word that never occurs counts as a fraction of the rarest that does."""
        return np.maximum(self.frequencies, self.frequencies[self.frequencies > 0].min() / 4)

    def prior_mass(self, recipe: Recipe) -> float:
        """The tokens that an average topic's embedded prior is worth."""
        return float(recipe.smoothing * np.sqrt(np.count_nonzero(self.frequencies) * self.n_tokens / recipe.n_topics))


class TopicWords:
    """The words' counts in `n_topics` topics, and in a background after them, and the probabilities that they give.

    All matrices are words x topics, laid out by `lanes.zeros`. The caller keeps the topics' `pseudo_counts` up to date.
    """

    LASTING: tuple[str, ...] = ("n_topics", "word_counts", "pseudo_counts")

    def __init__(
        self, word_counts: np.ndarray, n_topics: int, census: Census, recipe: Recipe, workers: Workers
    ) -> None:
        self.word_counts, self.n_topics, self.census = word_counts, n_topics, census
        self.recipe, self.workers = recipe, workers
        self.weights, self.floors, self.pseudo_counts = (lanes.zeros(*word_counts.shape) for _ in range(3))
        if recipe.has_background:
            smoothed = census.smoothed
            mass = _BACKGROUND_SMOOTHING * census.prior_mass(recipe)
            self.pseudo_counts[:, n_topics] = mass * smoothed / smoothed.sum()
        self._is_topic = lanes.zeros(1, word_counts.shape[1])
        self._is_topic[0, :n_topics] = 1
        distinctness = recipe.distinctness / (1 + (_HALF_LENGTH * census.n_documents / census.n_tokens) ** 2)
        self.distinctness, self._company = _RIVALRY * distinctness, _COMPANY * distinctness * recipe.start.company
        self.left_out = recipe.left_out * min(1, census.n_tokens / (_TOKENS_TO_LEAVE_OUT * n_topics))
        self.word_blocks = list(slices(len(word_counts), WORD_BLOCK))

    def in_topics(self) -> np.ndarray:
        """A view of the words' counts without the background."""
        return self.word_counts[:, : self.n_topics]

    def update_prior(self, prior: WordPrior) -> None:
        prior.update(self.in_topics(), self.pseudo_counts[:, : self.n_topics], self.workers)

    def document_prior(self, sizes: np.ndarray) -> np.ndarray:
        """Each topic's pseudo-count in a document, given the topics' numbers of tokens."""
        weights = sizes / sizes.mean() + _LEAST_PRIOR if self.recipe.prior_follows_sizes else np.ones(len(sizes))
        return self.recipe.document_prior * weights / weights.mean()

    def prior_and_odds(self, sizes: np.ndarray) -> tuple[np.ndarray, np.float32]:
        """Return what the kernels take as the documents' prior, and the background's odds against the topics."""
        prior = lanes.zeros(*self._is_topic.shape)
        prior[0, : self.n_topics] = self.document_prior(sizes[: self.n_topics])
        return prior, np.float32(sizes[self.n_topics :].sum() / sizes[: self.n_topics].sum())

    def maximize(self) -> None:
        """Turn the words' counts into `weights`. A topic's probabilities are those times its entry of `scales`."""
        in_topics = self.word_counts @ self._is_topic[0]
        # Measured against the probability of a typical token's word, rivalry means the same for any vocabulary.
        typical = np.square(in_topics / in_topics.sum()).sum()
        strength = np.float32(self.distinctness / (typical * self.n_topics))
        rivalry = self._is_topic * strength / (column_sums(self.word_counts) + 1)

        def maximize_some(words: slice) -> np.ndarray:
            totals = np.zeros_like(rivalry)
            counts, pseudo_counts = self.word_counts[words], self.pseudo_counts[words]
            maximize(counts, pseudo_counts, rivalry, self._is_topic, self.weights[words], self.floors[words], totals)
            return totals

        totals = np.sum(self.workers.map(maximize_some, self.word_blocks), axis=0)
        self.scales = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)

    def finished(
        self, counts: csr_array, sizes: np.ndarray, order: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the distributions, their tokens, and the prior of a new document: the topics in `order`, and then
        the background."""
        n_topics, census = self.n_topics, self.census
        tokens = sizes[: n_topics + self.recipe.has_background]
        background_prior = self.recipe.document_prior + _BACKGROUND_PRIOR * tokens[n_topics:] / census.n_documents
        document_prior = np.append(self.document_prior(tokens[order]), background_prior)
        order = np.append(order, np.arange(n_topics, len(tokens)))

        # Damping decides which topics a word belongs to, not how common it is. But the bursts of a word that is
        # in few documents say little about new ones.
        counted = self.word_counts.sum(axis=1)
        undamping = np.divide(census.frequencies, counted, out=np.ones(len(counted)), where=counted > 0)
        undamping **= census.holders / (census.holders + _UNDAMPING_DOCUMENTS)
        distributions = np.empty((len(order), len(counted)))
        for words in self.word_blocks:
            np.multiply(self.weights[words].T[order], undamping[words], out=distributions[:, words])
        distributions /= distributions.sum(axis=1, keepdims=True)
        if self._company:
            favour_company(distributions, tokens[order], counts, self._company)
        return distributions, tokens[order], document_prior


def column_sums(matrix: np.ndarray) -> np.ndarray:
    """Several times faster than `sum(axis=0)` on a tall matrix."""
    return np.ones(len(matrix), np.float32) @ matrix
