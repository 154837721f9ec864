"""From files and tables to a `Corpus`."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from dpgm.data import checks, folder
from dpgm.data.account import OK, UNDATED, Account, all_ok
from dpgm.data.corpus import Corpus
from dpgm.data.records import NO_TIME, Records, SourceOptions
from dpgm.data.reuse import Task
from dpgm.data.sources import read_records, read_times
from dpgm.data.sources.columns import find_column
from dpgm.data.sources.inputs import expanded
from dpgm.data.sources.table import Table, name_key
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError
from dpgm.store import StrPath

CORPUS_FOLDER = "corpus"


def read_corpus(
    *inputs: Any, like: Any = None, store: StrPath | None = None, n_jobs: int | None = None, **options: Any
) -> Corpus:
    """Read files, folders or tables, and count their words. A stored corpus or a folder of results is opened.

    `options` are the fields of `SourceOptions` (text, id, time, ...) and of `TextOptions` (language, min_df, ...).
    With `like`, a fitted model, the texts are counted by its tokenizer and vocabulary.
    With `store`, a folder, the corpus is kept there, and need not fit in memory. The next call takes it from there,
    unless the inputs or the options have changed.
    """
    source_names = [item.name for item in fields(SourceOptions)]
    source = SourceOptions(**{name: options.pop(name) for name in source_names if name in options})
    words = checks.text_options(options, source_names)
    named = list(inputs[0] if len(inputs) == 1 and isinstance(inputs[0], list | tuple) else inputs)
    if stored := stored_among(named):
        if store is not None:
            raise InputError(f"{stored} is a stored corpus already. Leave out `store`.")
        return as_asked(Corpus.load(stored), stored, source, words, like, n_jobs)

    def read() -> tuple[Corpus, Any]:
        records = read_records(named, source)
        return count_records(records, words, like=like, n_jobs=n_jobs), records.files

    if like is not None and store is not None and not hasattr(like, "vocabulary_"):
        checks.model(like, words)
    return read()[0] if store is None else Task(named, source, words, like).read_into(Path(store), read).corpus


def stored_among(inputs: Sequence[Any]) -> Path | None:
    """Return the stored corpus that the inputs name, by its own folder or by that of the results which hold it."""
    named = [path for name in inputs if isinstance(name, str | os.PathLike) for path in expanded(name)]
    places = (path / CORPUS_FOLDER if os.path.isfile(path / "model.dpgm") else path for path in named)  # noqa: PTH113
    stored = next(filter(folder.is_stored, places), None)
    if stored and max(len(named), len(inputs)) > 1:
        raise InputError(f"{stored} is a stored corpus, and must be the only input. To add documents, use dpgm update.")
    return stored


def as_asked(
    corpus: Corpus, path: Path, source: SourceOptions, words: TextOptions, like: Any, n_jobs: int | None
) -> Corpus:
    """Return a stored corpus with the times that `source` names, and counted as `like` counts."""
    if words != TextOptions() or replace(source, time=None, dates=None) != SourceOptions():
        raise InputError(f"{path} holds documents that are counted already. Leave out the options for reading them.")
    has_them = name_key(str(source.time)) == name_key(corpus.columns.get("time") or "time") and corpus.times is not None
    if source.time and not (has_them and not source.dates):
        corpus = _dated(corpus, path, source)
    return corpus if like is None else corpus.aligned(like.vocabulary_, like.tokenizer_, n_jobs)


def _dated(corpus: Corpus, path: Path, source: SourceOptions) -> Corpus:
    times, name, warnings, status = None, None, list[str](), corpus.status.copy()
    status[status == UNDATED] = OK
    if source.time != NO_TIME:
        table = Table(str(path), {str(name): cells for name, cells in corpus.metadata.items()})
        name = find_column(table, str(source.time), "--time")
        times, warnings = read_times(table.columns[name], name, source.dates)
    facts = {label: value for label, value in corpus.notes.facts.items() if label != "Time column"}
    notes = Account(facts | ({"Time column": name} if name else {}), corpus.notes.warnings + warnings)
    columns = {role: value for role, value in corpus.columns.items() if role != "dates"} | {"time": name}
    columns |= {"dates": source.dates} if source.dates else {}
    return corpus._with(times=times, status=status, notes=notes, columns=columns)


def count_records(records: Records, options: TextOptions, *, like: Any = None, n_jobs: int | None = None) -> Corpus:
    """Turn records into a corpus. Ready-made counts are taken as they are."""
    status = all_ok(len(records.ids))
    status[list(records.problems)] = list(records.problems.values())
    per_record: dict[str, Any] = {
        "metadata": records.metadata,
        "ids": records.ids,
        "times": records.times,
        "status": status,
        "columns": records.columns,
        "notes": Account(_facts(records), list(records.warnings)),
    }
    if records.texts is not None:
        corpus = Corpus.of_records(records.texts, options, like, n_jobs, **per_record)
    else:
        corpus = Corpus(records.counts, records.vocabulary, **per_record)
        if like is not None:
            corpus = corpus.aligned(like.vocabulary_, like.tokenizer_)
    return corpus if like is not None else corpus.require_words()


def _facts(records: Records) -> dict[str, str]:
    facts = {"Files": f"{len(records.files):,}"} if len(records.files) > 1 else {}
    for role in ("text", "id", "time"):
        chosen = records.columns[role]
        if names := [chosen] if isinstance(chosen, str) else chosen:
            facts[f"{role.capitalize()} column{'s' if len(names) > 1 else ''}"] = ", ".join(names)
    return facts
