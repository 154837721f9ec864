"""The folder that a fit leaves: the model, its corpus, the tables and the report."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dpgm.data.corpus import Corpus
from dpgm.data.folder import check_replaceable
from dpgm.models.loading import MODEL_FILE
from dpgm.report import write_report
from dpgm.results import staging
from dpgm.results.staging import check_file, check_suffix
from dpgm.results.tables import document_table, write_table
from dpgm.store import StrPath

__all__ = [
    "CORPUS_FOLDER",
    "REPORT_FILE",
    "check_file",
    "check_folder",
    "check_suffix",
    "document_table",
    "write_results",
    "write_table",
]

CORPUS_FOLDER, REPORT_FILE, TOPICS_FILE, DOCUMENTS_FILE = "corpus", "report.html", "topics.csv", "documents.csv"
_NAMES = (MODEL_FILE, REPORT_FILE, TOPICS_FILE, DOCUMENTS_FILE, CORPUS_FOLDER)


def check_folder(folder: StrPath, *, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Raise now the error that `write_results` would raise after the fit."""
    staging.check([Path(folder) / name for name in _NAMES], overwrite=overwrite, inputs=inputs)
    check_replaceable(Path(folder) / CORPUS_FOLDER)


def write_results(
    model: Any,
    corpus: Corpus,
    folder: StrPath,
    *,
    overwrite: bool = False,
    excerpts: bool = True,
    title: str | None = None,
) -> Path:
    """Write what `dpgm fit` writes into `folder`, and return the report's path.

    Earlier results are replaced only with `overwrite`, and only once the new ones are whole. Other files in the
    folder are left alone. `excerpts` and `title` are those of `write_report`.
    """
    folder = Path(folder)
    check_folder(folder, overwrite=overwrite)
    corpus = corpus.aligned(model.vocabulary_, model.tokenizer_)
    proportions = model.transform(corpus)
    with staging.staged(folder, overwrite=overwrite) as draft:
        model.save(draft / MODEL_FILE)
        corpus.save(draft / CORPUS_FOLDER)
        write_table(model.topic_table(25).round(7), draft / TOPICS_FILE)
        write_table(document_table(model, corpus, proportions=proportions), draft / DOCUMENTS_FILE)
        write_report(model, corpus, draft / REPORT_FILE, excerpts=excerpts, title=title, proportions=proportions)
    return folder / REPORT_FILE
