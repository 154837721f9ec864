"""dpgm transform"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Numbers, Overwrite, Particles, Quiet, Scoring, Source
from dpgm.cli.outputs import guard_table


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
    import pandas as pd

    from dpgm import results

    narrator, fit = display.Narrator(quiet), reading.Fit(fitted, n_jobs)
    fit.commands.check_asked(fit, Scoring(particles=particles))
    reader = reading.Reader(narrator, source, n_jobs, guard_table(out, overwrite, fit.file))
    statuses = Counter[str]()

    def counted(table: Any) -> Iterator[Any]:
        for part in [table] if isinstance(table, pd.DataFrame) else table:
            statuses.update(part["status"].tolist())
            yield part

    with narrator.compiling(), fit.spilling_to(out.absolute().parent):
        data = reader.given(fit, inputs, numbers)
        results.write_table(counted(fit.commands.table(fit, data, particles)), out)
    if json:
        found = {"out": str(out), "records": statuses.total(), "status": dict(statuses.most_common())}
        display.print_json(found | {"warnings": data.account.warnings})
    else:
        print(f"Wrote {out}, with a row for each record ({statuses.total():,}).")
