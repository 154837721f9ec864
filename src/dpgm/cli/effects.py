"""dpgm effects"""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Overwrite, Quiet, Source, Switch
from dpgm.cli.naming import Topics, flattened
from dpgm.cli.outputs import guard_table
from dpgm.errors import InputError

# Of a variable with many groups, so many clear differences are printed.
_MOST_LINES = 40


def effects(
    fitted: Fitted,
    /,
    formula: str,
    *inputs: Inputs,
    contrast: Annotated[tuple[str, str, str] | None, Parameter(allow_leading_hyphen=True)] = None,
    topic: Topics = None,
    cluster: str | None = None,
    weights: str | None = None,
    level: float = 0.95,
    correction: Literal["fdr", "holm", "none"] = "fdr",
    drop_missing: Switch = False,
    name: str | None = None,
    out: Path | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
) -> None:
    """Say how the topics' shares differ between groups, and along other columns, with intervals.

    The result goes into the report and effects.csv. If you name other documents, the folder stays as it is.

    Parameters
    ----------
    formula
        Columns joined by + or, for an interaction, by *, such as "party + bs(year, 5)". bs is a curve, and C(x) makes
        groups of numbers.
    contrast
        A variable and two of its values to set against each other, such as: party Democratic Republican.
    topic
        Print these topics alone, given by their numbers or names. Nothing else changes: the correction is for all.
    cluster
        The column that tells which documents are not independent, such as their author. By default one is looked
        for, and "none" takes every document as independent.
    weights
        The column of survey weights.
    level
        The chance that an interval holds the truth.
    correction
        For testing many topics: fdr bounds the share of false findings, and holm the chance of any.
    drop_missing
        Leave out the documents that lack a value.
    name
        Keep this result beside others in the folder, rather than replace the last.
    out
        A file for the table of differences, such as differences.csv.
    """
    from dpgm import results
    from dpgm.analysis.effects import effects as estimate

    if {"+", "*", "~"}.intersection(inputs):
        raise InputError('Put the whole formula in quotes, as in "party + bs(year, 5)".')
    narrator = display.Narrator(quiet)
    with reading.Fit.held(fitted, n_jobs) as fit, narrator.compiling(), narrator.passing_on_warnings():
        fit.require_topics("dpgm effects")
        shown = [fit.model.topic_number(own) for own in flattened(topic) or fit.model.topic_numbers_]
        check_output = guard_table(out, overwrite, fit.file)
        corpus = reading.Reader(narrator, source, n_jobs, check_output).given_or_stored(fit, inputs, None)
        options: dict[str, Any] = {"cluster": cluster, "weights": weights, "drop_missing": drop_missing, "name": name}
        narrator.say(f"Estimating the effects in {display.counted(corpus.n_records, 'document')}")
        found = estimate(fit.model, corpus, formula, level=level, correction=correction, contrast=contrast, **options)
        summary, folder = found.summary, None if inputs else fit.folder
        if folder:
            fit.renew(corpus, narrator, findings=[summary])
        tables = summary.tables(fit.model)
        if out:
            results.write_table(tables[summary.name], out)
    if summary.facts["left_out"]:
        narrator.warn(f"Left out for want of a value or a weight: {summary.facts['left_out']:,} of the documents.")
    for caution in summary.cautions:
        narrator.warn(caution)
    if json:
        kinds = {key.removeprefix(summary.name).strip("-") or "contrasts": frame for key, frame in tables.items()}
        records = {kind: frame[frame["topic"].isin(shown)].to_dict("records") for kind, frame in kinds.items()}
        display.print_json({"settings": summary.settings, "facts": summary.facts, **records})
        return
    for variable in summary.variables:
        _print(summary, variable, shown)
    for _, variable, by in summary.frames:
        if by:
            told = f"The differences by {by} are averages over {variable}. To see how they change, try dpgm figures."
            print(display.printable(told))
    print(f"A * marks a difference that is clear{summary.allowance}.")
    if authors := summary.facts.get("authors"):
        told = (
            f"Documents with the same {authors} count as one witness. To change that, give --cluster a column or none."
        )
        print(display.printable(told))
    elif not summary.settings["cluster"]:
        print("Each document counts as independent. If many share an author, name that column with --cluster.")
    if folder:
        print(f"Open the report: {folder / results.REPORT_FILE}")


def _print(summary: Any, variable: str, topics: list[int]) -> None:
    from dpgm.analysis.effects.summary import label

    frame = summary.contrasts(variable)
    frame["is_clear"] = frame["p_corrected"] < 1 - summary.level
    n_values, frame = frame["value"].nunique(), frame[frame["estimate"].notna() & frame["topic"].isin(topics)]
    if frame.empty:
        print(display.printable(f"{variable}: the documents cannot tell it apart from the rest of the formula."), "\n")
        return
    value = "each group" if n_values > 1 else label(frame["value"].iloc[0])
    print(display.printable(f"{variable}: {value} against {label(frame['against'].iloc[0])}, in percentage points"))
    n_clear = int(frame["is_clear"].sum())
    if n_values > 1:
        frame = (
            frame[frame["is_clear"]]
            .nsmallest(_MOST_LINES, "p")
            .sort_values(["value", "estimate"], ascending=[True, False])
        )
    else:
        frame = frame.sort_values("estimate", ascending=False)
    if len(frame):
        print(f"Topic  Difference  {f'{100 * summary.level:g}% interval':>16}  Corrected p  Name")
    for row in frame.itertuples():
        interval, group = f"{100 * row.low:+.2f} to {100 * row.high:+.2f}", f"{row.value}: " * (n_values > 1)
        p = "<0.001" if row.p_corrected < 0.001 else f"{row.p_corrected:.3f}"
        figures = f"{row.topic:5}  {100 * row.estimate:+10.2f}  {interval:>16}  {p:>9} {'*' if row.is_clear else ' '}"
        print(f"{figures}  {display.printable(group + row.name)}")
    if n_values > 1:
        shown = (
            f"These are {len(frame):,} of {display.counted(n_clear, 'clear difference')}"
            if n_clear
            else "None is clear"
        )
        print(display.printable(f"{shown}. To compare two groups, give --contrast with {variable} and their names."))
    print()
