"""dpgm sweep"""

import re
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from dpgm.cli import display, reading
from dpgm.cli.arguments import Inputs, Jobs, Json, Overwrite, Quiet, Source, Words
from dpgm.cli.families import family_named
from dpgm.cli.fitting import Fitting, storing_in
from dpgm.cli.flags import ModelFlags, default_model
from dpgm.cli.refitting import trial_reporter
from dpgm.errors import InputError
from dpgm.models import catalog

_SPAN = re.compile(r"(\d{1,6})(?:[:-](\d{1,6})(?::(\d{1,6}))?)?", re.ASCII)
_USUAL_STEPS = 8


def sweep(
    *inputs: Inputs,
    topics: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    out: Path | None = None,
    overwrite: Overwrite = False,
    excerpts: bool | None = None,
    model: str | None = None,
    refits: int = 2,
    sample: int | None = None,
    seed: int | None = None,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
    words: Words = None,
) -> None:
    """Compare numbers of topics by prediction, quality and stability, and suggest a range.

    Given a folder of results, it uses the corpus and the options stored there, and adds its findings to the report.

    Parameters
    ----------
    topics
        The numbers to try, as 10 20 40, or as 10:80:10 for 10 to 80 in steps of 10. By default they are searched for.
    out
        Also fit the suggested number, and write its results with the sweep into this folder.
    excerpts
        Show passages of the documents in the report. By default it does, unless the stored fit's does not.
    model
        The topic model, with its default options. By default etm, or with --time, dynamic-etm.
    refits
        The refits on halves of the documents that check each number's topics: an even number.
    sample
        The most documents to use. By default, those that hold about 1.5 million counts.
    seed
        The seed. By default 0, or that of the stored fit.
    """
    from dpgm import results
    from dpgm.analysis.sweep import sweep as compare
    from dpgm.models.topics.refits import unfitted

    narrator, sizes, folder = display.Narrator(quiet), _numbers(topics) if topics else None, _folder_among(inputs)
    if folder and (source or words):
        raise InputError(f"{folder} holds documents that are counted already. Leave out the options for reading them.")
    with (
        reading.Fit.held(folder, n_jobs) if folder else nullcontext() as fit,
        storing_in(out, narrator) if out else nullcontext(()) as stores,
        narrator.compiling(),
        narrator.passing_on_warnings(),
    ):
        if fit:
            fit.require_topics("dpgm sweep")
            if fit.folder is None:
                raise InputError(f"{folder} has no stored corpus. Name the documents instead.")
            excerpts = results.record_of(fit.folder).excerpts if excerpts is None else excerpts
        estimator = unfitted(fit.model) if fit and not model else _estimator(model, source, is_stored=bool(fit))
        estimator.set_params(n_jobs=n_jobs, **{} if seed is None else {"random_state": seed})

        def check_output(files: Iterable[Path]) -> None:
            if out:
                results.check_folder(out, catalog.family_of(estimator), overwrite=overwrite, inputs=files)

        reader = reading.Reader(narrator, source, n_jobs, check_output, stores=stores)
        check_output([])
        corpus = reader.corpus([str(fit.folder)] if fit else inputs, words, is_told=not fit)
        narrator.say("Trying numbers of topics:")
        progress = trial_reporter(narrator)
        found = compare(corpus, sizes, model=estimator, n_refits=refits, sample=sample, progress=progress)
        if out:
            chosen, named = unfitted(estimator, n_components=found.suggested), [] if fit else inputs
            read: dict[str, Any] = {"data": corpus, "reader": reader, "findings": [found]}
            written: dict[str, Any] = {"overwrite": overwrite, "excerpts": excerpts is not False, "quiet": quiet}
            Fitting(chosen, named, out, source, words, **read, **written).finish()
        elif fit and fit.folder:
            out = fit.folder
            fit.renew(corpus, narrator, findings=[found], excerpts=excerpts)

    page = out and out / results.REPORT_FILE
    if json:
        display.print_json(found.as_json() | {"report": page and str(page)})
    else:
        _print(found)
        print(f"\nOpen the report: {page}" if page else "\nFor charts, and a fit of the suggested number, add --out.")


def _folder_among(inputs: tuple[str, ...]) -> Path | None:
    """The folder of results, or its model file, if that is the input."""
    fitted = list(filter(reading.is_fitted, inputs))
    if not inputs or (fitted and len(inputs) > 1):
        raise InputError("Name the documents, or one folder of results.")
    return Path(fitted[0]) if fitted else None


def _estimator(name: str | None, source: Any, *, is_stored: bool) -> Any:
    names = [name for name, entry in catalog.MODELS.items() if entry.family in ("static", "dynamic")]
    name = name or default_model(source and source.time)
    if name not in names:
        raise InputError(f"--model must be one of {', '.join(names)}, not {name!r}.")
    if not is_stored:
        family_named(catalog.MODELS[name].family).check(name, source)
    return ModelFlags(name).build()


def _numbers(typed: list[str]) -> Any:
    """Read 10 20 40, 10,20,40, 10:80:10 or 10-80. A span without a step gets about eight numbers."""
    spans = []
    for word in " ".join(typed).replace(",", " ").split():
        low, high, step = match.groups() if (match := _SPAN.fullmatch(word)) else (None, None, None)
        if low is None or int(high or low) < int(low) or int(step or 1) == 0:
            raise InputError(f"--topics takes numbers, as in 10 20 40, or a span, as in 10:80:10, not {word!r}.")
        first, last = int(low), int(high or low)
        spans.append(range(first, last + 1, int(step or max(1, round((last - first) / (_USUAL_STEPS - 1))))))
    return chain(*spans)


def _print(found: Any) -> None:
    print("Topics  Perplexity  Quality  Stability  Stable topics")
    for row in found.table.itertuples():
        mark = "  <- suggested" if row.topics == found.suggested else "  <-"
        scores = f"{row.perplexity:10,.1f}  {row.quality:7.3f}  {row.stability:9.2f}  {row.stable_topics:13}"
        print(f"{row.topics:6}  {scores}{mark * row.suggested}")
    print("Lower perplexity is better prediction. Higher quality and stability are better.")
    if found.n_documents < found.n_sampled_from:
        print(f"This used a sample of {found.n_documents:,} of the {found.n_sampled_from:,} documents (--sample).")
    print(found.advice)
