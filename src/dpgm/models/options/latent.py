"""The options of the latent-variable models."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

from dpgm.models.options import choice, number
from dpgm.models.options.base import ModelOptions, Needs, Options, only_with
from dpgm.models.options.gradients import GradientOptions, RuleOptions
from dpgm.models.options.sequences import SequenceOptions


@dataclass(eq=False, repr=False)
class LatentOptions(GradientOptions, ModelOptions):
    """The options of every latent-variable model.

    Parameters
    ----------
    n_components
        The number of latents. By default 20, or fewer for data with few features.
    likelihood
        The distribution of a row given its latents. "auto" takes Bernoulli, Poisson or Gaussian, as the data suggest.
    validation_fraction
        The share of the rows, at most 2,000, that is set aside to stop the fit and to choose its best epoch.
    """

    n_components: int | None = number(None, Integral, 1, 4096, flag="--latents")
    _: KW_ONLY
    likelihood: str = choice("auto", "bernoulli", "gaussian", "poisson", "categorical", "gamma", "dirichlet")
    validation_fraction: float = number(0.1, Real, 0, 0.5)


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkOptions(Options):
    """The encoder and the decoder.

    Parameters
    ----------
    hidden_size
        The units in a hidden layer. By default 200 for an MLP.
    n_layers
        The decoder's hidden layers. By default 2 for an MLP.
    encoder_layers
        The encoder's hidden layers. By default 2 for an MLP.
    activation
        The MLP's nonlinearity.
    skip
        Feed the latents to every layer of the decoder, which keeps them in use.
    encoder, decoder
        Your own `torch.nn.Module` in place of either network. The fit trains a copy.
    """

    hidden_size: int | None = number(None, Integral, 1, 16_384)
    n_layers: int | None = number(None, Integral, 0, 1000)
    encoder_layers: int | None = number(None, Integral, 0, 1000)
    activation: str = choice("silu", "tanh", "relu")
    skip: bool = False
    encoder: Any = None
    decoder: Any = None

    def unused_options(self) -> set[str]:
        has_encoder = self.encoder is None and getattr(self, "proposal", None) != "mean-field"
        has_decoder = self.decoder is None
        is_used = {"encoder_layers": has_encoder, "n_layers": has_decoder}
        is_used |= dict.fromkeys(["hidden_size", "activation"], has_encoder or has_decoder)
        return super().unused_options() | {name for name in is_used if not is_used[name]}


@dataclass(eq=False, repr=False, kw_only=True)
class ProposalOptions(RuleOptions):
    """The approximate posterior.

    Parameters
    ----------
    proposal
        The family of q(z | x). "mean-field" is diagonal with no encoder, and "binary" makes the latents 0 or 1.
        "wild" is a network that can only be sampled, so its rule is "svgd".
    refine_steps
        Semi-amortised inference: the gradient steps that improve each row's proposal. The thesis takes 10.
    prior
        Your own prior: a torch distribution, or a module that returns one. By default the standard normal.
    """

    proposal: str = choice("diagonal", "full", "flow", "mean-field", "binary", "wild")
    refine_steps: int = number(0, Integral, 0, 1000)
    prior: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class VAEOptions(SequenceOptions, ProposalOptions, NetworkOptions, LatentOptions):
    """The options of the variational autoencoder.

    Parameters
    ----------
    network
        "mlp"; "pixelcnn", a ResNet encoder with a gated PixelCNN decoder; or "lstm". "auto" is "lstm" for texts.
    """

    NEEDS: ClassVar[Needs] = only_with(SequenceOptions, network=("auto", "lstm")) | only_with(
        ["likelihood", "activation"], network=("auto", "mlp", "pixelcnn")
    )

    network: str = choice("auto", "mlp", "pixelcnn", "lstm")


@dataclass(eq=False, repr=False, kw_only=True)
class EFPCAOptions(ProposalOptions, LatentOptions):
    """The options of exponential family PCA.

    Parameters
    ----------
    bayesian
        Fit a posterior over the loadings, in place of one value for each.
    """

    bayesian: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class AutoEncoderOptions(NetworkOptions, LatentOptions):
    """The options of the autoencoder.

    Parameters
    ----------
    noise
        Corrupt the input in training. For Gaussian data, by noise of this many standard deviations;
        for other data, by swapping this share of the values between rows.
    """

    noise: float = number(0.0, Real, 0, 100)
