"""dpgm fit"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dpgm.cli import display, reading
from dpgm.cli.arguments import Excerpts, Inputs, Json, ModelFlags, Overwrite, Quiet, Source, Title, Words


def fit(
    *inputs: Inputs,
    out: Path,
    overwrite: Overwrite = False,
    excerpts: Excerpts = True,
    title: Title = None,
    json: Json = False,
    quiet: Quiet = False,
    flags: ModelFlags | None = None,
    source: Source = None,
    words: Words = None,
) -> None:
    """Find the topics in some documents, and write a report, tables and the model.

    Parameters
    ----------
    out
        The folder for the results.
    """
    from dpgm import results
    from dpgm.models.documents import choose_topics

    narrator, model = display.Narrator(quiet), (flags or ModelFlags()).build()
    with narrator.compiling():
        corpus = reading.read(
            inputs,
            source,
            narrator,
            words=words,
            n_jobs=model.n_jobs,
            check_output=lambda files: results.check_folder(out, overwrite=overwrite, inputs=files),
        )
        narrator.say(f"Fitting {choose_topics(corpus.counts, model.n_components):,} topics:")
        start = time.perf_counter()
        with narrator.fitting() as show_progress:
            model.set_params(callbacks=[show_progress]).fit(corpus)
        seconds = time.perf_counter() - start
        outcome = "Settled" if model.converged_ else "Stopped by --max-epochs, not yet settled,"
        narrator.say(f"  {outcome} after pass {model.n_epochs_}, in {seconds:.1f} s")
        title = title or _title(inputs)
        report = results.write_results(model, corpus, out, overwrite=overwrite, excerpts=excerpts, title=title)

    if json:
        facts = {"report": str(report), "records": len(corpus.records), "words": model.n_features_in_}
        run = {"epochs": model.n_epochs_, "converged": model.converged_, "seconds": seconds}
        display.print_json(facts | run | {"warnings": corpus.account.warnings} | display.topics_as_json(model, 10))
    else:
        display.print_topics(model, 10, cut=True)
        print(f"\nOpen the report: {report}")


def _title(inputs: Sequence[Any]) -> str | None:
    is_one_file = len(inputs) == 1 and inputs[0] != "-"
    return f"Topics in {Path(inputs[0]).resolve().name}" if is_one_file else None
