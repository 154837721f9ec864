"""The commands for models that are fitted for their samples: GAN, PresGAN and RBM."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from dpgm.cli import display
from dpgm.cli.families.rows import LIKELIHOOD, Rows, reliability
from dpgm.cli.scores import flattery, print_scores

if TYPE_CHECKING:
    import pandas as pd

    from dpgm.analysis.likeness import Likeness
    from dpgm.cli.arguments import Sampling, Scoring
    from dpgm.cli.display import Narrator
    from dpgm.cli.reading import Fit
    from dpgm.data.dataset import Dataset

_OF_FIT = {
    "divergence": (".3f", "nats, as the critic sees it; at 0 it cannot tell samples from data"),
    "noise": (".3g", "its standard deviation, where a column's is 1 and pixels run from -1 to 1"),
    "mixing": (".2f", "0 if the sampler stays where it starts, and 1 if its draws are independent"),
    "acceptance": (".2f", "of the sampler's moves"),
    "pseudo_likelihood": (".2f", "nats a row: each value predicted from all the others; higher is better"),
    "validation": (".2f", "the same, on the rows that were set aside"),
}
_OF_SAMPLES = {
    "precision": (".3f", "of the samples lie among the real rows; other real rows score {real_precision:.3f}"),
    "recall": (".3f", "of the real rows lie among the samples; other real rows score {real_recall:.3f}"),
    "frechet_distance": (".4g", "lower is better; other real rows score {real_frechet_distance:.4g}. It is not FID"),
    "modes": (",.0f", "of {n_modes:,} labels, by the nearest real rows, which get {classifier_accuracy:.0%} right"),
    "label_kl": (
        ".4f",
        "nats: KL(samples || data), {smoothing:g} added to each count; chance gives {kl_by_chance:.2g}",
    ),
}
_OF_PARTITION = {
    "log_likelihood": (".2f", "nats a row: log p(x); higher is better"),
    "standard_error": (".2f", "of that mean, with the partition function's"),
    "log_partition": (".2f", "log Z, with a standard error of {log_partition_error:.2g}"),
    "effective_sample_size": (".1f", "what its {n_particles:,.0f} annealed chains are worth"),
}
# Its proposals are wide on purpose, so their ELBO says nothing of the model.
_OF_DENSITY = {name: meaning for name, meaning in LIKELIHOOD.items() if name != "elbo"}
# A PresGAN's likelihood needs a search for each row's latents.
_ROWS_FOR_A_SEARCH = {"table": 1000, "images": 200}
_COMPARED_ROWS, _LEAST_MIXING = 2000, 0.3


class Generators(Rows):
    scoring = ("particles", "anneal", "proposal", "start", "rows")
    sampling = (*Rows.sampling, "steps")
    title = "A model of"

    def takes(self, fit: Fit, option: str) -> bool:
        needs = {"particles": "score_samples", "anneal": "score_samples", "proposal": "evidence", "start": "evidence"}
        method = (needs | {"steps": "gibbs"}).get(option)
        return hasattr(fit.model, method) if method else super().takes(fit, option)

    def summary(self, model: Any) -> dict[str, Any]:
        scores = _of_fit(model)
        return {"kind": model.kind_, "latents": model.n_components_} | scores | {"remarks": _remarks(scores)}

    def print_summary(self, model: Any) -> None:
        print(display.counted(model.n_components_, "hidden unit" if hasattr(model, "gibbs") else "latent") + ".")
        print_scores(scores := _of_fit(model), _OF_FIT, _remarks(scores))

    def evaluate(self, fit: Fit, data: Any, asked: Scoring, narrator: Narrator, *, held_out: bool, json: bool) -> None:
        from dpgm.analysis.likeness import FEWEST_ROWS, affordable_rows, likeness
        from dpgm.models.observations import observe_like

        model = fit.model
        narrator.say("Comparing samples with the data")
        n_rows = asked.rows or affordable_rows(model, _COMPARED_ROWS)
        found = likeness(model, observe_like(data.values, model), data.labels, n_rows)
        of_samples = _of_samples(found) if found else {}
        likelihood = _likelihood(fit, data, asked, narrator, held_out) if hasattr(model, "score_samples") else {}
        remarks = [] if found else [f"Comparing samples with the data takes at least {FEWEST_ROWS} rows."]
        remarks += reliability(likelihood) if likelihood else ["A GAN has no likelihood. A PresGAN has one."]
        if likelihood.get("exact") is False:
            remarks.append("Annealing underestimates log Z on average, so the log-likelihood errs on the high side.")
        if json:
            display.print_json(of_samples | likelihood | {"held_out": held_out, "remarks": remarks})
            return
        if found:
            samples = display.counted(len(found.drawn), "mean picture" if found.as_mean else "sample")
            print(f"{samples} against as many real rows, by their {found.samples.features}:")
            print_scores(of_samples, _OF_SAMPLES)
        if likelihood:
            print(f"The likelihood of {display.counted(likelihood['rows'], 'row')}:")
        remarks += flattery(held_out, len(data.values))
        print_scores(likelihood, _OF_PARTITION if "log_partition" in likelihood else _OF_DENSITY, remarks)

    def table(self, fit: Fit, data: Dataset, particles: int | None) -> pd.DataFrame:
        import numpy as np

        from dpgm.results import latent_table

        model, scores = fit.model, {}
        if particles is not None and hasattr(model, "evidence"):
            scores = model.evidence(data.values, particles)._asdict()
        elif particles is not None:
            scores = {"log_likelihood": model.score_samples(data.values, particles)}
        elif not hasattr(model, "transform"):
            others = "--joint-encoder, or add --particles" if hasattr(model, "evidence") else "--veegan"
            raise fit.refuse("dpgm transform", f"It has no encoder to find a row's latents: fit with {others}.")
        latents = model.transform(data.values) if hasattr(model, "transform") else np.empty((len(data.values), 0))
        return latent_table(data, latents, **scores)

    def _sampler(self, asked: Sampling) -> dict[str, Any]:
        return {} if asked.steps is None else {"n_steps": asked.steps}


def _of_fit(model: Any) -> dict[str, float]:
    return {name: curve[-1] for name, curve in model.curves_.items() if name in _OF_FIT and curve}


def _remarks(scores: dict[str, float]) -> list[str]:
    if scores.get("mixing", math.inf) < _LEAST_MIXING:
        return ["The sampler hardly moved, so little guards against lost modes. Raise --n-leapfrog or --min-noise."]
    return []


def _of_samples(found: Likeness) -> dict[str, Any]:
    names = ("precision", "recall", "frechet_distance")
    scores = {name: getattr(found.samples, name) for name in names}
    scores |= {f"real_{name}": getattr(found.baseline, name) for name in names}
    if coverage := found.samples.coverage:
        scores |= {"modes": coverage.modes, "n_modes": coverage.n_modes, "label_kl": coverage.kl}
        scores |= {"smoothing": coverage.smoothing, "kl_by_chance": coverage.kl_by_chance}
        scores |= {"classifier_accuracy": found.accuracy}
    return scores | {"features": found.samples.features, "samples": len(found.drawn), "mean_pictures": found.as_mean}


def _likelihood(fit: Fit, data: Dataset, asked: Scoring, narrator: Narrator, held_out: bool) -> dict[str, Any]:
    model, searches = fit.model, hasattr(fit.model, "evidence")
    given = {"n_particles": asked.particles, "anneal": asked.anneal, "proposal": asked.proposal, "start": asked.start}
    how: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    values = data.some(asked.rows or (_ROWS_FOR_A_SEARCH[data.kind] if searches else len(data.values)))
    narrator.say(f"Scoring {display.counted(len(values), 'row')}")
    if searches and (asked.proposal or asked.start):
        # An encoder that proposes latents is fitted to the model's own data.
        how["training"] = getattr(fit.stored() if held_out else data, "values", None)
    scores, types = model.evaluate(values, **how), {"n_particles": int, "exact": bool}
    return {name: types.get(name, float)(value) for name, value in scores.items()} | {"rows": len(values)}


FAMILY = Generators()
