"""Exponential family principal component analysis."""

from typing import Any

import numpy as np

from dpgm.models.networks.variational_model import VariationalModel
from dpgm.models.options.latent import EFPCAOptions


class EFPCA(VariationalModel, EFPCAOptions):
    """Latents that act linearly on the likelihood's parameters. With a Gaussian likelihood it is factor analysis.

    >>> model = EFPCA(n_components=3, likelihood="poisson", bayesian=True).fit(counts)
    >>> model.components_, model.components_std_

    Attributes
    ----------
    components_, intercept_
        The loadings (latents x outputs) and offsets of the likelihood's outputs. A Gaussian's are in the data's units.
    components_std_
        Each loading's posterior standard deviation, or None unless the model is `bayesian`.
    """

    @property
    def components_(self) -> np.ndarray:
        return _array(self.decoder_.network.output_layer.weight).T * self._units

    @property
    def components_std_(self) -> np.ndarray | None:
        log_scale = getattr(self.decoder_, "log_scale", None)
        return None if log_scale is None else np.exp(_array(log_scale)).T * self._units

    @property
    def intercept_(self) -> np.ndarray:
        codec: Any = self._coder.codec
        intercept = _array(self.decoder_.network.output_layer.bias) * self._units + codec.shift
        if self.likelihood_ == "gamma":
            intercept[1::2] += np.log(codec.scale)
        return intercept

    def _fixed_shape(self, codec: Any) -> dict[str, Any]:
        # With a Gaussian likelihood, the exact posterior is linear in the row.
        return {"n_layers": 0, "encoder_layers": 0 if codec.likelihood == "gaussian" else None}

    @property
    def _units(self) -> Any:
        codec: Any = self._coder.codec
        return codec.scale if self.likelihood_ == "gaussian" else 1.0


def _array(weights: Any) -> np.ndarray:
    return weights.detach().cpu().double().numpy()
