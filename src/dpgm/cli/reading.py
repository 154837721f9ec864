"""Reading a command's inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpgm.cli.display import Narrator
from dpgm.data.records import SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus


def read(
    inputs: Sequence[Any],
    source: SourceOptions | None,
    narrator: Narrator,
    *,
    words: TextOptions | None = None,
    like: Any = None,
    n_jobs: int | None = None,
    check_output: Callable[[list[Path]], None] = lambda inputs: None,
) -> Corpus:
    """Read and count the inputs, and give the account. `check_output` is shown the files that must not be replaced."""
    from dpgm.data.reader import count_records
    from dpgm.data.sources import read_records

    check_output([Path(name) for name in inputs if isinstance(name, str) and Path(name).is_file()])
    records = read_records(list(inputs), source or SourceOptions())
    check_output(records.files)
    if like is not None and records.texts is not None:
        like.require_vocabulary()
    corpus = count_records(records, words or TextOptions(), like=like, n_jobs=n_jobs)
    narrator.say("Read:")
    narrator.account(corpus)
    return corpus


def stored_corpus(fitted: Path) -> Corpus | None:
    """The corpus in a folder of results, which may be named by its model file."""
    from dpgm.data.corpus import Corpus
    from dpgm.models.loading import MODEL_FILE
    from dpgm.results import CORPUS_FOLDER

    folder = (fitted.parent if fitted.name == MODEL_FILE else fitted) / CORPUS_FOLDER
    return Corpus.load(folder) if folder.is_dir() else None


def given_or_stored(
    fitted: Path, inputs: Sequence[str], source: SourceOptions | None, narrator: Narrator, **options: Any
) -> Corpus:
    """Read the inputs with the `options` of `read`, or without any, the corpus that the model was fitted on."""
    corpus = read(inputs, source, narrator, **options) if inputs else stored_corpus(fitted)
    if corpus is None:
        raise InputError(f"{fitted} has no stored corpus. Name the documents after it.")
    return corpus
