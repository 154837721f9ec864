"""Fitting any latent-variable network by any rule."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.inference.naming import NamedRule, rule_for


class LatentNetwork(nn.Module):
    """A model and its proposal. It states distributions, and leaves losses to a rule."""

    def condition(self, batch: Any) -> Conditioned:
        """Do the work that no particle changes."""
        raise NotImplementedError

    def global_kl(self) -> Tensor | None:
        """Return the KL of the latents that all rows share, for the whole data set. It is called after `condition`."""
        return None


def named_rule(options: Any, *, can_thin: bool) -> NamedRule:
    """Return the rule that an estimator's `RuleOptions` describe."""
    settings = {name: getattr(options, name) for name in ("alpha", "dreg", "covariance", "kl_warmup")}
    rule = rule_for(getattr(options, "proposal", "diagonal"), options.rule)
    return NamedRule(rule, options.n_particles, can_thin=can_thin and options.thin, **settings)


def variational_losses(
    network: LatentNetwork, rule: Callable[[Conditioned, float], Losses], fetch: Callable[[Any], Any], n_rows: int
) -> Callable[[Any, float], Losses]:
    """Return the `losses` of a `GradientLearner`. `fetch` turns one of its batches into the network's input."""

    def losses(rows: Sequence[int], epochs: float) -> Losses:
        local = rule(network.condition(fetch(rows)), epochs)
        if (kl := network.global_kl()) is None:
            return local
        # Each row carries its share of the global term.
        loss = local.total + kl / n_rows
        terms = {"KL of the global latents": kl} | local.terms
        return replace(local, generative=loss, recognition=loss, bound=local.bound - kl.detach() / n_rows, terms=terms)

    return losses
