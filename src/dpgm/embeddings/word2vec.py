"""Skip-gram and CBOW with negative sampling, with one result on any number of threads.

For skip-gram the words are dealt into classes, and the pairs of words are grouped by their two classes. Groups that
share neither class touch different rows, so threads can learn from them side by side, each with negative words
from its own class. CBOW has several inputs for an example, which allows no such cut. It runs on one thread.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from dpgm.data.text.stream import Stream
from dpgm.embeddings.sentences import Sentences
from dpgm.errors import DivergenceError, InputError
from dpgm.kernels import lanes
from dpgm.kernels.word2vec import BATCH, continuous_bag, skip_gram, sort_pairs
from dpgm.parallel import Workers, slices

_MAX_CLASSES = 8
_LEAST_WORDS_IN_CLASS = 1000
_NOISE_POWER = 0.75
_NOISE_SLOTS_PER_WORD = 32
_LAST_RATE = 1e-4
# A round has one learning rate, and its pairs are in memory together.
_PAIRS_IN_ROUND = 1_000_000
_LEAST_ROUNDS = 40
# By default a small corpus gets more epochs, so that this many tokens are seen.
_TOKENS_TO_SEE = 10_000_000
_DEFAULT_EPOCHS = (5, 50)


class Settings(Protocol):
    """`Word2VecOptions` describes these."""

    size: int
    window: int
    negatives: int
    epochs: int | None
    subsample: float
    learning_rate: float | None


def train(
    sentences: Sentences, settings: Settings, random: np.random.Generator, workers: Workers, *, cbow: bool
) -> np.ndarray:
    """Return a vector for each word: zeros for one that is in no sentence."""
    frequencies = sentences.frequencies()
    if not (n_tokens := int(frequencies.sum())):
        raise InputError("No document has two words to learn word vectors from. Give longer documents.")
    epochs = settings.epochs or int(np.clip(_TOKENS_TO_SEE // n_tokens, *_DEFAULT_EPOCHS))
    first_rate = settings.learning_rate or (0.05 if cbow else 0.025)
    rarity = settings.subsample * n_tokens / np.maximum(frequencies, 1)
    kept = (np.sqrt(rarity) + rarity if settings.subsample else np.ones(len(rarity))).astype(np.float32)
    round_size = min(_PAIRS_IN_ROUND // (settings.window + 1), max(1000, epochs * n_tokens // _LEAST_ROUNDS))

    network = _Network(frequencies, settings, random, workers, cbow=cbow)
    for epoch in range(epochs):
        network.deal()
        stream = sentences.shuffled(random)
        for part in slices(len(stream.ids), round_size):
            done = (epoch + (part.start + part.stop) / 2 / len(stream.ids)) / epochs
            rate = np.float32(first_rate + (min(_LAST_RATE, first_rate) - first_rate) * done)
            words, firsts, lasts = _windows(stream, part, kept, settings.window, random)
            (network.learn_bags if cbow else network.learn_pairs)(words, firsts, lasts, rate)
    vectors = network.inputs[:, : settings.size] * (frequencies > 0)[:, None]
    if not np.abs(vectors).max() < 1e3:
        raise DivergenceError("The word vectors grew without bound. Lower --learning-rate.")
    return vectors


def _windows(
    stream: Stream, part: slice, kept: np.ndarray, window: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thin out the common words in a part of the stream, and give each that stays a window of random reach."""
    inner = stream.bounds[slice(*np.searchsorted(stream.bounds, [part.start, part.stop]))]
    piece = Stream(np.r_[part.start, inner, part.stop] - part.start, stream.ids[part])
    piece = piece.where(random.random(len(piece.ids), np.float32) < kept[piece.ids])
    places, reach = np.arange(len(piece.ids)), random.integers(1, window + 1, len(piece.ids))
    firsts = np.maximum(places - reach, piece.spread(piece.bounds[:-1]))
    return piece.ids, firsts, np.minimum(places + reach + 1, piece.spread(piece.bounds[1:]))


class _Network:
    """Each word's vector as an input and as an output."""

    def __init__(
        self, frequencies: np.ndarray, settings: Settings, random: np.random.Generator, workers: Workers, *, cbow: bool
    ) -> None:
        self.settings, self.random, self.workers = settings, random, workers
        n_words, n_used = len(frequencies), np.count_nonzero(frequencies)
        self.inputs = lanes.padded((2 * random.random((n_words, settings.size), np.float32) - 1) / settings.size)
        self.outputs = lanes.zeros(n_words, settings.size)
        noise = frequencies**_NOISE_POWER
        self._slots = np.ceil(noise * (_NOISE_SLOTS_PER_WORD * n_used / noise.sum())).astype(np.int64)
        self._ranks = np.argsort(np.argsort(-frequencies, kind="stable"))
        affordable = 1 if cbow else np.clip(n_used // _LEAST_WORDS_IN_CLASS, 1, _MAX_CLASSES)
        self._n_classes = 2 ** int(np.log2(affordable))

    def deal(self) -> None:
        """Put the words into new classes, which are alike in their words' frequencies."""
        turns = self.random.integers(self._n_classes, size=len(self._ranks) // self._n_classes + 1)
        self._classes = ((self._ranks + turns[self._ranks // self._n_classes]) % self._n_classes).astype(np.uint8)
        members = (np.flatnonzero(self._classes == number) for number in range(self._n_classes))
        self._noise = [np.repeat(words.astype(np.int32), self._slots[words]) for words in members]

    def learn_pairs(self, words: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, rate: np.float32) -> None:
        ends = np.zeros((self._n_classes, self._n_classes), np.int64)
        pairs = np.empty((int((lasts - firsts - 1).sum()), 2), np.int32)
        sort_pairs(words, firsts, lasts, self._classes, ends, pairs)
        groups = np.split(pairs, ends.ravel()[:-1])

        def learn(task: tuple[int, int, int]) -> None:
            source, target, seed = task
            group = groups[source * self._n_classes + target]
            negatives = self._negatives(target, len(group), np.random.default_rng(seed))
            skip_gram(self.inputs, self.outputs, group, negatives, rate, self._errors())

        for tasks in self._schedule():
            self.workers.map(learn, tasks)

    def learn_bags(self, words: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, rate: np.float32) -> None:
        negatives = self._negatives(0, len(words), self.random)
        scratch = self._errors(), lanes.zeros(2 * BATCH, self.settings.size), np.zeros((BATCH, 2), np.int32)
        continuous_bag(self.inputs, self.outputs, words, firsts, lasts, negatives, rate, *scratch)

    def _schedule(self) -> Iterator[list[tuple[int, int, int]]]:
        """Sets of (input class, output class, seed) in which no class comes twice. Together they hold every group."""
        classes = range(self._n_classes)
        for shift in self.random.permutation(self._n_classes).tolist():
            seeds = self.random.integers(2**63, size=self._n_classes).tolist()
            yield [((target + shift) % self._n_classes, target, seeds[target]) for target in classes]

    def _negatives(self, number: int, n_examples: int, random: np.random.Generator) -> np.ndarray:
        """A row of words from one class for each whole batch. The few examples left over are skipped."""
        noise = self._noise[number]
        return noise.take(random.integers(len(noise), size=(n_examples // BATCH, self.settings.negatives)))

    def _errors(self) -> np.ndarray:
        return np.zeros((self.settings.negatives + 1, BATCH), np.float32)
