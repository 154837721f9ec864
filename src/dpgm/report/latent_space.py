"""The rows in the latent space, as dots in a square of 1000 by 1000."""

from typing import Any

import numpy as np
import pandas as pd

from dpgm.analysis import neighbour_map, principal_plane
from dpgm.report.text import clip

_MOST_CLASSES = 12
_N_RANGES = 5
_FEWEST_FOR_NEIGHBOURS = 30
_CELLS, _FEWEST_IN_A_CELL = 16, 3


def latent_space(latents: np.ndarray, labels: np.ndarray | None, *, as_density: bool = False) -> dict[str, Any]:
    """Return the views and the names of the colours. `as_density` counts rows in cells, and shows no single one."""
    n_rows, n_latents = latents.shape
    classes, names, is_ordered = _classes(np.zeros(n_rows) if labels is None else labels)
    kept = 1.0
    if n_latents == 1:
        views = {"line": np.column_stack([latents, np.random.default_rng(0).random(n_rows)])}
    elif n_latents == 2:
        views = {"plane": latents}
    else:
        points, kept = principal_plane(latents)
        views = {"principal": points}
        if n_rows >= _FEWEST_FOR_NEIGHBOURS and np.ptp(latents, axis=0).any():
            views["neighbours"] = neighbour_map(latents)
    drawn = {}
    for kind, points in views.items():
        places = in_a_square(points, same_scale=kind != "line")
        drawn[kind] = {"cells": _cells(places)} if as_density else {"dots": np.column_stack([places, classes]).tolist()}
    legend = [] if labels is None else names
    return {"views": drawn, "legend": legend, "is_ordered": is_ordered, "kept": kept, "n_rows": n_rows}


def in_a_square(points: np.ndarray, *, same_scale: bool) -> np.ndarray:
    """Fill the square. The farthest few points, which would crowd the rest together, go to its edge."""
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    spans = np.maximum((high - low).max() if same_scale else high - low, 1e-12)
    return np.rint(np.clip(500 + [920, -920] * (points - (low + high) / 2) / spans, 10, 990)).astype(int)


def _cells(places: np.ndarray) -> list[tuple[float, float, float, float]]:
    """Return the corner, size and darkness of each cell that has several rows."""
    cells, counts = np.unique(places * _CELLS // 1000, axis=0, return_counts=True)
    size = 1000 / _CELLS
    return [
        (x * size, y * size, size, round(float(np.sqrt(count / counts.max())), 2))
        for (x, y), count in zip(cells.tolist(), counts.tolist(), strict=True)
        if count >= _FEWEST_IN_A_CELL
    ]


def _classes(labels: np.ndarray) -> tuple[np.ndarray, list[tuple[int, str]], bool]:
    """Return each row's colour (-1 for grey), the colours' names, and whether they stand for ranges of a number."""
    column = pd.Series(labels, dtype=object).replace(["", np.inf, -np.inf], None)
    column = column.map(str, na_action="ignore")
    # Labels that were read from a file are text, even where they are all numbers.
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    is_numeric = bool((np.isfinite(numbers) == column.notna()).all())
    column = numbers if is_numeric else column
    sizes = column.value_counts()
    is_ordered = is_numeric and len(sizes) > _MOST_CLASSES
    if is_ordered:
        ranges = pd.qcut(column, _N_RANGES, labels=False, duplicates="drop")
        classes = ranges.fillna(-1).to_numpy(int)
        names = [(int(at), f"{part.min():.4g} to {part.max():.4g}") for at, part in column.groupby(ranges)]
    else:
        shown = sizes.index[:_MOST_CLASSES].sort_values()
        classes = shown.get_indexer(column)
        names = [(at, f"{label:.12g}" if is_numeric else clip(label)) for at, label in enumerate(shown)]
    if (classes < 0).any():
        names.append((-1, "no label" if (classes < 0).sum() == column.isna().sum() else "others"))
    return classes, names, is_ordered
