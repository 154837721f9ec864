"""How like the data a model's samples are, beside how like itself one half of the data is."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dpgm.metrics.samples import Comparison, compare_samples, plain_features

FEWEST_ROWS = 20
_MOST_CELLS = 20_000_000
_MOST_CLASSES, _ROWS_A_CLASS, _NEIGHBOURS = 100, 3, 5
_SMOOTHING = 0.5
_CHEAP_WEIGHTS = 50_000


class Likeness(NamedTuple):
    """What `likeness` finds.

    Attributes
    ----------
    samples, baseline
        Some real rows against as many samples, and against as many other real rows.
    real, drawn, as_mean
        Those rows and samples, and whether the samples are means, without the pixels' own noise.
    classes, real_shares, accuracy
        The labels that the modes of `samples` stand for, the share of `real` that the classifier gives each, and
        the share that it gets right.
    """

    samples: Comparison
    baseline: Comparison
    real: np.ndarray
    drawn: np.ndarray
    as_mean: bool
    classes: list[str]
    real_shares: np.ndarray | None
    accuracy: float | None


def affordable_rows(model: Any, wanted: int) -> int:
    """Return `wanted`, or fewer for a large RBM, each of whose samples takes a long chain."""
    weights = model.n_features_in_ * model.n_components_ if hasattr(model, "gibbs") else 1
    return min(wanted, max(100, wanted * _CHEAP_WEIGHTS // weights))


def likeness(model: Any, values: np.ndarray, labels: Any = None, most: int = 1000) -> Likeness | None:
    """Compare up to `most` rows with as many samples. Return None if the rows are too few.

    With `labels`, a vote of the nearest other rows gives each sample a class, and the classes are the modes.
    """
    n_rows = min(most, len(values) // 2, max(100, _MOST_CELLS // values[0].size))
    if 2 * n_rows < FEWEST_ROWS:
        return None
    first, second = np.random.default_rng(0).permutation(len(values))[: 2 * n_rows].reshape(2, n_rows)
    real, others = (values[rows].reshape(n_rows, *model.input_shape_) for rows in (first, second))
    # Noise in each pixel is no part of a picture, but black and white data have no grey to match a mean.
    as_mean = model.kind_ == "images" and not np.isin(real, (real.min(), real.max())).all()
    drawn = model.sample(n_rows, random_state=0, mean=as_mean)
    classes: list[str] = []
    classifier = shares = accuracy = None
    if labels is not None:
        known = pd.Series(np.asarray(labels, object)).map(str, na_action="ignore").replace("", None)
        classifier, classes = _classifier(others, known.iloc[second])
    if classifier is not None:
        truth, votes = known.iloc[first], classifier(real).argmax(axis=1)
        shares = np.bincount(votes, minlength=len(classes)) / n_rows
        accuracy = float((truth == np.take(classes, votes))[truth.notna()].mean())
    samples = compare_samples(real, drawn, classifier=classifier, smoothing=_SMOOTHING)
    return Likeness(samples, compare_samples(real, others), real, drawn, as_mean, classes, shares, accuracy)


def _classifier(rows: np.ndarray, labels: pd.Series) -> tuple[Any, list[str]]:
    """Return None for labels that are more like measurements or names than classes."""
    from sklearn.neighbors import KNeighborsClassifier

    is_known, features = labels.notna().to_numpy(), plain_features(rows)[0]
    if not 2 <= labels.nunique() <= min(_MOST_CLASSES, is_known.sum() // _ROWS_A_CLASS):
        return None, []

    def flat(batch: np.ndarray) -> np.ndarray:
        return np.reshape(features(batch), (len(batch), -1))

    voter = KNeighborsClassifier(_NEIGHBOURS, weights="distance").fit(flat(rows[is_known]), labels.dropna().tolist())
    return lambda batch: voter.predict_proba(flat(batch)), voter.classes_.tolist()
