"""dpgm update"""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dpgm.cli import display, reading, steering
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Quiet, Source
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus
    from dpgm.models.topics.updating import Update

_WORDS_SHOWN = 10


def update(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
) -> None:
    """Add new documents, with their words and periods, to a folder of results. Topics keep their numbers and names.

    Documents that the folder already has are left out. If anything goes wrong, the folder stays as it was.
    """
    from dpgm import results
    from dpgm.data.folder import is_large

    if not inputs:
        raise InputError(f"Name the new documents after {fitted}.")
    narrator = display.Narrator(quiet)
    with reading.Fit.held(fitted, n_jobs) as fit, narrator.compiling(), ExitStack() as stack:
        fit.require_topics("dpgm update")
        fit.model.require_updatable()
        if fit.folder is None:
            raise InputError(
                f"An update needs the earlier documents too, and {fitted} has none. Name a folder of results."
            )
        reader = reading.Reader(narrator, source, n_jobs)
        with fit.commands.warming_up(model := fit.model):
            new, earlier = _read(reader, fit, inputs), fit.stored()
        narrator.say("Updating:")
        start = time.perf_counter()
        with narrator.fitting() as show_progress, narrator.passing_on_warnings():
            done = model.set_params(callbacks=[show_progress]).update(new, earlier)
        seconds = time.perf_counter() - start
        if done.n_added:
            narrator.say(f"  Finished after pass {model.n_epochs_}, in {seconds:.1f} s")
            steering.announce(model, narrator)
            step = results.Step.of(
                "update", {"source": source}, inputs=inputs if reader.files else None, files=reader.files
            )
            store = None
            if is_large(fit.folder / results.CORPUS_FOLDER):
                # Windows cannot move the earlier corpus aside while anything still reads from it.
                store = stack.enter_context(results.scratch(fit.folder)) / results.CORPUS_FOLDER
                done.corpus.save(store)
                done = replace(done, corpus=done.corpus.load(store))
            fit.renew(done.corpus, narrator, step=step, store=store)
    if done.n_reused_ids:
        narrator.warn(
            f"{display.counted(done.n_reused_ids, 'new document')} came with an id that another has. Both are kept."
        )
    if done.new_subject:
        narrator.warn(
            f"The new documents are full of words that were rare before: {', '.join(done.new_subject)}. "
            "An update adds no topic, so if this is a new subject, fit all the documents again."
        )
    report = fit.folder / results.REPORT_FILE
    if json:
        found = {"report": str(report), "records": done.corpus.n_records, "seconds": seconds}
        display.print_json(found | _as_json(done) | fit.commands.summary(model))
    else:
        _print(model, done)
        print(f"\nOpen the report: {report}" if done.n_added else f"{fit.folder} is unchanged.")


def _read(reader: reading.Reader, fit: reading.Fit, inputs: Sequence[Any]) -> Corpus:
    """Read texts as the model does. Counts keep all their columns, since some may be new words."""
    from dpgm.data.reader import count_records, stored_among

    if stored_among(inputs):
        corpus = reader.corpus(inputs)
    else:
        records = reader.records(inputs, fit)
        if records.texts is not None:
            fit.model.require_vocabulary()
        like = None if records.texts is None else fit.model
        corpus = count_records(records, TextOptions(), like=like, n_jobs=reader.n_jobs)
        reader.narrator.account(corpus)
    return corpus if fit.family == "static" else reader.dated(corpus)


def _as_json(done: Update) -> dict[str, Any]:
    counts = {"added": done.n_added, "repeated": done.n_repeated, "reused_ids": done.n_reused_ids}
    gains = {"new_words": done.new_words, "new_periods": done.new_periods, "new_subject": done.new_subject}
    return counts | gains | {"changed": done.changed_topics}


def _print(model: Any, done: Update) -> None:
    if done.n_added:
        display.print_topics(model, 10, cut=True)
        print(f"\nAdded {display.counted(done.n_added, 'document')}. There are now {done.corpus.n_records:,}.")
    if done.n_repeated:
        print(f"Left out {display.counted(done.n_repeated, 'document')} that the folder had, or that came twice.")
    if words := done.new_words:
        uses = done.corpus.counts[:, -len(words) :].sum(axis=0)
        commonest = ", ".join(words[place] for place in (-uses).argsort(kind="stable")[:_WORDS_SHOWN])
        print(display.printable(f"{display.counted(len(words), 'new word')}, led by: {commonest}"))
    if periods := done.new_periods:
        print(f"{display.counted(len(periods), 'new period')}: {' to '.join(dict.fromkeys([periods[0], periods[-1]]))}")
    for topic in done.changed_topics:
        name = model.topic_names_[model.topic_index(topic)]
        print(
            display.printable(f"Topic {topic} has changed most of its top words. Check that {name!r} still suits it.")
        )
