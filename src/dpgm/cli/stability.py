"""dpgm stability"""

from typing import Annotated, Any

from cyclopts import Parameter

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Quiet, Source
from dpgm.cli.refitting import counter

_SEEDS = " Seeds is the same for refits on all documents."


def stability(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    refits: int = 10,
    seeds: int = 3,
    seed: Annotated[int, Parameter(help="The seed from which the refits' samples and seeds are drawn.")] = 0,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
) -> None:
    """Refit many times, and say which topics come back.

    The result goes into the report and stability.csv. For a model file on its own, name the documents that it was
    fitted on, and the result is only printed.

    Parameters
    ----------
    refits
        The refits on random halves of the documents: an even number.
    seeds
        The refits on all documents, from other seeds.
    """
    from dpgm import results
    from dpgm.analysis.stability import stability as check

    narrator = display.Narrator(quiet)
    with reading.Fit.held(fitted, n_jobs) as fit, narrator.compiling(), narrator.passing_on_warnings():
        fit.require_topics("dpgm stability")
        corpus = reading.Reader(narrator, source, n_jobs).given_or_stored(fit, inputs, None)
        progress = counter("Refit", narrator)
        found = check(fit.model, corpus, n_refits=refits, n_seeds=seeds, random_state=seed, progress=progress)
        folder = None if inputs else fit.folder
        if folder:
            fit.renew(corpus, narrator, findings=[found])
    if json:
        display.print_json(found.as_json())
        return
    _print(found, fit.model)
    if folder:
        print(f"\nOpen the report: {folder / results.REPORT_FILE}")


def _print(found: Any, model: Any) -> None:
    table, has_seeds = found.table(model), len(found.reseeded) > 0
    print(f"Topic  Stability  {'Seeds  ' * has_seeds}Verdict   Name")
    for row, joins in zip(table.itertuples(), found.joins, strict=True):
        seeds = f"{row.seeds:5.2f}  " * has_seeds
        note = f"  (often one with topic {joins})" if joins >= 0 else ""
        print(f"{row.topic:5}  {row.stability:9.2f}  {seeds}{row.verdict:8}  {display.printable(row.name)}{note}")
    print(found.summary)
    print("Stability runs from 0 to 1: how fully a topic comes back in both halves." + _SEEDS * has_seeds)
