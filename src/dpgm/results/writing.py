"""Writing a folder's results, and renewing them: whole, or not at all."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dpgm.data import spool
from dpgm.data.corpus import Corpus
from dpgm.data.dataset import Dataset
from dpgm.data.folder import link
from dpgm.em.sampling import is_large
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.loading import MODEL_FILE
from dpgm.overlap import beside
from dpgm.parallel import thread_count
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
        Whatever the model's `fit` takes. A `Corpus` brings its ids, times and other columns along.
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
        earlier = layout.check_folder(folder, family, overwrite=overwrite, parquet=parquet)

        def reviewed() -> Review:
            return replace(review(None, model, data, findings), leaving=earlier)

        record = Record((), title, excerpts, parquet)
        notes = _write(folder, model, data, record, reviewed, step or Step.of_fit(model), stored)
    for note in notes:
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
        reviewed = partial(review, folder, model, data, findings, recompute=step is not None)
        return _write(folder, model, data, record, reviewed, step, _holding(store, data))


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
    folder: Path,
    model: Any,
    data: Any,
    record: Record,
    reviewed: Callable[[], Review],
    step: Step | None,
    stored: Path | None,
) -> list[str]:
    """The review may refit the model. Meanwhile another thread writes whatever does not depend on it."""
    name, leaving = contents_of(catalog.family_of(model)).data, list[str]()
    stays = stored is not None and stored.resolve() == (folder / name).resolve()
    coming: Future[Review] = Future()

    def findings() -> Iterator[Finding]:
        yield from coming.result().current.values()

    def write_the_rest() -> Record:
        with spool.spilling_to(folder):
            whole, page = record, dict[str, Any]()
            if step is not None:
                if stored is not None and not stays:
                    link(stored, draft / name)
                elif stored is None and step.command != "edit":
                    data.save(draft / name)
                model.save(draft / MODEL_FILE)
                whole = record.then(step.on(data).finished(draft / MODEL_FILE))
                page |= _write_tables(model, data, draft, record.parquet)
            page |= {"title": record.title, "excerpts": record.excerpts, "record": whole.as_json()}
            write_page(model, data, draft / REPORT_FILE, findings=findings(), **page)
        return whole

    with staging.staged(folder, leaving=leaving) as draft:
        is_at_once = step is not None and _can_overlap(model, data)
        with beside(write_the_rest, is_at_once=is_at_once, release=coming.cancel) as the_rest:
            coming.set_result(found := reviewed())
            replace(the_rest(), effects=found.effects()).write(draft)
        found.write(model, folder, draft)
        leaving += [other for other in found.leaving if not (stays and other == name)]
    return found.notes


def _can_overlap(model: Any, data: Any) -> bool:
    """A large corpus has no memory to spare, and Ctrl-C would have to wait for its tables."""
    is_topic_model = catalog.family_of(model) in ("static", "dynamic")
    return is_topic_model and thread_count(model.n_jobs) > 1 and not is_large(data.counts, model.n_components_)


def _write_tables(model: Any, data: Any, draft: Path, parquet: bool) -> Mapping[str, Any]:
    """Return what was worked out on the way, and is of use to the page."""
    contents = contents_of(catalog.family_of(model))
    tables, for_the_page = contents.describe(model, data)
    for name, table in tables.items():
        write_table(table, draft / layout.table_file(contents, name, parquet))
    return for_the_page
