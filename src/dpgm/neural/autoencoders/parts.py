"""What an autoencoder asks of its parts: the data's codec, its rows, the encoder and the decoder."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn


class Shape(NamedTuple):
    """The architecture that was asked for. A network has its own default for whatever is None."""

    n_latents: int
    network: str = "auto"
    hidden_size: int | None = None
    n_layers: int | None = None
    encoder_layers: int | None = None
    activation: str = "silu"
    skip: bool = False
    dropout: float = 0.0
    refine_steps: int = 0


class Budget(NamedTuple):
    """The rows that a default fit visits, over all its epochs, and the most in a batch."""

    n_rows: int
    batch_size: int


class Encoder(nn.Module):
    """Its `forward` maps a batch to a row of numbers for each of its rows: the proposal's parameters, or a code."""

    def start(self, batch: Tensor) -> None:
        """Suit the first weights to a sample of the data."""


class Decoder(nn.Module):
    """The distribution of a row given its latents.

    Attributes
    ----------
    particles_at_once
        The most latents, over all rows, to score in one call.
    can_thin
        Whether the likelihood is costly, and gives the same value twice in training.
    trains_roughly
        Whether training may multiply in bfloat16. A fit sets it.
    host_budget
        For a decoder whose usual epochs would take hours on a CPU, what a fit does there by default.
    """

    particles_at_once = 2048
    can_thin = trains_roughly = False
    host_budget: Budget | None = None

    def start(self, batch: Tensor) -> None:
        """Suit the first weights to a sample of the data."""

    def fast_weights(self) -> list[nn.Parameter]:
        """Return the weights that need ten times the learning rate."""
        return []

    def likelihood(self, batch: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the function from latents (particles, batch, size) to log p(x | z), (particles, batch)."""
        raise NotImplementedError

    def rough_likelihood(self, batch: Tensor) -> Callable[[Tensor], Tensor] | None:
        """Return a cheaper approximation of `likelihood`, if there is one."""
        return None

    def generate(self, latents: Tensor, *, mean: bool) -> Tensor:
        """Return a row for each of `latents` (batch, size): a draw, or the mean or most probable row."""
        raise NotImplementedError

    def global_kl(self) -> Tensor | None:
        """Return the KL of the weights, if they have a posterior."""
        return None


class Rows(Protocol):
    """A data set, on the model's device."""

    def __len__(self) -> int: ...

    def take(self, numbers: Tensor) -> Tensor:
        """Return these rows as a batch."""

    def on_host(self) -> "Rows":
        """Return the rows in the host's memory, to be taken as they are, with no draws."""

    def shuffled(self, numbers: Tensor, batch_size: int) -> Sequence[Tensor]:
        """Deal these row numbers into an epoch's batches."""

    def in_turn(self, numbers: Tensor, batch_size: int) -> Sequence[Tensor]:
        """Cut these row numbers into batches for scoring, in any order."""


class Codec(Protocol):
    """What is learned about a kind of data before any network is: it takes the data to tensors and back.

    Attributes
    ----------
    kind, likelihood, shape
        "table", "images" or "texts"; the likelihood's name; and the shape of one row.
    log_jacobian
        What the change of units adds to a row's log-likelihood.
    batch_size, learning_rate, max_gradient_norm
        The training that suits the data.
    """

    @property
    def kind(self) -> str: ...

    @property
    def likelihood(self) -> str: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def log_jacobian(self) -> float: ...

    @property
    def batch_size(self) -> int: ...

    @property
    def learning_rate(self) -> float: ...

    @property
    def max_gradient_norm(self) -> float | None: ...

    def rows(self, data: Any, device: torch.device) -> Rows:
        """Check the user's data, and convert it."""

    def output(self, batch: Tensor) -> Any:
        """Return generated rows as the user's kind of data: an array, or a list of strings."""

    def encoder(self, shape: Shape, n_outputs: int) -> Encoder: ...

    def decoder(self, shape: Shape) -> Decoder: ...

    def state(self) -> dict[str, Any]:
        """JSON values and arrays, from which the class's `from_state` builds it again."""
