"""dpgm sample"""

from pathlib import Path

from dpgm.cli import reading
from dpgm.cli.arguments import Fitted, Jobs, Json, Overwrite, Sampling


def sample(
    fitted: Fitted,
    /,
    *,
    out: Path | None = None,
    sampling: Sampling | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
    n_jobs: Jobs = None,
) -> None:
    """Draw new images, rows or texts from a model.

    Parameters
    ----------
    out
        The file to write: .png or .npy for images; .csv, .tsv or .npy for rows; .txt, .csv or .tsv for texts.
        Without it, images go to samples.png, and rows and texts are printed.
    """
    fit, asked = reading.Fit(fitted, n_jobs), sampling or Sampling()
    if fit.commands.sampling:
        fit.commands.check_asked(fit, asked)
    fit.commands.sample(fit, asked, out, overwrite=overwrite, json=json)
