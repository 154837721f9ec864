"""The commands for topics over time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dpgm.cli import periods
from dpgm.cli.families.static import Topics
from dpgm.data.records import NO_TIME, SourceOptions
from dpgm.errors import InputError

if TYPE_CHECKING:
    from dpgm.cli.display import Narrator
    from dpgm.cli.reading import Fit, Reader
    from dpgm.data.corpus import Corpus


class TopicsOverTime(Topics):
    def check(self, name: str, source: SourceOptions | None) -> None:
        if source is None or source.time in (None, NO_TIME):
            raise InputError(f"--model {name} needs each document's date. Name its column with --time.")

    def read_like(self, reader: Reader, fit: Fit, inputs: Sequence[Any], numbers: Any, split: str | None) -> Corpus:
        import numpy as np

        corpus, model = reader.corpus(inputs, like=fit), fit.model
        if corpus.times is None:
            return reader.dated(corpus)
        is_outside = (model.period_index(corpus.times, nearest=False) < 0) & ~np.isnan(corpus.times)
        if count := np.count_nonzero(is_outside) if corpus.parents is None else len(set(corpus.parents[is_outside])):
            span = f"{model.period_labels_[0]} to {model.period_labels_[-1]}"
            reader.narrator.say(f"  Outside the fitted periods ({span}): {count:,}, each read by the nearest period")
        return corpus

    def announce(self, model: Any, data: Corpus, narrator: Narrator) -> None:
        task = self._task(model, data, " over time")
        periods.announce(data, model.period, narrator)
        narrator.say(task)

    def _score_parts(self, model: Any, corpus: Corpus, reference: Corpus | None, json: bool) -> dict[str, Any]:
        by_period = periods.scores(model, corpus, reference)
        if not json:
            periods.print_scores(model, by_period)
        return {"periods": by_period}


FAMILY = TopicsOverTime()
