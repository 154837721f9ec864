"""A distribution over a vocabulary whose cost for a word hardly grows with the vocabulary."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from dpgm.neural.layers import Linear

TIER = 1024


class TieredSoftmax(nn.Module):
    """Words are numbered from the commonest, and dealt into tiers (after Grave et al., 2017, at full width).

    One softmax chooses a word of the first tier, or another tier; that tier's softmax then chooses its word. The
    probabilities are exact and sum to 1. A vocabulary of one tier has the ordinary softmax.
    """

    def __init__(self, n_features: int, n_words: int, tier: int = TIER) -> None:
        super().__init__()
        self._tier = tier
        first, *later = (min(tier, n_words - start) for start in range(0, n_words, tier))
        layers = nn.ModuleList(Linear(n_features, size) for size in (first + len(later), *later))
        self.layers = cast(list[Linear], layers)

    def start(self, counts: Tensor) -> None:
        """Begin near the words' frequencies."""
        first, *later = counts.split(self._tier)
        head = torch.cat([first, *(tier.sum(0, keepdim=True) for tier in later)])
        for layer, own in zip(self.layers, [head, *later], strict=True):
            layer.bias.copy_((own / own.sum()).log())

    def scorer(self, words: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the function from features (words, particles, n_features) to log-probabilities (words, particles)."""
        head, *later = self.layers
        tiers = words // self._tier
        choices = words.where(tiers == 0, self._tier + tiers - 1)
        sizes = tiers.bincount(minlength=len(self.layers)).tolist()
        rare = tiers.argsort(stable=True)[sizes[0] :]
        places = (words[rare] % self._tier).split(sizes[1:])

        def score(features: Tensor) -> Tensor:
            values = _chosen(head(features), choices)
            if not len(rare):
                return values
            groups = zip(later, features.index_select(0, rare).split(sizes[1:]), places, strict=True)
            return values.index_add(0, rare, torch.cat([_chosen(layer(own), at) for layer, own, at in groups]))

        return score

    def forward(self, features: Tensor) -> Tensor:
        """Return the log-probabilities of all words."""
        head, *later = (layer(features).log_softmax(-1) for layer in self.layers)
        tiers = [own + head[..., self._tier + number, None] for number, own in enumerate(later)]
        return torch.cat([head[..., : self._tier], *tiers], -1)


def _chosen(logits: Tensor, places: Tensor) -> Tensor:
    places = places[:, None].expand(logits.shape[:2])
    return -functional.cross_entropy(logits.flatten(0, 1), places.flatten(), reduction="none").view(places.shape)
