"""A batch that several processes share, so that together they find the gradient that one would have found.

Every process holds the same weights and the same random state. For one process, or outside `rows`, each function
here is the plain operation.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributions import Distribution, Independent, MultivariateNormal, Normal

from dpgm import team
from dpgm.inference.seeding import random_state, set_random_state
from dpgm.team import Value


class _Share(NamedTuple):
    rows: slice
    n_rows: int
    weight: float


_SHARE: ContextVar[_Share | None] = ContextVar("share", default=None)


@contextmanager
def rows(n_rows: int) -> Iterator[slice]:
    """Yield this process's rows of a batch."""
    members = team.current()
    if members.size == 1:
        yield slice(0, n_rows)
        return
    is_enough = n_rows >= members.size
    mine = members.share(n_rows) if is_enough else slice(0, n_rows)
    token = _SHARE.set(_Share(mine, n_rows, (mine.stop - mine.start) / n_rows if is_enough else 1 / members.size))
    try:
        yield mine
    finally:
        _SHARE.reset(token)
    # Noise that was not drawn here, such as dropout's, has moved each process's generator by its own amount.
    for state in (states := random_state()):
        members.copy_from(0, state)
    set_random_state(states)


def whole(n_mine: int) -> int:
    """Return the number of rows in the batch of which I have so many."""
    share = _SHARE.get()
    return n_mine if share is None else share.n_rows


def collect(value: Value) -> list[tuple[Value, float]]:
    """Return each process's value, with the weight of its rows in the batch."""
    share = _SHARE.get()
    return [(value, 1.0)] if share is None else team.current().collect((value, share.weight))


def normal(shape: Sequence[int], like: Tensor, row_axis: int = 0) -> Tensor:
    """Draw standard normal noise for my rows: for each, what it would get in a single process."""
    return _noise(torch.randn, shape, like, row_axis)


def uniform(shape: Sequence[int], like: Tensor, row_axis: int = 0) -> Tensor:
    """As `normal`, between 0 and 1."""
    return _noise(torch.rand, shape, like, row_axis)


def draw(distribution: Distribution, n_particles: int, *, reparameterised: bool = False) -> Tensor:
    """Return (particles, rows, ...). Only a Gaussian gives each row the draws that it would get in a single process."""
    base = distribution
    while isinstance(base, Independent):
        base = base.base_dist
    if _SHARE.get() is None or type(base) not in (Normal, MultivariateNormal):
        return (distribution.rsample if reparameterised else distribution.sample)((n_particles,))
    noise = normal((n_particles, *base.batch_shape, *base.event_shape), base.mean, row_axis=1)
    spread = (
        (base.scale_tril @ noise[..., None])[..., 0] if isinstance(base, MultivariateNormal) else base.stddev * noise
    )
    return base.mean + spread if reparameterised else (base.mean + spread).detach()


def mean(values: Tensor) -> Tensor:
    """Return the mean over the whole batch, with no graph, of values that belong to my rows."""
    own = (values if values.is_floating_point() else values.float()).detach().mean()
    share = _SHARE.get()
    return own if share is None else team.current().sum(own * share.weight)


def sum_gradients(parameters: Iterable[Tensor]) -> None:
    """Turn the gradients of a mean over my rows into those of the mean over the whole batch."""
    if (share := _SHARE.get()) is None:
        return
    trained = [weights for weights in parameters if weights.requires_grad]
    if not trained:
        return
    # Which weights a batch reaches may depend on its rows, so that travels with the gradients.
    parts = [torch.zeros_like(weights) if weights.grad is None else weights.grad for weights in trained]
    reached = parts[0].new_tensor([weights.grad is not None for weights in trained])
    flat = team.current().sum(torch.cat([*(part.flatten() for part in parts), reached]).mul_(share.weight))
    *sums, reached = flat.split([*(part.numel() for part in parts), len(parts)])
    for weights, part, summed, is_reached in zip(trained, parts, sums, reached.tolist(), strict=True):
        weights.grad = part.copy_(summed.view(part.shape)) if is_reached else None


def _noise(function: Callable[..., Tensor], shape: Sequence[int], like: Tensor, row_axis: int) -> Tensor:
    kind = like.dtype if like.is_floating_point() else None
    if (share := _SHARE.get()) is None:
        return function(tuple(shape), dtype=kind, device=like.device)
    # A row may stand for several consecutive entries, as a pack of samples does.
    width = shape[row_axis] // (share.rows.stop - share.rows.start)
    sizes = list(shape)
    sizes[row_axis] = width * share.n_rows
    noise = function(sizes, dtype=kind, device=like.device)
    return noise.narrow(row_axis, width * share.rows.start, shape[row_axis]).contiguous()
