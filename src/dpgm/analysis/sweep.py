"""Prediction, quality and stability against the number of topics."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from dpgm.errors import InputError, require_count
from dpgm.metrics.recurrence import STABLE
from dpgm.models import catalog
from dpgm.models.topics import refits
from dpgm.models.topics.choosing import Trial, Trials
from dpgm.models.topics.suggestion import Reason

_MOST_NUMBERS = 200
_REASONS = {
    "levels off": "Prediction stops improving there, and more topics only cut up the same ones.",
    "trade-off": "No one number stands out, so this weighs prediction against how reliably the topics come back.",
    "no topics": "No number that was tried predicts new documents better than a single topic does.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep` found.

    Attributes
    ----------
    table
        A row for each number of `topics`: held-out `perplexity`, and its `gain` over one topic in nats a token;
        `coherence`, `diversity` and their product `quality`; the mean `stability`, and the count of `stable_topics`;
        and whether it is in the `suggested` range.
    topics
        A row for each topic of each fit: the number of `topics`, and its `share`, `coherence`, `stability` and `words`.
    suggested, range, reason
        The number to try first, the least and the most that are about as good, and why.
    n_documents, n_held_out, n_sampled_from
        The documents that were used, those of them that scored the prediction, and all that have words.
    """

    KIND: ClassVar[str] = "sweep"
    VERSION: ClassVar[int] = 1
    RESTS_ON: ClassVar[tuple[str, ...]] = ("corpus",)

    table: pd.DataFrame
    topics: pd.DataFrame
    suggested: int
    range: tuple[int, int]
    reason: Reason
    model_name: str
    n_documents: int
    n_held_out: int
    n_sampled_from: int

    @classmethod
    def of(cls, trials: Trials) -> Self:
        best, low, high, reason = trials.suggestion()
        rows, topics = [], []
        for size, gain, stability in trials.points():
            trial = trials.done[size]
            coherence = float(trial.coherence.mean())
            rows.append(
                {
                    "topics": size,
                    "perplexity": trial.perplexity,
                    "gain": gain,
                    "coherence": coherence,
                    "diversity": trial.diversity,
                    "quality": coherence * trial.diversity,
                    "stability": stability,
                    "stable_topics": int(np.sum(trial.stability >= STABLE)),
                    "suggested": low <= size <= high and reason != "no topics",
                }
            )
            words = [", ".join(trials.vocabulary[column] for column in columns) for columns in trial.words]
            scores = {"share": trial.shares, "coherence": trial.coherence, "stability": trial.stability}
            topics.append(pd.DataFrame({"topics": size, **scores, "words": words}))
        return cls(
            table=pd.DataFrame(rows),
            topics=pd.concat(topics, ignore_index=True),
            suggested=best,
            range=(low, high),
            reason=reason,
            model_name=trials.model_name,
            n_documents=trials.n_documents,
            n_held_out=trials.n_held_out,
            n_sampled_from=trials.n_sampled_from,
        )

    @property
    def advice(self) -> str:
        """The suggestion and its reason, in words."""
        (low, high), tried = self.range, self.table["topics"].tolist()
        if self.reason == "no topics":
            return _REASONS[self.reason] + " The documents may be too few, too short or too alike."
        if len(tried) == 1:
            return f"Only {self.suggested} topics were tried, so there is nothing to compare."
        span = f", or any number from {low} to {high}" if low < high else ""
        side = "Larger" if self.suggested == tried[-1] else "Smaller" if self.suggested == tried[0] > 2 else ""
        edge = side and f" {side} numbers were not tried, and may be better."
        return f"Try {self.suggested} topics{span}. {_REASONS[self.reason]}{edge}"

    def __repr__(self) -> str:
        return f"{self.table.round(3).to_string(index=False)}\n{self.advice}"

    def tables(self, model: Any = None) -> dict[str, pd.DataFrame]:
        return {"sweep": self.table, "sweep_topics": self.topics}

    def as_json(self) -> dict[str, Any]:
        facts = {"suggested": self.suggested, "range": self.range, "reason": self.reason, "advice": self.advice}
        return facts | {"documents": self.n_documents, "numbers": self.table.to_dict("records")}

    def state(self) -> dict[str, Any]:
        return vars(self) | {"table": self.table.to_dict("list"), "topics": self.topics.to_dict("list")}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        frames = {name: pd.DataFrame(state[name]) for name in ("table", "topics")}
        return cls(**{**state, **frames, "range": tuple(state["range"])})


def sweep(
    documents: Any,
    topics: Iterable[int] | None = None,
    *,
    model: Any = None,
    times: Any = None,
    n_refits: int = 2,
    sample: int | None = None,
    progress: Callable[[Trial], object] | None = None,
    **options: Any,
) -> Sweep:
    """Fit several numbers of topics, score each, and suggest a range.

    Parameters
    ----------
    documents
        Strings, a `Corpus` or counts.
    topics
        The numbers to try. By default they are searched for, as by `n_components="auto"`.
    model
        A topic model whose options the fits take. By default `ETM()`, or with `times`, `DynamicETM()`.
    n_refits
        How many fits on halves of the documents check each number's topics. They come in pairs.
    sample
        The most documents to use. By default, those that hold about 1.5 million counts.
    progress
        Is called after each number, with its `Trial`.
    options
        Options for the model, such as `random_state` and `n_jobs`.
    """
    if model is None:
        model = catalog.MODELS["etm" if times is None else "dynamic-etm"].estimator()
    refits.require_topic_model(model, "A sweep")
    model = refits.for_refits(model).set_params(**options)
    model._check_options()
    refits.require_pairs(n_refits)
    if sample is not None:
        require_count(sample, "--sample", refits.LEAST_DOCUMENTS)
    sizes, corpus = None if topics is None else _checked(topics), refits.documents_for(model, documents, times)
    trials = Trials(model, corpus, n_refits=n_refits, sample=sample, progress=progress)
    if sizes is None:
        trials.search()
    elif sizes[-1] > trials.most:
        raise InputError(
            f"{sizes[-1]:,} topics are more than half of these documents can carry, and a sweep checks each fit on "
            f"halves.\nAsk for at most {trials.most:,} with --topics."
        )
    for size in sizes or ():
        trials.run(size)
    return Sweep.of(trials)


def _checked(topics: Any) -> list[int]:
    if isinstance(topics, str | Integral) or not isinstance(topics, Iterable):
        raise InputError(f"The numbers of topics must be a list, such as range(10, 81, 10), not {topics!r}.")
    sizes: set[int] = set()
    for size in topics:
        sizes.add(require_count(size, "A number of topics in a sweep", 2))
        if len(sizes) > _MOST_NUMBERS:
            raise InputError(f"A sweep tries at most {_MOST_NUMBERS} numbers of topics. Take longer steps.")
    if not sizes:
        raise InputError("There are no numbers of topics to try. Give some, or leave out --topics.")
    return sorted(sizes)
