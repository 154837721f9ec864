"""Arguments that several commands take. The flags of the readers come from their declared options."""

from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from dpgm.data.records import NumberOptions, SourceOptions
from dpgm.data.text.options import TextOptions
from dpgm.models.options import FLAGS, number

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
_EXCERPTS = Parameter(help="Show examples of the data in the report, such as passages of documents.")
Excerpts = Annotated[bool, _EXCERPTS]
ExcerptsAsBefore = Annotated[bool | None, _EXCERPTS]
Title = Annotated[str | None, Parameter(help="The report's title.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How `dpgm evaluate` scores. Each family of models says which of these it takes.

    Parameters
    ----------
    particles
        VAE, EF-PCA and PresGAN: the draws from which each row's log-likelihood is estimated. RBM: the chains
        that estimate its partition function.
    anneal
        The steps of annealed importance sampling: slower, and nearer the truth. An RBM always anneals.
    proposal
        PresGAN: where those draws come from: laplace (the default), map, encoder or hmc.
    start
        PresGAN: the first guess at a row's latents: nearest, elbo, inverse or joint.
    rows
        Models of arrays, tables and images: score only so many rows, chosen at random.
    """

    particles: Particles = number(None, Integral, 1)
    anneal: int | None = number(None, Integral, 1)
    proposal: str | None = None
    start: str | None = None
    rows: int | None = number(None, Integral, 1)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Sampling:
    """What `dpgm sample` draws. Each family of models says which of these it takes.

    Parameters
    ----------
    count
        How many to draw. By default 64 images, 100 rows or 10 texts.
    seed
        Another seed gives other samples.
    mean
        Draw only the latents, and give the mean or most probable row for each. Images are then smooth.
    steps
        RBM: the Gibbs sweeps before a sample is taken.
    prompt
        TopicRNN: the words that each text starts with.
    document
        TopicRNN: write in the topics of this document.
    topic
        TopicRNN: write in this topic.
    length
        TopicRNN: the words in each text.
    temperature
        TopicRNN: below 1 gives likelier words, and above 1 rarer ones.
    """

    count: Annotated[int | None, Parameter(alias="-n")] = number(None, Integral, 1)
    seed: int = number(0, Integral, 0)
    mean: Switch = False
    steps: int | None = number(None, Integral, 1)
    prompt: str | None = None
    document: str | None = None
    topic: int | None = number(None, Integral, 0)
    length: int | None = number(None, Integral, 1)
    temperature: float | None = number(None, Real, 0)
