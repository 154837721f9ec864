"""dpgm report"""

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from dpgm.cli import display, reading
from dpgm.cli.arguments import ExcerptsAsBefore, Fitted, Inputs, Jobs, Numbers, Overwrite, Quiet, Source, Title


def report(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    out: Path | None = None,
    overwrite: Overwrite = False,
    excerpts: ExcerptsAsBefore = None,
    title: Title = None,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
    numbers: Numbers = None,
) -> None:
    """Write the report again, on the fitted data or on other data that you name.

    Unless you say otherwise, it keeps its title, and stays without excerpts if it was.

    Parameters
    ----------
    out
        The .html file to write. Without it, the report in the folder of results is renewed.
    """
    from dpgm import results

    narrator = display.Narrator(quiet)
    given: dict[str, Any] = {"title": title, "excerpts": excerpts}
    asked = {name: value for name, value in given.items() if value is not None}
    with nullcontext(reading.Fit(fitted, n_jobs)) if out else reading.Fit.held(fitted, n_jobs) as fit:
        page = out or fit.file.with_name(results.REPORT_FILE)
        results.check_suffix(page, ".html", ".htm")
        is_renewal = out is None and not inputs

        def check_output(files: Iterable[Path]) -> None:
            results.check_file(page, overwrite=overwrite or is_renewal, inputs=chain([fit.file], files))

        check_output([])
        with narrator.compiling(), fit.spilling_to(page.absolute().parent):
            data = reading.Reader(narrator, source, n_jobs, check_output).given_or_stored(fit, inputs, numbers)
            if fit.folder and is_renewal:
                fit.renew(data, narrator, **asked)
            else:
                results.write_page(fit.model, data, page, **_as_before(fit, None if inputs else data) | asked)
    print(f"Open the report: {page}")


def _as_before(fit: reading.Fit, stored: Any) -> dict[str, Any]:
    """Return the options of the folder's own page. Its title and findings are only for the `stored` data."""
    from dpgm import results

    if fit.folder is None:
        return {}
    record = results.record_of(fit.folder)
    options = {"excerpts": record.excerpts, "record": record.as_json()}
    if stored is None:
        return options
    return options | {"title": record.title, "findings": results.stored_findings(fit.folder, fit.model, stored)}
