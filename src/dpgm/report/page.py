"""One file for any kind of model."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dpgm.report import provenance, text
from dpgm.store import StrPath, replacing


def write_report(
    model: Any,
    corpus: Any,
    path: StrPath,
    *,
    excerpts: bool = True,
    title: str | None = None,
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
        A fitted topic model, such as `dpgm.ETM`, or latent-variable model, such as `dpgm.VAE`.
    corpus
        What to describe; usually what the model was fitted on. A topic model takes a `Corpus`, and a
        latent-variable model what its `transform` takes.
    path
        The file to write. An earlier one is replaced only once the new one is whole.
    excerpts : bool
        Whether to show examples of the data. If false, the file holds no document's text or id, and no row.
    title : str, optional
    proportions : (N, K) array, optional
        Topic models: `model.transform(corpus)`, if you have it already.
    labels : (N,) array, optional
        Latent-variable models: a class or a number for each row, which colours the latent space.
    latents : (N, n_components) array, optional
        Latent-variable models: `model.transform(corpus)`, if you have it already.
    scores : dict, optional
        Latent-variable models: what `model.evaluate` returned, perhaps with `n_rows` and `held_out` added to say
        of which rows. Without it, some rows of `corpus` are scored.
    account, warnings
        Latent-variable models: (label, value) pairs on what was read, and what may have gone wrong in reading it.
    """
    if hasattr(model, "topic_names_"):
        from dpgm.report.topic_page import topic_page

        page = topic_page(model, corpus, title, excerpts, proportions)
    else:
        from dpgm.report.latent_page import latent_page

        told = provenance.told(account, warnings, withheld=() if excerpts else warnings)
        page = latent_page(model, corpus, title, excerpts, told, labels=labels, latents=latents, scores=scores)
    with replacing(path) as draft:
        draft.write_bytes(text.to_bytes(page))
    return Path(path)
