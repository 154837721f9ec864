"""Tables of results, written so that a spreadsheet shows the user's text as text."""

import codecs
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dpgm import store
from dpgm.analysis.selection import beside
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?$"
_DECIMALS = 7


def document_table(model: Any, corpus: Corpus, *, proportions: np.ndarray | None = None) -> pd.DataFrame:
    """Return a row for each input record, in input order: id, status, topic_0, ..., then the user's other columns.

    A column of the user's that has one of those names gets " (input)" after it.
    """
    corpus = corpus.aligned(model.vocabulary_, model.tokenizer_)
    shares = corpus.roll_up(model.transform(corpus) if proportions is None else proportions)
    table = pd.concat(
        [corpus.records, pd.DataFrame(shares.round(_DECIMALS), columns=model.get_feature_names_out())], axis=1
    )
    others = corpus.metadata
    if corpus.parents is not None:
        others = others.iloc[np.unique(corpus.parents, return_index=True)[1]].reset_index(drop=True)
    return beside(table, others)


def latent_table(data: Dataset, latents: np.ndarray, **scores: np.ndarray) -> pd.DataFrame:
    """Return a row for each input record: id, status, latent_0, ..., any `scores`, then the user's other columns."""
    found = {f"latent_{number}": column for number, column in enumerate(latents.T)} | scores
    numbers = pd.DataFrame(found, index=np.flatnonzero(data.is_usable), dtype=np.float32).reindex(range(len(data.ids)))
    return beside(pd.concat([pd.DataFrame({"id": data.ids, "status": data.status}), numbers], axis=1), data.metadata)


def write_table(table: pd.DataFrame, path: store.StrPath) -> None:
    """Write CSV, or TSV or Parquet if the name ends so. Text that a spreadsheet would run gets an apostrophe before it.

    Parquet has types, and so holds every text as it is.
    """
    if Path(path).suffix.lower() == ".parquet":
        _write_parquet(table, path)
        return
    inert = _inert_table(table)
    texts = [pa.array(inert.column_names), *(cells for cells in inert.columns if pa.types.is_large_string(cells.type))]
    options = csv.WriteOptions(delimiter="\t" if Path(path).suffix.lower() == ".tsv" else ",")
    with store.replacing(path) as draft, draft.open("wb") as file:
        # Excel takes a file for UTF-8 only if it starts with this mark.
        if not all(pc.all(pc.string_is_ascii(column), min_count=0).as_py() for column in texts):
            file.write(codecs.BOM_UTF8)
        csv.write_csv(inert, file, options)


def as_csv(table: pd.DataFrame) -> str:
    """Return the text that `write_table` writes."""
    csv.write_csv(_inert_table(table), text := io.BytesIO())
    return text.getvalue().decode()


def starts_with_columns(path: Path, columns: Sequence[str]) -> bool:
    """Whether a table's first columns begin with these names, also once a spreadsheet has saved it again."""
    try:
        if path.suffix == ".parquet":
            import pyarrow.parquet as pq

            header = ",".join(pq.read_schema(path).names)
        else:
            with path.open("rb") as file:
                header = file.read(1000).decode("utf-8", "replace")
    except (OSError, pa.ArrowException):
        return False
    return bool(re.match(r"\W*" + r"\W+".join(map(re.escape, columns)), header))


def _write_parquet(table: pd.DataFrame, path: store.StrPath) -> None:
    import pyarrow.parquet as pq

    def typed(values: pd.Series) -> Any:
        return pa.array(values) if values.dtype.kind in "biufM" else pa.array(values.astype("string"))

    columns = pa.table([typed(values) for _, values in table.items()], names=list(map(str, table.columns)))
    texts = [column.name for column in columns.schema if not pa.types.is_floating(column.type)]
    with store.replacing(path) as draft:
        pq.write_table(columns, draft, use_dictionary=texts)


def _inert_table(table: pd.DataFrame) -> pa.Table:
    names = _inert(pa.array(map(str, table.columns), pa.large_string()))
    return pa.table([_column(values) for _, values in table.items()], names=names.to_pylist())


def _column(values: pd.Series) -> Any:
    if values.dtype.kind in "iuf":
        return pa.array(values)
    return _inert(pa.array(values.astype("string"), pa.large_string()))


def _inert(cells: Any) -> Any:
    is_formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
