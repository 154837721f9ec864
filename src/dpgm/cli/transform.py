"""dpgm transform"""

from pathlib import Path

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Numbers, Overwrite, Particles, Quiet, Scoring, Source


def transform(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    out: Path,
    particles: Particles = None,
    overwrite: Overwrite = False,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
    numbers: Numbers = None,
) -> None:
    """Find a fitted model's topics in new documents, or the latents of new data.

    Parameters
    ----------
    out
        The table to write, with a row for each record: a .csv, .tsv or .parquet file.
    particles
        Models with a likelihood: also estimate each row's log-likelihood, from this many draws.
    """
    from dpgm import results

    results.check_suffix(out, *results.TABLE_SUFFIXES)
    narrator, fit = display.Narrator(quiet), reading.Fit(fitted, n_jobs)
    fit.commands.check_asked(fit, Scoring(particles=particles))
    reader = reading.Reader(
        narrator, source, n_jobs, lambda files: results.check_file(out, overwrite=overwrite, inputs=[fit.file, *files])
    )
    with narrator.compiling():
        data = reader.given(fit, inputs, numbers)
        table = fit.commands.table(fit, data, particles)
    results.write_table(table, out)
    if json:
        statuses = table["status"].value_counts().to_dict()
        display.print_json(
            {"out": str(out), "records": len(table), "status": statuses, "warnings": data.account.warnings}
        )
    else:
        print(f"Wrote {out}, with a row for each record ({len(table):,}).")
