"""Scores, each printed with its units and what it means."""

import math
from collections.abc import Mapping
from typing import Any

from dpgm.cli.display import counted

_OF_TOPICS = {
    "perplexity": (".1f", "half of each document predicted from the other half; lower is better"),
    "coherence": (".3f", "mean NPMI of each topic's top 10 words, from -1 to 1"),
    "diversity": (".3f", "the share of distinct words among all topics' top 25"),
    "quality": (".3f", "coherence times diversity"),
    "weighted_quality": (".3f", "the same, with topics weighted by their shares"),
}
_OF_LATENTS = {
    "bound": (".2f", "nats a row: the last pass's mean bound on log p(x); higher is better"),
    "log_likelihood": (".2f", "nats a row: log p(x), from {n_particles:,.0f} particles; higher is better"),
    "reconstruction_log_likelihood": (".2f", "nats a row, given its own code; higher is better. It is not log p(x)"),
    "validation": (".2f", "the same, at its best, on the rows that were set aside"),
    "standard_error": (".2f", "of that mean over the rows"),
    "elbo": (".2f", "nats a row: the evidence lower bound"),
    "perplexity": (".1f", "for each word; lower is better"),
    "effective_sample_size": (".1f", "what the median row's particles are worth"),
    "pareto_k": (".2f", "of the median row; above 0.7, as in {unreliable_share:.0%} of them, the estimate is too low"),
    "kl": (".2f", "nats a row, from the proposal to the prior"),
    "mutual_information": (".2f", "nats between a row and its latents; at most {mutual_information_ceiling:.2f} here"),
    "active_units": (".0f", "of {n_latents}: the latents that vary from row to row"),
}
_COUNTS = ("n_particles", "active_units")
_MOST_UNRELIABLE = 0.25


def print_topic_scores(scores: Mapping[str, float]) -> None:
    _print(scores, _OF_TOPICS)


def print_latent_scores(model: Any, scores: Mapping[str, float]) -> None:
    _print({**scores, "n_latents": model.n_components_}, _OF_LATENTS)


def print_latents(model: Any) -> None:
    """Describe a latent-variable model that has just been fitted."""
    print(f"{counted(model.n_components_, 'latent')}, with the {model.likelihood_} likelihood.")
    scores = _of_fit(model)
    print_latent_scores(model, scores)
    for remark in remarks(model, scores):
        print(remark)


def latents_as_json(model: Any) -> dict[str, Any]:
    facts = {"kind": model.kind_, "latents": model.n_components_, "likelihood": model.likelihood_}
    return facts | with_counts(_of_fit(model)) | {"remarks": remarks(model, {})}


def with_counts(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: int(value) if name in _COUNTS else value for name, value in scores.items()}


def remarks(model: Any, scores: Mapping[str, float]) -> list[str]:
    """Say plainly what is wrong with the model or the estimate."""
    found = [model.collapse_.remark] if model.collapse_ is not None and model.collapse_.remark else []
    if "log_likelihood" in scores:
        found = [f"At the fit: {remark}" for remark in found]
    if scores.get("unreliable_share", 0) > _MOST_UNRELIABLE:
        found.append("Read the log-likelihood as a lower bound: more --particles would raise it.")
    return found


def _of_fit(model: Any) -> dict[str, float]:
    scores = {"bound" if model.objective_ == "bound" else "reconstruction_log_likelihood": model.curves_["bound"][-1]}
    if validation := model.curves_.get("validation"):
        scores["validation"] = max(validation)
    if (collapse := model.collapse_) is not None:
        scores |= {name: getattr(collapse, name) for name in ("kl", "mutual_information", "active_units")}
        scores["mutual_information_ceiling"] = math.log(collapse.n_rows)
    return scores


def _print(scores: Mapping[str, float], meanings: Mapping[str, tuple[str, str]]) -> None:
    shown = [name for name in meanings if name in scores]
    for name in shown:
        form, meaning = meanings[name]
        if math.isnan(scores[name]):
            print(f"{name:{max(map(len, shown))}} {'-':>9}  too little to tell from")
        else:
            print(f"{name:{max(map(len, shown))}} {scores[name]:9{form}}  {meaning.format(**scores)}")
