"""The options of the dynamic topic models."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar

from dpgm.models.options import choice, number
from dpgm.models.options.embeddings import EmbeddingOptions
from dpgm.models.options.topics import BackgroundOptions, EncoderOptions, Needs, TopicOptions, only_with


@dataclass(eq=False, repr=False, kw_only=True)
class PeriodOptions(TopicOptions):
    """The options of every dynamic topic model.

    Parameters
    ----------
    period
        The length of a period: day, week, month, quarter, year or decade, or several, as in "5 years". By default one
        that suits the dates. Whole numbers, such as years, are periods as they stand, unless this gives a width.
    """

    period: Any = field(default=None, metadata={"flag_type": str})


@dataclass(eq=False, repr=False, kw_only=True)
class DynamicETMOptions(EncoderOptions, EmbeddingOptions, BackgroundOptions, PeriodOptions):
    """The options of the dynamic embedded topic model.

    Parameters
    ----------
    inference
        "em" is fast, has a background, and finds how fast topics change. "amortized" is the published model, fitted
        with encoder networks.
    drift
        Scales how fast the topics' words may change: 1 is what the data suggest, and 0 lets only the shares change.
    """

    NEEDS: ClassVar[Needs] = (
        only_with(BackgroundOptions, inference=("em",))
        | only_with(["drift"], inference=("em",))
        | only_with(EncoderOptions, inference=("amortized",))
    )

    inference: str = choice("em", "amortized")
    drift: float = number(1.0, Real, 0, 100)


@dataclass(eq=False, repr=False, kw_only=True)
class DynamicLDAOptions(PeriodOptions):
    """The options of dynamic latent Dirichlet allocation."""
