"""A model's draws, as a picture, an array, a table or lines of text."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpgm import store
from dpgm.errors import InputError
from dpgm.results.tables import write_table

SUFFIXES = {"images": (".png", ".npy"), "table": (".csv", ".tsv", ".npy"), "texts": (".txt", ".csv", ".tsv")}

_GAP, _GAP_SHADE = 2, 128
_SMALLEST_SIDE = 64


def sample_table(kind: str, samples: Any, names: Any = None) -> pd.DataFrame:
    """Return texts, or rows under the `names` of the fitted columns."""
    if kind == "texts":
        return pd.DataFrame({"text": samples})
    numbered = [f"column{number}" for number in range(1, samples.shape[1] + 1)]
    # More digits than the networks compute would only be noise, unless a column lies far from zero.
    is_exact_enough = np.abs(samples).max() < 1e4
    return pd.DataFrame(
        samples.astype(np.float32) if is_exact_enough else samples,
        columns=numbered if names is None else list(names),
    )


def write_samples(kind: str, samples: Any, path: Path, names: Any = None) -> None:
    """Write the kind of file that the name's ending asks for, among `SUFFIXES`."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        write_table(sample_table(kind, samples, names), path)
        return
    with store.replacing(path) as draft, draft.open("wb") as file:
        if suffix == ".npy":
            np.save(file, samples)
        elif suffix == ".txt":
            file.write("".join(f"{text}\n" for text in samples).encode())
        else:
            _grid(samples).save(file, "PNG")


def _grid(images: np.ndarray) -> Any:
    """Lay the images out in a square. Small ones are enlarged, pixel for pixel."""
    from PIL import Image

    images = images.reshape(*images.shape[:3], -1) if images.ndim <= 4 else images
    if images.shape[3:] not in ((1,), (3,), (4,)):
        raise InputError(f"Images of the shape {images.shape[1:]} cannot be shown. Give --out a .npy file.")
    zoom = max(1, _SMALLEST_SIDE // max(images.shape[1:3]))
    tiles = _as_bytes(images).repeat(zoom, axis=1).repeat(zoom, axis=2)
    n_across = math.ceil(math.sqrt(len(tiles)))
    tiles = np.pad(tiles, [(0, -len(tiles) % n_across), (_GAP, 0), (_GAP, 0), (0, 0)], constant_values=_GAP_SHADE)
    _, height, width, channels = tiles.shape
    sheet = tiles.reshape(-1, n_across, height, width, channels).swapaxes(1, 2).reshape(-1, n_across * width, channels)
    return Image.fromarray(sheet[_GAP:, _GAP:, 0] if channels == 1 else sheet[_GAP:, _GAP:])


def _as_bytes(images: np.ndarray) -> np.ndarray:
    """Take values for shades from 0 to 1 or from 0 to 255 if they look so, and otherwise stretch them."""
    low, high = np.quantile(images, [0.001, 0.999])
    for white in (1, 255):
        if -white / 2 < low and white / 4 < high < 1.5 * white:
            low, high = 0, white
    return np.round(255 * np.clip((images - low) / ((high - low) or 1), 0, 1)).astype(np.uint8)
