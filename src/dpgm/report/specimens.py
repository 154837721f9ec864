"""A model's samples and reconstructions, as pictures, texts or tables.

A model can repeat the rows that it learned from, so a page without excerpts has no samples either.
"""

import base64
import io
from typing import Any

import numpy as np

from dpgm.report.text import clip

_LARGEST_PICTURE = 128  # pixels
_TEXT_LENGTH = 500
_MOST_CELLS = 20_000_000
_FEWEST_TO_HIDE_AMONG = 20  # rows
_COLUMNS_SHOWN, _ROWS_SHOWN, _BINS = 12, 5, 24


def rows_that_fit(model: Any, wanted: int) -> int:
    """Return `wanted`, or fewer where rows are so long that they would fill the memory."""
    return min(wanted, max(100, _MOST_CELLS // model.n_features_in_))


def of(model: Any, rows: Any, latents: np.ndarray, excerpts: bool, *, is_costly: bool) -> dict[str, Any]:
    """Return `samples`, `pairs` of a row and its reconstruction, and a table's `columns`. Any may be empty."""
    if model.kind_ == "table" and (excerpts or len(rows) >= _FEWEST_TO_HIDE_AMONG):
        return _of_table(model, rows, latents, excerpts)
    if not excerpts:
        return {"samples": [], "pairs": [], "columns": []}
    is_text = model.kind_ == "texts"
    n_samples, n_pairs = (8, 6) if is_text else (12, 6) if is_costly else (48, 12)
    # Pixels drawn one by one around a mean only add noise, but an autoregressive decoder draws the picture's detail.
    as_mean = not is_text and getattr(model, "network", None) != "pixelcnn"
    samples = model.sample(n_samples, 0, mean=as_mean) if hasattr(model, "sample") else []
    parts = [samples, rows[:n_pairs], model.inverse_transform(latents[:n_pairs])]
    if is_text:
        samples, originals, copies = ([clip(text, _TEXT_LENGTH) for text in part] for part in parts)
    else:
        samples, originals, copies = (pictures(part, model.input_shape_, levels(rows)) for part in parts)
    return {"samples": samples, "pairs": list(zip(originals, copies, strict=True)), "columns": [], "as_mean": as_mean}


def pictures(images: Any, shape: tuple[int, ...], black_and_white: tuple[float, float]) -> list[str]:
    return [_picture(image, shape, *black_and_white) for image in images]


def levels(images: np.ndarray) -> tuple[float, float]:
    """Return the values that are drawn as black and as white."""
    low, high = float(images.min()), float(images.max())
    return (0, 1) if 0 <= low <= high <= 1 else (low, high if high > low else low + 1)


def _picture(row: np.ndarray, shape: tuple[int, ...], black: float, white: float) -> str:
    """Return an image as the address of a PNG. Channels that are no colours are averaged."""
    from PIL import Image

    channels = (np.asarray(row, np.float64).reshape(*shape[:2], -1) - black) / (white - black)
    pixels = channels[..., :3] if channels.shape[2] in (3, 4) else channels.mean(axis=2)
    image = Image.fromarray(np.rint(255 * np.nan_to_num(pixels).clip(0, 1)).astype(np.uint8))
    image.thumbnail((_LARGEST_PICTURE, _LARGEST_PICTURE))
    image.save(file := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _of_table(model: Any, rows: np.ndarray, latents: np.ndarray, excerpts: bool) -> dict[str, Any]:
    rows = rows.reshape(len(rows), -1).astype(np.float64)
    samples = model.sample(rows_that_fit(model, 2000), 0) if hasattr(model, "sample") else rows[:0]
    found, shown = beside(model, rows, samples, excerpts), shown_columns(model, rows)
    rows, copies = rows[:, list(shown)], model.inverse_transform(latents)[:, list(shown)].astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        kept = np.nan_to_num(1 - ((rows - copies) ** 2).mean(axis=0) / rows.var(axis=0)).clip(0, 1)
    columns = [column | {"kept": share} for column, share in zip(found["columns"], kept, strict=True)]
    n = _ROWS_SHOWN if excerpts else 0
    return found | {"pairs": list(zip(_cells(rows[:n]), _cells(copies[:n]), strict=True)), "columns": columns}


def beside(model: Any, rows: np.ndarray, samples: np.ndarray, excerpts: bool) -> dict[str, Any]:
    """Return the histograms of a table's `columns` in the data and in the samples, and a few of the `samples`."""
    if not excerpts and len(rows) < _FEWEST_TO_HIDE_AMONG:
        return {"samples": [], "columns": []}
    shown = shown_columns(model, rows)
    columns = [{"name": name} | _histograms(rows[:, at].astype(float), samples[:, at]) for at, name in shown.items()]
    return {"samples": _cells(samples[: _ROWS_SHOWN if excerpts else 0, list(shown)]), "columns": columns}


def shown_columns(model: Any, rows: np.ndarray) -> dict[int, str]:
    """Return the names of the first columns that vary, by their places."""
    names = getattr(model, "feature_names_in_", [f"column {number}" for number in range(rows.shape[1])])
    places = np.argsort(np.ptp(rows, axis=0) == 0, kind="stable")[:_COLUMNS_SHOWN]
    return {int(place): clip(names[place]) for place in places}


def _cells(rows: np.ndarray) -> list[list[str]]:
    return [[_number(value) for value in row] for row in rows.tolist()]


def _number(value: float, digits: int = 3) -> str:
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.{digits}g}").replace("-", "−")


def _histograms(real: np.ndarray, drawn: np.ndarray) -> dict[str, Any]:
    """Return both histograms as paths in a box of 100 by 100. Their ends are round, to give no row's value away."""
    if not len(drawn):
        return {}
    low, high = np.quantile(np.concatenate([real, drawn]), [0.005, 0.995])
    unit = 10 ** np.floor(np.log10((high - low) / 2 or 1))
    low, high = unit * np.floor(low / unit), unit * np.ceil(high / unit)
    if (real == real.round()).all() or low == high:
        # Bins of whole numbers must each hold as many.
        low, high = np.floor(low), np.ceil(high)
        width = np.ceil((high - low + 1) / _BINS)
        edges = np.arange(low, high + width + 0.5, width) - 0.5 if high - low < 1e9 else np.linspace(low, high, _BINS)
    else:
        edges = np.linspace(low, high, _BINS + 1)
    shares = np.array([np.histogram(values, edges)[0] / len(values) for values in (real, drawn)])
    ends = np.linspace(0, 100, len(edges))[1:]
    paths = [
        "M0 100" + "".join(f"V{y:.0f}H{x:.1f}" for x, y in zip(ends, heights, strict=True)) + "V100"
        for heights in 100 - 96 * shares / (shares.max() or 1)
    ]
    return {"real": paths[0], "drawn": paths[1], "low": _number(low, 6), "high": _number(high, 6)}
