"""The page of a TopicRNN. It looks at the openings of a random part of the documents, so its cost is bounded."""

import math
from typing import Any

import numpy as np

from dpgm.data.language import as_strings
from dpgm.report import charts
from dpgm.report.rendering import render
from dpgm.report.request import Request
from dpgm.report.text import clip

_MOST_CHARACTERS, _OPENING = 300_000, 5000
_TOP_WORDS, _SAMPLED_TOPICS = 10, 100
_SAMPLES, _SAMPLE_LENGTH, _TEMPERATURE = 5, 40, 0.8
_PASSAGES, _PASSAGE_LENGTH = 3, 120
# The factors by which the topics must raise a word's probability for each shade.
_SHADES = np.log([1.5, 3, 10])


def sequence_page(model: Any, data: Any, request: Request) -> str:
    documents = as_strings(data)
    texts, excerpts = _some_openings(documents), request.excerpts
    scores = request.scores or model.evaluate(texts) | {"n_rows": len(texts)}
    return render(
        "sequence_page.html",
        ["charts", "latent", "sequence"],
        [],
        title=request.title or "A language model of these documents",
        model=model,
        n_documents=len(documents),
        excerpts=excerpts,
        account=request.told,
        record=request.record,
        scores=scores,
        topics=_topics(model, excerpts),
        passages=_passages(model, texts) if excerpts and model.n_components_ else [],
        samples=_written(model, _SAMPLES) if excerpts else [],
        curve=charts.curves(model.curves_["bound"], model.curves_.get("validation", [])),
        data=None,
    )


def _some_openings(documents: list[str]) -> list[str]:
    order = np.random.default_rng(0).permutation(len(documents))
    sizes = np.cumsum([min(len(documents[row]), _OPENING) + 1 for row in order])
    return [documents[row][:_OPENING] for row in order[sizes <= _MOST_CHARACTERS]]


def _written(model: Any, n: int, length: int = _SAMPLE_LENGTH, topic: int | None = None) -> list[str]:
    texts = model.sample(n, topic=topic, length=length, temperature=_TEMPERATURE, random_state=topic or 0)
    return [clip(text.replace("\n", " / "), 20 * length) for text in texts]


def _topics(model: Any, excerpts: bool) -> list[dict[str, Any]]:
    return [
        {
            "words": [clip(word) for word in words],
            "sample": _written(model, 1, _SAMPLE_LENGTH // 2, topic)[0] if excerpts and topic < _SAMPLED_TOPICS else "",
        }
        for topic, words in enumerate(model.top_words(_TOP_WORDS) if model.n_components_ else [])
    ]


def _passages(model: Any, texts: list[str]) -> list[list[tuple[str, int, float]]]:
    """Return some documents' first tokens, each with its shade and the factor by which the topics raised it."""
    texts = sorted(texts[: 4 * _PASSAGES], key=len)[-_PASSAGES:]
    scored = model.score_tokens(texts), model.score_tokens(texts, use_topics=False)
    return [
        [
            (clip(token), int(np.searchsorted(_SHADES, gain)), math.exp(gain))
            for token, gain in zip(tokens[:_PASSAGE_LENGTH], with_topics - without, strict=False)
        ]
        for tokens, with_topics, without in zip(model.tokenize(texts), *scored, strict=True)
    ]
