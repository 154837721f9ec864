"""The commands for topic models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpgm.cli import display, scores, steering
from dpgm.cli.families.base import Family
from dpgm.models import catalog

if TYPE_CHECKING:
    import pandas as pd

    from dpgm.cli.arguments import Scoring
    from dpgm.cli.display import Narrator
    from dpgm.cli.reading import Fit, Reader
    from dpgm.data.corpus import Corpus

# Different words in a text. One of about 1,200 words has so many.
_LONG_TEXT = 400
_MEANINGS = {
    "perplexity": (".1f", "half of each document predicted from the other half; lower is better"),
    "coherence": (".3f", "mean NPMI of each topic's top 10 words, from -1 to 1"),
    "diversity": (".3f", "the share of distinct words among all topics' top 25"),
    "quality": (".3f", "coherence times diversity"),
    "weighted_quality": (".3f", "the same, with topics weighted by their shares"),
}


class Topics(Family):
    readers = ("time", "words", "refits")
    title = "Topics in"
    needs_torch = False

    def warming_up(self, model: Any) -> AbstractContextManager[Any]:
        """A fit of eight words loads the kernels of EM, or compiles them."""
        import numpy as np

        from dpgm.models.topics import refits
        from dpgm.overlap import beside
        from dpgm.parallel import thread_count

        little = catalog.MODELS["etm"].estimator(2, max_epochs=2, n_jobs=1, random_state=0)
        counts = np.kron(np.eye(2), np.ones((4, 4))) + np.eye(8)
        return beside(lambda: little.fit(counts), is_at_once=refits.is_by_em(model) and thread_count(model.n_jobs) > 1)

    def read(self, reader: Reader, inputs: Sequence[Any], how: Any) -> Corpus:
        return reader.corpus(inputs, how)

    def read_like(self, reader: Reader, fit: Fit, inputs: Sequence[Any], numbers: Any, split: str | None) -> Corpus:
        return reader.corpus(inputs, like=fit)

    def announce(self, model: Any, data: Corpus, narrator: Narrator) -> None:
        narrator.say(self._task(model, data, ""))

    def account(self, model: Any, narrator: Narrator) -> None:
        for label, value in getattr(model, "embedding_account_", []):
            narrator.say(f"  {label}: {value}")
        steering.announce(model, narrator)

    def summary(self, model: Any) -> dict[str, Any]:
        return {"words": model.n_features_in_} | display.topics_as_json(model, 10) | steering.as_json(model)

    def print_summary(self, model: Any) -> None:
        display.print_topics(model, 10, cut=True)

    def advise(self, data: Corpus) -> None:
        if data.parents is None and data.texts is not None and len(data) * _LONG_TEXT < data.counts.nnz:
            print(
                "These texts are long, and the topics of long texts tend to be their authors or occasions.\n"
                "For the subjects within them, fit again with --paragraphs."
            )

    def evaluate(self, fit: Fit, data: Any, asked: Scoring, narrator: Narrator, *, held_out: bool, json: bool) -> None:
        from dpgm.metrics.completion import scored_rows

        reference = fit.stored() if held_out else data
        if (rows := scored_rows(data.counts)) is not None:
            narrator.say(f"Perplexity is measured on a sample of {len(rows):,} of the {len(data):,} documents.")
        found = fit.model.evaluate(data, reference=reference)
        parts = self._score_parts(fit.model, data, reference, json)
        counted_in = "given" if reference is None else "fitted"
        if json:
            display.print_json(found | {"held_out": held_out, "coherence_documents": counted_in} | parts)
            return
        remarks = [f"Words were counted together in the {counted_in} documents."]
        scores.print_scores(found, _MEANINGS, remarks + scores.flattery(held_out, data.n_records, "document"))

    def table(self, fit: Fit, data: Corpus, particles: int | None) -> Iterator[pd.DataFrame]:
        from dpgm.results import document_tables

        return document_tables(fit.model, data, fit.model.transform(data))

    def require_room(self, model: Any, data: Corpus, out: Path, parquet: bool) -> None:
        from dpgm import results
        from dpgm.models.topics.documents import choose_topics

        n_topics = choose_topics(data.counts, None if model.n_components == "auto" else model.n_components)
        results.require_room(out, data.n_records, data.shape[1], n_topics, parquet)

    def _task(self, model: Any, corpus: Corpus, kind: str) -> str:
        from dpgm.models.topics.documents import choose_topics

        if model.n_components == "auto":
            return "Choosing the number of topics:"
        return f"Fitting {display.counted(choose_topics(corpus.counts, model.n_components), 'topic')}{kind}:"

    def _score_parts(self, model: Any, corpus: Corpus, reference: Corpus | None, json: bool) -> dict[str, Any]:
        """Return the scores of parts of the corpus, and print them unless `json`."""
        return {}


FAMILY = Topics()
