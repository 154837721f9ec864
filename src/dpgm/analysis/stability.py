"""How reliably each of a model's topics comes back from another seed and other documents."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from dpgm.analysis.stability_plan import Plan, quick_plan
from dpgm.data.corpus import Corpus
from dpgm.errors import InputError, require_count
from dpgm.metrics import recurrence
from dpgm.metrics.recurrence import STABLE, UNSTABLE
from dpgm.metrics.words import top_columns
from dpgm.models.topics import refits
from dpgm.models.topics.documents import capacity
from dpgm.models.topics.edits import Merge, Split, as_rows

# One of a topic's first words has come back if it is among so many first words of its partner.
_WORDS, _PARTNER_WORDS = 10, 30


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """What `stability` found. Each array has an entry or a column for each of the topics with these `numbers`.

    Attributes
    ----------
    resampled, reseeded
        Refits x topics: how fully the topic came back, from 0 to 1. Two rows in turn of the first are from samples
        with no document in common, each with the `share` of all documents. The second are from all documents.
    joins
        The number of the topic with which it becomes one in many refits, or -1.
    words, word_returns
        Topics x its top words, and the share of the samples' refits in which each word came back with it.
    """

    KIND: ClassVar[str] = "stability"
    VERSION: ClassVar[int] = 1
    RESTS_ON: ClassVar[tuple[str, ...]] = ("corpus", "topics")

    numbers: np.ndarray
    names: list[str]
    resampled: np.ndarray
    reseeded: np.ndarray
    joins: np.ndarray
    words: list[list[str]]
    word_returns: np.ndarray
    share: float
    seed: int

    @property
    def scores(self) -> np.ndarray:
        """Each topic's stability: the lower score in a pair of samples, averaged over the pairs."""
        return recurrence.in_both_halves(self.resampled)

    @property
    def verdicts(self) -> list[str]:
        return ["stable" if score >= STABLE else "shaky" if score >= UNSTABLE else "unstable" for score in self.scores]

    @property
    def is_core(self) -> np.ndarray:
        """Which of the `words` came back with their topic in most refits."""
        return self.word_returns > 0.5

    @property
    def summary(self) -> str:
        counts = {verdict: self.verdicts.count(verdict) for verdict in ("stable", "shaky", "unstable")}
        rest = " and ".join(f"{count} {verdict}" for verdict, count in list(counts.items())[1:] if count)
        samples = "halves" if self.share == 0.5 else f"samples of {self.share:.0%}"
        return (
            f"{counts['stable']} of {len(self.numbers)} topics {'is' if counts['stable'] == 1 else 'are'} stable"
            f"{rest and ', with ' + rest}, in {len(self.resampled)} refits on random {samples} of the documents."
        )

    def table(self, model: Any = None) -> pd.DataFrame:
        """Return a row for each topic. With the `model`, it has the names as they are now, and the shares."""
        columns = {
            "topic": self.numbers,
            **({"name": self.names} if model is None else {"name": model.topic_names_, "share": model.topic_shares_}),
            "stability": self.scores,
            "seeds": self.reseeded.mean(axis=0) if len(self.reseeded) else np.nan,
            "verdict": self.verdicts,
            "joins": pd.array(np.where(self.joins < 0, np.nan, self.joins), "Int64"),
            "core_words": [", ".join(np.compress(*row)) for row in zip(self.is_core, self.words, strict=True)],
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return f"{self.table().drop(columns='core_words').round(2).to_string(index=False)}\n{self.summary}"

    def tables(self, model: Any) -> dict[str, pd.DataFrame]:
        return {"stability": self.table(model)}

    def recomputed(self, model: Any, corpus: Corpus) -> "Stability":
        """Check a changed model, with no more refits than before, and no more than are quick."""
        if (plan := quick_plan(model, corpus)) is None:
            raise InputError("The refits would take a while. Run dpgm stability for them.")
        return measure(model, corpus, replace(plan, n_refits=min(plan.n_refits, len(self.resampled))), self.seed)

    def as_json(self) -> dict[str, Any]:
        facts = {"summary": self.summary, "refits": len(self.resampled), "share": self.share}
        return facts | {"seeds": len(self.reseeded), "topics": json.loads(self.table().to_json(orient="records"))}

    def state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(**state)


def stability(
    model: Any,
    documents: Any,
    *,
    times: Any = None,
    n_refits: int = 10,
    n_seeds: int = 3,
    random_state: int = 0,
    progress: refits.Counter | None = None,
) -> Stability:
    """Refit a model many times, and score how fully each of its topics comes back.

    Parameters
    ----------
    documents, times
        What the model was fitted on.
    n_refits
        The refits on random halves of the documents, which give the stability. They come in pairs.
    n_seeds
        The refits on all documents, which show how much is owed to the seed alone.
    progress
        Is called after each refit, with the number done and the number in all.
    """
    refits.require_topic_model(model, "Stability")
    check_is_fitted(model)
    plan = Plan(refits.require_pairs(n_refits), require_count(n_seeds, "--seeds (n_seeds)", 0))
    seed = require_count(random_state, "--seed (random_state)", 0)
    return measure(model, refits.documents_for(model, documents, times), plan, seed, progress)


def measure(model: Any, corpus: Corpus, plan: Plan, seed: int, progress: refits.Counter | None = None) -> Stability:
    """Make the refits of a plan. Each has a seed and an SVD of its own, so they share nothing with the model."""
    random, target = np.random.default_rng([seed, 1]), _Target(model)
    sampler = refits.Sampler(corpus, random)
    sampler.require_enough()
    samples = [rows for _ in range(plan.n_refits // 2) for rows in sampler.parts(plan.share, plan.share)]
    if target.n_parts > (most := min(capacity(corpus[rows].counts) for rows in samples)):
        raise InputError(
            f"Half of these documents can carry only {most:,} topics, so the model's {target.n_parts:,} cannot come "
            "back. Fit fewer with --topics."
        )
    template, outcomes = refits.for_refits(refits.by_em(model, static=True) if plan.is_static else model), []
    template = refits.hastened(template) if plan.is_hasty else template
    for part in [*samples, *[None] * plan.n_seeds]:
        refit = refits.Refitter(template, corpus if part is None else corpus[part], random).fit(target.n_parts)
        outcomes.append(target.compare(refit))
        if progress:
            progress(len(outcomes), plan.n_refits + plan.n_seeds)

    scores, absorbers, returns = (np.array(part) for part in zip(*outcomes, strict=True))
    numbers = np.asarray(model.topic_numbers_)
    return Stability(
        numbers=numbers,
        names=list(model.topic_names_),
        resampled=scores[: plan.n_refits],
        reseeded=scores[plan.n_refits :],
        joins=np.array([_usual(column, numbers) for column in absorbers[: plan.n_refits].T]),
        words=model.vocabulary_[target.words].tolist(),
        word_returns=returns[: plan.n_refits].mean(axis=0),
        share=plan.share,
        seed=seed,
    )


class _Outcome(NamedTuple):
    scores: np.ndarray
    absorbers: np.ndarray
    returns: np.ndarray


class _Target:
    """The topics to be found again. A refit must find the parts of a merged topic, but not their boundary."""

    def __init__(self, model: Any) -> None:
        fitted = model.unedited()
        masses = fitted.mean_components_ * (fitted.topic_shares_[:, None] + 1e-12)
        parts = {number: [mass] for number, mass in enumerate(masses)}
        for edit in model.edits_:
            if isinstance(edit, Merge):
                parts[edit.results[0]] = [mass for number in edit.topics for mass in parts.pop(number)]
            elif isinstance(edit, Split):
                whole = np.sum(parts[edit.topics[0]], axis=0)
                parts.update({number: [whole * row] for number, row in zip(edit.parts, edit.division, strict=True)})
        shown = list(model.topic_numbers_)
        groups = [parts[number] for number in [*shown, *sorted(parts.keys() - set(shown))]]
        masses = np.array([mass for group in groups for mass in group])
        self._starts, self._n_shown = np.cumsum([0, *map(len, groups[:-1])]), len(shown)
        self.n_parts, self._parts = len(masses), recurrence.signatures(as_rows(masses))
        self._own = recurrence.signatures(topics := self._joined(masses))
        self.words = top_columns(topics[: len(shown)], _WORDS)

    def compare(self, refit: Any) -> _Outcome:
        topics, shown = refit.mean_components_, slice(self._n_shown)
        if len(self._starts) < self.n_parts:
            partners = recurrence.match(self._parts, recurrence.signatures(topics)).partners
            topics = self._joined((topics * (refit.topic_shares_[:, None] + 1e-12))[partners])
        partners, scores, absorbers = recurrence.match(self._own, recurrence.signatures(topics))
        theirs = top_columns(topics[partners[shown]], _PARTNER_WORDS)
        returns = (self.words[:, :, None] == theirs[:, None]).any(axis=2)
        return _Outcome(scores[shown], np.where(absorbers < self._n_shown, absorbers, -1)[shown], returns)

    def _joined(self, masses: np.ndarray) -> np.ndarray:
        return as_rows(np.add.reduceat(masses, self._starts))


def _usual(absorbers: np.ndarray, numbers: np.ndarray) -> int:
    """The number of the topic that absorbed one in at least a third of the refits, or -1."""
    votes = np.bincount(absorbers[absorbers >= 0], minlength=1)
    return int(numbers[votes.argmax()]) if 3 * votes.max() >= len(absorbers) else -1
