"""The section that tells how a fit was steered and updated: seed words, pools, covariates and added documents."""

from typing import Any

from dpgm.models.topics import seeding
from dpgm.report.findings import Section
from dpgm.report.text import clip
from dpgm.report.topics import Topics

_MOST_WORDS = 40


def section(model: Any, topics: Topics, excerpts: bool) -> list[Section]:
    if not hasattr(model, "seed_table"):
        return []
    lists = seeding.by_list(model.seed_table())
    for row in lists:
        row["list"], row["words"] = (
            clip(row["list"]),
            {status: _listed(words) for status, words in row["words"].items()},
        )
    is_steered = model.inference == "em"
    context = {
        "lists": lists,
        "strength": model.seed_strength,
        "pool": is_steered and model.pool,
        "prevalence": is_steered and model.prevalence,
        "updates": model.updates_,
    }
    told = {"steering": lists or context["pool"] or context["prevalence"], "updates": model.updates_}
    return [Section(name, name.capitalize(), context, ["steering"], is_a_check=True) for name in told if told[name]]


def _listed(words: list[str]) -> str:
    more = f" and {len(words) - _MOST_WORDS:,} more" if len(words) > _MOST_WORDS else ""
    return ", ".join(map(clip, words[:_MOST_WORDS])) + more
