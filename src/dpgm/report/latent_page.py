"""The page of a latent-variable model. It looks at a random part of the rows, whose size suits the model's cost."""

import math
from typing import Any

import numpy as np

from dpgm.models.observations import observe_like
from dpgm.report import charts, specimens
from dpgm.report.latent_space import latent_space
from dpgm.report.rendering import render
from dpgm.report.request import Request

# Scoring may take this many multiplications, a few seconds' worth, and so many particles over all its rows.
_WORK, _MOST_DRAWS = 1e11, 200_000
_FEWEST_ROWS = 16
_PARTICLES_FOR_PARETO_K = 25
_NOUNS = {"table": "row", "images": "image", "texts": "text"}


def latent_page(model: Any, data: Any, request: Request) -> str:
    excerpts, labels, latents = request.excerpts, request.labels, request.latents
    values = observe_like(data, model)
    request.check_shapes(labels=(len(values),), latents=(len(values), model.n_components_))
    numbers = np.random.default_rng(0).permutation(len(values))[: specimens.rows_that_fit(model, 1000)]
    rows = [values[row] for row in numbers] if model.kind_ == "texts" else values[numbers]
    draws = min(_MOST_DRAWS, int(_WORK / _cost(model, rows)))
    if latents is not None:
        latents = np.asarray(latents)[numbers]
    else:
        # Each step that refines a proposal costs about three draws.
        latents = np.asarray(model.transform(rows[: max(100, draws // (1 + 3 * getattr(model, "refine_steps", 0)))]))
    labels = None if labels is None else np.asarray(labels, object)[numbers[: len(latents)]]
    noun, collapse = _NOUNS[model.kind_], model.collapse_
    curves = model.curves_
    return render(
        "latent_page.html",
        ["charts", "latent"],
        ["latent"],
        title=request.title or f"A model of these {noun}s",
        model=model,
        noun=noun,
        n_rows=len(values),
        excerpts=excerpts,
        account=request.told,
        record=request.record,
        scores=_score(model, rows, draws) if request.scores is None else request.scores,
        collapse=collapse,
        ceiling=collapse and math.log(collapse.n_rows),
        units=charts.unit_bars(latents.var(axis=0) if collapse is None else collapse.unit_variances),
        bound=charts.curves(curves["bound"], curves.get("validation", [])),
        kl=collapse and charts.curves(curves["kl"]),
        space=latent_space(latents, labels) if excerpts else latent_space(latents, None, as_density=True),
        specimens=specimens.of(model, rows[: len(latents)], latents, excerpts, is_costly=draws < _MOST_DRAWS / 20),
        data=None,
    )


def _cost(model: Any, rows: Any) -> float:
    """Estimate the multiplications in decoding a row. A sequence or a convolution uses its weights at every place."""
    if model.kind_ == "texts":
        places = 1 + np.mean([len(text) for text in rows]) / 5
    else:
        places = math.prod(model.input_shape_[:2])
    weights = model.decoder_.parameters()
    return 1 + sum(part.numel() * (places if model.kind_ == "texts" or part.ndim > 2 else 1) for part in weights)


def _score(model: Any, rows: Any, draws: int) -> dict[str, float]:
    if model.collapse_ is None:
        rows = rows[: max(_FEWEST_ROWS, draws)]
        return model.evaluate(rows) | {"n_rows": len(rows)}
    fewest = min(_PARTICLES_FOR_PARETO_K, max(2, draws // _FEWEST_ROWS))
    n_particles = max([fewest, *(n for n in (50, 100, 200, 500, 1000) if n * min(400, len(rows)) <= draws)])
    rows = rows[: max(_FEWEST_ROWS, draws // n_particles)]
    return model.evaluate(rows, n_particles=n_particles) | {"n_rows": len(rows)}
