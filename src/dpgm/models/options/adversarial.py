"""The options of the adversarial models."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

from dpgm.models.options import choice, number
from dpgm.models.options.base import ModelOptions, Needs, only_with
from dpgm.models.options.gradients import GradientOptions


@dataclass(eq=False, repr=False)
class AdversarialOptions(GradientOptions, ModelOptions):
    """The options of every adversarial model.

    Parameters
    ----------
    n_components
        The number of latents. By default one for each column of a table, and at most 32.
    network
        "dcgan" for images; "residual", small steps from a Gaussian, for up to 32 columns; or "mlp".
    hidden_size
        The units in a hidden layer, or a DCGAN's channels next to the image. By default 64, 256 for an MLP, and 32.
    n_layers
        The hidden layers of an MLP, by default 2, or the steps of a residual network, by default 4.
    activation
        The MLP's nonlinearity.
    generator, critic, encoder
        Your own `torch.nn.Module` in place of that network. The fit trains a copy.
    pi
        The chance that a sample shown to the critic is a generated one. Below 0.5 favours precision, above it coverage.
    generator_loss
        What the generator descends. "auto" is "non-saturating" if --pi is 0.5, and otherwise "minimax".
    pack
        PacGAN: the samples on which the critic gives one verdict.
    critic_learning_rate
        The critic's highest rate. By default it suits the network.
    gradient_penalty
        The weight of a penalty on the critic's slope. By default up to 1, as the spacing of the rows suggests.
    priming_steps
        Before the game, the steps in which the generator is fitted by regression to rows that are given latents.
        By default up to 500, or none for your own.
    averaging
        The generator that is kept is a moving average over about this share of the fit's steps.
    max_epochs
        The passes through the data. By default enough for 3,000 steps of a residual network, or 8,000 of another.
    """

    NEEDS: ClassVar[Needs] = only_with(["n_layers", "activation"], network=("auto", "residual", "mlp"))

    n_components: int | None = number(None, Integral, 1, 4096, flag="--latents")
    _: KW_ONLY
    network: str = choice("auto", "residual", "mlp", "dcgan")
    hidden_size: int | None = number(None, Integral, 1, 16_384)
    n_layers: int | None = number(None, Integral, 0, 1000)
    activation: str = choice("leaky-relu", "tanh")
    generator: Any = None
    critic: Any = None
    encoder: Any = None
    pi: float = number(0.5, Real, 0.001, 0.999)
    generator_loss: str = choice("auto", "non-saturating", "minimax")
    pack: int = number(1, Integral, 1, 64)
    critic_learning_rate: float | None = number(None, Real, 1e-12, 1e12)
    gradient_penalty: float | None = number(None, Real, 0, 1e6)
    priming_steps: int | None = number(None, Integral, 0)
    averaging: float = number(0.02, Real, 0, 1)


@dataclass(eq=False, repr=False, kw_only=True)
class GANOptions(AdversarialOptions):
    """The options of the generative adversarial network.

    Parameters
    ----------
    veegan
        VEEGAN: an encoder reconstructs the latents of each sample, and the critic judges rows with their latents.
    """

    veegan: bool = False

    def unused_options(self) -> set[str]:
        is_all_own = None not in (self.generator, self.critic) and (self.encoder is not None or not self.veegan)
        return super().unused_options() | ({"hidden_size", "n_layers", "activation"} if is_all_own else set())


@dataclass(eq=False, repr=False, kw_only=True)
class PresGANOptions(AdversarialOptions):
    """The options of the prescribed adversarial network.

    Parameters
    ----------
    entropy_weight
        The weight of the regulariser. By default from 0.1 for two columns down to 0.01 for 20 or more.
        At 0 no sampler runs.
    regulariser
        What is raised: the entropy of the rows, or their mutual information with the latents.
    min_noise, max_noise
        Bounds on the noise's standard deviation, where a column's is 1 and pixels run from -1 to 1.
        By default the upper one falls during the fit, to a level that suits the data.
    noise_learning_rate
        The highest rate for the logarithm of the noise.
    n_chains
        The HMC chains in a step. By default a quarter of the batch.
    n_leapfrog, n_burn_in, n_draws
        The steps in a trajectory, and each chain's trajectories that are dropped and kept. The thesis takes 5, 2 and 2.
    joint_encoder
        Train an encoder too, by a critic that judges rows with their latents.
    """

    entropy_weight: float | None = number(None, Real, 0, 1e6)
    regulariser: str = choice("entropy", "mutual-information")
    min_noise: float = number(1e-3, Real, 1e-6, 100)
    max_noise: float | None = number(None, Real, 1e-6, 100)
    noise_learning_rate: float = number(1e-3, Real, 0, 1)
    n_chains: int | None = number(None, Integral, 1, 10**6)
    n_leapfrog: int = number(5, Integral, 1, 1000)
    n_burn_in: int = number(1, Integral, 0, 1000)
    n_draws: int = number(1, Integral, 1, 1000)
    joint_encoder: bool = False

    def unused_options(self) -> set[str]:
        of_sampler = {"regulariser", "n_chains", "n_leapfrog", "n_burn_in", "n_draws"}
        return super().unused_options() | (of_sampler if self.entropy_weight == 0 else set())
