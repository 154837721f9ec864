"""What the commands share for models of arrays, tables of numbers and images."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from dpgm.cli import display, drawing
from dpgm.cli.families.base import Family
from dpgm.errors import InputError
from dpgm.models import catalog

if TYPE_CHECKING:
    from dpgm.cli.arguments import Sampling
    from dpgm.cli.display import Narrator
    from dpgm.cli.reading import Fit, Reader
    from dpgm.data.dataset import Dataset

LIKELIHOOD = {
    "log_likelihood": (".2f", "nats a row: log p(x), from {n_particles:,.0f} particles; higher is better"),
    "standard_error": (".2f", "of that mean over the rows"),
    "elbo": (".2f", "nats a row: the evidence lower bound"),
    "effective_sample_size": (".1f", "what the median row's particles are worth"),
    "pareto_k": (".2f", "of the median row; above 0.7, as in {unreliable_share:.0%} of them, the estimate is too low"),
}

_MOST_UNRELIABLE = 0.25
_COUNTS = {"images": 64, "table": 100, "texts": 10}
_TRIAL_SHARE, _MOST_TRIAL_ROWS = 0.02, 32


class Rows(Family):
    readers = ("numbers",)
    sampling: ClassVar[tuple[str, ...]] = ("count", "seed", "mean")

    def read(self, reader: Reader, inputs: Sequence[Any], how: Any) -> Dataset:
        return reader.dataset(inputs, how, split="train")

    def read_like(self, reader: Reader, fit: Fit, inputs: Sequence[Any], numbers: Any, split: str | None) -> Dataset:
        if numbers and numbers.image_size:
            raise fit.refuse("--image-size", "The model has its own size.")
        return reader.dataset(inputs, numbers, fit, split)

    def announce(self, model: Any, data: Dataset, narrator: Narrator) -> None:
        name = catalog.name_of(model)
        if data.kind == "texts" and name != "vae":
            raise InputError(
                f"The input holds texts, and --model {name} fits numbers. "
                "Give --model vae or a topic model, or name columns of numbers with --columns."
            )
        narrator.say(f"Fitting {catalog.MODELS[name].summary}:")

    def to_fit(self, data: Dataset) -> Any:
        return data.values

    def sample(self, fit: Fit, asked: Sampling, out: Path | None, *, overwrite: bool, json: bool) -> None:
        from dpgm.data.sources import limits

        model = fit.model
        if not hasattr(model, "sample"):
            raise fit.refuse("dpgm sample", "That has no prior to draw from: fit --model vae or --model efpca.")
        count = asked.count or _COUNTS[model.kind_]
        limits.check_numbers(count * math.prod(model.input_shape_), "These samples", "Lower --count.")
        out = drawing.checked_file(fit, model.kind_, count, out, overwrite=overwrite)
        drawn = model.sample(count, random_state=asked.seed, mean=asked.mean, **self._sampler(asked))
        drawing.deliver(model.kind_, drawn, out, json=json, names=getattr(model, "feature_names_in_", None))

    def _sampler(self, asked: Sampling) -> dict[str, Any]:
        """Return the other keywords of the model's `sample`."""
        return {}


def forecast(score: Callable[[Any], object], values: Any, narrator: Narrator, remedy: str) -> None:
    """Time a few rows, so that a long wait is known at its start."""
    n_tried = min(int(_TRIAL_SHARE * len(values)), _MOST_TRIAL_ROWS)
    if n_tried and not narrator.quiet:
        start = time.perf_counter()
        score(values[:: len(values) // n_tried][:n_tried])
        seconds = (time.perf_counter() - start) * len(values) / n_tried
        narrator.say(f"  About {display.duration(seconds)}. {remedy}")


def reliability(scores: Mapping[str, float]) -> list[str]:
    is_low = scores.get("unreliable_share", 0) > _MOST_UNRELIABLE
    return ["Read the log-likelihood as a lower bound: more --particles would raise it."] if is_low else []
