"""One file for any kind of model."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from dpgm.errors import InputError
from dpgm.models import catalog
from dpgm.report import provenance, text
from dpgm.report.record import steps_of
from dpgm.report.request import Request
from dpgm.store import StrPath, replacing

# The name of each family's page: that of its module here, and of the function in it.
_PAGES = {
    "static": "topic_page",
    "dynamic": "topic_page",
    "sequence": "sequence_page",
    "latent": "latent_page",
    "generative": "generative_page",
}


def write_report(
    model: Any,
    corpus: Any,
    path: StrPath,
    *,
    excerpts: bool = True,
    title: str | None = None,
    findings: Iterable[Any] = (),
    record: Mapping[str, Any] | None = None,
    proportions: np.ndarray | None = None,
    labels: Any = None,
    latents: np.ndarray | None = None,
    scores: Mapping[str, float] | None = None,
    account: Iterable[tuple[str, Any]] = (),
    warnings: Sequence[str] = (),
) -> Path:
    """Write one HTML page that describes a fitted model and opens offline.

    Parameters
    ----------
    model
        A fitted model, such as `dpgm.ETM`, `dpgm.VAE` or `dpgm.PresGAN`.
    corpus
        What to describe; usually what the model was fitted on. It may be whatever the model's `fit` takes.
    path
        The file to write. An earlier one is replaced only once the new one is whole.
    excerpts : bool
        Whether to show examples of the data. If false, the file holds no document's text or id, and no row.
    title : str, optional
    findings
        Topic models: what `dpgm.effects`, `dpgm.sweep` and `dpgm.stability` returned. Each becomes a section.
    record : dict, optional
        The content of a folder's record.json, to show how the run can be repeated.
    proportions : (N, K) array, optional
        Topic models: `model.transform(corpus)`, if you have it already.
    labels : (N,) array, optional
        Latent-variable models: a class or a number for each row, which colours the latent space.
    latents : (N, n_components) array, optional
        Latent-variable models: `model.transform(corpus)`, if you have it already.
    scores : dict, optional
        Other than topic models: what `model.evaluate` returned, perhaps with `n_rows` and `held_out` added to say
        of which rows. Without it, some rows of `corpus` are scored.
    account, warnings
        Other than topic models: (label, value) pairs on what was read, and what may have gone wrong in reading it.
    """
    name = _PAGES[catalog.family_of(model)]
    if name != "topic_page" and list(findings):
        raise InputError(f"Findings belong to a topic model's report, and this is a {type(model).__name__}.")
    told = provenance.told(account, warnings, withheld=() if excerpts else warnings)
    steps = None if record is None else steps_of(record, excerpts)
    request = Request(title, excerpts, told, steps, findings, proportions, labels, latents, scores)
    page = resolve_name(f"dpgm.report.{name}:{name}")(model, corpus, request)
    with replacing(path) as draft:
        draft.write_bytes(text.to_bytes(page))
    return Path(path)
