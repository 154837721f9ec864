"""A collapsed Gibbs sampler that starts at given topics, and learns its priors on documents and on words."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betainc, betaln, digamma

from dpgm.kernels.gibbs import sweep

# The sample has at most so many tokens. A long document gives it about so many, or more if there are few documents.
MOST_TOKENS, _DOCUMENT_TOKENS = 200_000, 100
# Shares that rise and fall together are no Dirichlet's. So each stretch of time, of so many documents, has its own.
_MOST_STRETCHES, _STRETCH_DOCUMENTS = 12, 100
_HEAVY = 1e6
# A free prior on words' rates is a mixture of gamma distributions with this shape and these means.
_SHAPE, _MEANS, _LARGEST_COUNT = 8.0, np.geomspace(0.003, 3000, 42), 400


class Sampler:
    """Samples the topics of some tokens. They start from the `topics`, and from documents' scores under `weights`.

    `periods` numbers the documents' times, if those are known.

    Attributes
    ----------
    seen, word_counts
        The words that the sample has, and their tokens in each topic.
    """

    def __init__(
        self, counts: csr_array, topics: np.ndarray, sizes: np.ndarray, weights: np.ndarray, periods: np.ndarray | None
    ) -> None:
        self._random = random = np.random.default_rng(0)
        sizes_in_words = np.diff(counts.indptr)
        rows = random.permutation(np.flatnonzero(sizes_in_words))
        most = max(_DOCUMENT_TOKENS, MOST_TOKENS // len(rows))
        rows = rows[np.minimum(sizes_in_words[rows], most).cumsum() <= MOST_TOKENS]
        counts = counts[rows]
        lengths = counts.sum(axis=1, dtype=np.float64)
        n_documents = np.count_nonzero(np.minimum(lengths, most).cumsum() <= MOST_TOKENS)
        counts, lengths = counts[:n_documents], lengths[:n_documents]
        sample = counts.tocoo()
        kept = random.binomial(sample.data.astype(np.int64), np.minimum(most / lengths, 1)[sample.row])
        entries = random.permutation(np.repeat(np.arange(sample.nnz), kept))
        self.seen, words = np.unique(sample.col[entries], return_inverse=True)
        self._documents, self._words = sample.row[entries].astype(np.uint32), words.astype(np.uint32)
        self._stretches = _stretches(np.zeros(n_documents) if periods is None else periods[rows[:n_documents]])
        self._topics = np.zeros(len(entries), np.uint32)
        self._longer = _more_than(np.bincount(self._documents, minlength=n_documents), self._stretches)
        self._shapes = (n_documents, len(sizes)), (len(self.seen), len(sizes))
        self.document_priors, self.word_prior = np.tile(0.2 * len(sizes) * sizes, (len(self._longer), 1)), 0.05
        self._pseudo_counts: np.ndarray = np.zeros(1, np.float32)
        self._mixture = np.zeros(0)

        # Counts so heavy that a sweep cannot change them give each token an independent first topic.
        shares = np.maximum(counts @ weights.T / lengths[:, None], 0) + 0.05 * sizes
        self._tally()
        self._document_counts += _HEAVY * shares
        self.word_counts += 10 * _HEAVY * topics.T[self.seen] + 1e-3
        self._sweep(self.word_counts.copy())
        self._tally()

    def run(self, n_sweeps: int) -> None:
        """Learn the priors from the present state, and then sweep."""
        counts = self.word_counts.astype(np.intp)
        self._learn_dirichlets(counts)
        pseudo_counts = self._learn_mixture(counts) if len(self._mixture) else np.full(1, self.word_prior)
        self._pseudo_counts = pseudo_counts.astype(np.float32)
        weights = self.word_counts + self._pseudo_counts.take(counts, mode="clip")
        for _ in range(n_sweeps):
            self._sweep(weights)

    def free_word_prior(self) -> None:
        """From now on let words' rates have any distribution. A Dirichlet expects some of them to be next to 0."""
        self._mixture = np.full(len(_MEANS), 1 / len(_MEANS))
        counts, odds = np.arange(_LARGEST_COUNT)[:, None], _SHAPE / (_SHAPE + _MEANS)
        # The negative binomial's chance of each count, and then of all larger ones.
        each = np.exp(_SHAPE * np.log(odds) + counts * np.log1p(-odds) - betaln(_SHAPE, counts + 1)) / (counts + _SHAPE)
        self._chances = np.vstack([each, betainc(_LARGEST_COUNT, _SHAPE, 1 - odds)]) + 1e-300
        self._pulls = np.vstack([(counts + _SHAPE) * (1 - odds) - counts, np.zeros(len(_MEANS))])

    def _tally(self) -> None:
        self._document_counts, self.word_counts = (np.zeros(shape, np.float32) for shape in self._shapes)
        np.add.at(self._document_counts, (self._documents, self._topics), np.float32(1))
        np.add.at(self.word_counts, (self._words, self._topics), np.float32(1))

    def _sweep(self, weights: np.ndarray) -> None:
        state = self._documents, self._words, self._topics, self._document_counts, self.word_counts
        priors = self.document_priors.astype(np.float32)[self._stretches], self._pseudo_counts
        scales = 1 / (np.ones(len(weights), np.float32) @ weights)
        sweep(*state, *priors, weights, scales, self._random.random(len(self._words), np.float32))

    def _learn_dirichlets(self, word_counts: np.ndarray) -> None:
        """Minka's fixed point for a Dirichlet-multinomial, from the histograms of the counts."""
        steps, sizes = np.arange(self._longer.shape[1]), np.bincount(self._topics, minlength=word_counts.shape[1])
        in_documents = np.array([_more_than(column, self._stretches, len(steps)) for column in self._document_counts.T])
        [in_words] = _more_than(word_counts.ravel(), 0)
        for _ in range(10):
            priors, mass = self.document_priors.T[..., None], len(self.seen) * self.word_prior
            gains = (in_documents / (priors + steps)).sum(axis=2) / (self._longer / (priors.sum(axis=0) + steps)).sum(
                axis=1
            )
            self.document_priors = np.clip(self.document_priors * gains.T, 1e-4, 100)
            gain = (in_words / (self.word_prior + np.arange(len(in_words)))).sum() / len(self.seen)
            self.word_prior = min(self.word_prior * gain / (digamma(sizes + mass) - digamma(mass)).sum(), 100)

    def _learn_mixture(self, word_counts: np.ndarray) -> np.ndarray:
        """Fit the free prior by EM. Return how far the expected rate lies above each count."""
        histogram = np.bincount(np.minimum(word_counts.ravel(), _LARGEST_COUNT), minlength=_LARGEST_COUNT + 1)
        self._mixture += 1e-4
        for _ in range(60):
            self._mixture *= (histogram / (self._chances @ self._mixture)) @ self._chances / word_counts.size
        return (self._chances * self._pulls) @ self._mixture / (self._chances @ self._mixture)


def _stretches(periods: np.ndarray) -> np.ndarray:
    """Number runs of whole periods that have about as many documents each."""
    n_stretches = np.clip(len(periods) // _STRETCH_DOCUMENTS, 1, _MOST_STRETCHES)
    return np.unique(np.searchsorted(np.sort(periods), periods) * n_stretches // len(periods), return_inverse=True)[1]


def _more_than(values: np.ndarray, groups: np.ndarray | int, length: int = 0) -> np.ndarray:
    """How many of some whole numbers exceed 0, 1, 2, ..., with a row for each of their `groups`."""
    width = 1 + max(length, int(values.max()))
    found = np.bincount(groups * width + values.astype(np.intp), minlength=(np.max(groups) + 1) * width)
    below = found.reshape(-1, width).cumsum(axis=1)
    return below[:, -1:] - below[:, :-1]
