"""The generative adversarial network."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from dpgm.metrics import compare_samples
from dpgm.models.networks.adversarial_model import AdversarialModel
from dpgm.models.observations import observe_like
from dpgm.models.options.adversarial import GANOptions

_MOST_COMPARED = 5000


class GAN(AdversarialModel, GANOptions):
    """A generator of tables or images with no density (Goodfellow et al., 2014).

    >>> GAN().fit(x).sample(64)

    `pack=2` is PacGAN, and `veegan=True` VEEGAN, which can also `transform`. `GANOptions` and its bases describe the
    options, and `AdversarialModel` the attributes.
    """

    _has_noise, _encoder_option = False, "veegan"

    def evaluate(self, X: Any) -> dict[str, float]:
        """Compare up to 5,000 of the rows with as many samples, by their standardised columns or their pixels.

        `dpgm.metrics.compare_samples` takes other features.
        """
        check_is_fitted(self)
        real = observe_like(X, self)
        real = real[self._random().permutation(len(real))[:_MOST_COMPARED]].reshape(-1, *self.input_shape_)
        found = compare_samples(real, self.sample(len(real)))
        return {name: float(getattr(found, name)) for name in ("frechet_distance", "precision", "recall", "n_real")}

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the Frechet distance of `evaluate`, since there is no likelihood."""
        return -self.evaluate(X)["frechet_distance"]
