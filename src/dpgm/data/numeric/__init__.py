"""From arrays, tables of numbers, images or texts on disk to `Dataset`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpgm.data.account import OK
from dpgm.data.dataset import Dataset, as_bytes_if_exact
from dpgm.data.numeric import arrays, images, tables
from dpgm.data.numeric.request import Request
from dpgm.data.records import NumberOptions, Records, SourceOptions
from dpgm.data.sources import as_records, limits, read_tables
from dpgm.data.sources.columns import find_named
from dpgm.data.sources.formats import ARRAY_SUFFIXES
from dpgm.data.sources.inputs import expanded
from dpgm.data.sources.job import Job
from dpgm.data.sources.table import Table, tidy
from dpgm.errors import InputError

__all__ = ["read_dataset"]

_NOUNS = {"table": "rows of numbers", "images": "images", "texts": "texts"}


def read_dataset(
    inputs: Sequence[str],
    source: SourceOptions | None = None,
    options: NumberOptions | None = None,
    *,
    like: Any = None,
    earlier: Mapping[str, Any] | None = None,
    split: str | None = None,
) -> Dataset:
    """Read the inputs, which are all of one kind.

    With `like`, a fitted model, they are brought to its columns or image size, and `earlier` are the `columns` that
    its fit chose. Among several arrays, the one whose name holds the word `split`, such as "train", is read.
    """
    job = Job(source or SourceOptions(), wants_numbers=True, earlier=earlier or {})
    request = Request(job, options or NumberOptions(), like, split)
    paths = [path for name in inputs for path in expanded(name)]
    pictures = images.find_images(paths, job)
    if paths and all(path.suffix.lower() in ARRAY_SUFFIXES for path in paths):
        found = arrays.read_arrays(paths, request)
    elif pictures:
        found = images.read_images(pictures, request)
    else:
        found = _from_tables(paths, request)
    found = found.with_account([tidy(warning) for warning in job.all_warnings()])
    if found.kind == "table":
        _fold_into_images(found, request)
    elif request.options.image_size and not pictures:
        raise InputError("--image-size applies to image files, and to rows of pixels. Leave it out.")
    if like is not None and found.kind != like.kind_:
        raise InputError(f"The input holds {_NOUNS[found.kind]}, but the model was fitted on {_NOUNS[like.kind_]}.")
    found.files = job.files
    return found


def _fold_into_images(rows: Dataset, request: Request) -> None:
    """Take rows of pixels for images, if the option or the fitted model gives their size."""
    like, n_columns = request.like, rows.values.shape[1]
    if like is not None and like.kind_ == "images" and n_columns == math.prod(like.input_shape_):
        shape = like.input_shape_
    elif size := images.asked_size(request.options.image_size):
        channels = {math.prod(size): (), 3 * math.prod(size): (3,)}
        if n_columns not in channels:
            raise InputError(
                f"Rows of {n_columns:,} numbers are no images of {size[0]} x {size[1]}. Check --image-size."
            )
        shape = (size[1], size[0], *channels[n_columns])
    else:
        return
    rows.kind, rows.values = "images", as_bytes_if_exact(np.asarray(rows.values).reshape(-1, *shape))


def _from_tables(paths: list[Path], request: Request) -> Dataset:
    found = read_tables(paths, request.job)
    if isinstance(found, Records):
        return _of_counts(found, request)
    numbers = tables.read_numbers(found, request)
    return _of_texts(as_records(found, request.job), request) if numbers is None else numbers


def _of_texts(records: Records, request: Request) -> Dataset:
    request.allow("texts", "labels", "text", "id")
    found, others = Dataset.of_texts(records), Table("The input", dict(records.metadata.items()))
    labels = find_named(others, request.options.labels, "--labels", request.job.earlier.get("labels"))
    found.columns["labels"] = labels or tables.find_labels(others.columns)
    return found


def _of_counts(records: Records, request: Request) -> Dataset:
    assert records.counts is not None
    request.allow("ready-made counts")
    n_rows, n_words = records.counts.shape
    limits.check_numbers(n_rows * n_words, "These counts, with their zeros,", "Fit a topic model to them.")
    values = records.counts.astype(np.float32).toarray()
    if records.vocabulary is not None:
        values = pd.DataFrame(values, columns=records.vocabulary, copy=False)
    return Dataset("table", values, records.ids, np.full(n_rows, OK, object), records.metadata)
