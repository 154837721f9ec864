"""The commands for TopicRNN."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpgm.cli import display, drawing
from dpgm.cli.families.base import Family
from dpgm.cli.scores import flattery, print_scores
from dpgm.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from dpgm.cli.arguments import Sampling, Scoring
    from dpgm.cli.display import Narrator
    from dpgm.cli.reading import Fit, Reader
    from dpgm.data.dataset import Dataset

_MEANINGS = {
    "validation_perplexity": (".1f", "of the words that were set aside; lower is better"),
    "perplexity": (".1f", "each token predicted from those before it in its document; lower is better"),
    "log_likelihood": (".3f", "nats a token"),
    "n_tokens": (",.0f", "words, marks and ends"),
    "unknown_share": (".1%", "of them are scored as the one unknown word, so compare only models of one vocabulary"),
}
_USUAL_COUNT = 10


class Sequences(Family):
    scoring = ("rows",)
    sampling = ("count", "seed", "prompt", "document", "topic", "length", "temperature")
    title = "A language model of"

    def read(self, reader: Reader, inputs: Sequence[Any], how: Any) -> Dataset:
        return _read(reader, inputs)

    def read_like(self, reader: Reader, fit: Fit, inputs: Sequence[Any], numbers: Any, split: str | None) -> Dataset:
        return _read(reader, inputs, fit)

    def announce(self, model: Any, data: Dataset, narrator: Narrator) -> None:
        narrator.say(f"Fitting a language model {'without' if model.context == 'none' else 'with'} topics:")

    def to_fit(self, data: Dataset) -> Any:
        return data.values

    def summary(self, model: Any) -> dict[str, Any]:
        sizes = {"words": len(model.vocabulary_), "stop_words": len(model.stop_words_)}
        topics = _topics(model, 10) if model.n_components_ else []
        return sizes | {"validation_perplexity": model.validation_perplexity_, "topics": topics}

    def print_summary(self, model: Any) -> None:
        if model.n_components_:
            print_topics(model, 10)
        print(f"{display.counted(len(model.vocabulary_), 'word')}, of which {len(model.stop_words_):,} are stop words.")
        if model.validation_perplexity_ is not None:
            print_scores({"validation_perplexity": model.validation_perplexity_}, _MEANINGS)

    def evaluate(self, fit: Fit, data: Any, asked: Scoring, narrator: Narrator, *, held_out: bool, json: bool) -> None:
        texts = data.some(asked.rows or len(data.values))
        found = fit.model.evaluate(texts)
        if json:
            display.print_json(found | {"rows": len(texts), "held_out": held_out})
            return
        print_scores(found, _MEANINGS, flattery(held_out, len(texts), "document"))

    def table(self, fit: Fit, data: Dataset, particles: int | None) -> pd.DataFrame:
        from dpgm.results.families.sequence import feature_table

        return feature_table(fit.model, data)

    def sample(self, fit: Fit, asked: Sampling, out: Path | None, *, overwrite: bool, json: bool) -> None:
        count = asked.count or _USUAL_COUNT
        out = drawing.checked_file(fit, "texts", count, out, overwrite=overwrite)
        given = {name: getattr(asked, name) for name in ("prompt", "topic", "length", "temperature")}
        given["document"] = None if asked.document is None else _document(fit, asked.document)
        wishes = {name: value for name, value in given.items() if value is not None}
        texts = fit.model.sample(count, random_state=asked.seed, **wishes)
        if not json and (out is None or out.suffix.lower() == ".txt"):
            # There a line is a sample, so sentences cannot have lines of their own.
            texts = [text.replace("\n", " <eos> ") for text in texts]
        drawing.deliver("texts", texts, out, json=json)


def print_topics(model: Any, n_words: int, topic: Any = None, json: bool = False) -> None:
    """What `dpgm topics` prints. These topics bias words, and have no shares of them."""
    rows = _topics(model, n_words)
    rows = rows if topic is None else [rows[model.topic_index(topic)]]
    if json:
        display.print_json({"topics": rows})
        return
    print("Topic  Words")
    for row in rows:
        print(f"{row['topic']:5}  {display.printable(', '.join(row['words']))}")


def _read(reader: Reader, inputs: Sequence[Any], like: Fit | None = None) -> Dataset:
    from dpgm.data.language import dataset_of

    data = dataset_of(reader.records(inputs, like))
    reader.narrator.account(data)
    return data


def _topics(model: Any, n_words: int) -> list[dict[str, Any]]:
    return [{"topic": number, "words": words} for number, words in enumerate(model.top_words(n_words))]


def _document(fit: Fit, given: str) -> str:
    """Return the text of a fitted document's id, or of a file. Several words are a text as they stand."""
    from os.path import isfile

    from dpgm.data.records import SourceOptions
    from dpgm.data.sources import read_records

    data = fit.stored()
    if data is not None:
        ids = [name for name, is_usable in zip(data.ids, data.is_usable, strict=True) if is_usable]
        if given in ids:
            return str(data.values[ids.index(given)])
    if isfile(given):  # noqa: PTH113 - unlike pathlib's, it does not raise on a long text
        return "\n".join(read_records([given], SourceOptions(format="document"), None).texts or ())
    if len(given.split()) < 2 and given.isascii():
        raise InputError(
            f"--document takes the id of a fitted document, a file, or some words. {given!r} is none of these."
        )
    return given


FAMILY = Sequences()
