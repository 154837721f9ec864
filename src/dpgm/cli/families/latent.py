"""The commands for latent-variable models."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from dpgm.cli import display
from dpgm.cli.families.rows import LIKELIHOOD, Rows, forecast, reliability
from dpgm.cli.scores import flattery, print_scores

if TYPE_CHECKING:
    import pandas as pd

    from dpgm.cli.arguments import Scoring
    from dpgm.cli.display import Narrator
    from dpgm.cli.reading import Fit
    from dpgm.data.dataset import Dataset

_MEANINGS = {
    "bound": (".2f", "nats a row: the last pass's mean bound on log p(x); higher is better"),
    "reconstruction_log_likelihood": (".2f", "nats a row, given its own code; higher is better. It is not log p(x)"),
    "validation": (".2f", "the same, at its best, on the rows that were set aside"),
    **LIKELIHOOD,
    "perplexity": (".1f", "for each word; lower is better"),
    "kl": (".2f", "nats a row, from the proposal to the prior"),
    "mutual_information": (".2f", "nats between a row and its latents; at most {mutual_information_ceiling:.2f} here"),
    "active_units": (".0f", "of {n_latents}: the latents that vary from row to row"),
}
_COUNTS = ("n_particles", "active_units")
# The default particles, and fitted rows. A decoder of one pixel or word at a time takes some hundred times as long.
_USUAL_EFFORT, _AUTOREGRESSIVE_EFFORT = 1000, 100
_CHAINS = 16


class Latents(Rows):
    scoring = ("particles", "anneal", "rows")
    title = "Latents of"

    def takes(self, fit: Fit, option: str) -> bool:
        return hasattr(fit.model, "evidence") if option in ("particles", "anneal") else super().takes(fit, option)

    def summary(self, model: Any) -> dict[str, Any]:
        facts = {"kind": model.kind_, "latents": model.n_components_, "likelihood": model.likelihood_}
        return facts | _with_counts(_of_fit(model)) | {"remarks": _remarks(model, {})}

    def print_summary(self, model: Any) -> None:
        print(f"{display.counted(model.n_components_, 'latent')}, with the {model.likelihood_} likelihood.")
        scores = _of_fit(model)
        print_scores(scores | {"n_latents": model.n_components_}, _MEANINGS, _remarks(model, scores))

    def evaluate(self, fit: Fit, data: Any, asked: Scoring, narrator: Narrator, *, held_out: bool, json: bool) -> None:
        model = fit.model
        is_slow = data.kind == "texts" or getattr(model, "network", None) == "pixelcnn"
        effort = _AUTOREGRESSIVE_EFFORT if is_slow else _USUAL_EFFORT
        values = data.some(asked.rows or (len(data.values) if held_out else effort))
        particles = asked.particles or (_CHAINS if asked.anneal else effort)
        anneal = asked.anneal or 0
        if hasattr(model, "evidence"):
            sizes = display.counted(len(values), "row"), display.counted(particles, "particle")
            narrator.say("Scoring {} with {} each:".format(*sizes))
            remedy = "Fewer --rows or --particles are quicker."
            forecast(lambda rows: model.evidence(rows, particles, anneal=anneal), values, narrator, remedy)
            found = model.evaluate(values, n_particles=particles, anneal=anneal)
        else:
            found = model.evaluate(values)
        remarks = _remarks(model, found)
        if json:
            facts = {"likelihood": model.likelihood_, "rows": len(values), "held_out": held_out, "remarks": remarks}
            display.print_json(_with_counts(found) | facts)
            return
        remarks += flattery(held_out, len(values))
        print_scores(found | {"n_latents": model.n_components_}, _MEANINGS, remarks)

    def table(self, fit: Fit, data: Dataset, particles: int | None) -> pd.DataFrame:
        from dpgm.results import latent_table

        evidence = {} if particles is None else fit.model.evidence(data.values, particles)._asdict()
        return latent_table(data, fit.model.transform(data.values), **evidence)


def _with_counts(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: int(value) if name in _COUNTS else value for name, value in scores.items()}


def _remarks(model: Any, scores: Mapping[str, float]) -> list[str]:
    """Say plainly what is wrong with the model or the estimate."""
    found = [model.collapse_.remark] if model.collapse_ is not None and model.collapse_.remark else []
    if "log_likelihood" in scores:
        found = [f"At the fit: {remark}" for remark in found]
    return found + reliability(scores)


def _of_fit(model: Any) -> dict[str, float]:
    scores = {"bound" if model.objective_ == "bound" else "reconstruction_log_likelihood": model.curves_["bound"][-1]}
    if validation := model.curves_.get("validation"):
        scores["validation"] = max(validation)
    if (collapse := model.collapse_) is not None:
        scores |= {name: getattr(collapse, name) for name in ("kl", "mutual_information", "active_units")}
        scores["mutual_information_ceiling"] = math.log(collapse.n_rows)
    return scores


FAMILY = Latents()
