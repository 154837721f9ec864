"""EM for a corpus of any size: topics form on a sample, and then learn from batch after batch of all the documents.

This is the stepwise EM of Liang and Klein (2009). Nothing is kept for a document, and the counts are only ever read a
run of rows at a time, so they may stay on disk.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dpgm.em import sampling
from dpgm.em.guidance import Guide
from dpgm.em.learner import TopicLearner, Topics, largest_first
from dpgm.em.pilot import with_rare_subjects, with_seeded_subjects
from dpgm.em.priors import EmbeddedPrior, FlatPrior, WordPrior
from dpgm.em.recipe import Recipe
from dpgm.em.runs import MOST_AT_ONCE, Reader
from dpgm.em.steps import Batch
from dpgm.em.words import Census, TopicWords
from dpgm.embeddings import spectral
from dpgm.kernels import lanes
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers
from dpgm.training import Step, pause

# The fit of the sample uses only its commonest words, and need not settle as far as one that nothing follows.
FIRST_WORDS = 40_000
_FIRST_TOLERANCE, _FIRST_EPOCHS = 0.008, 60
_DIRECTIONS_PER_TOPIC, _MOST_DIRECTIONS, _MOST_DECOMPOSED = 1.3, 400, 100_000
# A batch is runs from all over the corpus, whose order may follow time or subject. It has at least so many entries.
LEAST_BATCH = 1 << 19
# An update of the topics visits every cell, so a batch has an entry for every few.
_CELLS_PER_ENTRY, _MOST_BATCHES = 6, 32
_PRIOR_UPDATES = 2
# A batch replaces this many times its share of all that has been read, which never counts as more than so many epochs.
_FORGETTING, _LONGEST_MEMORY = 3, 2


class StepwiseLearner:
    """An epoch is a pass over all the documents, and the first begins with the fit of the sample.

    The change of a step is its gain in log-likelihood per token.
    """

    LASTING = (
        *("_first", "_first_epochs", "n_repairs", "_guide", "_slopes", "_words", "_word_prior", "_sizes"),
        *("_epoch", "_position", "_n_read", "_log_likelihood", "_last_objective"),
    )

    def __init__(self, counts: csr_array, recipe: Recipe, random: np.random.Generator, workers: Workers) -> None:
        self.counts, self.recipe, self.workers, self._team = counts, recipe, workers, workers.team
        self._census = Census.of(counts)
        rows = sampling.sample_rows(counts, recipe.n_topics, random, recipe.steering.pools)
        self._commonest = np.sort(np.argsort(-self._census.holders, kind="stable")[:FIRST_WORDS])
        # The effects of covariates must be learned from a sample that is random.
        if recipe.start.topics is None and recipe.start.spectrum is None and recipe.steering.covariates is None:
            rows = with_rare_subjects(counts, rows, self._commonest, self._census, recipe, random, workers)
        rows = with_seeded_subjects(counts, rows, recipe)
        sample = as_kernel_input(counts[rows])
        self._n_read = int(sample.nnz)
        self._first: TopicLearner | None = self._begin(sample, recipe.of_rows(rows), random)
        self._n_kept, self._seed = self._first.n_kept, int(random.integers(2**63))

        self._reader = Reader(counts, self._census, recipe.steering, workers)
        self._runs = self._reader.runs(slice(0, counts.shape[0]))
        least = max(LEAST_BATCH, counts.shape[1] * recipe.n_topics / _CELLS_PER_ENTRY)
        affordable = counts.nnz / (MOST_AT_ONCE * self._team.size)
        self._n_batches = min(math.ceil(max(min(counts.nnz / least, _MOST_BATCHES), affordable)), len(self._runs))

        self._words: TopicWords | None = None
        self._word_prior: WordPrior = FlatPrior(recipe.word_prior)
        self._guide: Any = None
        self._slopes: np.ndarray | None = None
        self._sizes = np.zeros(0)
        self._epoch = self._position = self._first_epochs = self.n_repairs = 0
        self._log_likelihood, self._last_objective = 0.0, -math.inf

    def step(self) -> Step:
        if self._first is not None:
            self._take_over(self._fit_sample(self._first))
        order = np.random.default_rng([self._seed, self._epoch]).permutation(len(self._runs))
        batches = np.array_split(order, self._n_batches)
        while self._position < len(batches):
            self._learn_from([self._runs[number] for number in batches[self._position]])
            self._position += 1
            pause()
        objective = self._log_likelihood / self._census.n_tokens
        gain, self._last_objective = objective - self._last_objective, objective
        self._epoch, self._position, self._log_likelihood = self._epoch + 1, 0, 0.0
        return Step(objective, min(max(gain, 0.0), 1.0))

    def revise(self) -> bool:
        return False

    def finish(self) -> Topics:
        assert self._words is not None
        del self._fresh
        # The seeds have done their work. The topics' words are those that the documents gave them.
        self._words.update_prior(self._word_prior)
        self._words.maximize()
        is_tied = self._guide is not None or self._slopes is not None
        order = largest_first(self._sizes[: self.recipe.n_topics], self.recipe.n_topics if is_tied else self._n_kept)
        words, self._words = self._words, None
        del words.floors, words.pseudo_counts
        self._word_prior.select(order)
        guide = None if self._guide is None else Guide(*self._guide)
        return Topics(*words.finished(self.counts, self._sizes, order), self._word_prior, guide, self._slopes)

    def gather(self) -> None:
        if self._first is not None:
            self._first.gather()

    def reshape(self, saved: dict[str, Any]) -> None:
        if saved["_first"] is None:
            self._open()

    def _begin(self, sample: csr_array, recipe: Recipe, random: np.random.Generator) -> TopicLearner:
        given, steering, self._first_words = recipe.start, recipe.steering, np.arange(sample.shape[1])
        if given.topics is None and given.spectrum is None and steering.pools is None:
            # Small topics are told apart only by the later directions.
            rank = max(recipe.embedding_size, min(round(_DIRECTIONS_PER_TOPIC * recipe.n_topics), _MOST_DIRECTIONS))
            found = spectral.directions(spectral.tf_idf(sample), rank, random, self.workers, _MOST_DECOMPOSED)
            spectrum = spectral.Spectrum(sample[:0], *found)
            del found
            is_plain = recipe.embeddings is None and steering.seeds is None and not recipe.guidance
            if is_plain and sample.shape[1] > FIRST_WORDS:
                vectors = spectrum.leading(recipe.embedding_size).word_vectors()
                self._word_vectors = vectors if recipe.smoothing else None
                self._first_words = kept = self._commonest
                sample, spectrum = sample[:, kept], spectrum._replace(basis=spectrum.basis[kept])
            recipe = replace(recipe, start=replace(given, spectrum=spectrum))
        first = TopicLearner(sample, recipe, random, self.workers)
        if len(self._first_words) == self.counts.shape[1]:
            self._word_vectors = first.word_vectors
        return first

    def _fit_sample(self, first: TopicLearner) -> Topics:
        while self._first_epochs < _FIRST_EPOCHS:
            has_settled = first.step().change < _FIRST_TOLERANCE and not first.revise()
            self._first_epochs = _FIRST_EPOCHS if has_settled else self._first_epochs + 1
            pause()
        self.n_repairs = first.n_repairs
        return first.finish()

    def _take_over(self, topics: Topics) -> None:
        self._guide, self._slopes = topics.guide, topics.slopes
        words = self._open()
        self._sizes[: len(topics.tokens)] = topics.tokens
        words.word_counts[self._first_words, : len(topics.tokens)] = topics.distributions.T * topics.tokens
        if isinstance(self._word_prior, EmbeddedPrior) and isinstance(topics.word_prior, EmbeddedPrior):
            self._word_prior.move_to(topics.word_prior.topic_vectors)

    def _open(self) -> TopicWords:
        """Give up the fit of the sample, and make room for all the words."""
        self._first, recipe, census = None, self.recipe, self._census
        shape = self.counts.shape[1], recipe.n_topics + recipe.has_background
        self._words = TopicWords(lanes.zeros(*shape), recipe.n_topics, census, recipe, self.workers)
        self._fresh = lanes.zeros(*shape)
        self._sizes = np.zeros(self._fresh.shape[1])
        if self._word_vectors is not None:
            mass = census.prior_mass(recipe)
            self._word_prior = EmbeddedPrior(self._word_vectors, census.smoothed, recipe.n_topics, mass)
        return self._words

    def _maximize(self, *, update_prior: bool) -> TopicWords:
        words = self._words
        assert words is not None
        if update_prior:
            words.update_prior(self._word_prior)
            if (seeds := self.recipe.steering.seeds) is not None:
                # The counts stand for only as much of the corpus as has been read.
                frequencies = self._census.frequencies * min(1, self._n_read / self.counts.nnz)
                words.pseudo_counts[:, : seeds.members.shape[1]] += seeds.for_words(frequencies)
        words.maximize()
        return words

    def _learn_from(self, runs: list[slice]) -> None:
        # While the counts are still few beside those to come, they change fastest, and their prior keeps up.
        is_early = self._epoch == 0 and self._position < _PRIOR_UPDATES
        every = -(-self._n_batches // _PRIOR_UPDATES)
        words = self._maximize(update_prior=is_early or self._position % every == 0)
        self._team.check_agreement(words.scales)
        prior, odds = words.prior_and_odds(self._sizes)
        batch, reader = Batch(slice(None), words.weights, words.floors, words.scales, prior), self._reader
        reader.slopes = self._slopes
        sizes, log_likelihood = reader.add_up(runs[self._team.share(len(runs))], batch, odds, words, self._fresh)
        self._log_likelihood += self._team.total(log_likelihood)[0]
        self._team.sum(self._fresh)

        # The counts stand for as many entries as have been read, up to the whole corpus.
        n_new = sum(int(reader.pointers[rows.stop] - reader.pointers[rows.start]) for rows in runs)
        before = min(self._n_read, _LONGEST_MEMORY * self.counts.nnz)
        self._n_read = before + n_new
        kept, scale = (before / self._n_read) ** _FORGETTING, min(self._n_read, self.counts.nnz)
        old, new = kept * scale / min(before, self.counts.nnz), (1 - kept) * scale / max(n_new, 1)
        self._sizes = old * self._sizes + new * self._team.sum(sizes)

        def blend(block: slice) -> None:
            words.word_counts[block] *= old
            words.word_counts[block] += new * self._fresh[block]
            self._fresh[block] = 0

        self.workers.map(blend, words.word_blocks)
