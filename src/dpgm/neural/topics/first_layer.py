"""An encoder's first layer, which holds most of its weights, and of which a batch touches few."""

import numpy as np
import torch
from scipy.sparse import vstack
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from dpgm.inference import sharing
from dpgm.inference.adam import EPSILON, MEMORY
from dpgm.kernels import bags as kernels
from dpgm.kernels import lanes
from dpgm.neural.topics.bags import AnyBags, Bags, beside
from dpgm.neural.topics.threads import each
from dpgm.parallel import balanced_rows

_N_BLOCKS = 4
# A learner copies a network's state in every epoch, in case it diverges. A larger layer is not worth a copy: a gradient
# that is not finite never reaches it.
_MOST_COPIED_WEIGHTS = 2**22


class BagLayer(nn.Module):
    """A linear layer on each document's counts, divided by their sum. `weight` has a row for each word.

    With `sparse_updates`, which need the CPU, `weight` gets no gradient, and `RowOptimizer` trains it.
    """

    def __init__(self, n_words: int, n_units: int, *, sparse_updates: bool) -> None:
        super().__init__()
        self.n_units, self.sparse_updates = n_units, sparse_updates
        bound = n_words**-0.5
        weight = torch.from_numpy(lanes.zeros(n_words, n_units))
        weight[:, :n_units].uniform_(-bound, bound)
        self.weight: Tensor
        if sparse_updates:
            self.register_buffer("weight", weight, persistent=weight.numel() <= _MOST_COPIED_WEIGHTS)
        else:
            self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.empty(n_units).uniform_(-bound, bound))
        # The batches and outputs since the last step.
        self.uses: list[tuple[Bags, Tensor]] = []

    def forward(self, bags: AnyBags) -> Tensor:
        sums = self._kernel_sums(bags) if self.sparse_updates and isinstance(bags, Bags) else self._plain_sums(bags)
        return sums[:, : self.n_units] + self.bias

    def _plain_sums(self, bags: AnyBags) -> Tensor:
        words, starts, shares = (beside(self.weight, part) for part in (bags.columns, bags.starts, bags.shares))
        return embedding_bag(words, self.weight, starts, mode="sum", per_sample_weights=shares)

    def _kernel_sums(self, bags: Bags) -> Tensor:
        weight, out = self.weight.numpy(), lanes.zeros(len(bags), self.n_units)
        indptr, words, shares = bags.counts.indptr, bags.counts.indices, bags.shares
        each(
            lambda rows: kernels.sum_rows(indptr[rows.start : rows.stop + 1], words, shares, weight, out[rows]),
            balanced_rows(indptr, _N_BLOCKS),
        )
        sums = torch.from_numpy(out)
        if self.training and torch.is_grad_enabled():
            self.uses.append((bags, sums.requires_grad_()))
        return sums


class RowOptimizer:
    """Adam's counterpart for a `BagLayer`, which visits only the words of a batch and keeps two numbers for each.

    It differs from Adam in three ways. A gradient moves its row at once, by about as much as Adam's momentum would over
    the following steps. A row's weights share one running mean of squared gradients. And the weight decay of the steps
    that lacked a word is charged when it returns.
    """

    LASTING = ("_squares", "_visits", "_n_steps")

    def __init__(self, layer: BagLayer, learning_rate: float, weight_decay: float) -> None:
        self.layer, self.weight_decay = layer, weight_decay
        self.param_groups = [{"lr": learning_rate}]
        self._squares, self._visits = np.zeros(len(layer.weight)), np.zeros(len(layer.weight), np.int64)
        self._n_steps = 0

    def step(self) -> None:
        self._n_steps += 1
        for bags, sums in self.layer.uses:
            if sums.grad is None:
                continue
            gradients = sums.grad.contiguous().numpy()
            # The documents and the gradients of their sums are far smaller than the layer's gradient.
            if len(parts := sharing.collect((bags.counts, gradients))) > 1:
                bags = Bags(vstack([counts for (counts, _), _ in parts], format="csr"))
                gradients = np.vstack([weight * theirs for (_, theirs), weight in parts])
            if np.isfinite(np.vdot(gradients, gradients)):
                self._descend(bags, gradients)

    def zero_grad(self) -> None:
        self.layer.uses.clear()

    def _descend(self, bags: Bags, sum_gradients: np.ndarray) -> None:
        by_word, weight = bags.shares_by_word(), self.layer.weight.numpy()
        constants = self._n_steps, float(self.param_groups[0]["lr"]), MEMORY, float(self.weight_decay), EPSILON

        def descend_some(words: slice) -> None:
            entries = by_word.indptr[words.start : words.stop + 1], by_word.indices, by_word.data
            state = weight, self._squares, self._visits, lanes.zeros(1, weight.shape[1])
            kernels.descend_rows(bags.words[words], *entries, sum_gradients, *state, *constants)

        each(descend_some, balanced_rows(by_word.indptr, _N_BLOCKS))
