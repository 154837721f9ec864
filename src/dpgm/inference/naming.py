"""Rules by name, as estimators and the command give them."""

import math
from collections.abc import Callable
from functools import partial

from dpgm.errors import InputError
from dpgm.inference import rules
from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.inference.stein import amortised_svgd

_DEFAULT_PARTICLES, _STEIN_PARTICLES = 50, 16
_LEAST_KL_WEIGHT = 0.1
_STEIN = ("svgd", amortised_svgd)


class NamedRule:
    """A rule with its settings. Call it with a model and the epochs done so far, which set the KL's weight.

    `rule` may also be a function of a model and a number of particles. `can_thin` says that the likelihood is costly
    and gives the same value twice, so that gradients may go through a few resampled particles.
    """

    def __init__(
        self,
        rule: str | rules.Rule,
        n_particles: int | None = None,
        *,
        alpha: float = 0.5,
        dreg: bool = True,
        covariance: rules.Covariance = "shrunk",
        kl_warmup: float = 0.0,
        can_thin: bool = True,
    ) -> None:
        usual = _STEIN_PARTICLES if rule in _STEIN else _DEFAULT_PARTICLES
        self.n_particles = int(n_particles or (1 if rule in ("elbo", rules.elbo) else usual))
        self.kl_warmup = kl_warmup
        n_backward = _backward_particles(self.n_particles) if can_thin else None
        renyi = partial(rules.renyi, dreg=dreg, n_backward=n_backward)
        rem = partial(rules.rem, covariance=covariance, n_backward=n_backward)
        named: dict[object, Callable[..., Losses]] = {
            "elbo": rules.elbo,
            "score": rules.score_function,
            "iwae": partial(renyi, alpha=0),
            "renyi": partial(renyi, alpha=alpha),
            "vr-max": partial(renyi, alpha=-math.inf, n_backward=1 if can_thin else None),
            "rws": partial(rules.rws, n_backward=n_backward),
            "rem": partial(rem, version=1),
            "rem2": partial(rem, version=2),
            "svgd": amortised_svgd,
        }
        if not callable(rule) and rule not in named:
            raise InputError(f"The rule must be a function or one of {', '.join(map(str, named))}, not {rule!r}.")
        # The others train the model and the proposal towards different ends.
        self.has_one_objective = rule not in ("rws", "rem", "rem2", rules.rws, rules.rem, *_STEIN)
        if kl_warmup and not self.has_one_objective and rule not in _STEIN:
            raise InputError(f"--kl-warmup (kl_warmup) does not apply to the rule {rule}, which has no KL term.")
        self._function = rule if callable(rule) else named[rule]

    def __call__(self, model: Conditioned, epochs: float = math.inf) -> Losses:
        if epochs >= self.kl_warmup:
            return self._function(model, self.n_particles)
        kl_weight = _LEAST_KL_WEIGHT + (1 - _LEAST_KL_WEIGHT) * epochs / self.kl_warmup
        return self._function(model, self.n_particles, kl_weight=kl_weight)


def rule_for(proposal: str, rule: str | rules.Rule) -> str | rules.Rule:
    """A wild proposal has no density, so SVGD takes the place of the default rule, the ELBO."""
    if proposal != "wild" or callable(rule):
        return rule
    if rule not in ("elbo", "svgd"):
        raise InputError(f'The rule {rule} needs a density, and a wild proposal has none. Use the rule "svgd".')
    return "svgd"


def _backward_particles(n_particles: int) -> int | None:
    """Thinning costs a second pass, which pays only if it drops most particles."""
    n_kept = min(32, max(8, round(math.sqrt(n_particles))))
    return n_kept if n_particles > 2 * n_kept else None
