"""The generative adversarial network."""

from dpgm.models.adversarial_model import AdversarialModel
from dpgm.models.options.adversarial import GANOptions


class GAN(AdversarialModel, GANOptions):
    """A generator of tables or images with no density (Goodfellow et al., 2014).

    >>> GAN().fit(x).sample(64)

    `pack=2` is PacGAN, and `veegan=True` VEEGAN, which can also `transform`. `GANOptions` and its bases describe the
    options, and `AdversarialModel` the attributes.
    """

    _has_noise, _encoder_option = False, "veegan"
