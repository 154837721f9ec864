"""A sample in which rare subjects show: those that the user has seeded, and those that a quick fit explains worst."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from dpgm.em import runs
from dpgm.em.learner import TopicLearner
from dpgm.em.recipe import Recipe, Steering
from dpgm.em.steps import Batch
from dpgm.em.words import Census
from dpgm.parallel import Workers, balanced_rows, slices
from dpgm.training import train

# As multiples of the sample: the documents that the pilot is fitted to, that it reads, and that it picks.
_FITTED, _READ, _PICKED = 0.4, 4, 0.15
_EPOCHS = 6
_ROWS_AT_ONCE = 8192


def with_seeded_subjects(counts: csr_array, rows: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Add to the sample `rows`, for each list of seeds, half a topic's worth of the documents that have most of it."""
    seeds, used = recipe.steering.seeds, np.flatnonzero(np.diff(counts.indptr))
    if seeds is None or recipe.start.topics is not None:
        return rows
    best, scores = np.zeros((0, recipe.steering.n_seeded), np.intp), np.zeros((0, recipe.steering.n_seeded))
    for block in slices(len(used), _ROWS_AT_ONCE):
        some = counts[used[block]]
        scores = np.vstack([scores, (some.log1p() @ seeds.members).toarray() / np.sqrt(np.diff(some.indptr))[:, None]])
        best = np.vstack([best, np.tile(used[block, None], scores.shape[1])])
        kept = np.argsort(-scores, axis=0, kind="stable")[: len(rows) // (2 * recipe.n_topics)]
        best, scores = np.take_along_axis(best, kept, axis=0), np.take_along_axis(scores, kept, axis=0)
    return np.union1d(rows, best[scores > 0])


def with_rare_subjects(
    counts: csr_array,
    rows: np.ndarray,
    columns: np.ndarray,
    census: Census,
    recipe: Recipe,
    random: np.random.Generator,
    workers: Workers,
) -> np.ndarray:
    """Replace some of the sample `rows` by such documents. Only the words in `columns` are looked at."""
    others = np.setdiff1d(np.flatnonzero(np.diff(counts.indptr)), rows, assume_unique=True)
    if len(others) < len(rows) / 2:
        return rows
    rows, others = random.permutation(rows), np.sort(random.permutation(others)[: _READ * len(rows)])
    plain = replace(recipe, embeddings=None, guidance=0.0, steering=Steering())
    pilot = TopicLearner(counts[np.sort(rows[: round(_FITTED * len(rows))])][:, columns], plain, random, workers)
    train(pilot, max_epochs=_EPOCHS, tolerance=0)
    words = pilot.steps
    words.maximize()
    prior, odds = words.prior_and_odds(words.sizes())
    batch = Batch(slice(None), words.weights, words.floors, words.scales, prior)
    usual = np.log(census.smoothed[columns] / census.frequencies[columns].sum())

    gains, lengths, blocks = np.zeros(len(others)), np.zeros(len(others)), list(slices(len(others), _ROWS_AT_ONCE))

    def judge(block: slice) -> None:
        some = counts[others[block]][:, columns].astype(np.float64)
        lengths[block], expected = some.sum(axis=1), some @ usual
        parts = balanced_rows(some.indptr, 1 + some.nnz // runs.RUN)
        some.data = np.concatenate([runs.read(some[part], batch, odds, words).log_likelihoods for part in parts])
        gains[block] = some.sum(axis=1) - expected

    workers.fill(judge, blocks, gains, lengths)
    # In standard errors, roughly, so that short documents do not lead by chance.
    excess = (gains - lengths * gains.sum() / lengths.sum()) / np.sqrt(lengths + 1)
    picked = others[np.argsort(excess, kind="stable")[: round(_PICKED / _READ * len(others))]]
    return np.sort(np.append(rows[len(picked) :], picked))
