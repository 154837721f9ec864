"""Stochastic gradient descent on any losses, as a learner for the one loop."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from dpgm import team
from dpgm.errors import DivergenceError
from dpgm.inference import sharing
from dpgm.inference.conditioned import Losses
from dpgm.inference.lasting import Epochs as Epochs
from dpgm.training import Step

# The tolerance for the loop: a step reports no change once the held-out bound has stopped rising.
TOLERANCE = 1.0

_RISING_SHARE = 0.02
_MOST_RISING_STEPS = 100


def rate_factor(schedule: str, epochs: float, max_epochs: int) -> float:
    """Return the share of the highest learning rate to use after so many `epochs`."""
    if schedule == "cosine":
        return (1 + math.cos(math.pi * epochs / max_epochs)) / 2
    if schedule == "burda":
        # Stage i lasts 3 ** i epochs.
        stage = sum(epochs >= (3**stages - 1) // 2 for stages in range(1, 8))
        return float(10 ** (-stage / 7))
    return 1.0


class GradientLearner:
    """Trains `module` a batch at a time, and keeps its last good state.

    Parameters
    ----------
    batches
        Returns an epoch's batches, or whatever stands for them. Several processes share a batch that is a tensor, such
        as of row numbers, or that has the method `share(rows: slice)` and a length. If the module says that it
        `remembers_rows`, each does all the work.
    losses
        From a batch and the epochs done so far, to its losses.
    optimizers
        Anything with `step`, `zero_grad` and `param_groups`. Each group's "lr" follows the schedule.
    validate
        Returns a held-out score, or one for each row. The state kept is then the last that is within a standard error
        of the best, and the fit ends `patience` epochs after it. Scores in the first `grace_epochs` do not count.
    carried
        Whatever else `losses` changes from one batch to the next, so that a checkpoint has it too.

    Attributes
    ----------
    curves
        Each epoch's mean "bound" and "kl" for a row, and its "validation" score.
    """

    LASTING: tuple[str, ...] = (
        *("module", "optimizers", "carried", "epochs", "curves"),
        *("epoch", "kept_epoch", "_kept", "_best", "_sums"),
    )

    def __init__(
        self,
        module: nn.Module,
        batches: Callable[[], Sequence[Any]],
        losses: Callable[[Any, float], Losses],
        optimizers: Sequence[Any],
        *,
        max_epochs: int,
        schedule: str = "cosine",
        validate: Callable[[], Tensor | float] | None = None,
        patience: int = 10,
        grace_epochs: float = 0,
        max_gradient_norm: float | None = None,
        carried: Any = None,
    ) -> None:
        self.module, self.losses, self.optimizers, self.carried = module, losses, optimizers, carried
        self.epochs = Epochs(batches)
        self.max_epochs, self.schedule, self.max_gradient_norm = max_epochs, schedule, max_gradient_norm
        self.validate, self.patience, self.grace_epochs = validate, patience, grace_epochs
        self.curves: dict[str, list[float]] = defaultdict(list)
        self.epoch = self.kept_epoch = 0
        self._rates = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
        self._best: Tensor | None = None
        # Of the epoch's bounds and KLs so far, and its number of rows.
        self._sums: Tensor | None = None
        self._kept = {name: value.clone() for name, value in module.state_dict().items()}

    def step(self) -> Step:
        self.module.train()
        for epochs, batch in self.epochs:
            with self._my_part(batch) as part:
                losses = self._checked(part, epochs)
                self._descend(losses.total, epochs, len(self.epochs.batches))
            values = torch.stack([losses.bound, losses.kl, torch.ones_like(losses.bound)]).double().sum(1)
            self._sums = values if self._sums is None else self._sums + values

        self.module.eval()
        members = team.current()
        scores = members.first(torch.as_tensor(self.validate()).double().flatten().cpu()) if self.validate else None
        if scores is None or not scores.isfinite().all():
            # The last step has not been tried yet.
            with torch.no_grad(), self._my_part(self.epochs.batches[-1]) as part:
                self._checked(part, self.epoch + 1)
        self.epoch += 1
        self.gather()
        assert self._sums is not None
        (bound, kl, n_rows), self._sums = self._sums.tolist(), None
        self.curves["bound"].append(bound / n_rows)
        self.curves["kl"].append(kl / n_rows)
        if scores is not None:
            self.curves["validation"].append(scores.mean().item())
        if scores is None or self._is_near_best(scores):
            self._keep()
        has_settled = self.epoch - self.kept_epoch >= self.patience
        return Step(self.curves["bound"][-1], 0.0 if has_settled else math.inf)

    def revise(self) -> bool:
        return False

    def gather(self) -> None:
        """Give every process an equal part of the sums, so that any one of them can stand for all in a checkpoint."""
        if self._sums is not None:
            members = team.current()
            members.sum(self._sums).div_(members.size)

    def finish(self) -> None:
        """Put the module in its best state, or without validation its last good one, ready for use."""
        self.module.load_state_dict(self._kept)
        self.module.eval().zero_grad()

    @contextmanager
    def _my_part(self, batch: Any) -> Iterator[Any]:
        can_share = isinstance(batch, Tensor) or hasattr(batch, "share")
        if team.current().size == 1 or not can_share or getattr(self.module, "remembers_rows", False):
            yield batch
            return
        with sharing.rows(len(batch)) as mine:
            yield batch[mine] if isinstance(batch, Tensor) else batch.share(mine)

    def _is_near_best(self, scores: Tensor) -> bool:
        """A later state has had a lower rate, so it wins unless the held-out rows can tell that it is worse."""
        best = self._best
        if best is None or self.epoch < self.grace_epochs or not best.isfinite().all() or scores.mean() > best.mean():
            self._best = scores
            return True
        losses = best - scores
        return bool(losses.mean() < losses.std(correction=0) / math.sqrt(len(losses)))

    def _keep(self) -> None:
        for name, value in self.module.state_dict().items():
            self._kept[name].copy_(value)
        self.kept_epoch = self.epoch

    def _descend(self, loss: Tensor, epochs: float, n_batches: int) -> None:
        factor = rate_factor(self.schedule, epochs, self.max_epochs)
        if self.schedule == "cosine":
            # Adam's first steps are all of full size, whatever the gradient.
            n_rising = min(_MOST_RISING_STEPS, _RISING_SHARE * n_batches * self.max_epochs)
            factor *= min(1, (epochs * n_batches + 1) / n_rising)
        for group, rate in self._rates:
            group["lr"] = rate * factor
        self._differentiate(loss)
        if self.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(self.module.parameters(), self.max_gradient_norm, foreach=True)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()

    def _differentiate(self, loss: Tensor) -> None:
        loss.backward()
        sharing.sum_gradients(self.module.parameters())

    def _checked(self, batch: Any, epochs: float) -> Losses:
        try:
            losses = self.losses(batch, epochs)
        except ValueError:
            # A distribution that checks its arguments complains before any loss is known.
            if all(weights.isfinite().all() for weights in self.module.parameters()):
                raise
            self._fail({})
        if not math.isfinite(sharing.mean(losses.total).item()):
            self._fail(losses.terms)
        return losses

    def _fail(self, terms: dict[str, Tensor]) -> NoReturn:
        # Adam turns finite weights into others that are not only if their gradient was not.
        suspects = {f"gradient of {name}": weights for name, weights in self.module.named_parameters()} | terms
        culprit = next((name for name, values in suspects.items() if not values.isfinite().all()), "loss")
        self.finish()
        kept = f"after epoch {self.kept_epoch}" if self.kept_epoch else "at the start"
        raise DivergenceError(
            f"The {culprit} stopped being finite in epoch {self.epoch + 1}. The model is as it was {kept}.\n"
            "Lower --learning-rate (learning_rate), or look for extreme values in the data."
        )
