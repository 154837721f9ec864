"""dpgm evaluate"""

import time
from typing import Any

from dpgm.cli import display, periods, reading, scores
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Numbers, Particles, Quiet, Source
from dpgm.errors import InputError

# The default particles, and fitted rows. A decoder of one pixel or word at a time takes some hundred times as long.
_USUAL_EFFORT, _AUTOREGRESSIVE_EFFORT = 1000, 100
_TRIAL_SHARE, _MOST_TRIAL_ROWS = 0.02, 32


def evaluate(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    particles: Particles = None,
    rows: int | None = None,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
    numbers: Numbers = None,
) -> None:
    """Score a fitted model on held-out data or, if none is named, on what it was fitted on.

    Parameters
    ----------
    particles
        VAE and EF-PCA: the draws from which each row's log-likelihood is estimated. By default 1,000, or 100 for
        an LSTM or a PixelCNN.
    rows
        Latent-variable models: score only so many rows, chosen at random. By default all that you name, or 1,000
        of the fitted ones (100 for an LSTM or a PixelCNN).
    """
    narrator, fit = display.Narrator(quiet), reading.Fit(fitted, n_jobs)
    for name, value, applies in [
        ("--particles", particles, hasattr(fit.model, "evidence")),
        ("--rows", rows, fit.family == "latent"),
    ]:
        if value is not None and not applies:
            raise fit.refuse(name, "Leave it out.")
        if value is not None and value < 1:
            raise InputError(f"{name} must be at least 1, not {value}.")
    with narrator.compiling():
        data = reading.Reader(narrator, source, n_jobs).given_or_stored(fit, inputs, numbers)
        if fit.family == "latent":
            is_slow = data.kind == "texts" or getattr(fit.model, "network", None) == "pixelcnn"
            effort = _AUTOREGRESSIVE_EFFORT if is_slow else _USUAL_EFFORT
            values = data.some(rows or (len(data.values) if inputs else effort))
            _of_latents(fit.model, values, particles or effort, narrator, held_out=bool(inputs), json=json)
        else:
            _of_topics(fit, data, held_out=bool(inputs), json=json)


def _of_topics(fit: reading.Fit, corpus: Any, *, held_out: bool, json: bool) -> None:
    reference = fit.stored() if held_out else corpus
    found = fit.model.evaluate(corpus, reference=reference)
    by_period = periods.scores(fit.model, corpus, reference) if fit.family == "dynamic" else None
    counted_in = "given" if reference is None else "fitted"
    if json:
        facts = {"held_out": held_out, "coherence_documents": counted_in}
        display.print_json(found | facts | ({"periods": by_period} if by_period else {}))
        return
    if by_period:
        periods.print_scores(fit.model, by_period)
    scores.print_topic_scores(found)
    print(f"Words were counted together in the {counted_in} documents.")
    if not held_out:
        print("The model has seen these documents, so this perplexity flatters it. Name held-out ones for a fair one.")


def _of_latents(
    model: Any, values: Any, particles: int, narrator: display.Narrator, *, held_out: bool, json: bool
) -> None:
    n_rows = display.counted(len(values), "row")
    if hasattr(model, "evidence"):
        narrator.say(f"Scoring {n_rows} with {display.counted(particles, 'particle')} each:")
        _forecast(model, values, particles, narrator)
        found = model.evaluate(values, n_particles=particles)
    else:
        found = model.evaluate(values)
    remarks = scores.remarks(model, found)
    if json:
        facts = {"likelihood": model.likelihood_, "rows": len(values), "held_out": held_out, "remarks": remarks}
        display.print_json(scores.with_counts(found) | facts)
        return
    scores.print_latent_scores(model, found)
    if not held_out:
        remarks.append(
            f"The model was fitted on these {n_rows}, so they flatter it. Name held-out ones for fair scores."
        )
    for remark in remarks:
        print(remark)


def _forecast(model: Any, values: Any, particles: int, narrator: display.Narrator) -> None:
    """Time a few rows, so that a long wait is known at its start."""
    n_tried = min(int(_TRIAL_SHARE * len(values)), _MOST_TRIAL_ROWS)
    if n_tried and not narrator.quiet:
        start = time.perf_counter()
        model.evidence(values[:: len(values) // n_tried][:n_tried], particles)
        seconds = (time.perf_counter() - start) * len(values) / n_tried
        narrator.say(f"  About {display.duration(seconds)}. Fewer --rows or --particles are quicker.")
