"""Writing a folder's results, and renewing them: whole, or not at all."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dpgm.data import spool
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset
from dpgm.data.folder import link
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.loading import MODEL_FILE
from dpgm.report import write_report
from dpgm.results import layout, staging
from dpgm.results.families import contents_of
from dpgm.results.findings import Finding, Review, review
from dpgm.results.layout import REPORT_FILE
from dpgm.results.record import Record, Step
from dpgm.results.tables import write_table
from dpgm.store import StrPath


def write_results(
    model: Any,
    corpus: Any,
    folder: StrPath,
    *,
    overwrite: bool = False,
    excerpts: bool = True,
    title: str | None = None,
    parquet: bool | None = None,
    findings: Iterable[Finding] = (),
    step: Step | None = None,
    store: StrPath | None = None,
) -> Path:
    """Write what `dpgm fit` writes into `folder`, and return the report's path.

    Earlier results are replaced only with `overwrite`, and only once the new ones are whole. Other files in the folder
    are left alone.

    Parameters
    ----------
    corpus
        A `Corpus` for a topic model, and for another what its `fit` takes.
    excerpts, title, findings
        As for `write_report`. The findings are also stored, with their tables.
    parquet
        Whether the table of documents or rows is Parquet. By default it is, past a million records.
    step
        How the model was fitted, for the record. By default: with its options, on these data.
    store
        The folder in which this very corpus is stored. The results then share its files, and hold no copy.
    """
    folder, family = Path(folder), catalog.family_of(model)
    data = contents_of(family).prepare(model, corpus)
    parquet = layout.takes_parquet(parquet, count_records(data))
    stored = _holding(store, data) if data is corpus else None
    with staging.held(folder):
        found = review(None, model, data, findings)
        found.leaving = layout.check_folder(folder, family, overwrite=overwrite, parquet=parquet)
        _write(folder, model, data, Record((), title, excerpts, parquet), found, step or Step.of_fit(model), stored)
    for note in found.notes:
        warnings.warn(note, stacklevel=2)
    return folder / REPORT_FILE


def rewrite(
    folder: StrPath,
    model: Any,
    data: Any,
    *,
    findings: Iterable[Finding] = (),
    step: Step | None = None,
    store: StrPath | None = None,
    **page: Any,
) -> list[str]:
    """Renew a folder's report, with new `findings` or another `title` or `excerpts`. Return what to tell the user.

    With a `step`, the model or the data have changed, so they and every table are renewed too. A finding that no
    longer holds is then worked out again if it can be. Otherwise it is not shown. `store` is as for `write_results`.
    """
    folder, family = Path(folder), catalog.family_of(model)
    data = contents_of(family).prepare(model, data)
    with staging.held(folder):
        record = replace(record_of(folder), **page)
        if step is not None:
            layout.check_folder(folder, family, overwrite=True, parquet=record.parquet)
        found = review(folder, model, data, findings, recompute=step is not None)
        _write(folder, model, data, record, found, step, _holding(store, data))
    return found.notes


def _holding(store: StrPath | None, data: Any) -> Path | None:
    if store is not None and not (isinstance(data, Corpus) and data.seems_stored_in(store)):
        raise InputError(f"{store} holds another corpus than the one given. Leave out `store`.")
    return None if store is None else Path(store)


def record_of(folder: Path) -> Record:
    return Record.of_folder(folder, folder / REPORT_FILE)


def count_records(data: Corpus | Dataset) -> int:
    return data.n_records if isinstance(data, Corpus) else len(data.ids)


def write_page(model: Any, data: Corpus | Dataset, path: Path, **options: Any) -> None:
    """Write the report on what a command has read, with the `options` of `write_report`."""
    if isinstance(data, Dataset):
        told: dict[str, Any] = {"account": data.account.lines(), "warnings": data.account.warnings}
        write_report(model, data.values, path, labels=data.labels, **told, **options)
    else:
        write_report(model, data, path, **options)


def _write(
    folder: Path, model: Any, data: Any, record: Record, found: Review, step: Step | None, stored: Path | None = None
) -> None:
    contents = contents_of(catalog.family_of(model))
    page: Mapping[str, Any] = {}
    stays = stored is not None and stored.resolve() == (folder / contents.data).resolve()
    leaving = [name for name in found.leaving if not (stays and name == contents.data)]
    with staging.staged(folder, leaving=leaving) as draft, spool.spilling_to(folder):
        if step is not None:
            model.save(draft / MODEL_FILE)
            step = step.on(data).finished(draft / MODEL_FILE)
            if stored is not None and not stays:
                link(stored, draft / contents.data)
            elif stored is None and step.command != "edit":
                data.save(draft / contents.data)
            record = record.then(step)
            tables, page = contents.describe(model, data)
            for name, table in tables.items():
                write_table(table, draft / layout.table_file(contents, name, record.parquet))
        record = replace(record, effects=found.effects())
        record.write(draft)
        found.write(model, folder, draft)
        shown = {"title": record.title, "excerpts": record.excerpts, "findings": list(found.current.values())}
        write_page(model, data, draft / REPORT_FILE, record=record.as_json(), **shown, **page)
