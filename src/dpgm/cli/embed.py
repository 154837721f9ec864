"""dpgm embed"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from dpgm.cli import display, reading
from dpgm.cli.arguments import Jobs, Json, Overwrite, Quiet, Switch, UndatedSource, Words
from dpgm.errors import InputError
from dpgm.models.options import FLAGS, check
from dpgm.models.options.embeddings import Word2VecOptions

if TYPE_CHECKING:
    from dpgm.embeddings.vectors import Neighbours, WordVectors

_Inputs = Annotated[
    str, Parameter(help="Documents; or one folder of results, model or file of vectors.", allow_leading_hyphen=False)
]
_Training = Annotated[Word2VecOptions | None, Parameter(name="*", group=Group("Training", sort_key=1))]


def embed(
    *inputs: _Inputs,
    out: Path | None = None,
    neighbours: Annotated[Sequence[str], Parameter(alias="--neighbors", consume_multiple=True)] = (),
    top: int = 10,
    embeddings: Annotated[str, Parameter(alias="--method")] = "skipgram",
    download: Switch = False,
    device: str = "auto",
    random_state: Annotated[int, Parameter(name=FLAGS["random_state"])] = 0,
    n_jobs: Jobs = None,
    overwrite: Overwrite = False,
    json: Json = False,
    quiet: Quiet = False,
    training: _Training = None,
    source: UndatedSource = None,
    words: Words = None,
) -> None:
    """Learn word vectors, export them, or list a word's neighbours.

    Parameters
    ----------
    out
        The file to write, in word2vec's format: binary for .bin, otherwise text. Add .gz, .bz2 or .xz to pack it.
    neighbours
        Words whose nearest neighbours to list.
    top
        How many neighbours to list.
    embeddings
        How to learn the vectors: skipgram, cbow or spectral. Or where to look the documents' words up: a file of
        vectors, or an encoder's folder or hub id.
    download
        Fetch the encoder that --embeddings names from its hub, if it is not yet on this computer.
    device
        Where an encoder runs: "cpu" or "cuda". "auto" takes CUDA if there is one.
    random_state
        The seed. The same seed gives the same vectors on any number of cores.
    """
    from dpgm.embeddings import files
    from dpgm.embeddings.vectors import neighbours_in_file
    from dpgm.models.loading import model_file
    from dpgm.results import check_file

    if not (out or neighbours):
        raise InputError("Name a file for the vectors with --out, or words with --neighbours.")
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    check(training or Word2VecOptions())
    narrator, path = display.Narrator(quiet), Path(inputs[0]) if len(inputs) == 1 else None

    def check_output(read: Iterable[Path]) -> None:
        if out:
            check_file(out, overwrite=overwrite, inputs=[*read, *filter(None, [files.holder(Path(embeddings))])])

    is_model = path is not None and reading.is_fitted(path)
    is_listed = path is not None and not is_model and files.is_vectors(path)
    if (is_model or is_listed) and (training or source or words or embeddings != "skipgram"):
        raise InputError(f"{path} holds vectors already. Leave out the options for reading and training.")
    if path and is_listed:
        if out:
            raise InputError(f"To export a part of {path}, name documents, and the file as --embeddings.")
        _show(dict(zip(neighbours, neighbours_in_file(path, neighbours, top), strict=True)), {}, json)
        return
    if path and is_model:
        check_output([model_file(path)])
        vectors = _of_model(path)
    else:
        options = {"download": download, "device": device, "random_state": random_state, "n_jobs": n_jobs}
        with narrator.compiling():
            corpus = reading.Reader(narrator, source, n_jobs, check_output).corpus(inputs, words)
            vectors = _of_corpus(corpus, embeddings, options | asdict(training or Word2VecOptions()), narrator.say)

    facts = {"out": out and str(out), "words": len(vectors), "size": vectors.matrix.shape[1]}
    if out:
        vectors.save(out)
        if not json:
            print(f"Wrote {out}, with {facts['words']:,} words in {facts['size']} dimensions.")
    _show({word: vectors.neighbours(word, top) for word in neighbours}, facts, json)


def _of_model(path: Path) -> WordVectors:
    from dpgm.embeddings.vectors import WordVectors
    from dpgm.models.loading import load

    if (matrix := getattr(model := load(path), "word_embeddings_", None)) is None:
        raise InputError(f"The model in {path} has no word embeddings. Name documents, to learn some.")
    return WordVectors(model.vocabulary_.tolist(), matrix)


def _of_corpus(corpus: Any, embeddings: str, options: dict[str, Any], say: Callable[[str], None]) -> WordVectors:
    from dpgm.models.word_vectors import embed

    say("Finding word vectors:")
    start = time.perf_counter()
    vectors = embed(corpus, embeddings, **options)
    for label, value in [*vectors.account, ("Seconds", f"{time.perf_counter() - start:.1f}")]:
        say(f"  {label}: {value}")
    return vectors


def _show(nearest: dict[str, Neighbours], facts: dict[str, Any], json: bool) -> None:
    if json:
        lists = {word: [{"word": other, "cosine": cosine} for other, cosine in row] for word, row in nearest.items()}
        display.print_json(facts | {"neighbours": lists})
        return
    for word, row in nearest.items():
        print(display.printable(f"{word}: " + ", ".join(f"{other} {cosine:.2f}" for other, cosine in row)))
