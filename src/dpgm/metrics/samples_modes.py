"""How many of the data's modes a model's samples reach, and how evenly, as a classifier sees it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import rel_entr

from dpgm.errors import InputError

_MOST_MODES = 10**7


@dataclass(frozen=True, eq=False)
class Coverage:
    """What `mode_coverage` finds. Divergences are in nats.

    Attributes
    ----------
    modes, n_modes
        The modes with at least one counted sample, and all that the reference has.
    kl, reverse_kl
        KL(generated || reference), and KL(reference || generated). Without `smoothing`, the second is infinite if a
        mode is missed.
    counts
        The counted samples in each mode.
    n_samples, confidence, smoothing, reference, n_real
        How it was measured. `reference` is "uniform", "given", or "real" if it was counted in `n_real` rows.
    """

    modes: int
    n_modes: int
    kl: float
    reverse_kl: float
    counts: np.ndarray
    n_samples: int
    confidence: float
    smoothing: float
    reference: str
    n_real: int | None = None

    @property
    def confident_share(self) -> float:
        """The share of the samples that were counted."""
        return float(self.counts.sum() / self.n_samples)

    @property
    def kl_by_chance(self) -> float:
        """About what `kl` would be for as many draws from the reference itself."""
        # Shares that were counted in real rows have an error of their own.
        errors = 1 / max(1, int(self.counts.sum())) + (1 / self.n_real if self.n_real else 0)
        return (self.n_modes - 1) * errors / 2

    def __str__(self) -> str:
        counted = f"{self.counts.sum():,} of {self.n_samples:,} samples"
        counted += f" classified with at least {100 * self.confidence:g}% confidence" if self.confidence else ""
        smoothing = f"{self.smoothing:g} added to each count" if self.smoothing else "no smoothing"
        return (
            f"{self.modes:,} of {self.n_modes:,} modes, in {counted}. "
            f"KL(generated || {self.reference}) is {self.kl:.4g} nats, with {smoothing}."
        )


def mode_coverage(
    predictions: Any, n_modes: int | None = None, reference: Any = None, confidence: float = 0.0, smoothing: float = 0.0
) -> Coverage:
    """Count the modes among classified samples, and compare their shares with the reference's.

    Parameters
    ----------
    predictions
        N labels from 0, with -1 for a sample in no mode; or N x modes probabilities; or N x parts x classes, where a
        mode is a class for each part, as in stacked MNIST.
    n_modes
        Needed with labels, unless there is a `reference`.
    reference
        Each mode's share or count in the data. By default they are equal.
    confidence
        Count only the samples whose mode has at least this probability.
    smoothing
        A pseudo-count for each of the reference's modes among the samples.
    """
    if not (0 <= confidence <= 1 and 0 <= smoothing < np.inf):
        raise InputError("confidence must be from 0 to 1, and smoothing at least 0.")
    labels, n_classified = classify(predictions, confidence)
    stated = n_modes, n_classified, None if reference is None else len(reference)
    if not (sizes := {size for size in stated if size is not None}):
        raise InputError("Give n_modes, since labels alone cannot show that a mode was missed.")
    if len(sizes) > 1:
        raise InputError(f"The predictions, n_modes and the reference disagree on the modes: {sorted(sizes)}.")
    (size,) = sizes
    if not 1 <= size <= _MOST_MODES or labels.max() >= size:
        raise InputError(f"The labels must be below the number of modes, which must be from 1 to {_MOST_MODES:,}.")
    expected = np.ones(size) if reference is None else np.array(reference, float)
    if not (expected.ndim == 1 and np.isfinite(expected).all() and expected.min() >= 0 and expected.any()):
        raise InputError("The reference must be a share or a count for each mode.")
    counts, is_real = np.bincount(labels[labels >= 0], minlength=size), expected > 0
    with np.errstate(invalid="ignore"):
        found = (counts + smoothing * is_real) / (counts.sum() + smoothing * is_real.sum())
    expected /= expected.sum()
    kl, reverse_kl = (float(rel_entr(*pair).sum().clip(0)) for pair in [(found, expected), (expected, found)])
    sizes_found = int(np.count_nonzero(counts[is_real])), int(is_real.sum())
    kind = "uniform" if reference is None else "given"
    return Coverage(*sizes_found, kl, reverse_kl, counts, len(labels), confidence, smoothing, kind)


def classify(predictions: Any, confidence: float) -> tuple[np.ndarray, int | None]:
    """Return each sample's mode or -1, and the number of modes if the predictions show it."""
    values = as_array(predictions)
    if not (values.size and values.ndim in (1, 2, 3) and values.dtype.kind in "iuf"):
        raise InputError("The predictions must be a number or a row of probabilities for each sample.")
    if values.ndim == 1:
        if confidence or not (np.isfinite(values).all() and (values == values.round()).all() and values.min() >= -1):
            raise InputError("Labels must be whole numbers from 0. To set a confidence, give probabilities.")
        return values.astype(np.int64), None
    parts = values.reshape(len(values), -1, values.shape[-1])
    if not (parts.min() >= 0 and np.allclose(parts.sum(axis=2), 1, atol=0.02)):
        raise InputError("Each sample's probabilities must sum to 1. If these are logits, take their softmax.")
    n_parts, n_classes = parts.shape[1:]
    if n_classes**n_parts > _MOST_MODES:
        raise InputError(f"{n_parts} parts of {n_classes} classes make more than {_MOST_MODES:,} modes.")
    labels = np.ravel_multi_index(tuple(parts.argmax(axis=2).T), (n_classes,) * n_parts)
    return np.where(parts.max(axis=2).prod(axis=1) >= confidence, labels, -1), n_classes**n_parts


def as_array(values: Any) -> np.ndarray:
    """Take a tensor from any device, too."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    return np.asarray(values)
