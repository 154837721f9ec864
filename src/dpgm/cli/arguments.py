"""Arguments that several commands take. The flags of models and readers come from their declared options."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from dpgm.data.records import SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.errors import InputError
from dpgm.models.options import FLAGS, check, flag
from dpgm.models.options.topics import ETMOptions, LDAOptions, TopicOptions

MODELS = {"etm": ("ETM", ETMOptions), "lda": ("LDA", LDAOptions)}

Jobs = Annotated[int | None, Parameter(name=FLAGS["n_jobs"], help="The number of threads. By default, one a core.")]


@Parameter(name="*", group=Group("Model", sort_key=1))
@dataclass(eq=False, repr=False, kw_only=True)
class ModelFlags(ETMOptions, LDAOptions):
    """Every model's options.

    Parameters
    ----------
    model
        The embedded topic model, or textbook latent Dirichlet allocation.
    """

    model: Literal["etm", "lda"] = "etm"
    n_components: Annotated[int | None, Parameter(name=FLAGS["n_components"])] = TopicOptions.n_components
    random_state: Annotated[int | None, Parameter(name=FLAGS["random_state"])] = TopicOptions.random_state
    n_jobs: Jobs = TopicOptions.n_jobs
    callbacks: Annotated[Any, Parameter(parse=False)] = None

    def build(self) -> Any:
        """Return the chosen estimator, having checked that every flag applies to it."""
        import dpgm

        name, options = MODELS[self.model]
        own = {option.name: getattr(self, option.name) for option in fields(options)}
        for option in fields(self):
            if option.name not in (*own, "model") and getattr(self, option.name) != option.default:
                raise InputError(f"{flag(option.name)} does not apply to --model {self.model}.")
        check(options(**own))
        return getattr(dpgm, name)(**own)


Inputs = Annotated[
    str, Parameter(help="Files, folders or archives of documents, or - for standard input.", allow_leading_hyphen=False)
]
Source = Annotated[SourceOptions | None, Parameter(name="*", group=Group("Input", sort_key=2))]
Words = Annotated[TextOptions | None, Parameter(name="*", group=Group("Words", sort_key=3))]
Fitted = Annotated[Path, Parameter(help="A folder of results, or a model file.")]
Json = Annotated[bool, Parameter(negative=(), help="Print the result as JSON.")]
Quiet = Annotated[bool, Parameter(negative=(), help="Print no progress, only warnings.")]
Overwrite = Annotated[bool, Parameter(negative=(), help="Replace earlier results.")]
Excerpts = Annotated[bool, Parameter(help="Show passages of each topic's best documents in the report.")]
Title = Annotated[str | None, Parameter(help="The report's title.")]
