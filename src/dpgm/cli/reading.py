"""Reading a command's inputs, and what a fit has stored beside its model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpgm.cli.display import Narrator
from dpgm.data.records import NumberOptions, SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.models.options import flag

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus
    from dpgm.data.dataset import Dataset


class Fit:
    """A fitted model, named by its file or its folder of results, and the data that it was fitted on."""

    def __init__(self, path: Path, n_jobs: int | None = None) -> None:
        from dpgm.models.loading import MODEL_FILE, load, model_file
        from dpgm.results import CORPUS_FOLDER, DATA_FILE

        self.path, self.file = path, model_file(path)
        self.model = load(path).set_params(n_jobs=n_jobs)
        self.name, self.family = catalog.name_of(self.model), catalog.family_of(self.model)
        data = self.file.with_name(DATA_FILE if self.family == "latent" else CORPUS_FOLDER)
        self._data = data if self.file.name == MODEL_FILE and data.exists() else None

    def stored(self) -> Any:
        """Return the `Corpus` or `Dataset` beside the model, or None."""
        from dpgm.data.corpus import Corpus
        from dpgm.data.dataset import Dataset

        return self._data and (Dataset if self.family == "latent" else Corpus).load(self._data)

    def columns(self) -> dict[str, Any]:
        """Return the columns that the fit read, as far as they are known. A static model has no use for dates."""
        from dpgm.data import dataset, folder

        read = dataset.read_columns if self.family == "latent" else folder.read_columns
        return (read(self._data) if self._data else {}) | {"time": getattr(self.model, "time_column_", None)}

    def refuse(self, what: str, remedy: str) -> InputError:
        return InputError(
            f"{what} does not apply to {self.path}, which holds {catalog.MODELS[self.name].summary}. {remedy}"
        )


@dataclass
class Reader:
    """Reads inputs and gives their account. `check_output` is shown the files that must not be replaced."""

    narrator: Narrator
    source: SourceOptions | None
    n_jobs: int | None = None
    check_output: Callable[[list[Path]], object] = lambda inputs: None

    def corpus(self, inputs: Sequence[Any], words: Any = None, like: Fit | None = None) -> Corpus:
        """Count the inputs' words by the `TextOptions`, or as a fitted model does."""
        from dpgm.data.reader import count_records
        from dpgm.data.sources import read_records

        self._check_named(inputs)
        records = read_records(list(inputs), self.source or SourceOptions(), like.columns() if like else None)
        self.check_output(records.files)
        if like is not None and records.texts is not None:
            like.model.require_vocabulary()
        corpus = count_records(records, words or TextOptions(), like=like and like.model, n_jobs=self.n_jobs)
        self.narrator.account(corpus)
        return corpus

    def dataset(
        self, inputs: Sequence[Any], numbers: Any = None, like: Fit | None = None, split: str | None = None
    ) -> Dataset:
        """Read arrays, tables, images or texts by the `NumberOptions`, and as a fitted model needs them."""
        from dpgm.data.numeric import read_dataset

        self._check_named(inputs)
        fitted: dict[str, Any] = {} if like is None else {"like": like.model, "earlier": like.columns()}
        data = read_dataset(inputs, self.source, numbers, split=split, **fitted)
        self.check_output(data.files)
        self.narrator.account(data)
        return data

    def given(self, fit: Fit, inputs: Sequence[str], numbers: NumberOptions | None, split: str | None = None) -> Any:
        """Read the inputs as the fitted model needs them."""
        if fit.family == "latent":
            if self.source and (self.source.time or self.source.dates):
                raise fit.refuse("--time", "Leave it out.")
            if numbers and numbers.image_size:
                raise fit.refuse("--image-size", "The model has its own size.")
            return self.dataset(inputs, numbers, fit, split)
        for option in fields(numbers) if numbers else ():
            if getattr(numbers, option.name):
                raise fit.refuse(flag(option.name), "Leave it out.")
        corpus = self.corpus(inputs, like=fit)
        return self._dated(corpus, fit.model) if fit.family == "dynamic" else corpus

    def given_or_stored(self, fit: Fit, inputs: Sequence[str], numbers: NumberOptions | None) -> Any:
        """Read the inputs, or without any, the data that the model was fitted on."""
        data = self.given(fit, inputs, numbers, split="test") if inputs else fit.stored()
        if data is None:
            kept, named = ("data", "input") if fit.family == "latent" else ("corpus", "documents")
            raise InputError(f"{fit.path} has no stored {kept}. Name the {named} after it.")
        return data

    def _check_named(self, inputs: Sequence[Any]) -> None:
        self.check_output([Path(name) for name in inputs if isinstance(name, str) and Path(name).is_file()])

    def _dated(self, corpus: Corpus, model: Any) -> Corpus:
        import numpy as np

        if corpus.times is None:
            if not (self.source and self.source.time):
                raise InputError("The model needs dates. Give --time their column, or --time none if there are none.")
            return corpus.as_undated()
        is_outside = (model.period_index(corpus.times, nearest=False) < 0) & ~np.isnan(corpus.times)
        if count := np.count_nonzero(is_outside) if corpus.parents is None else len(set(corpus.parents[is_outside])):
            span = f"{model.period_labels_[0]} to {model.period_labels_[-1]}"
            self.narrator.say(f"  Outside the fitted periods ({span}): {count:,}, each read by the nearest period")
        return corpus
