"""The autoencoder, plain and denoising."""

from typing import Any, ClassVar

import numpy as np

from dpgm.models.networks.latent_model import LatentModel
from dpgm.models.options.latent import AutoEncoderOptions


class AutoEncoder(LatentModel, AutoEncoderOptions):
    """Codes from which rows can be rebuilt. It has no prior, so it neither samples nor gives a likelihood.

    >>> model = AutoEncoder(n_components=2, noise=0.3).fit(x)
    >>> model.transform(x), model.reconstruct(x)

    For Gaussian data it minimises the squared error of the standardised columns.
    """

    _features_per_latent: ClassVar[int] = 2
    _has_prior: ClassVar[bool] = False
    objective_ = "likelihood"

    def score(self, X: Any, y: Any = None) -> float:
        """Return a row's mean log-likelihood under its own reconstruction. It is no estimate of log p(x)."""
        with self._using() as coder:
            return float(coder.reconstruction(self._rows(X)).mean())

    def evaluate(self, X: Any) -> dict[str, float]:
        """Return `score`, and the number of codes whose variance over the rows is at least 0.01."""
        codes = np.asarray(self.transform(X))
        from dpgm.inference.collapse import ACTIVE_VARIANCE

        n_active = (codes.var(axis=0) >= ACTIVE_VARIANCE).sum()
        return {"reconstruction_log_likelihood": self.score(X), "active_units": float(n_active)}
