"""First guesses at the latents of rows that the generator did not make."""

from collections.abc import Callable

import torch
from torch import Tensor

from dpgm.inference.adam import Adam
from dpgm.inference.learner import rate_factor
from dpgm.inference.proposals import gaussian
from dpgm.inference.rules import elbo
from dpgm.neural.adversarial.density import Density
from dpgm.neural.adversarial.network import Design, encode
from dpgm.neural.adversarial.parts import Reader

_STEPS, _BATCH, _RATE = 600, 32, 3e-3
_POOL_CELLS, _POOL_ROWS = 4_000_000, (256, 50_000)


def fit_by_elbo(density: Density, design: Design, rows: Tensor) -> Reader:
    """The thesis's encoder: fitted to `rows` with the generator fixed."""

    def loss(encoder: Reader) -> Tensor:
        batch = rows[torch.randint(len(rows), (_BATCH,))]
        return elbo(density.conditioned(batch, gaussian(*encode(encoder, batch)))).total

    return _fit(design, rows, loss)


def fit_inverse(density: Density, design: Design) -> Reader:
    """An encoder fitted by maximum likelihood to the model's own pairs of rows and latents."""

    def draw(n_rows: int) -> tuple[Tensor, Tensor]:
        latents = density.prior.sample((n_rows,))
        return torch.normal(density.means(latents), density.noise), latents

    def loss(encoder: Reader) -> Tensor:
        rows, latents = draw(_BATCH)
        return -gaussian(*encode(encoder, rows)).log_prob(latents).mean()

    return _fit(design, draw(_POOL_ROWS[0])[0], loss)


class Pool:
    """Many draws from the model, among which a row finds those that are nearest to it."""

    def __init__(self, density: Density) -> None:
        n_rows = min(max(_POOL_CELLS // len(density.noise), _POOL_ROWS[0]), _POOL_ROWS[1])
        self.latents, self.noise = density.prior.sample((n_rows,)), density.noise
        self.points = (density.means(self.latents) / self.noise).double()
        self.lengths = self.points.square().sum(1)

    def nearest(self, rows: Tensor, n_draws: int) -> Tensor:
        """Return latents (rows, draws, size)."""
        closeness = torch.addmm(-self.lengths, (rows / self.noise).double(), self.points.T, alpha=2)
        return self.latents[closeness.topk(n_draws).indices]


def _fit(design: Design, rows: Tensor, loss: Callable[[Reader], Tensor]) -> Reader:
    encoder = design.reader(2 * design.n_latents).to(rows.device)
    encoder.start(rows[:2000])
    optimizer = Adam(encoder.parameters(), _RATE)
    for step in range(_STEPS):
        optimizer.param_groups[0]["lr"] = _RATE * rate_factor("cosine", step, _STEPS)
        with torch.enable_grad():
            loss(encoder).backward()
        optimizer.step()
        optimizer.zero_grad()
    return encoder
