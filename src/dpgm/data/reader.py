"""From files and tables to a `Corpus`."""

from dataclasses import fields
from typing import Any

import numpy as np

from dpgm.data import checks
from dpgm.data.account import OK, Account
from dpgm.data.corpus import Corpus
from dpgm.data.records import Records, SourceOptions
from dpgm.data.sources import read_records
from dpgm.data.text.options import TextOptions


def read_corpus(*inputs: Any, like: Any = None, n_jobs: int | None = None, **options: Any) -> Corpus:
    """Read files, folders or tables, and count their words.

    `options` are the fields of `SourceOptions` (text, id, time, ...) and of `TextOptions` (language, min_df, ...).
    With `like`, a fitted model, the texts are counted by its tokenizer and vocabulary.
    """
    source_names = [item.name for item in fields(SourceOptions)]
    source = SourceOptions(**{name: options.pop(name) for name in source_names if name in options})
    text_options = checks.text_options(options, source_names)
    records = read_records(inputs[0] if len(inputs) == 1 else list(inputs), source)
    return count_records(records, text_options, like=like, n_jobs=n_jobs)


def count_records(records: Records, options: TextOptions, *, like: Any = None, n_jobs: int | None = None) -> Corpus:
    """Turn records into a corpus. Ready-made counts are taken as they are."""
    status = np.full(len(records.ids), OK, object)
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
