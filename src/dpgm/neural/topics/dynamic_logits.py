"""Dynamic LDA with the words' topics summed out, for reparameterised gradients (D-LDA-REP). There is no encoder."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal

from dpgm.inference.conditioned import Conditioned
from dpgm.neural.topics.bags import beside
from dpgm.neural.topics.dynamic_batches import DatedBags
from dpgm.neural.topics.dynamic_walks import CorrelatedWalks, as_weights, first_variances
from dpgm.neural.variational import LatentNetwork

_MOST_FIRST_VARIANCE = 0.02
_VARIANCE_FACTOR = 0.1
_CHANGE_FACTOR = 2.0
_MEMORY, _DOCUMENT_MEMORY = 0.99, 0.9
_DOCUMENT_FACTOR = 3.0


class LogitWalks(nn.Module):
    """A factorised Gaussian over each word's logit (rows) in each topic (columns) and slice.

    A slice's means are a shared `centre` and its own `changes`. A step touches only the slices of its batch.
    """

    def __init__(self, logits: np.ndarray, steps: np.ndarray) -> None:
        super().__init__()
        self.steps, self.centre = steps.tolist(), nn.Parameter(as_weights(logits.T).contiguous())
        self.changes = nn.ParameterList(torch.zeros_like(self.centre) for _ in steps)
        log_scales = np.log(first_variances(steps, _MOST_FIRST_VARIANCE)) / 2
        self.log_scales = nn.ParameterList(torch.full_like(self.centre, value) for value in log_scales.tolist())

    def forward(self, batch: DatedBags) -> tuple[list[Tensor], Tensor]:
        """Return a draw of each slice's topics at its words, and an estimate of the whole KL and its gradient."""
        topics, kl = [], _half_of_step(-self.centre, self.changes[0], self.steps[0])
        for number, words, weight in zip(batch.slices, batch.words, batch.weights, strict=True):
            scales = self.log_scales[number].exp()
            logits = torch.addcmul(self.centre + self.changes[number], scales, torch.randn_like(scales))
            chances = logits.softmax(0)
            topics.append(chances if words is None else chances.index_select(0, beside(logits, words)))
            kl = kl + weight * self._slice_kl(number, scales)
        return topics, kl

    def means(self) -> Iterator[np.ndarray]:
        """Yield each slice's logits, topics x words."""
        return ((self.centre + changes).numpy(force=True).T for changes in self.changes)

    def _slice_kl(self, number: int, scales: Tensor) -> Tensor:
        """The terms of the KL that hold this slice's parameters. Over all slices, and the centre, they sum to it."""
        changes, steps = self.changes[number], self.steps[number : number + 2]
        kl = scales.square().sum() * sum(0.5 / step for step in steps) - self.log_scales[number].sum()
        kl = kl + scales.numel() * (np.log(steps[0]) - 1) / 2
        kl = kl + _half_of_step(changes, self.changes[number - 1] if number else -self.centre, steps[0])
        return kl + _half_of_step(changes, self.changes[number + 1], steps[1]) if len(steps) > 1 else kl


def _half_of_step(own: Tensor, other: Tensor, variance: float) -> Tensor:
    """One end's part in the cost of a step: half of its value, and all of its gradient at that end."""
    cost = nn.functional.mse_loss(own, other.detach(), reduction="sum") / (2 * variance)
    return cost - cost.detach() / 2


class DocumentPosteriors(nn.Module):
    """A free Gaussian over each document's logits, and the RMSProp that moves those of a batch."""

    table: Tensor
    squares: Tensor

    def __init__(self, means: np.ndarray, scales: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("table", torch.stack([as_weights(means), as_weights(scales).log()], dim=1))
        self.register_buffer("squares", torch.zeros_like(self.table), persistent=False)
        self.param_groups = [{"lr": 0.0}, {"lr": 0.0}]
        self._last: tuple[Tensor, Tensor] | None = None

    def forward(self, rows: np.ndarray) -> Normal:
        places = beside(self.table, rows)
        chosen = self.table[places].requires_grad_()
        self._last = places, chosen
        return Normal(chosen[:, 0], chosen[:, 1].exp(), validate_args=False)

    @torch.no_grad()
    def step(self) -> None:
        if self._last is not None and (gradient := self._last[1].grad) is not None:
            places, chosen = self._last
            self.squares[places] = squares = self.squares[places].lerp(gradient.square(), 1 - _DOCUMENT_MEMORY)
            rates = beside(chosen, np.array([[group["lr"]] for group in self.param_groups]))
            self.table[places] = chosen - rates * gradient / (squares.sqrt() + 1e-12)


class DynamicLogits(LatentNetwork):
    """A document's logits come from N(trend, I), and its words from the softmax of its slice's logits."""

    can_thin = remembers_rows = True

    def __init__(self, documents: DocumentPosteriors, trend: CorrelatedWalks, topics: LogitWalks) -> None:
        super().__init__()
        self.documents, self.trend, self.topics = documents, trend, topics

    def condition(self, batch: DatedBags) -> Conditioned:
        (trend, trend_kl), (topics, topics_kl) = self.trend(batch.row_slices.tolist()), self.topics(batch)
        self._kl: Tensor = trend_kl + topics_kl
        prior = Normal(trend, torch.ones_like(trend), validate_args=False)
        return Conditioned(prior, self.documents(batch.rows), batch.log_likelihood(topics))

    def global_kl(self) -> Tensor:
        return self._kl

    def model_parameters(self) -> list[nn.Parameter]:
        return list(self.topics.parameters())

    def optimizers(self, plan: Any, options: Any) -> list[Any]:
        """RMSProp, with variances at a tenth of the means' rate, and the changes' rate in units of the walk's step."""
        rate, slow, topics = plan.learning_rate, _VARIANCE_FACTOR * plan.learning_rate, self.topics
        self.documents.param_groups = [{"lr": _DOCUMENT_FACTOR * rate}, {"lr": _DOCUMENT_FACTOR * slow}]
        unit = min(1, _CHANGE_FACTOR * float(np.median(topics.steps[1:] or 0)) ** 0.5)
        groups = [
            {"params": [self.trend.location], "lr": rate},
            {"params": [topics.centre], "lr": plan.model_factor * rate},
            {"params": topics.changes, "lr": unit * rate},
            {"params": [self.trend.triangles, *topics.log_scales], "lr": slow},
        ]
        return [self.documents, torch.optim.RMSprop(groups, alpha=_MEMORY, eps=1e-12)]
