"""Vectors from some source, and how they are combined with the corpus's own."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.embeddings import spectral
from dpgm.embeddings.spectral import Spectrum, unit_rows
from dpgm.kernels.sparse import as_kernel_input, product
from dpgm.parallel import Workers

_USUAL_WEIGHT = 0.5
# Among documents, the source counts for more if it has read them than if it only knows their words.
_WEIGHT_OF_TEXTS, _WEIGHT_OF_BAGS = 0.55, 0.3
_DOCUMENT_SIZE = 96
_RIDGES = np.logspace(-4, 2, 13)


class Embeddings(NamedTuple):
    """What a source knows of a corpus's words and, if it reads texts, its documents. Zeros stand for what it lacks."""

    words: np.ndarray
    weight: float | None = None
    documents: np.ndarray | None = None


def has_vector(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows.any(axis=1))


def word_vectors(
    counts: csr_array, embeddings: Embeddings | None, size: int, random: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Return a vector for each column of `counts`."""
    spectrum = spectral.decompose(as_kernel_input(counts[np.diff(counts.indptr) > 0]), size, random, workers)
    return blend_words(spectrum, embeddings, size)


def blend_words(spectrum: Spectrum, embeddings: Embeddings | None, size: int) -> np.ndarray:
    """Return unit vectors of at most `size` dimensions or, for a weight of 1, the source's as they are."""
    own = spectrum.word_vectors()
    if embeddings is None:
        return own
    given = _completed(embeddings.words, own)
    if embeddings.weight == 1:
        return given
    both = _joined(own, _principal(given, size), _weight(spectrum, embeddings))
    return _principal(both, size, centre=False)


def blend_documents(
    spectrum: Spectrum, embeddings: Embeddings | None, is_used: np.ndarray, size: int, workers: Workers
) -> np.ndarray:
    """Return unit vectors for the documents that `is_used` marks, which are the spectrum's. Its own have `size`."""
    own = spectrum.document_vectors(size, workers)
    if embeddings is None:
        return own
    words = _principal(_completed(embeddings.words, spectrum.word_vectors()), 2 * _DOCUMENT_SIZE)
    given, weight = _principal(product(spectrum.weighted, words, workers), _DOCUMENT_SIZE), _WEIGHT_OF_BAGS
    if embeddings.documents is not None and (read := embeddings.documents[is_used]).any():
        read = _completed(unit_rows(read), np.hstack([own, given]))
        given, weight = _principal(read, _DOCUMENT_SIZE), _WEIGHT_OF_TEXTS
    return _joined(own, given, weight * min(1, _weight(spectrum, embeddings) / _USUAL_WEIGHT))


def predict(inputs: np.ndarray, outputs: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Ridge regression, with the penalty chosen by generalised cross-validation."""
    input_mean, output_mean = inputs.mean(axis=0), outputs.mean(axis=0)
    inputs, outputs = inputs - input_mean, outputs - output_mean
    squares, rotation = np.linalg.eigh((inputs.T @ inputs).astype(np.float64))
    squares, products = squares.clip(0), rotation.T @ (inputs.T @ outputs)
    ridges = _RIDGES[:, None] * (squares.mean() + 1e-12)
    explained = ((squares + 2 * ridges) / (squares + ridges) ** 2) @ np.square(products).sum(axis=1)
    residuals = np.maximum(np.square(outputs, dtype=np.float64).sum() - explained, 0)
    freedom = np.maximum(len(inputs) - 1 - (squares / (squares + ridges)).sum(axis=1), 1e-6)
    weights = rotation @ (products / (squares + ridges[np.argmin(residuals / freedom**2)])[:, None])
    return output_mean + (new - input_mean) @ weights.astype(np.float32)


def _weight(spectrum: Spectrum, embeddings: Embeddings) -> float:
    """A source counts for less the less of the corpus it covers, since the rest of its vectors are guesses."""
    coverage = has_vector(embeddings.words)[spectrum.weighted.indices].mean()
    return (embeddings.weight or _USUAL_WEIGHT) * float(coverage)


def _completed(given: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Fill the rows of zeros in `given` with what the corpus's `own` vectors predict for them."""
    is_found = has_vector(given)
    if is_found.all():
        return given
    guesses = predict(own[is_found], given[is_found], own[~is_found])
    whole = given.copy()
    whole[~is_found] = unit_rows(guesses) * np.linalg.norm(given[is_found], axis=1).mean()
    return whole


def _principal(vectors: np.ndarray, size: int, *, centre: bool = True) -> np.ndarray:
    """Unit vectors in the `size` leading directions. Many sources give all their vectors a large common part."""
    directions = unit_rows(vectors)
    if centre:
        directions -= directions.mean(axis=0)
    if directions.shape[1] <= size:
        return unit_rows(directions)
    axes = np.linalg.eigh((directions.T @ directions).astype(np.float64)).eigenvectors[:, ::-1]
    return unit_rows(directions @ axes[:, :size].astype(np.float32))


def _joined(own: np.ndarray, given: np.ndarray, weight: float) -> np.ndarray:
    """Side by side, so that the cosine of two rows is the weighted mean of their cosines in each."""
    return unit_rows(np.hstack([float(1 - weight) ** 0.5 * own, float(weight) ** 0.5 * given]))
