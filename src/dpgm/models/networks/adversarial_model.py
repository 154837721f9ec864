"""What GAN and PresGAN share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from dpgm.errors import InputError
from dpgm.models.networks.generative_model import GenerativeModel
from dpgm.models.observations import Observations
from dpgm.models.options.adversarial import AdversarialOptions

if TYPE_CHECKING:
    import torch

    from dpgm.neural.adversarial.maker import Maker
    from dpgm.neural.adversarial.units import Units

_MOST_LATENTS = 32
# Before format 3, this was the size of every DCGAN's dense layers.
_FIRST_DENSE_SIZE = 128


def _has_encoder(model: AdversarialModel) -> bool:
    return model._coder.network.encoder is not None if hasattr(model, "_coder") else model._wants_encoder


# `set_output` has wrapped the inherited `transform`. To wrap it again would hide that it needs an encoder.
class AdversarialModel(GenerativeModel["Maker"], AdversarialOptions, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A generator that is fitted against a critic. Only with an encoder does it `transform`.

    Attributes
    ----------
    network_
        "residual", "mlp" or "dcgan".
    generator_, critic_, encoder_
        The fitted modules. If you gave your own, these are their trained copies.
    curves_
        For each epoch, the "divergence" that the critic finds between real and generated rows, in nats.
    n_epochs_, history_, converged_
        The epochs run, and their divergences. A game has no test of convergence, so `converged_` is False.
    """

    objective_ = _objective_curve = "divergence"
    _roles = ("generator", "critic", "encoder")
    _has_noise: ClassVar[bool]
    _encoder_option: ClassVar[str]

    transform = available_if(_has_encoder)(GenerativeModel.transform)
    fit_transform = available_if(_has_encoder)(GenerativeModel.fit_transform)
    reconstruct = available_if(_has_encoder)(GenerativeModel.reconstruct)
    get_feature_names_out = available_if(_has_encoder)(GenerativeModel.get_feature_names_out)

    @property
    def network_(self) -> str:
        return self._coder.network.design.name

    @property
    def generator_(self) -> Any:
        return self._module("generator")

    @property
    def critic_(self) -> Any:
        return self._module("critic")

    @property
    def encoder_(self) -> Any:
        return self._module("encoder")

    @property
    def _wants_encoder(self) -> bool:
        return bool(getattr(self, self._encoder_option))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = tags.transformer_tags if _has_encoder(self) else None
        return tags

    def _fit(self, data: Observations, device: torch.device) -> None:
        from dpgm.neural.adversarial.learner import make_learner
        from dpgm.neural.adversarial.units import Units

        if self.encoder is not None and not self._wants_encoder:
            raise InputError(f"An encoder is trained only with {self._encoder_option}=True. Set that, or give none.")
        units = Units.of(data.values, data.names)
        maker = self._build(units, self.n_components or min(_MOST_LATENTS, math.prod(units.shape))).to(device)
        self._warn_of_unused(maker)
        learner = make_learner(maker.network, maker.flat(data.values), self)
        with self._once_trained(learner, learner.plan.max_epochs):
            self._keep(maker, {"divergence": [], **learner.curves}, converged=False)

    def _settled(self, coder: Maker) -> dict[str, Any]:
        return {"network": coder.network.design.name}

    def _build(self, units: Units, n_latents: int, dense_size: int | None = None) -> Maker:
        from dpgm.neural.adversarial.maker import Maker
        from dpgm.neural.adversarial.network import Design, Network

        design = Design.of(self, units, int(n_latents), dense_size)
        network = Network(design, self, has_noise=self._has_noise, has_encoder=self._wants_encoder)
        return Maker(units, network, design.n_latents)

    def _untrained(self, state: Mapping[str, Any]) -> Maker:
        from dpgm.neural.adversarial.units import Units

        parts = {name.removeprefix("codec."): value for name, value in state.items() if name.startswith("codec.")}
        return self._build(Units.from_state(parts), state["n_latents"], state.get("dense_size", _FIRST_DENSE_SIZE))

    def _format_version(self) -> int:
        return 1 if self._coder.network.design.dense_size == _FIRST_DENSE_SIZE else 3
