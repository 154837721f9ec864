"""The options of the energy-based models."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real

from dpgm.models.options import number
from dpgm.models.options.base import ModelOptions
from dpgm.models.options.gradients import GradientOptions


@dataclass(eq=False, repr=False)
class RBMOptions(GradientOptions, ModelOptions):
    """The options of the restricted Boltzmann machine.

    Parameters
    ----------
    n_components
        The number of hidden units. By default 256, or as many as the features if that is less.
    gibbs_steps
        The k of CD-k: the Gibbs sweeps for each batch. More take longer and give a better gradient.
    persistent
        Whether the Gibbs chains go on from batch to batch (persistent CD), or start again at each batch's rows (CD).
    weight_decay
        Each row's penalty on half the sum of the squared weights.
    validation_fraction
        The share of the rows, at most 2,000, that is set aside to stop the fit and to choose its best epoch.
    """

    n_components: int | None = number(None, Integral, 1, 16_384, flag="--latents")
    _: KW_ONLY
    gibbs_steps: int = number(1, Integral, 1, 100_000)
    persistent: bool = True
    weight_decay: float = number(0.0, Real, 0, 1000)
    validation_fraction: float = number(0.1, Real, 0, 0.5)
