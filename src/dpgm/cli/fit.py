"""dpgm fit"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from dpgm.cli import display, periods, reading, scores
from dpgm.cli.arguments import (
    Excerpts,
    Folder,
    Inputs,
    Json,
    Numbers,
    Overwrite,
    Quiet,
    Source,
    Title,
    UndatedSource,
    Words,
)
from dpgm.cli.flags import MODEL_GROUP, ModelFlags
from dpgm.data.records import NO_TIME, NumberOptions, SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.errors import DivergenceError, InputError
from dpgm.models import catalog

_ABSENT = Annotated[Any, Parameter(parse=False)]
_MODEL_HELP = (
    "Topics: etm (the default), lda, nvdm, prodlda. Topics over time: dynamic-etm (the default with --time), "
    "dynamic-lda. Latents of numbers, images or texts: vae, efpca, autoencoder."
)


def command(chosen: ModelFlags) -> Callable[..., None]:
    """Return the command with the flags of one model, and of the readers that it can use."""

    def fit(
        *inputs: Inputs,
        out: Folder,
        overwrite: Overwrite = False,
        excerpts: Excerpts = True,
        title: Title = None,
        json: Json = False,
        quiet: Quiet = False,
        model: Annotated[str | None, Parameter(group=MODEL_GROUP, help=_MODEL_HELP)] = None,
        flags: Any = None,
        source: Source = None,
        words: Words = None,
        numbers: Numbers = None,
    ) -> None:
        estimator = chosen.build(**vars(flags) if flags else {})
        outputs: dict[str, Any] = {"overwrite": overwrite, "excerpts": excerpts, "title": title}
        run(estimator, inputs, out, source, numbers or words, json=json, quiet=quiet, **outputs)

    entry = catalog.MODELS[chosen.name]
    readers = {"source": UndatedSource, "words": _ABSENT} if entry.family == "latent" else {"numbers": _ABSENT}
    fit.__annotations__ |= {"flags": chosen.annotation(), **readers}
    fit.__doc__ = (
        "Find the topics in some documents, or fit another model, and write a report, tables and the model.\n\n"
        f"These are the options of {chosen.name}: {entry.summary}. Add --model, --time or --inference to --help "
        "to see those of another."
    )
    return fit


def run(
    model: Any,
    inputs: Sequence[Any],
    out: Path,
    source: SourceOptions | None,
    options: TextOptions | NumberOptions | None,
    *,
    overwrite: bool,
    excerpts: bool = True,
    title: str | None,
    json: bool,
    quiet: bool,
) -> None:
    """Read the inputs, fit the model, write the results and print them."""
    from dpgm import results
    from dpgm.embeddings.files import holder
    from dpgm.neural import require_torch

    narrator, name, family = display.Narrator(quiet), catalog.name_of(model), catalog.family_of(model)
    if family == "latent":
        require_torch(f"--model {name}")
    if family == "dynamic" and (source is None or source.time in (None, NO_TIME)):
        raise InputError(f"--model {name} needs each document's date. Name its column with --time.")
    vectors = holder(Path(model.embeddings)) if getattr(model, "embeddings", None) else None

    def check_output(files: list[Path]) -> None:
        results.check_folder(out, family, overwrite=overwrite, inputs=[*files, vectors] if vectors else files)

    reader = reading.Reader(narrator, source, model.n_jobs, check_output)
    with narrator.compiling():
        read: Any = partial(reader.dataset, split="train") if family == "latent" else reader.corpus
        data = read(inputs, options)
        _announce(model, data, narrator)
        seconds = _fit(model, data.values if family == "latent" else data, out, narrator)
        title = title or _title(inputs, "Latents of" if family == "latent" else "Topics in")
        report = results.write_results(model, data, out, overwrite=overwrite, excerpts=excerpts, title=title)

    if json:
        found = scores.latents_as_json(model) if family == "latent" else display.topics_as_json(model, 10)
        sizes = (
            {"records": len(data.ids)}
            if family == "latent"
            else {"records": len(data.records), "words": model.n_features_in_}
        )
        facts = {"epochs": model.n_epochs_, "converged": model.converged_, "seconds": seconds}
        display.print_json(
            {"report": str(report), "model": name} | sizes | facts | {"warnings": data.account.warnings} | found
        )
        return
    if family == "latent":
        scores.print_latents(model)
    else:
        display.print_topics(model, 10, cut=True)
    print(f"\nOpen the report: {report}")


def _announce(model: Any, data: Any, narrator: display.Narrator) -> None:
    from dpgm.models.documents import choose_topics

    if (family := catalog.family_of(model)) == "latent":
        if data.kind == "texts" and catalog.name_of(model) != "vae":
            raise InputError(
                f"The input holds texts, and --model {catalog.name_of(model)} fits numbers. "
                "Give --model vae or a topic model, or name columns of numbers with --columns."
            )
        narrator.say(f"Fitting {catalog.MODELS[catalog.name_of(model)].summary}:")
        return
    n_topics = choose_topics(data.counts, model.n_components)
    if family == "dynamic":
        periods.announce(data, model.period, narrator)
    narrator.say(f"Fitting {display.counted(n_topics, 'topic')}{' over time' * (family == 'dynamic')}:")


def _fit(model: Any, data: Any, out: Path, narrator: display.Narrator) -> float:
    """Fit, say how it went, and return the seconds that it took."""
    start = time.perf_counter()
    try:
        with narrator.fitting() as show_progress:
            model.set_params(callbacks=[show_progress]).fit(data)
    except DivergenceError as error:
        if not hasattr(model, "history_"):
            raise
        # Under a name of its own, so that a failed fit replaces nothing.
        names = (out / f"last-good{f'-{number}' * (number > 1)}.dpgm" for number in count(1))
        model.save(path := next(name for name in names if not name.exists()))
        raise InputError(f"{error} The last good model is in {path}.") from error
    seconds = time.perf_counter() - start
    for label, value in getattr(model, "embedding_account_", []):
        narrator.say(f"  {label}: {value}")
    # A fit by gradients plans its passes, and needs no excuse for running them all.
    is_planned = "tol" not in model.get_params().keys() - getattr(model, "unused_options", set)()
    outcome = (
        "Finished" if is_planned else "Settled" if model.converged_ else "Stopped by --max-epochs, not yet settled,"
    )
    narrator.say(f"  {outcome} after pass {model.n_epochs_}, in {seconds:.1f} s")
    return seconds


def _title(inputs: Sequence[Any], opening: str) -> str | None:
    is_one_file = len(inputs) == 1 and inputs[0] != "-"
    return f"{opening} {Path(inputs[0]).resolve().name}" if is_one_file else None
