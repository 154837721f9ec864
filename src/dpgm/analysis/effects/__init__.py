"""How topics' shares differ between groups of documents, and along their other columns."""

import re
from copy import copy
from numbers import Real
from typing import Any, get_args

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dpgm.analysis.effects.answers import Effects
from dpgm.analysis.effects.intervals import Correction
from dpgm.analysis.effects.study import Study
from dpgm.analysis.effects.summary import Summary, label
from dpgm.data.corpus import Corpus
from dpgm.errors import InputError
from dpgm.models.dynamic.timeline import Timeline
from dpgm.models.topics.named_topics import NamedTopics

__all__ = ["Effects", "Summary", "effects"]


def effects(
    model: Any,
    corpus: Corpus,
    formula: str,
    *,
    cluster: Any = None,
    weights: Any = None,
    level: float = 0.95,
    correction: Correction = "fdr",
    drop_missing: bool = False,
    contrast: Any = None,
    name: str | None = None,
    n_jobs: int | None = None,
) -> Effects:
    """Relate each topic's share to the columns of a corpus, with intervals.

    >>> found = effects(model, corpus, "party + bs(year, 5)", cluster="speaker")
    >>> found.contrast("party", "D", "R"), found.shares("year"), found.words("party")

    Parameters
    ----------
    model, corpus
        A fitted topic model, and documents with other columns. They need not be those that it was fitted to.
    formula
        Columns joined by + or, for an interaction, by *. bs(x, 5) is a curve, and C(x) makes groups of numbers.
    cluster
        The column, or a value for each document, that tells which documents are not independent, such as an author's.
        By default such a column is looked for. With False or "none", every document is independent.
    weights
        The column, or a number for each document, of survey weights.
    level
        The chance that an interval holds the truth.
    correction
        For testing many topics: "fdr" bounds the share of false findings, and "holm" the chance of any.
    drop_missing
        Leave out the documents that lack a value, rather than name them in an error.
    contrast
        A variable and two of its values, which the report and the tables set against each other.
    name
        Keeps these effects beside others in a folder of results.
    """
    if not isinstance(model, NamedTopics):
        raise InputError(f"Effects are found for a topic model such as dpgm.ETM, not for a {type(model).__name__}.")
    check_is_fitted(model)
    if not isinstance(corpus, Corpus):
        raise InputError(
            "Effects need a Corpus with columns. Make one with dpgm.read_corpus(table), or with "
            "dpgm.Corpus.from_texts(texts, metadata=table)."
        )
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"--level must lie between 0 and 1, such as 0.95, not {level!r}.")
    if correction not in get_args(Correction):
        raise InputError(f"--correction must be one of {', '.join(get_args(Correction))}, not {correction!r}.")
    if contrast is not None and not (isinstance(contrast, list | tuple) and len(contrast) == 3):
        raise InputError("--contrast takes a variable and two of its values, such as party D R.")
    if name is not None and (not re.fullmatch("[a-z0-9]{1,40}", str(name)) or name in ("shares", "words")):
        raise InputError(f"--name must be lower-case letters and digits, other than shares and words; not {name!r}.")

    corpus, cluster = model._read(corpus), False if isinstance(cluster, str) and cluster == "none" else cluster
    study = Study.of(corpus, formula, cluster, weights, drop_missing)
    corpus, study = study.sampled(_dated(model, corpus, study), model.n_components_)
    columns = {"cluster": cluster, "weights": weights}
    settings = {
        "formula": formula,
        **{option: given if isinstance(given, str | bool | None) else True for option, given in columns.items()},
        "level": float(level),
        "correction": correction,
        "drop_missing": bool(drop_missing),
        "contrast": contrast and [label(part) for part in contrast],
        "name": name,
    }
    # A copy is not changed by later edits of the model.
    return Effects(copy(model), corpus, study, settings, model.n_jobs if n_jobs is None else n_jobs)


def _dated(model: Any, corpus: Corpus, study: Study) -> Corpus:
    """If a dynamic model's times were given apart from the corpus, find them among the variables by their counts."""
    if not isinstance(model, Timeline) or corpus.times is not None:
        return corpus
    has_words = np.diff(corpus.counts.indptr) > 0
    for name, values in study.design.table(corpus).select_dtypes(["number", "datetime"]).items():
        try:
            index = model.period_index(values, nearest=False)
        except InputError:
            continue
        counts = np.bincount(index[has_words] + 1, minlength=len(model.periods_) + 1)[1:]
        if name == getattr(model, "time_column_", None) or np.array_equal(counts, model.period_counts_):
            corpus = copy(corpus)
            corpus.times = values.to_numpy()
            break
    return corpus
