"""Any model's samples against real data, in a result that says how it was measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dpgm.errors import InputError
from dpgm.metrics.samples_distances import frechet_distance, precision_recall
from dpgm.metrics.samples_modes import Coverage, as_array, classify, mode_coverage
from dpgm.parallel import slices

INCEPTION = "the pool3 layer of the 2015 Inception-v3"
_INCEPTION_WIDTH = 2048


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare_samples` finds. Its figures compare only with others of the same `features` and sizes."""

    frechet_distance: float
    precision: float
    recall: float
    coverage: Coverage | None
    features: str
    n_features: int
    n_real: int
    n_generated: int
    k: int

    @property
    def distance_name(self) -> str:
        return "FID" if self.features == INCEPTION else "Frechet distance"

    def __str__(self) -> str:
        return (
            f"{self.distance_name} {self.frechet_distance:.4g}, precision {self.precision:.3f} and recall "
            f"{self.recall:.3f} (k = {self.k}), on {self.n_features:,} features ({self.features}) of {self.n_real:,} "
            f"real and {self.n_generated:,} generated rows.{f' {self.coverage}' if self.coverage else ''}"
        )


def compare_samples(
    real: Any,
    generated: Any,
    features: Callable[[np.ndarray], Any] | None = None,
    name: str | None = None,
    classifier: Any = None,
    confidence: float = 0.0,
    *,
    smoothing: float = 0.0,
    k: int = 3,
    batch_size: int = 256,
) -> Comparison:
    """Measure the Frechet distance, precision and recall, and with a classifier the modes covered.

    Parameters
    ----------
    real, generated
        Tables or images, with a row for each observation.
    features
        Takes a batch of rows as an array, and returns their features. By default, a table's columns in the real rows'
        standard deviations, or the pixels in units of the real ones' range.
    name
        What the result calls the features. Without `features`, it says that the rows are features already. The
        distance is called FID only if this is `dpgm.metrics.INCEPTION`.
    classifier
        Takes a batch of rows and returns probabilities, as `mode_coverage` takes them; or has `predict_proba`. The
        reference is how it labels the real rows.
    confidence, smoothing, k
        As for `mode_coverage` and `precision_recall`.
    """
    if hasattr(real, "columns") and hasattr(generated, "columns") and set(real.columns) == set(generated.columns):
        generated = generated[list(real.columns)]
    real, generated = as_array(real), as_array(generated)
    if min(real.ndim, generated.ndim) < 2 or not real.size or not generated.size or real[0].size != generated[0].size:
        raise InputError(f"The sets must be rows of one size, not of the shapes {real.shape} and {generated.shape}.")
    if features is None and name is None:
        features, name = plain_features(real)
    a, b = (rows if features is None else _in_batches(features, rows, batch_size) for rows in (real, generated))
    name = name or getattr(features, "__name__", type(features).__name__)
    if name == INCEPTION and a[0].size != _INCEPTION_WIDTH:
        raise InputError(f"The standard Inception features are {_INCEPTION_WIDTH:,} numbers, not {a[0].size:,}.")
    coverage = None
    if classifier is not None:
        coverage = _coverage(classifier, real, generated, confidence, smoothing, batch_size)
    return Comparison(
        frechet_distance(a, b), *precision_recall(a, b, k), coverage, str(name), a[0].size, len(a), len(b), k
    )


def plain_features(real: np.ndarray) -> tuple[Callable[[np.ndarray], Any], str]:
    """Return the default features for rows like these, and their name."""
    if real.ndim > 2:
        low, span = float(real.min()), float(real.max()) - float(real.min())
        return lambda rows: ((rows - low) / (span or 1)).astype(np.float32), "pixels"
    mean, spread = real.mean(axis=0, dtype=np.float64), real.std(axis=0, dtype=np.float64)
    spread[real.min(axis=0) == real.max(axis=0)] = 1
    return lambda rows: ((rows - mean) / spread).astype(np.float32), "standardised columns"


def _in_batches(function: Callable[[np.ndarray], Any], rows: np.ndarray, batch_size: int) -> np.ndarray:
    found = None
    for batch in slices(len(rows), batch_size):
        part = as_array(function(rows[batch]))
        if part.shape[:1] != rows[batch].shape[:1]:
            raise InputError(f"Given {len(rows[batch])} rows, the function returned an array of shape {part.shape}.")
        found = np.empty((len(rows), *part.shape[1:]), part.dtype) if found is None else found
        found[batch] = part
    return np.asarray(found)


def _coverage(
    classifier: Any, real: np.ndarray, generated: np.ndarray, confidence: float, smoothing: float, batch_size: int
) -> Coverage:
    def predict(rows: np.ndarray) -> Any:
        is_estimator = hasattr(classifier, "predict_proba")
        return classifier.predict_proba(rows.reshape(len(rows), -1)) if is_estimator else classifier(rows)

    labels, n_modes = classify(_in_batches(predict, real, batch_size), 0)
    if n_modes is None:
        raise InputError("The classifier must return probabilities. For labels, use mode_coverage.")
    reference = np.bincount(labels, minlength=n_modes) + smoothing
    found = mode_coverage(_in_batches(predict, generated, batch_size), None, reference, confidence, smoothing)
    return replace(found, reference="real", n_real=len(real))
