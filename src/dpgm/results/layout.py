"""Which files each family of models leaves, and which files in a folder are dpgm's own."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from dpgm import store
from dpgm.data.folder import check_replaceable
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.base import FORMAT_VERSION
from dpgm.models.loading import MODEL_FILE
from dpgm.results import staging

CORPUS_FOLDER, DATA_FILE, REPORT_FILE = "corpus", "data.dpgm", "report.html"
TOPICS_FILE, DOCUMENTS_FILE, TIMELINE_FILE, LATENTS_FILE = "topics.csv", "documents.csv", "timeline.csv", "latents.csv"

_STATIC = (MODEL_FILE, REPORT_FILE, TOPICS_FILE, DOCUMENTS_FILE, CORPUS_FOLDER)
_NAMES = {
    "static": _STATIC,
    "dynamic": (*_STATIC, TIMELINE_FILE),
    "latent": (MODEL_FILE, REPORT_FILE, LATENTS_FILE, DATA_FILE),
}
# How our own files begin, also once a spreadsheet has saved them again.
_SIGNATURES = {
    TOPICS_FILE: rb"\W*topic\W+name\W+share",
    DOCUMENTS_FILE: rb"\W*id\W+status\W+topic_0",
    TIMELINE_FILE: rb"\W*topic\W+name\W+period",
    LATENTS_FILE: rb"\W*id\W+status\W+latent_0",
    DATA_FILE: rb'(?s).{8}\{".*dpgm\.header',
}


def check_folder(
    folder: store.StrPath, family: str = "static", *, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> list[str]:
    """Refuse a folder that cannot take a fit of this family. Return what an earlier fit left that must then go."""
    folder, names, earlier = Path(folder), _NAMES[family], _earlier_names(Path(folder))
    stale = [name for name in earlier if name not in names and _is_ours(folder / name)]
    for name in names:
        if name in _SIGNATURES and name not in earlier and (folder / name).is_file() and not _is_ours(folder / name):
            raise InputError(f"{folder / name} is not from dpgm, and is in the way. Move it, or choose another --out.")
    staging.check([folder / name for name in (*names, *stale)], overwrite=overwrite, inputs=inputs)
    if CORPUS_FOLDER in (*names, *stale):
        check_replaceable(folder / CORPUS_FOLDER)
    return stale


def _earlier_names(folder: Path) -> tuple[str, ...]:
    try:
        class_name = store.read(folder / MODEL_FILE, "model", FORMAT_VERSION)[0].get("model")
    except InputError:
        return ()
    return next((_NAMES[entry.family] for entry in catalog.MODELS.values() if entry.class_name == class_name), ())


def _is_ours(path: Path) -> bool:
    if path.name == CORPUS_FOLDER:
        return os.path.isfile(path / "corpus.dpgm")  # noqa: PTH113 - it must not raise
    try:
        with path.open("rb") as file:
            return bool(re.match(_SIGNATURES[path.name], file.read(1000)))
    except OSError:
        return False
