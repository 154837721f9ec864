"""One fit, from its inputs to its results: alone or in several processes, afresh or from a checkpoint."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import KW_ONLY, dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpgm.cli import display, reading
from dpgm.cli.families import family_named
from dpgm.cli.refitting import RefitOptions, Refitting
from dpgm.data.records import NumberOptions, SourceOptions
from dpgm.data.text.options import TextOptions, entries
from dpgm.errors import DivergenceError, InputError
from dpgm.models import catalog

if TYPE_CHECKING:
    from dpgm.results import Step
    from dpgm.results.unfinished import Unfinished
    from dpgm.team import Team

_HOW_TO_RESUME = "To go on from the checkpoint, run the same command with --resume."


@dataclass
class Fitting:
    """The arguments of `dpgm fit`. Of several processes, the first alone touches the folder and prints.

    `data` that a `reader` has read already may stand in for the inputs, and bring `findings` along.
    """

    model: Any
    inputs: Sequence[Any]
    out: Path
    source: SourceOptions | None = None
    words: TextOptions | None = None
    numbers: NumberOptions | None = None
    refits: RefitOptions | None = None
    _: KW_ONLY
    overwrite: bool = False
    resume: bool = False
    excerpts: bool = True
    title: str | None = None
    parquet: bool | None = None
    quiet: bool = False
    data: Any = None
    findings: Sequence[Any] = ()
    reader: reading.Reader | None = None

    def __post_init__(self) -> None:
        from dpgm import results
        from dpgm.results.unfinished import Unfinished

        self._name, self._family_name = catalog.name_of(self.model), catalog.family_of(self.model)
        self._family, self._unfinished = family_named(self._family_name), Unfinished(self.out)
        self._refitting = Refitting(self.model, self.refits) if "refits" in self._family.readers else None
        self._seconds = 0.0
        self._is_second = False
        self._has_corpus = results.contents_of(self._family_name).data == results.CORPUS_FOLDER
        self.resume |= os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") != "0"
        if self.title is None and len(self.inputs) == 1 and isinstance(self.inputs[0], str) and self.inputs[0] != "-":
            self.title = f"{self._family.title} {Path(self.inputs[0]).resolve().name}"

    def run(self, *, json: bool) -> None:
        """Fit, write the results and print them."""
        from dpgm import results

        if not self.finish():
            return
        model, report = self.model, self.out / results.REPORT_FILE
        if json:
            facts = {"report": str(report), "model": self._name, "records": results.count_records(self.data)}
            facts |= {"epochs": model.n_epochs_, "converged": model.converged_, "seconds": self._seconds}
            facts |= {"warnings": self.data.account.warnings} | self._family.summary(model)
            display.print_json(facts | (self._refitting.summary() if self._refitting else {}))
        else:
            self._family.print_summary(model)
            if self._refitting:
                self._refitting.print_summary(self.out)
            self._family.advise(self.data)
            print(f"\nOpen the report: {report}")

    def finish(self) -> bool:
        """Fit and write the results. Return whether this is the process that has them."""
        from dpgm.models.loading import load
        from dpgm.neural import distributed

        if self.data is None:
            self._family.check(self._name, self.source)
        with ExitStack() as stack:
            with distributed() as team:
                self._narrator = display.Narrator(self.quiet, silent=team.rank > 0)
                stack.enter_context(self._narrator.compiling())
                _by_the_first(team, lambda: self._take_folder(stack))
                self._reader = self.reader or reading.Reader(self._narrator, self.source, self.model.n_jobs)
                if self.data is None:
                    with self._family.warming_up(self.model):
                        self._read(team)
                step = _by_the_first(team, self._begin)
                if step is not None:
                    self._family.announce(self.model, self.data, self._narrator)
                    self._fit(team)
            if team.rank > 0:
                return False
            if step is None:
                self._narrator.say("This fit has finished already. Its results are left as they are.")
                self.model, self._refitting = load(self.out), None
                self._unfinished.drop_corpus()
                return True
            self._write(step)
        return True

    def _read(self, team: Team) -> None:
        """The first process stores the corpus. The others map it if they see it, and otherwise read into memory."""
        from dpgm.data import folder
        from dpgm.data.corpus import Corpus

        def read() -> None:
            self.data = self._family.read(self._reader, self.inputs, self.numbers or self._with_seed_phrases())

        def store() -> tuple[Path | None, Any]:
            self._reader.stores = stores = self._unfinished.stores()
            self._is_second = self._unfinished.checkpoint.exists() and folder.is_stored(stores[1])
            read()
            return (stored := self._reader.stored), stored and team.size > 1 and folder.read_header(stored)["checksums"]

        stored, checksums = _by_the_first(team, store) if self._has_corpus else (None, None)
        if self.data is None and stored and folder.is_stored(stored):
            with suppress(InputError):
                self.data = Corpus.load(stored) if folder.read_header(stored)["checksums"] == checksums else None
        if self.data is None:
            read()

    def _with_seed_phrases(self) -> TextOptions | None:
        """A stored corpus is counted already."""
        from dpgm.data.reader import stored_among
        from dpgm.data.seed_lists import phrases_in

        if not (phrases := phrases_in(getattr(self.model, "seed_words", None))) or stored_among(self.inputs):
            return self.words
        words = self.words or TextOptions()
        return replace(words, keep_words=[*entries(words.keep_words, "--keep-words"), *phrases])

    def _take_folder(self, stack: ExitStack) -> None:
        from dpgm import results
        from dpgm.data import spool

        stack.enter_context(results.held(self.out))
        stack.push(self._leave_folder)
        stack.enter_context(spool.spilling_to(self.out if self._has_corpus else None))
        named = [Path(name) for name in self.inputs if isinstance(name, str) and os.path.isfile(name)]  # noqa: PTH113
        self._check_folder(named, overwrite=self.overwrite or self.resume)

    def _leave_folder(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        """Say how to go on, if there is a checkpoint to go on from. A corpus that took long to read stays too."""
        if self._is_second:  # This run was refused in favour of a stopped fit, which has a corpus of its own.
            self._unfinished.drop_corpus(but=self._reader.stores[1])
        if not self._unfinished.checkpoint.exists():
            self._unfinished.clear()
            _tidy_corpus(self._unfinished, self._narrator)
        elif isinstance(error, KeyboardInterrupt):
            raise KeyboardInterrupt(_HOW_TO_RESUME) from error
        elif isinstance(error, InputError) and isinstance(error.__cause__, OSError) and self._seconds:
            raise InputError(f"{error}\n{_HOW_TO_RESUME}") from error

    def _check_folder(self, files: Iterable[Path], *, overwrite: bool) -> None:
        from dpgm import results
        from dpgm.results.record import named_files

        inputs = chain(files, named_files([self.model.get_params(deep=False), self.source, self.words, self.numbers]))
        results.check_folder(
            self.out, self._family_name, overwrite=overwrite, inputs=inputs, parquet=bool(self.parquet)
        )

    def _begin(self) -> Step | None:
        """Return the fit's description for the record, or None if the folder has its results already."""
        from dpgm import results
        from dpgm.data.reader import stored_among

        self.parquet = results.takes_parquet(self.parquet, results.count_records(self.data))
        groups = {"source": self.source, "words": self.words, "numbers": self.numbers, "refits": self.refits}
        settings = {name: options for name, options in groups.items() if options is not None}
        files, inputs = self._reader.files, None if self._has_corpus and stored_among(self.inputs) else self.inputs
        step = results.Step.of_fit(self.model, settings, inputs or None, self._reader.survey or files).on(self.data)
        if self.resume and self._has_finished(step):
            if self._unfinished.is_of(step):
                self._unfinished.clear()
            return None
        self._check_folder(files, overwrite=self.overwrite)
        self._family.require_room(self.model, self.data, self.out, self.parquet)
        if self._unfinished.begin(step, resume=self.resume, overwrite=self.overwrite):
            self._narrator.say("Going on from the checkpoint of a fit that was stopped.")
        elif self.resume:
            self._narrator.say("There is no checkpoint to go on from, so the fit starts afresh.")
        if self._unfinished.is_of(step):
            self._unfinished.drop_corpus(but=self._reader.stored)
            self._is_second = False
        return step

    def _has_finished(self, step: Step) -> bool:
        from dpgm import results

        try:
            record = results.record_of(self.out)
        except InputError:
            return False
        is_written_so = (record.excerpts, record.parquet) == (self.excerpts, self.parquet)
        return is_written_so and record.steps[0].task() == step.task()

    def _fit(self, team: Team) -> None:
        model, start = self.model, time.perf_counter()
        prepared = self._refitting.prepared(self.data, self._narrator) if self._refitting else nullcontext()
        try:
            with self._narrator.passing_on_warnings(), prepared, self._narrator.fitting() as show_progress:
                model.set_params(callbacks=[show_progress])
                model.fit_resumably(self._family.to_fit(self.data), self._unfinished.checkpoint, keep=True)
        except DivergenceError as error:
            if team.rank > 0:
                raise
            self._unfinished.clear()
            if not hasattr(model, "history_"):
                raise
            # Under a name of its own, so that a failed fit replaces nothing.
            names = (self.out / f"last-good{f'-{number}' * (number > 1)}.dpgm" for number in count(1))
            model.save(path := next(name for name in names if not name.exists()))
            raise InputError(f"{error} The last good model is in {path}.") from error
        self._seconds = time.perf_counter() - start
        self._family.account(model, self._narrator)
        self._narrator.say(f"  {self._family.outcome(model)} after pass {model.n_epochs_}, in {self._seconds:.1f} s")

    def _write(self, step: Step) -> None:
        from dpgm import results

        def findings() -> Iterator[Any]:
            """They are asked for once the writing of the other results is under way."""
            yield from self.findings
            if self._refitting:
                self._refitting.check(self.data, self._narrator)
                yield from self._refitting.findings

        outputs: dict[str, Any] = {name: getattr(self, name) for name in ("overwrite", "excerpts", "title", "parquet")}
        with self._narrator.passing_on_warnings():
            stored = self._reader.stored
            results.write_results(
                self.model, self.data, self.out, findings=findings(), step=step, store=stored, **outputs
            )
        self._unfinished.clear()
        self._unfinished.drop_corpus()


@contextmanager
def storing_in(out: Path, narrator: display.Narrator) -> Iterator[list[Path]]:
    """Hold a folder while a corpus is read into it, ahead of a fit. Yield the `stores` of a reader."""
    from dpgm import results
    from dpgm.results.unfinished import Unfinished

    with results.held(out):
        try:
            yield Unfinished(out).stores()
        finally:
            _tidy_corpus(Unfinished(out), narrator)


def _tidy_corpus(unfinished: Unfinished, narrator: display.Narrator) -> None:
    if kept := unfinished.tidy_corpus():
        narrator.say(f"The documents stay in {kept}, so that the next run need not read them again.")


def _by_the_first(team: Team, action: Callable[[], Any]) -> Any:
    """Run `action` in the first process, and give its result or its refusal to all."""
    try:
        outcome = action() if team.rank == 0 else None
    except InputError as error:
        team.first(error)
        raise
    if isinstance(outcome := team.first(outcome), InputError):
        raise outcome
    return outcome
