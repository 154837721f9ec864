"""The units in which the networks see the data, so that the defaults suit any scale."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from torch import Tensor

from dpgm.neural.autoencoders.arrays import ArrayCodec

_USUAL_RANGES = ((0, 1), (-1, 1), (0, 255), (0, 65_535))


@dataclass
class Units(ArrayCodec):
    """Columns are standardised, and pixels run from -1 to 1.

    Attributes
    ----------
    is_bounded
        Whether the pixels fill one of the usual ranges, which no other image will then leave.
    is_constant
        For each column, whether it has one value, which samples then have too.
    """

    is_bounded: bool = False
    is_constant: np.ndarray = field(default_factory=lambda: np.zeros(1, np.uint8))

    @classmethod
    def of(cls, data: np.ndarray, names: list[str] | None) -> Self:
        if data.ndim == 2:
            units = cls.learn(data, names, "gaussian", keep_units=False, shares_scale=False)
            units.is_constant = (data.min(axis=0) == data.max(axis=0)).astype(np.uint8)
            return units
        least, most = float(data.min()), float(data.max())
        filled = [(low, high) for low, high in _USUAL_RANGES if low <= least < most - (high - low) / 2 and most <= high]
        low, high = filled[0] if filled else (least, most)
        shift, scale = np.array([(low + high) / 2]), np.array([(high - low) / 2 or 1.0])
        return cls("gaussian", data.shape[1:], shift, scale, is_bounded=bool(filled))

    def output(self, batch: Tensor) -> np.ndarray:
        batch = batch.clamp(-1, 1) if self.is_bounded else batch
        return super().output(batch.masked_fill(batch.new_tensor(self.is_constant).bool(), 0))
