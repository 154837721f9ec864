"""dpgm report"""

from pathlib import Path

from dpgm.cli import display, reading
from dpgm.cli.arguments import Excerpts, Fitted, Inputs, Jobs, Numbers, Overwrite, Quiet, Source, Title


def report(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    out: Path | None = None,
    overwrite: Overwrite = False,
    excerpts: Excerpts = True,
    title: Title = None,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
    numbers: Numbers = None,
) -> None:
    """Write the report again, on the fitted data or on other data that you name.

    Parameters
    ----------
    out
        The .html file to write. Without it, the report in the folder of results is renewed.
    """
    from dpgm import results

    narrator, fit = display.Narrator(quiet), reading.Fit(fitted, n_jobs)
    page = out or fit.file.with_name(results.REPORT_FILE)
    results.check_suffix(page, ".html", ".htm")
    may_replace = overwrite or (out is None and not inputs)

    def check_output(files: list[Path]) -> None:
        results.check_file(page, overwrite=may_replace, inputs=[fit.file, *files])

    check_output([])
    with narrator.compiling():
        data = reading.Reader(narrator, source, n_jobs, check_output).given_or_stored(fit, inputs, numbers)
        results.write_page(fit.model, data, page, excerpts=excerpts, title=title)
    print(f"Open the report: {page}")
