"""Drawing from a log density in one call, by many chains of HMC that tune each other."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from dpgm.devices import choose_device
from dpgm.errors import InputError
from dpgm.inference.draws import Draws, effective_sample_size, r_hat
from dpgm.inference.named_latents import NamedLatents, Shapes, Supports
from dpgm.inference.seeding import seeded
from dpgm.inference.targets import LogDensity, Target
from dpgm.inference.warmup import TunedHMC

if TYPE_CHECKING:
    import pandas as pd

_QUANTILES = {"5%": 0.05, "50%": 0.5, "95%": 0.95}


def sample_hmc(
    log_density: Target | LogDensity,
    start: Tensor,
    n_draws: int = 500,
    *,
    n_warmup: int = 200,
    target_acceptance: float = 0.8,
    dense: bool | None = None,
    max_leapfrog: int = 500,
    random_state: int = 0,
) -> Draws:
    """Tune HMC to a target, and then take `n_draws` from each chain.

    Parameters
    ----------
    log_density
        From positions (chains, ...) to their log densities (chains,), up to a constant.
    start
        A row for each chain. Many chains cost little more than one, and scattered ones let R-hat see separate modes.
    dense
        Whether the mass matrix holds correlations. By default it does for up to 500 numbers, given enough draws.
    """
    if not isinstance(start, Tensor) or not start.is_floating_point() or not start.dim() or not start.numel():
        raise InputError("The start must be a tensor of floats with a row for each chain, such as torch.randn(100, 5).")
    if min(n_draws, max_leapfrog) < 1 or n_warmup < 0:
        raise InputError("n_draws and max_leapfrog must be at least 1, and n_warmup at least 0.")
    target = Target.of(log_density).of_vectors(start.shape)
    with seeded(random_state, device=start.device), torch.no_grad():
        chains = target.at(start.detach().reshape(len(start), -1))
        if not (is_finite := chains.log_density.isfinite() & chains.gradient.isfinite().all(1)).all():
            raise InputError(
                f"The log density or its gradient is not finite at the start of chain {is_finite.int().argmin()}. "
                "Start every chain inside the support."
            )
        sampler = TunedHMC(target, target_acceptance, max_leapfrog, dense)
        draws = sampler.draw(sampler.warm_up(chains, n_warmup), n_draws)
    return draws._replace(positions=draws.positions.view(n_draws, *start.shape))


class PosteriorDraws(Mapping[str, Tensor]):
    """Each latent's draws by name, as (draws, chains, ...). `chains` holds the unconstrained ones, and diagnostics."""

    def __init__(self, chains: Draws, latents: NamedLatents) -> None:
        self.chains, shape = chains, chains.positions.shape
        named = latents.constrained(chains.positions.flatten(0, 1))[0]
        self._values = {name: values.unflatten(0, shape[:2]) for name, values in named.items()}

    def __getitem__(self, name: str) -> Tensor:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def summary(self) -> "pd.DataFrame":
        """Return a row for each number: its mean, that mean's standard error, its spread, and the diagnostics."""
        import pandas as pd

        rows = {}
        for name, values in self.items():
            for place in torch.ones(values.shape[2:]).nonzero().tolist():
                series = values[(..., *place)].double().cpu()
                deviation, size = series.std().item(), effective_sample_size(series).item()
                rows[f"{name}{place or ''}"] = (
                    {"mean": series.mean().item(), "standard_error": deviation / size**0.5, "deviation": deviation}
                    | {label: series.quantile(share).item() for label, share in _QUANTILES.items()}
                    | {"effective_sample_size": size, "r_hat": r_hat(series).item()}
                )
        return pd.DataFrame.from_dict(rows, orient="index")

    def remark(self) -> str | None:
        """Return a plain warning if the draws should not be trusted."""
        return self.chains.remark()


def sample_posterior(
    log_joint: Callable[..., Tensor],
    shapes: Shapes,
    *,
    supports: Supports | None = None,
    n_chains: int = 100,
    random_state: int = 0,
    device: str | torch.device = "cpu",
    **options: Any,
) -> PosteriorDraws:
    """Draw named latents from their posterior. The model is given as for `fit_posterior`, but must use all its data.

    Chains start between -2 and 2 on the unconstrained scale. `device` is where the tensors are that
    `log_joint` uses. The `options` are those of `sample_hmc`.
    """
    if n_chains < 1:
        raise InputError(f"The number of chains must be at least 1, not {n_chains}.")
    latents = NamedLatents(log_joint, shapes, supports or {})
    with seeded(random_state):
        start, seed = 4 * torch.rand(n_chains, latents.size) - 2, int(torch.randint(2**62, ()))
    start = start.to(choose_device(device))
    return PosteriorDraws(sample_hmc(latents.log_density, start, random_state=seed, **options), latents)
