"""The course of a fit by EM: the start, the spare topics, the repairs and the end."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em import repair, start
from dpgm.em.guidance import Guidance, Guide
from dpgm.em.merging import merge_down
from dpgm.em.pools import Pools
from dpgm.em.prevalence import fit_slopes
from dpgm.em.priors import EmbeddedPrior, FlatPrior, WordPrior
from dpgm.em.recipe import Recipe
from dpgm.em.steps import Steps
from dpgm.em.words import Census
from dpgm.embeddings import blending, spectral
from dpgm.kernels import lanes
from dpgm.kernels.sparse import as_kernel_input, product
from dpgm.parallel import Workers
from dpgm.training import Step

# The fit starts with this share of spare topics, and merges down once they have had some epochs to form.
_SPARE_TOPICS = 0.6
_MERGE_EPOCH = 8
_REPEATING_OVERLAP = 0.65
_LEAST_CLUSTERING_SIZE = 16
_PRIOR_EVERY = 4
# Given topics without vectors get them by this many Newton steps.
_FIRST_PRIOR_STEPS = 3
_MOMENTUM = 0.5
# Given topics often settle within so many epochs. Without extrapolation in those, the fit needs no last pass.
_PLAIN_EPOCHS_OF_GIVEN = 2
_MAX_REPAIR_ROUNDS = 2


class Topics(NamedTuple):
    """A finished fit. The background, if any, is the last entry of the first three.

    Seeded topics, and given ones that keep their order, come first. The rest follow from the largest down.
    """

    distributions: np.ndarray
    tokens: np.ndarray
    document_prior: np.ndarray
    word_prior: WordPrior
    guide: Guide | None = None
    slopes: np.ndarray | None = None


def largest_first(sizes: np.ndarray, n_kept: int) -> np.ndarray:
    """Return the order of topics in which the first `n_kept` stay as they are."""
    return np.append(np.arange(n_kept), n_kept + np.argsort(-sizes[n_kept:], kind="stable"))


class TopicLearner:
    """Leave-one-out EM. All that lasts between epochs is each document's and each word's counts in the topics."""

    LASTING: tuple[str, ...] = (
        *("_steps", "_word_prior", "_slopes"),
        *("epoch", "_age", "n_repairs", "_repair_rounds", "_is_exhausted"),
    )

    def __init__(self, counts: csr_array, recipe: Recipe, random: np.random.Generator, workers: Workers) -> None:
        is_used = np.diff(counts.indptr) > 0
        self.counts = counts = as_kernel_input(counts if is_used.all() else counts[is_used])
        self.recipe, self.workers = recipe, workers
        self.epoch = self.n_repairs = self._repair_rounds = 0
        self._is_exhausted = False
        self._steering, given = recipe.steering.of_rows(is_used), recipe.start
        self._slopes: np.ndarray | None = None

        n_spare = max(2, round(_SPARE_TOPICS * recipe.n_topics)) if recipe.n_topics > 1 else 0
        n_topics = min(recipe.n_topics + n_spare, counts.shape[0])
        # The first topics, which are neither merged away, nor repaired, nor sorted.
        self.n_kept = self._steering.n_seeded
        if given.topics is not None:
            n_topics = max(recipe.n_topics, len(given.topics))
            self.n_kept = min(recipe.n_topics, len(given.topics)) if given.keep_order else self.n_kept
        strength = float(recipe.embeddings is not None) if recipe.guidance is None else recipe.guidance
        word_vectors, self._document_vectors = self._embed(is_used, n_topics, bool(strength), random)
        if given.topics is None:
            weights, seeds = spectral.document_weights(counts), self._steering.seeds
            leanings = None if seeds is None else seeds.for_clusters(counts)
            labels = start.cluster(self._document_vectors, weights, n_topics, random, workers, leanings)

        self._census = census = Census.of(counts)
        self._frequencies = frequencies = census.frequencies
        self.word_vectors = word_vectors
        self._word_prior: WordPrior = FlatPrior(recipe.word_prior)
        if word_vectors is not None:
            self._word_prior = EmbeddedPrior(word_vectors, census.smoothed, n_topics, census.prior_mass(recipe))
            if given.topic_vectors is not None:
                self._word_prior.move_to(given.topic_vectors)
        self._guidance = None
        if strength:
            self._guidance = Guidance(counts, self._document_vectors, recipe, strength, random, workers)
        if given.topics is None:
            self._begin(*start.first_counts(counts, labels, n_topics, recipe.has_background), n_topics)
        else:
            joint = start.given_topics(given, frequencies, recipe.has_background, n_topics)
            self._begin(*start.spread_counts(counts, frequencies, joint), n_topics)

    def step(self) -> Step:
        if self.epoch == 0 and self.recipe.start.topics is not None:
            return self._step_from_given(len(self.recipe.start.topics))
        if self.epoch == _MERGE_EPOCH:
            self._merge_spare_topics()
        self._maximize(update_prior=self._age < 2 or self._age % _PRIOR_EVERY == 0)
        # Only a count that EM itself produced tells in which direction EM is going.
        n_plain = 1 if self.recipe.start.topics is None else _PLAIN_EPOCHS_OF_GIVEN
        step = self._steps.expect(_MOMENTUM if self._age >= n_plain else 0)
        self.epoch += 1
        self._age += 1
        return step

    def revise(self) -> bool:
        """Merge the spare topics, if that is still to do. Else give dead and duplicate topics a fresh start."""
        if self._merge_spare_topics():
            return True
        if self._repair_rounds == _MAX_REPAIR_ROUNDS or self.n_kept == self.recipe.n_topics:
            return False
        steps = self._steps
        faulty = repair.find_faulty(steps.in_topics(), self.n_kept)
        if not faulty:
            return False
        self.n_repairs += len(faulty)
        self._repair_rounds += 1
        self._age = 0
        repair.dissolve(faulty, *steps.topic_counts())
        if self.recipe.has_background and self._is_exhausted:
            in_background, in_topics = steps.word_counts[:, steps.n_topics], steps.in_topics().sum(axis=1)
            if (theme := repair.find_theme(self.counts, in_background, in_topics, len(faulty))) is not None:
                repair.move_theme(faulty.pop(), steps.n_topics, theme, steps.document_counts, steps.word_counts)
        repair.split_into(faulty, *steps.topic_counts(), self.counts, self._document_vectors)
        return True

    def finish(self) -> Topics:
        """Make a last pass with no extrapolation, and return the topics."""
        self._merge_spare_topics()
        steps, n_topics = self._steps, self.recipe.n_topics
        if self.recipe.start.topics is None or not 0 < self._age <= _PLAIN_EPOCHS_OF_GIVEN:
            self._maximize(update_prior=self._age == 0)
            steps.expect(momentum=0)
        # The seeds have done their work. The topics' words are those that the documents gave them.
        self._steering = replace(self._steering, seeds=None)
        self._maximize(update_prior=True)

        sizes = steps.sizes(np.float64)
        order = largest_first(sizes[:n_topics], self.n_kept)
        slopes = None if self._slopes is None else self._slopes[:, order]
        self._word_prior.select(order)
        distributions, tokens, document_prior = steps.finished(self.counts, sizes, order)
        guide = None
        if self._guidance and isinstance(self._word_prior, EmbeddedPrior):
            document_counts, odds = steps.document_counts[:, order], tokens[n_topics:] / tokens[:n_topics].sum()
            guide = self._guidance.distil(self.counts, document_counts, self._word_prior.word_vectors, odds)
        return Topics(distributions, tokens, document_prior, self._word_prior, guide, slopes)

    @property
    def steps(self) -> Steps:
        return self._steps

    def gather(self) -> None:
        self._steps.gather()

    def reshape(self, saved: dict[str, Any]) -> None:
        if (n_topics := saved["_steps"]["n_topics"]) != self._steps.n_topics:
            del self._steps
            n_columns = n_topics + self.recipe.has_background
            document_counts, word_counts = (lanes.zeros(length, n_columns) for length in self.counts.shape)
            self._begin(document_counts, word_counts, n_topics)

    def _embed(
        self, is_used: np.ndarray, n_topics: int, is_guided: bool, random: np.random.Generator
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """Return vectors for the words and for the documents, as far as this fit needs them."""
        counts, recipe, given, workers = self.counts, self.recipe, self.recipe.start, self.workers
        is_settled = given.topics is not None and self.n_kept == recipe.n_topics and not is_guided
        if is_settled and (given.word_vectors is not None or not recipe.smoothing):
            return given.word_vectors, np.zeros((counts.shape[0], 0), np.float32)
        if given.word_vectors is not None:
            return given.word_vectors, spectral.unit_rows(product(spectral.tf_idf(counts), given.word_vectors, workers))

        pools = None if self._steering.pools is None else Pools(self._steering.pools)
        if given.spectrum is not None:
            spectrum = given.spectrum._replace(weighted=spectral.tf_idf(counts))
        else:
            spectrum = (pools or spectral).decompose(counts, recipe.embedding_size, random, workers)
        size = max(_LEAST_CLUSTERING_SIZE, n_topics)
        documents = blending.blend_documents(spectrum, recipe.embeddings, is_used, size, workers)
        spectrum = spectrum.leading(recipe.embedding_size)
        words = blending.blend_words(spectrum, recipe.embeddings, recipe.embedding_size) if recipe.smoothing else None
        return words, documents if pools is None else pools.blend(documents, counts)

    def _step_from_given(self, n_given: int) -> Step:
        """Read the documents by the given topics as they are, since an M-step would first smooth them again."""
        steps, recipe = self._steps, self.recipe
        for _ in range(_FIRST_PRIOR_STEPS if recipe.start.topic_vectors is None else 1):
            self._update_word_prior()
        steps.maximize()
        steps.read_by(start.given_topics(recipe.start, self._frequencies, recipe.has_background, steps.n_topics))
        self._update_document_priors()
        step = steps.expect(momentum=0)
        if missing := range(n_given, steps.n_topics):
            repair.split_into(missing, *steps.topic_counts(), self.counts, self._document_vectors)
        self.epoch = 1
        # The words' first counts were a guess, so how far they moved says nothing.
        return step._replace(change=1.0)

    def _begin(self, document_counts: np.ndarray, word_counts: np.ndarray, n_topics: int) -> None:
        self._steps = Steps(
            self.counts, document_counts, word_counts, n_topics, self._census, self.recipe, self.workers
        )
        # Epochs since the counts were last rearranged.
        self._age = 0

    def _maximize(self, *, update_prior: bool) -> None:
        if update_prior:
            self._update_word_prior()
        # Documents of one pool hold each other in place, unless each soon hears how the others have moved.
        if update_prior or self._steering.pools is not None:
            self._update_document_priors()
        self._steps.maximize()

    def _update_word_prior(self) -> None:
        steps, seeds = self._steps, self._steering.seeds
        steps.update_prior(self._word_prior)
        if seeds is not None:
            steps.pseudo_counts[:, : self._steering.n_seeded] += seeds.for_words(self._frequencies)

    def _update_document_priors(self) -> None:
        steps, steering = self._steps, self._steering
        parts = [] if self._guidance is None else [self._guidance.pseudo_counts(steps.topic_counts()[0])]
        if steering.pools is not None:
            parts.append(Pools(steering.pools).pseudo_counts(steps.topic_counts()[0]))
        if steering.seeds is not None:
            parts.append(steering.seeds.for_documents(self.counts))
        if parts:
            steps.own_priors = np.zeros_like(steps.document_counts)
            for part in parts:
                steps.own_priors[:, : part.shape[1]] += part
        # Topics form from the words alone. Covariates come in once the spare ones are gone.
        if steering.covariates is not None and steps.n_topics == self.recipe.n_topics:
            self._slopes = fit_slopes(
                steering.covariates, steps.topic_counts()[0], *steps.shared_priors(), self._slopes
            )
            steps.tilts = steering.covariates.tilts(self._slopes)

    def _merge_spare_topics(self) -> bool:
        steps, n_topics = self._steps, self.recipe.n_topics
        if steps.n_topics == n_topics:
            return False
        columns, overlaps = merge_down(*steps.topic_counts(), n_topics, self.n_kept)
        # If the spare topics only repeated others, the corpus has no more to offer outside the background.
        self._is_exhausted = bool(np.median(overlaps) > _REPEATING_OVERLAP)
        self._word_prior.select(columns)
        if self.recipe.has_background:
            columns = np.append(columns, steps.n_topics)
        kept = lanes.padded(steps.document_counts[:, columns]), lanes.padded(steps.word_counts[:, columns])
        del self._steps, steps
        self._begin(*kept, n_topics)
        return True
