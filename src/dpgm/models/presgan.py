"""The prescribed generative adversarial network."""

import numpy as np

from dpgm.models.adversarial_model import AdversarialModel
from dpgm.models.options.adversarial import PresGANOptions


class PresGAN(AdversarialModel, PresGANOptions):
    """A generator with Gaussian noise, and so a density, whose entropy is raised against collapse (Dieng et al., 2019).

    >>> model = PresGAN().fit(x)
    >>> model.sample(64, mean=True), model.score_samples(held_out)

    `PresGANOptions` and its bases describe the options, and `AdversarialModel` most attributes.

    Attributes
    ----------
    noise_
        The noise's standard deviation, in the data's units and the shape of a row.
    curves_
        Also each epoch's mean "noise", in the units of `max_noise`, and the sampler's "acceptance", "step_size" and
        "mixing". Mixing is 0 for chains that stay where they start, and 1 for independent draws.
    """

    _has_noise, _encoder_option = True, "joint_encoder"

    @property
    def noise_(self) -> np.ndarray:
        return self._coder.noise()
