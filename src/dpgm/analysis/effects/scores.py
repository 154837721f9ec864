"""Each document's scores on the topics of a model as it is shown, with its edits. `dpgm.em.scores` explains them."""

from typing import Any, NamedTuple

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.em.scores.calibration import calibrate
from dpgm.em.scores.unmixing import unmixing
from dpgm.kernels.sparse import product
from dpgm.models.static.product_model import ProductModel
from dpgm.models.topics.edited_topics import Rows
from dpgm.models.topics.edits import Merge
from dpgm.parallel import Workers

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
        return Scores(np.asarray(model.transform(corpus)) * corpus.counts.sum(axis=1)[:, None], no_doubts)

    parts, owners = _parts(model, Rows(model._distributions, model._shares))
    n_parts = int(np.count_nonzero(owners != _NO_TOPIC))
    sizes = parts.sizes[:n_parts] / parts.sizes[:n_parts].sum()
    calibration = calibrate(corpus.counts, *parts, n_parts)
    gather = (model.topic_numbers_[:, None] == owners[:n_parts]).astype(float)
    to_topics = (gather if calibration is None else gather @ calibration.correction).astype(np.float32)

    tokens = np.empty((len(corpus), n_topics), np.float32)
    with Workers(n_jobs) as workers:
        for rows, topics in model._by_era(model._period_of(corpus)):
            weights = unmixing(*_parts(model, topics)[0])[:n_parts].T @ to_topics.T
            tokens[rows] = product(corpus.counts if len(rows) == len(corpus) else corpus.counts[rows], weights, workers)
    if calibration is None:
        return Scores(tokens, no_doubts)

    # From the topics that are shown to their parts and the hidden ones, at the usual proportions; and back.
    shown = gather @ sizes
    scatter = (gather / shown[:, None] + (1 - gather.sum(axis=0)) / shown.sum()).T * sizes[:, None]
    return Scores(tokens, (np.eye(n_topics) - shown[:, None] / shown.sum()) @ gather @ calibration.doubts @ scatter)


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
