"""The folder that a fit leaves: the model, its data, the tables and the report."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpgm.data.account import OK
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset
from dpgm.models import catalog
from dpgm.models.loading import MODEL_FILE
from dpgm.models.observations import observe
from dpgm.report import write_report
from dpgm.results import layout, staging
from dpgm.results.layout import CORPUS_FOLDER, DATA_FILE, REPORT_FILE, check_folder
from dpgm.results.staging import check_file, check_suffix
from dpgm.results.tables import as_csv, document_table, latent_table, write_table
from dpgm.store import StrPath

__all__ = [
    "CORPUS_FOLDER",
    "DATA_FILE",
    "REPORT_FILE",
    "as_csv",
    "check_file",
    "check_folder",
    "check_suffix",
    "document_table",
    "latent_table",
    "write_page",
    "write_results",
    "write_table",
]


def write_results(
    model: Any,
    corpus: Any,
    folder: StrPath,
    *,
    overwrite: bool = False,
    excerpts: bool = True,
    title: str | None = None,
) -> Path:
    """Write what `dpgm fit` writes into `folder`, and return the report's path.

    `corpus` is a `Corpus` for a topic model, and for a latent-variable model what its `fit` takes. Earlier results
    are replaced only with `overwrite`, and only once the new ones are whole. Other files in the folder are left alone.
    `excerpts` and `title` are those of `write_report`.
    """
    folder, family = Path(folder), catalog.family_of(model)
    stale = check_folder(folder, family, overwrite=overwrite)
    write = _write_latents if family == "latent" else _write_topics
    with staging.staged(folder, overwrite=overwrite, stale=stale) as draft:
        model.save(draft / MODEL_FILE)
        write(model, corpus, draft, excerpts=excerpts, title=title)
    return folder / REPORT_FILE


def write_page(model: Any, data: Corpus | Dataset, path: Path, **options: Any) -> None:
    """Write the report on what a command has read, with the `options` of `write_report`."""
    if isinstance(data, Dataset):
        told: dict[str, Any] = {"account": data.account.lines(), "warnings": data.account.warnings}
        write_report(model, data.values, path, labels=data.labels, **told, **options)
    else:
        write_report(model, data, path, **options)


def _write_topics(model: Any, corpus: Corpus, folder: Path, **report: Any) -> None:
    corpus = corpus.aligned(model.vocabulary_, model.tokenizer_)
    proportions = model.transform(corpus)
    corpus.save(folder / CORPUS_FOLDER)
    write_table(model.topic_table(25).round(7), folder / layout.TOPICS_FILE)
    write_table(document_table(model, corpus, proportions=proportions), folder / layout.DOCUMENTS_FILE)
    if catalog.family_of(model) == "dynamic":
        write_table(model.timeline().round(dict.fromkeys(["share", "low", "high"], 7)), folder / layout.TIMELINE_FILE)
    write_page(model, corpus, folder / REPORT_FILE, proportions=proportions, **report)


def _write_latents(model: Any, data: Any, folder: Path, **report: Any) -> None:
    data = data if isinstance(data, Dataset) else _as_dataset(data)
    latents = model.transform(data.values)
    data.save(folder / DATA_FILE)
    write_table(latent_table(data, latents), folder / layout.LATENTS_FILE)
    write_page(model, data, folder / REPORT_FILE, latents=latents, **report)


def _as_dataset(data: Any) -> Dataset:
    found = observe(data, takes_texts=True)
    values = pd.DataFrame(found.values, columns=found.names) if found.names else found.values
    rows = pd.RangeIndex(len(values))
    return Dataset(
        found.kind, values, [str(row + 1) for row in rows], np.full(len(rows), OK, object), pd.DataFrame(index=rows)
    )
