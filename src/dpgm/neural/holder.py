"""A network, with the codec that takes data to it and back."""

from typing import Any, Self

import torch
from torch import nn

from dpgm.neural.autoencoders.parts import Codec, Rows
from dpgm.neural.runtime import on_host, weights_as_arrays


class Holder:
    """What an estimator keeps of a fit. Call its methods inside `seeded`."""

    def __init__(self, codec: Codec, network: nn.Module, n_latents: int) -> None:
        self.codec, self.network, self.n_latents = codec, network, n_latents
        self.device = torch.device("cpu")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"network": on_host(self.network), "device": torch.device("cpu")}

    def to(self, device: torch.device) -> Self:
        self.device, self.network = device, self.network.to(device)
        return self

    def state(self) -> dict[str, Any]:
        codec = {f"codec.{name}": value for name, value in self.codec.state().items()}
        return {"kind": self.codec.kind, "n_latents": self.n_latents} | codec | weights_as_arrays(self.network)

    def rows(self, data: Any) -> Rows:
        return self.codec.rows(data, self.device)
