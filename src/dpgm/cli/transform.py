"""dpgm transform"""

from pathlib import Path

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Overwrite, Quiet, Source


def transform(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    out: Path,
    overwrite: Overwrite = False,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
) -> None:
    """Find a fitted model's topics in new documents.

    Parameters
    ----------
    out
        The table to write, with a row for each record: a .csv or .tsv file.
    """
    from dpgm import results
    from dpgm.models.loading import load, model_file

    results.check_suffix(out, ".csv", ".tsv")
    narrator, model = display.Narrator(quiet), load(fitted).set_params(n_jobs=n_jobs)
    with narrator.compiling():
        corpus = reading.read(
            inputs,
            source,
            narrator,
            like=model,
            n_jobs=n_jobs,
            check_output=lambda files: results.check_file(
                out, overwrite=overwrite, inputs=[model_file(fitted), *files]
            ),
        )
        table = results.document_table(model, corpus)
    results.write_table(table, out)
    if json:
        statuses = table["status"].value_counts().to_dict()
        display.print_json(
            {"out": str(out), "records": len(table), "status": statuses, "warnings": corpus.account.warnings}
        )
    else:
        print(f"Wrote {out}, with a row for each record ({len(table):,}).")
