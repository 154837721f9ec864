"""What each family of models leaves in its folder. A family's module here states its `CONTENTS`."""

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any, NamedTuple

import pandas as pd

from dpgm.data.reader import CORPUS_FOLDER

__all__ = ["CORPUS_FOLDER", "DATA_FILE", "Contents", "Description", "contents_of"]

DATA_FILE = "data.dpgm"


class Description(NamedTuple):
    """The tables by their names, whole or in parts, and the keywords of `write_report` that spare it some work."""

    tables: Mapping[str, pd.DataFrame | Iterable[pd.DataFrame]]
    for_the_page: Mapping[str, Any]


class Contents(NamedTuple):
    """What a folder holds besides the model, the record and the report.

    Attributes
    ----------
    data
        `CORPUS_FOLDER` for a `Corpus`, or `DATA_FILE` for a `Dataset`.
    tables
        Each table's name, and how the names of its first columns begin, by which it is told from one of the user's.
    records
        The table that has a row for each input record, and so may be written as Parquet.
    prepare
        (model, what its `fit` or the command's reader gave) -> the `Corpus` or `Dataset` to store.
    describe
        (model, those data) -> a `Description`. It may leave tables out.
    """

    data: str
    tables: Mapping[str, tuple[str, ...]]
    prepare: Callable[[Any, Any], Any]
    describe: Callable[[Any, Any], Description]
    records: str | None = None


def contents_of(family: str) -> Contents:
    contents: Contents = import_module(f"{__name__}.{family}").CONTENTS
    return contents
