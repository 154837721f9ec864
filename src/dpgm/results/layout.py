"""Which files a fit leaves, and which files in a folder are dpgm's own."""

import re
from collections.abc import Iterable
from pathlib import Path

from dpgm import store
from dpgm.data.folder import check_replaceable, is_stored
from dpgm.data.spool import require_disk
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.catalog import FORMAT_VERSION
from dpgm.models.loading import MODEL_FILE
from dpgm.results import findings, staging
from dpgm.results.families import CORPUS_FOLDER, DATA_FILE, Contents, contents_of
from dpgm.results.record import RECORD_FILE
from dpgm.results.tables import starts_with_columns

REPORT_FILE = "report.html"

# A spreadsheet opens little more than this.
_MOST_ROWS_AS_CSV = 1_000_000
# A document's share of a topic is on disk twice for a while: in the matrix of them all, and in the table.
_SHARE_BYTES, _SHARE_BYTES_AS_CSV, _WORD_TOPIC_BYTES = 4, 10, 16
_SIGNATURES = {DATA_FILE: rb'(?s).{8}\{".*dpgm\.header', RECORD_FILE: rb'\s*\{\s*"kind": "dpgm record"'}


def takes_parquet(asked: bool | None, n_records: int) -> bool:
    return n_records > _MOST_ROWS_AS_CSV if asked is None else asked


def require_room(folder: Path, n_records: int, n_words: int, n_topics: int, parquet: bool) -> None:
    """Refuse a topic model's fit whose checkpoint, model and table of documents the disk cannot take."""
    for_a_share = _SHARE_BYTES + (_SHARE_BYTES if parquet else _SHARE_BYTES_AS_CSV)
    n_bytes = n_topics * (_WORD_TOPIC_BYTES * n_words + for_a_share * n_records)
    require_disk(folder, n_bytes, f"A fit of {n_topics:,} topics to {n_records:,} documents")


def table_file(contents: Contents, table: str, parquet: bool) -> str:
    return f"{table}.parquet" if parquet and table == contents.records else f"{table}.csv"


def check_folder(
    folder: store.StrPath,
    family: str = "static",
    *,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
    parquet: bool = False,
) -> list[str]:
    """Refuse a folder that cannot take a fit of this family. Return what an earlier fit left, which must then go."""
    folder, contents = Path(folder), contents_of(family)
    earlier = _earlier_names(folder)
    names = [RECORD_FILE, contents.data, *(table_file(contents, table, parquet) for table in contents.tables)]
    for name in names:
        if name not in earlier and (folder / name).is_file() and not _is_ours(folder / name, contents):
            raise InputError(f"{folder / name} is not from dpgm, and is in the way. Move it, or choose another folder.")
    names = list(dict.fromkeys([MODEL_FILE, REPORT_FILE, *names, *earlier]))
    staging.check([folder / name for name in names], overwrite=overwrite, inputs=inputs)
    if CORPUS_FOLDER in names:
        check_replaceable(folder / CORPUS_FOLDER)
    return earlier


def _earlier_names(folder: Path) -> list[str]:
    try:
        class_name = store.read(folder / MODEL_FILE, "model", FORMAT_VERSION)[0].get("model")
    except InputError:
        return findings.files_in(folder)
    family = next((entry.family for entry in catalog.MODELS.values() if entry.class_name == class_name), "static")
    contents = contents_of(family)
    tables = {table_file(contents, table, parquet) for table in contents.tables for parquet in (False, True)}
    own = [name for name in (contents.data, *sorted(tables)) if _is_ours(folder / name, contents)]
    return own + findings.files_in(folder)


def _is_ours(path: Path, contents: Contents) -> bool:
    if path.name == CORPUS_FOLDER:
        return is_stored(path)
    if path.name not in _SIGNATURES:
        return starts_with_columns(path, contents.tables[path.stem])
    try:
        with path.open("rb") as file:
            return bool(re.match(_SIGNATURES[path.name], file.read(1000)))
    except OSError:
        return False
