"""Batches that keep to a few time slices, since each slice in a batch costs a softmax over the vocabulary."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dpgm.em.time_slices import TimeSlices
from dpgm.inference import sharing
from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.neural.topics.bags import AnyBags, Shelf
from dpgm.neural.topics.fitting import Documents
from dpgm.neural.topics.likelihoods import mixture_log_likelihood
from dpgm.neural.variational import LatentNetwork, variational_losses


class DatedBags:
    """Some documents in order of time.

    Attributes
    ----------
    rows, row_slices, bags
        Each one's row in the `TimeSlices` and its slice, and their counts.
    slices, words
        The slices that occur, and the `words` of each one's bags.
    weights
        The weight that makes a term of one slice count once, on average over an epoch's `n_batches`.
    """

    def __init__(self, slices: TimeSlices, shelf: Shelf, rows: np.ndarray, n_batches: int) -> None:
        edges = np.array([0, *(rows.stop for rows in slices.ranges)])
        self.rows = np.sort(rows)
        self.row_slices, self.bags = edges.searchsorted(self.rows, "right") - 1, shelf.take(self.rows)
        present, places, sizes = np.unique(self.row_slices, return_inverse=True, return_counts=True)
        self.slices, self.weights = present.tolist(), (n_batches * sizes / np.diff(edges)[present]).tolist()
        self._apart: AnyBags
        self.words: Sequence[np.ndarray | None]
        self._apart, self.words = self.bags.apart(places, len(present))

    def log_likelihood(self, topics: Sequence[Tensor]) -> Callable[[Tensor], Tensor]:
        """Return the function of the documents' logits, given each slice's `topics` at its `words`."""
        table = torch.cat(list(topics))
        return lambda logits: mixture_log_likelihood(self._apart, logits.softmax(-1), table)


class DatedDocuments(Documents):
    """An epoch cuts each shuffled slice into runs, and deals `n_runs` of them to a batch.

    Every document is in one batch of the epoch, and has the same weight whatever that batch's size. So the mean of the
    batches' gradients is that of the whole bound.
    """

    def __init__(self, slices: TimeSlices, n_runs: int) -> None:
        super().__init__(slices.counts)
        self.slices, self.n_runs = slices, n_runs

    def n_batches(self, batch_size: int) -> int:
        return -(-sum(self._runs_by_slice(batch_size)) // min(self.n_runs, batch_size))

    def batches(self, batch_size: int) -> list[Tensor]:
        runs = [
            run
            for rows, n_runs in zip(self.slices.ranges, self._runs_by_slice(batch_size), strict=True)
            for run in (rows.start + torch.randperm(rows.stop - rows.start)).tensor_split(n_runs)
        ]
        hands = torch.randperm(len(runs)).tensor_split(self.n_batches(batch_size))
        return [torch.cat([runs[number] for number in hand.tolist()]) for hand in hands]

    def losses(self, network: LatentNetwork, rule: Any, batch_size: int) -> Callable[[Tensor, float], Losses]:
        n_rows, n_batches, shelf = self.counts.shape[0], self.n_batches(batch_size), self.shelf(network)

        def weighted(model: Conditioned, epochs: float) -> Losses:
            losses: Losses = rule(model, epochs)
            loss = losses.total * (sharing.whole(model.n_rows) * n_batches / n_rows)
            return replace(losses, generative=loss, recognition=loss)

        def fetch(rows: Tensor) -> DatedBags:
            return DatedBags(self.slices, shelf, rows.numpy(), n_batches)

        whole = variational_losses(network, weighted, fetch, n_rows)

        def recorded(rows: Tensor, epochs: float) -> Losses:
            # An epoch's bound is a mean over rows, in which each batch's estimate of the KL must count the same.
            losses = whole(rows, epochs)
            kl: Any = network.global_kl()
            change = 1 / n_rows - 1 / (n_batches * sharing.whole(len(rows)))
            return replace(losses, bound=losses.bound + kl.detach() * change)

        return recorded

    def _runs_by_slice(self, batch_size: int) -> list[int]:
        longest = max(batch_size // self.n_runs, 1)
        return [-(-(rows.stop - rows.start) // longest) for rows in self.slices.ranges]
