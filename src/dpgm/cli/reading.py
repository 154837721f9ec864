"""Reading a command's inputs, and what a fit has stored beside its model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpgm.cli.display import Narrator
from dpgm.cli.families import family_named
from dpgm.data.records import NumberOptions, Records, SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.options import flag

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus
    from dpgm.data.dataset import Dataset
    from dpgm.data.reuse import Survey
    from dpgm.data.sources.job import Files


class Fit:
    """A fitted model, named by its file or its folder of results, and the data that it was fitted on.

    Attributes
    ----------
    name, family, commands
        The model's name and family in the catalog, and what the commands do for that family.
    folder
        The folder of results, or None for a model file on its own.
    """

    def __init__(self, path: Path, n_jobs: int | None = None) -> None:
        from dpgm import results
        from dpgm.models.loading import MODEL_FILE, load, model_file
        from dpgm.results.unfinished import Unfinished

        self.path, self.file = path, model_file(path)
        if self.file.name == MODEL_FILE:
            results.recover(self.file.parent)
            if not self.file.exists() and Unfinished(self.file.parent).checkpoint.exists():
                raise InputError(f"The fit in {path} is unfinished. Wait for it, or run it again with --resume.")
        self.model = load(path).set_params(n_jobs=n_jobs)
        self.name, self.family = catalog.name_of(self.model), catalog.family_of(self.model)
        self.commands = family_named(self.family)
        self._data = self.file.with_name(results.contents_of(self.family).data)
        self._is_corpus = self._data.name == results.CORPUS_FOLDER
        self.folder = self.file.parent if self.file.name == MODEL_FILE and self._data.exists() else None

    @classmethod
    @contextmanager
    def held(cls, path: Path, n_jobs: int | None = None) -> Iterator[Fit]:
        """Yield a fit whose folder of results no other run can change until the block ends."""
        from dpgm import results
        from dpgm.models.loading import MODEL_FILE, model_file

        file = model_file(path)
        with results.held(file.parent) if file.name == MODEL_FILE and file.parent.is_dir() else nullcontext():
            fit = cls(path, n_jobs)
            with fit.spilling_to(fit.folder):
                yield fit

    def spilling_to(self, folder: Path | None) -> AbstractContextManager[None]:
        """Within this, a topic model's large data are kept in `folder`, in files that have no names."""
        from dpgm.data import spool

        return spool.spilling_to(folder if self._is_corpus else None)

    def stored(self) -> Any:
        """Return the `Corpus` or `Dataset` beside the model, or None."""
        from dpgm.data.corpus import Corpus
        from dpgm.data.dataset import Dataset

        return self.folder and (Corpus if self._is_corpus else Dataset).load(self._data)

    def columns(self) -> dict[str, Any]:
        """Return the columns that the fit read, as far as they are known. A static model has no use for dates."""
        from dpgm.data import dataset, folder

        read = folder.read_columns if self._is_corpus else dataset.read_columns
        return (read(self._data) if self.folder else {}) | {"time": getattr(self.model, "time_column_", None)}

    def renew(self, data: Any, narrator: Narrator, **changes: Any) -> None:
        """Write the folder again, with the `changes` of `results.rewrite`, and tell what became of its findings."""
        from dpgm import results

        assert self.folder is not None
        for note in results.rewrite(self.folder, self.model, data, **changes):
            narrator.say(note)

    def require_topics(self, command: str) -> None:
        if self.family not in ("static", "dynamic"):
            raise self.refuse(command, "It needs a topic model, such as the default one.")

    def refuse(self, what: str, remedy: str) -> InputError:
        return InputError(
            f"{what} does not apply to {self.path}, which holds {catalog.MODELS[self.name].summary}. {remedy}"
        )


def is_fitted(name: str | Path) -> bool:
    """Whether an input is a folder of results or a model file, rather than documents."""
    from dpgm.models.loading import model_file

    return (file := model_file(name)).suffix == ".dpgm" and file.is_file()


def _no_files() -> Files:
    from dpgm.data.sources.job import Files

    return Files()


@dataclass
class Reader:
    """Reads inputs and gives their account. `check_output` is shown the `files`, which must not be replaced.

    Attributes
    ----------
    stores
        Where a corpus may be stored already. If it is not, it is read into the first.
    stored, survey
        The folder that holds the corpus as it was returned, and the checksums of its inputs, if they are known.
    """

    narrator: Narrator
    source: SourceOptions | None
    n_jobs: int | None = None
    check_output: Callable[[Iterable[Path]], object] = lambda inputs: None
    files: Files = field(default_factory=_no_files)
    stores: Sequence[Path] = ()
    stored: Path | None = None
    survey: Survey | None = None

    def records(self, inputs: Sequence[Any], like: Fit | None = None) -> Records:
        """Read texts, from the columns that a fitted model read if the inputs have those."""
        from dpgm.data.sources import read_records

        self._check_named(inputs)
        records = read_records(list(inputs), self.source or SourceOptions(), like.columns() if like else None)
        self._note(records.files)
        return records

    def corpus(
        self, inputs: Sequence[Any], words: Any = None, like: Fit | None = None, *, is_told: bool = True
    ) -> Corpus:
        """Count the inputs' words by the `TextOptions`, or as a fitted model does."""
        from dpgm.data import reader, reuse
        from dpgm.data.corpus import Corpus

        model, source, words = like and like.model, self.source or SourceOptions(), words or TextOptions()

        def read() -> tuple[Corpus, Files]:
            records = self.records(inputs, like)
            if like is not None and records.texts is not None:
                like.model.require_vocabulary()
            return reader.count_records(records, words, like=model, n_jobs=self.n_jobs), records.files

        if path := reader.stored_among(inputs):
            self.check_output([])
            corpus = reader.as_asked(found := Corpus.load(path), path, source, words, model, self.n_jobs)
            self.stored = path if corpus is found else None
        elif self.stores:
            task = reuse.Task(inputs, source, words, model)
            corpus, self.stored, is_reused, self.survey = task.read_into(self.stores[0], read, self.stores[1:])
            if is_reused and self.survey:
                self.narrator.say("The input and the options for reading it are as before, so it is not read again.")
                self._note(self.survey.files)
        else:
            corpus = read()[0]
        if is_told:
            self.narrator.account(corpus)
        return corpus

    def dated(self, corpus: Corpus) -> Corpus:
        """Return documents for a dynamic model. They may lack dates only if the user has said so."""
        if corpus.times is None and not (self.source and self.source.time):
            raise InputError("The model needs dates. Give --time their column, or --time none if there are none.")
        return corpus.as_undated() if corpus.times is None else corpus

    def dataset(
        self, inputs: Sequence[Any], numbers: Any = None, like: Fit | None = None, split: str | None = None
    ) -> Dataset:
        """Read arrays, tables, images or texts by the `NumberOptions`, and as a fitted model needs them."""
        from dpgm.data.numeric import read_dataset

        self._check_named(inputs)
        fitted: dict[str, Any] = {} if like is None else {"like": like.model, "earlier": like.columns()}
        data = read_dataset(inputs, self.source, numbers, split=split, **fitted)
        self._note(data.files)
        self.narrator.account(data)
        return data

    def given(self, fit: Fit, inputs: Sequence[str], numbers: NumberOptions | None, split: str | None = None) -> Any:
        """Read the inputs as the fitted model needs them."""
        if "time" not in fit.commands.readers and self.source and (self.source.time or self.source.dates):
            raise fit.refuse("--time", "Leave it out.")
        for option in fields(numbers) if numbers and "numbers" not in fit.commands.readers else ():
            if getattr(numbers, option.name):
                raise fit.refuse(flag(option.name), "Leave it out.")
        with fit.commands.warming_up(fit.model):
            return fit.commands.read_like(self, fit, inputs, numbers, split)

    def given_or_stored(self, fit: Fit, inputs: Sequence[str], numbers: NumberOptions | None) -> Any:
        """Read the inputs, or without any, the data that the model was fitted on."""
        if inputs:
            return self.given(fit, inputs, numbers, split="test")
        with fit.commands.warming_up(fit.model):
            data = fit.stored()
        if data is None:
            kept, named = ("data", "input") if "numbers" in fit.commands.readers else ("corpus", "documents")
            raise InputError(f"{fit.path} has no stored {kept}. Name the {named} after it.")
        return data

    def _check_named(self, inputs: Sequence[Any]) -> None:
        self.check_output([Path(name) for name in inputs if isinstance(name, str) and Path(name).is_file()])

    def _note(self, files: Iterable[Path]) -> None:
        self.files.extend(files)
        self.check_output(files)
