"""dpgm fit"""

from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import Parameter

from dpgm.cli.arguments import (
    Excerpts,
    Folder,
    Inputs,
    Json,
    Numbers,
    Overwrite,
    Quiet,
    Source,
    Title,
    UndatedSource,
    Words,
)
from dpgm.cli.families import family_named
from dpgm.cli.fitting import Fitting
from dpgm.cli.flags import MODEL_GROUP, ModelFlags
from dpgm.cli.refitting import Refits
from dpgm.models import catalog

_ABSENT = Annotated[Any, Parameter(parse=False)]
_MODEL_HELP = (
    "Topics: etm (the default), lda, nvdm, prodlda. Topics over time: dynamic-etm (the default with --time), "
    "dynamic-lda. A language model with topics: topic-rnn. Latents of numbers, images or texts: vae, efpca, "
    "autoencoder. Samples of numbers or images: gan, presgan, rbm."
)
_Resume = Annotated[
    bool, Parameter(negative=(), help="Finish a fit that was stopped. If it has finished already, change nothing.")
]
_Parquet = Annotated[
    bool | None, Parameter(help="Write the table of records as Parquet. By default, past a million records.")
]


def command(chosen: ModelFlags) -> Callable[..., None]:
    """Return the command with the flags of one model, and of the readers that it can use."""

    def fit(
        *inputs: Inputs,
        out: Folder,
        overwrite: Overwrite = False,
        resume: _Resume = False,
        excerpts: Excerpts = True,
        title: Title = None,
        parquet: _Parquet = None,
        json: Json = False,
        quiet: Quiet = False,
        model: Annotated[str | None, Parameter(group=MODEL_GROUP, help=_MODEL_HELP)] = None,
        flags: Any = None,
        source: Source = None,
        words: Words = None,
        numbers: Numbers = None,
        refits: Refits = None,
    ) -> None:
        estimator = chosen.build(**vars(flags) if flags else {})
        outputs: dict[str, Any] = {"overwrite": overwrite, "excerpts": excerpts, "title": title, "parquet": parquet}
        fitting = Fitting(estimator, inputs, out, source, words, numbers, refits, resume=resume, quiet=quiet, **outputs)
        fitting.run(json=json)

    entry = catalog.MODELS[chosen.name]
    readers = family_named(entry.family).readers
    fit.__annotations__ |= {name: _ABSENT for name in ("words", "numbers", "refits") if name not in readers}
    fit.__annotations__ |= {"flags": chosen.annotation(), "source": Source if "time" in readers else UndatedSource}
    fit.__doc__ = (
        "Find the topics in some documents, or fit another model, and write a report, tables and the model.\n\n"
        f"These are the options of {chosen.name}: {entry.summary}. Add --model, --time or --inference to --help "
        "to see those of another."
    )
    return fit
