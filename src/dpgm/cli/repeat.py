"""dpgm repeat"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from dpgm.cli import display
from dpgm.cli.arguments import Folder, Jobs, Json, Overwrite, Quiet, Switch

_Record = Annotated[Path, Parameter(help="A folder of results, or its record.json.")]
_Places = Annotated[
    Path, Parameter(help="The inputs, or folders that hold them, if they are neither here nor beside the record.")
]


def repeat(
    record: _Record,
    /,
    *places: _Places,
    out: Folder,
    overwrite: Overwrite = False,
    download: Switch = False,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
) -> None:
    """Repeat a fit, with its edits, updates and effects, from its record and the same inputs.

    Parameters
    ----------
    download
        Fetch the encoder that the fit used from its hub, if it is not yet on this computer.
    """
    from dpgm.cli import repeating
    from dpgm.results import REPORT_FILE

    found = repeating.repeat(
        record, *places, out=out, overwrite=overwrite, download=download, quiet=quiet, n_jobs=n_jobs
    )
    if json:
        display.print_json({"report": str(out / REPORT_FILE), "is_same": found.is_same, "notes": found.notes})
    else:
        print(*map(display.printable, found.notes), f"\nOpen the report: {out / REPORT_FILE}", sep="\n")
