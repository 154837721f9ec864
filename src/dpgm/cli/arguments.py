"""Arguments that several commands take. The flags of the readers come from their declared options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from dpgm.data.records import NumberOptions, SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.models.options import FLAGS

_INPUT = Parameter(name="*", group=Group("Input", sort_key=2))


@dataclass(frozen=True, kw_only=True)
class _UndatedOptions(SourceOptions):
    time: Annotated[Any, Parameter(parse=False)] = None
    dates: Annotated[Any, Parameter(parse=False)] = None


Inputs = Annotated[
    str, Parameter(help="Files, folders or archives, or - for standard input.", allow_leading_hyphen=False)
]
Source = Annotated[SourceOptions | None, _INPUT]
UndatedSource = Annotated[_UndatedOptions | None, _INPUT]
Words = Annotated[TextOptions | None, Parameter(name="*", group=Group("Words", sort_key=3))]
Numbers = Annotated[
    NumberOptions | None,
    Parameter(name="*", negative=(), group=Group("Arrays, tables of numbers and images", sort_key=3)),
]
Fitted = Annotated[Path, Parameter(help="A folder of results, or a model file.")]
Folder = Annotated[Path, Parameter(help="The folder for the results.")]
Jobs = Annotated[int | None, Parameter(name=FLAGS["n_jobs"], help="The number of threads. By default, one a core.")]
Switch = Annotated[bool, Parameter(negative=())]
Particles = Annotated[int | None, Parameter(alias="--n-particles")]
Json = Annotated[bool, Parameter(negative=(), help="Print the result as JSON.")]
Quiet = Annotated[bool, Parameter(negative=(), help="Print no progress, only warnings.")]
Overwrite = Annotated[bool, Parameter(negative=(), help="Replace earlier results.")]
Excerpts = Annotated[bool, Parameter(help="Show examples of the data in the report, such as passages of documents.")]
Title = Annotated[str | None, Parameter(help="The report's title.")]
