"""Each document's tokens in each topic, counted so that their expectation is the truth.

A posterior mean is pulled towards its prior, and most in a short document. But a document's expected counts are linear
in its shares, so a fixed weight for each word and topic inverts that. These scores are noisy, and can be negative, but
their mean over any group of documents is the group's share. No prior on a document enters them.
"""

from typing import Any, NamedTuple

import numpy as np

from dpgm.analysis.effects.calibration import calibrate
from dpgm.data.corpus import Corpus
from dpgm.kernels.sparse import product
from dpgm.models.edited_topics import Rows
from dpgm.models.edits import Merge
from dpgm.models.product_model import ProductModel
from dpgm.parallel import Workers

# Topics that a word tells apart less well than this, where 1 is perfectly, are unmixed only as far as such ones are.
_LEAST_CONTRAST = 0.02
# The sampler's draws are correlated and its model is not quite right. So their spread is widened by this factor, and
# the correction is taken to be uncertain by this share of itself.
_WIDENING, _DOUBT = 1.8, 0.13
_NO_TOPIC = -1


class Scores(NamedTuple):
    """`tokens` is documents x topics. The error that the topics' own uncertainty gives to any shares, or differences of
    them, has the variance `((doubts @ shares) ** 2).sum(axis=0)`."""

    tokens: np.ndarray
    doubts: np.ndarray


def score(model: Any, corpus: Corpus, n_jobs: int | None) -> Scores:
    n_topics, no_doubts = model.n_components_, np.zeros((0, model.n_components_, model.n_components_))
    if isinstance(model, ProductModel):
        # Its documents are no mixtures, so its proportions are the only shares that there are.
        return Scores(model.transform(corpus) * corpus.counts.sum(axis=1)[:, None], no_doubts)

    parts, owners = _parts(model, Rows(model._distributions, model._shares))
    n_parts = int(np.count_nonzero(owners != _NO_TOPIC))
    sizes = parts.sizes[:n_parts] / parts.sizes[:n_parts].sum()
    calibration = calibrate(corpus.counts, unmixing(parts)[:n_parts], parts)
    gather = (model.topic_numbers_[:, None] == owners[:n_parts]).astype(float)
    to_topics = (gather if calibration is None else gather @ calibration.correction).astype(np.float32)

    tokens = np.empty((len(corpus), n_topics), np.float32)
    with Workers(n_jobs) as workers:
        for rows, topics in model._by_era(model._period_of(corpus)):
            weights = unmixing(_parts(model, topics)[0])[:n_parts].T @ to_topics.T
            tokens[rows] = product(corpus.counts if len(rows) == len(corpus) else corpus.counts[rows], weights, workers)
    if calibration is None:
        return Scores(tokens, no_doubts)

    correction, draws = calibration
    spread = _WIDENING * (draws - correction) / np.sqrt(len(draws))
    errors = np.concatenate([spread, [_DOUBT * (correction - np.eye(n_parts))]]) @ np.linalg.inv(correction)
    # From the topics that are shown to their parts and the hidden ones, at the usual proportions; and back.
    shown = gather @ sizes
    scatter = (gather / shown[:, None] + (1 - gather.sum(axis=0)) / shown.sum()).T * sizes[:, None]
    return Scores(tokens, (np.eye(n_topics) - shown[:, None] / shown.sum()) @ gather @ errors @ scatter)


def unmixing(topics: Rows) -> np.ndarray:
    """Return topics x words: weights whose mean over the words of one topic is 1 for that topic, and 0 for the others.

    Of all such weights, these have the least variance in a document of the usual shares. A word's weights sum to 1.
    """
    distributions, roots = topics.distributions.astype(np.float32), np.sqrt(topics.sizes + 1e-12).astype(np.float32)
    scaled = distributions * roots[:, None]
    relative = scaled / (roots @ scaled + np.float32(1e-30))
    contrasts, axes = np.linalg.eigh((relative @ scaled.T).astype(float))
    inverse = roots[:, None] * (axes / np.maximum(contrasts, _LEAST_CONTRAST)) @ axes.T
    return inverse.astype(np.float32) @ relative


def _parts(model: Any, fitted: Rows) -> tuple[Rows, np.ndarray]:
    """Return the finest topics that the edits leave, then any background, and the number of the topic that each is in.

    Merged and hidden topics are unmixed one by one, since their proportions can differ between groups.
    """
    numbers = [*range(model._n_fitted), _NO_TOPIC][: len(fitted.sizes)]
    if model._edited is None or not model._edited.reshapes:
        return fitted, np.array(numbers)
    masses = (fitted.sizes[:, None] + 1e-12) * fitted.distributions
    pieces = {number: [mass] for number, mass in zip(numbers, masses, strict=True)}
    for edit in model._edited.reshapes:
        taken = [mass for topic in edit.topics for mass in pieces.pop(topic)]
        if isinstance(edit, Merge):
            pieces[edit.results[0]] = taken
        else:
            edit.reshape(divided := {edit.topics[0]: np.sum(taken, axis=0)})
            pieces |= {number: [mass] for number, mass in divided.items()}
    order = sorted(pieces, key=lambda number: number == _NO_TOPIC)
    masses = np.array([mass for number in order for mass in pieces[number]])
    sizes = masses.sum(axis=1)
    return Rows(masses / sizes[:, None], sizes), np.repeat(order, [len(pieces[number]) for number in order])
