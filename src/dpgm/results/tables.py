"""Tables of results, written so that a spreadsheet shows the user's text as text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dpgm import store
from dpgm.analysis.selection import beside, blocks, read
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?$"
_DECIMALS = 7


def document_table(model: Any, corpus: Any, *, proportions: np.ndarray | None = None) -> pd.DataFrame:
    """Return a row for each input record, in input order: id, status, topic_0, ..., then the user's other columns.

    A column of the user's that has one of those names gets " (input)" after it.
    """
    corpus = read(model, corpus)
    return _table_of(model, corpus, np.asarray(model.transform(corpus) if proportions is None else proportions))


def document_tables(model: Any, corpus: Corpus, proportions: np.ndarray) -> Iterator[pd.DataFrame]:
    """Yield the same table in parts, for a corpus that is counted as the model counts."""
    for rows, part in blocks(corpus, np.arange(len(corpus)), proportions.shape[1]):
        yield _table_of(model, part, proportions[rows])


def _table_of(model: Any, corpus: Corpus, proportions: np.ndarray) -> pd.DataFrame:
    shares = pd.DataFrame(corpus.roll_up(proportions).round(_DECIMALS), columns=model.get_feature_names_out())
    others = corpus.metadata
    if corpus.parents is not None:
        others = others.iloc[np.unique(corpus.parents, return_index=True)[1]].reset_index(drop=True)
    return beside(pd.concat([corpus.records, shares], axis=1), others)


def latent_table(data: Dataset, latents: np.ndarray, **scores: np.ndarray) -> pd.DataFrame:
    """Return a row for each input record: id, status, latent_0, ..., any `scores`, then the user's other columns."""
    found = {f"latent_{number}": column for number, column in enumerate(latents.T)} | scores
    numbers = pd.DataFrame(found, index=np.flatnonzero(data.is_usable), dtype=np.float32).reindex(range(len(data.ids)))
    return beside(pd.concat([pd.DataFrame({"id": data.ids, "status": data.status}), numbers], axis=1), data.metadata)


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: store.StrPath) -> None:
    """Write CSV, or TSV or Parquet if the name ends so. Text that a spreadsheet would run gets an apostrophe before it.

    Parquet has types, and so holds every text as it is. A table may come in parts, of which there is at least one.
    """
    parts, suffix = iter([table] if isinstance(table, pd.DataFrame) else table), Path(path).suffix.lower()
    if suffix == ".parquet":
        _write_parquet(parts, path)
        return
    is_marked = False
    with store.replacing(path) as draft, draft.open("wb+") as file:
        for number, inert in enumerate(map(_inert_table, parts)):
            # Excel takes a file for UTF-8 only if it starts with this mark.
            if not (is_marked or _is_ascii(inert)):
                _prepend(codecs.BOM_UTF8, file)
                is_marked = True
            options = csv.WriteOptions(include_header=not number, delimiter="\t" if suffix == ".tsv" else ",")
            csv.write_csv(inert, file, options)


def _is_ascii(table: pa.Table) -> bool:
    texts = [pa.array(table.column_names), *(cells for cells in table.columns if pa.types.is_large_string(cells.type))]
    return all(pc.all(pc.string_is_ascii(column), min_count=0).as_py() for column in texts)


def _prepend(start: bytes, file: IO[bytes]) -> None:
    file.seek(position := 0)
    while following := file.read(1 << 20):
        file.seek(position)
        position += file.write((start + following)[: len(following)])
        start = (start + following)[len(following) :]
    file.write(start)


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


def _write_parquet(parts: Iterator[pd.DataFrame], path: store.StrPath) -> None:
    import pyarrow.parquet as pq

    def typed(values: pd.Series) -> Any:
        return pa.array(values) if values.dtype.kind in "biufM" else pa.array(values.astype("string"))

    tables = (
        pa.table([typed(cells) for _, cells in part.items()], names=list(map(str, part.columns))) for part in parts
    )
    first = next(tables)
    texts = [column.name for column in first.schema if not pa.types.is_floating(column.type)]
    with store.replacing(path) as draft, pq.ParquetWriter(draft, first.schema, use_dictionary=texts) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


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
