"""The page of a model that is fitted for its samples: a GAN, a PresGAN or an RBM."""

from typing import Any

import numpy as np

from dpgm.analysis import principal_plane
from dpgm.analysis.likeness import Likeness, affordable_rows, likeness
from dpgm.metrics.samples import plain_features
from dpgm.models.observations import observe_like
from dpgm.parallel import serial_blas
from dpgm.report import charts, specimens
from dpgm.report.latent_space import in_a_square
from dpgm.report.rendering import render
from dpgm.report.request import Request
from dpgm.report.text import clip

_COMPARED_ROWS, _PICTURES, _FILTERS, _MOST_CLASSES = 1000, 36, 48, 30
_ALIKE = 0.95


def generative_page(model: Any, data: Any, request: Request) -> str:
    values, excerpts = observe_like(data, model), request.excerpts
    request.check_shapes(labels=(len(values),))
    with serial_blas:
        found = likeness(model, values, request.labels, affordable_rows(model, _COMPARED_ROWS))
    as_mean = model.kind_ == "images" if found is None else found.as_mean
    real, drawn = (values, model.sample(100, 0, mean=as_mean)) if found is None else (found.real, found.drawn)
    real = real.reshape(len(real), *model.input_shape_)
    is_table = model.kind_ == "table"
    return render(
        "generative_page.html",
        ["charts", "latent", "generative"],
        [],
        title=request.title or f"A model of these {'rows' if is_table else 'images'}",
        model=model,
        noun="row" if is_table else "image",
        n_rows=len(values),
        excerpts=excerpts,
        account=request.told,
        record=request.record,
        scores=request.scores,
        likeness=found,
        as_mean=as_mean,
        classes=_classes(found) if found and excerpts else [],
        grids=_grids(model, real, drawn) if excerpts and not is_table else None,
        scatter=_scatter(model, real, drawn) if excerpts and is_table and model.n_features_in_ > 1 else None,
        specimens=specimens.beside(model, real, drawn, excerpts) if is_table else None,
        noise=_noise(model, real, excerpts) if hasattr(model, "noise_") else None,
        filters=_filters(model) if excerpts and not is_table and hasattr(model, "components_") else None,
        curves={name: charts.curves(curve) for name, curve in model.curves_.items()},
        last={name: curve[-1] for name, curve in model.curves_.items() if len(curve)},
        data=None,
    )


def _grids(model: Any, real: np.ndarray, drawn: np.ndarray) -> list[list[str]]:
    return [specimens.pictures(rows[:_PICTURES], model.input_shape_, specimens.levels(real)) for rows in (real, drawn)]


def _scatter(model: Any, real: np.ndarray, drawn: np.ndarray) -> dict[str, Any]:
    """Return both sets of dots in one frame: two columns as they are, and more on the data's two main directions."""
    rows = plain_features(real)[0](np.vstack([real, drawn])).astype(np.float64)
    if model.n_features_in_ == 2:
        axes, kept = [name for _, name in sorted(specimens.shown_columns(model, real).items())], None
    else:
        axes, (rows, kept) = None, principal_plane(rows, of_first=len(real))
    places = in_a_square(rows, same_scale=True).tolist()
    return {"dots": [places[: len(real)], places[len(real) :]], "axes": axes, "kept": kept}


def _classes(found: Likeness) -> list[dict[str, Any]]:
    """Return the commonest classes' shares of the data and of the samples, with the lengths of their bars."""
    if found.samples.coverage is None:
        return []
    shares = np.array([found.real_shares, found.samples.coverage.counts / len(found.drawn)])
    shown = np.sort(np.argsort(-shares[0], kind="stable")[:_MOST_CLASSES])
    bars = (100 * shares / shares[:, shown].max()).round(1)
    return [{"name": clip(found.classes[at]), "shares": shares[:, at], "bars": bars[:, at]} for at in shown]


def _noise(model: Any, real: np.ndarray, excerpts: bool) -> dict[str, Any]:
    noise = np.asarray(model.noise_, np.float64)
    found = {"median": np.median(noise), "low": noise.min(), "high": noise.max(), "picture": None, "columns": []}
    if model.kind_ == "table":
        spreads, shown = real.std(axis=0), specimens.shown_columns(model, real)
        found["columns"] = [(name, noise[at], spreads[at] and noise[at] / spreads[at]) for at, name in shown.items()]
    elif excerpts and noise.min() < _ALIKE * noise.max():
        grey = noise.reshape(*noise.shape[:2], -1).mean(axis=2)
        found["picture"] = specimens.pictures([grey], grey.shape, (0, grey.max()))[0]
    return found


def _filters(model: Any) -> list[str]:
    """Return the weights of the strongest hidden units as pictures, in which grey is zero."""
    weights = np.asarray(model.components_).reshape(len(model.components_), -1)
    strongest = weights[np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:_FILTERS]]
    scaled = strongest / np.maximum(np.abs(strongest).max(axis=1, keepdims=True), 1e-12)
    return specimens.pictures(scaled, model.input_shape_, (-1, 1))
