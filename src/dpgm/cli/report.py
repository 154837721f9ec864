"""dpgm report"""

from pathlib import Path

from dpgm.cli import display, reading
from dpgm.cli.arguments import Excerpts, Fitted, Inputs, Overwrite, Quiet, Source, Title


def report(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    out: Path | None = None,
    overwrite: Overwrite = False,
    excerpts: Excerpts = True,
    title: Title = None,
    quiet: Quiet = False,
    source: Source = None,
) -> None:
    """Write the report again, on the fitted documents or on others that you name.

    Parameters
    ----------
    out
        The .html file to write. Without it, the report in the folder of results is renewed.
    """
    from dpgm import results
    from dpgm.models.loading import load, model_file
    from dpgm.report import write_report

    narrator, model = display.Narrator(quiet), load(fitted)
    page = out or model_file(fitted).with_name(results.REPORT_FILE)
    results.check_suffix(page, ".html", ".htm")
    may_replace = overwrite or (out is None and not inputs)

    def check_output(files: list[Path]) -> None:
        results.check_file(page, overwrite=may_replace, inputs=[model_file(fitted), *files])

    check_output([])
    with narrator.compiling():
        corpus = reading.given_or_stored(fitted, inputs, source, narrator, like=model, check_output=check_output)
        write_report(model, corpus, page, excerpts=excerpts, title=title)
    print(f"Open the report: {page}")
