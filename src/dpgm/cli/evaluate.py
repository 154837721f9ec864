"""dpgm evaluate"""

import os

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Numbers, Quiet, Scoring, Source


def evaluate(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    scoring: Scoring | None = None,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
    numbers: Numbers = None,
) -> None:
    """Score a fitted model on held-out data or, if none is named, on what it was fitted on."""
    narrator, fit, asked = display.Narrator(quiet), reading.Fit(fitted, n_jobs), scoring or Scoring()
    fit.commands.check_asked(fit, asked)
    with narrator.compiling(), fit.spilling_to(fit.folder if fit.folder and os.access(fit.folder, os.W_OK) else None):
        data = reading.Reader(narrator, source, n_jobs).given_or_stored(fit, inputs, numbers)
        fit.commands.evaluate(fit, data, asked, narrator, held_out=bool(inputs), json=json)
