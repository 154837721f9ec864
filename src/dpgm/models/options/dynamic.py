"""The options of the dynamic topic models."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, ClassVar

from dpgm.models.options import choice, number
from dpgm.models.options.base import Needs, only_with
from dpgm.models.options.embeddings import EmbeddingOptions
from dpgm.models.options.gradients import RuleOptions
from dpgm.models.options.topics import (
    BackgroundOptions,
    DirichletOptions,
    EncoderOptions,
    SteeringOptions,
    TopicOptions,
)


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
class WalkOptions:
    """The random walks of a variational fit. The published experiments set both variances to 0.005.

    Parameters
    ----------
    topic_variance
        The variance that a word's logit in a topic gains in a period. By default it is chosen from the data.
    trend_variance
        The same for a topic's logit in the documents' prior. By default it gains 1 over all periods.
    """

    topic_variance: float | None = number(None, Real, 1e-12, 100)
    trend_variance: float | None = number(None, Real, 1e-12, 100)


@dataclass(eq=False, repr=False, kw_only=True)
class StructuredOptions(WalkOptions):
    """The posteriors of the dynamic embedded topic model's amortized fit.

    Parameters
    ----------
    topic_posterior
        The posterior of the topics' embeddings: a free mean and variance for each number, or an LSTM like the trend's.
    recurrent_size
        The width of an LSTM.
    recurrent_layers
        The layers of an LSTM.
    learn_embeddings
        Let the fit move the word embeddings too.
    """

    topic_posterior: str = choice("factorized", "recurrent")
    recurrent_size: int = number(100, Integral, 1, 2048)
    recurrent_layers: int = number(2, Integral, 1, 8)
    learn_embeddings: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class DynamicETMOptions(
    SteeringOptions, StructuredOptions, EncoderOptions, EmbeddingOptions, BackgroundOptions, PeriodOptions
):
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
        | only_with(["distinctness"], inference=("em",), background=(True,))
        | only_with(SteeringOptions, inference=("em",))
        | only_with(["drift"], inference=("em",))
        | only_with(EncoderOptions, inference=("amortized",))
        | only_with(StructuredOptions, inference=("amortized",))
        # Either fit starts at the static topics that EM finds.
        | only_with(["start"], inference=())
    )

    inference: str = choice("em", "amortized")
    drift: float = number(1.0, Real, 0, 100)


@dataclass(eq=False, repr=False, kw_only=True)
class DynamicLDAOptions(RuleOptions, WalkOptions, DirichletOptions, PeriodOptions):
    """The options of dynamic latent Dirichlet allocation.

    Parameters
    ----------
    inference
        "kalman" is coordinate ascent with a Kalman smoother. "reparameterized" (D-LDA-REP) takes stochastic gradients.
    first_variance
        The prior variance of a word's logit in a topic at the first period. Smaller makes topics flatter.
    learning_rate
        RMSProp's highest rate for the means, by default 0.05. The variances get a tenth of it.
    """

    NEEDS: ClassVar[Needs] = (
        only_with(DirichletOptions, inference=("kalman",))
        | only_with(RuleOptions, inference=("reparameterized",))
        | only_with(["trend_variance"], inference=("reparameterized",))
    )

    inference: str = choice("kalman", "reparameterized")
    first_variance: float = number(10.0, Real, 0.01, 1000)
