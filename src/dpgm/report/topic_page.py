"""The page of a topic model, static or dynamic."""

from typing import Any

import numpy as np

from dpgm.analysis.selection import read
from dpgm.data.corpus import Corpus
from dpgm.em import sampling
from dpgm.report import charts, provenance, text
from dpgm.report.axis import Axis
from dpgm.report.examples import Examples
from dpgm.report.explained import explained
from dpgm.report.findings import sections_of
from dpgm.report.remarks import remarks
from dpgm.report.rendering import render
from dpgm.report.request import Request
from dpgm.report.search import search_index
from dpgm.report.timeline import Timeline
from dpgm.report.topics import Topics

# In bytes. Each part takes at most its fraction of what the earlier ones left, and the search index takes the rest.
_DATA_BUDGET = 8_000_000
_WORDS_FRACTION, _DOCUMENTS_FRACTION = 0.4, 0.5
# Documents times topics, in the sample of a large corpus.
_MOST_SHARES = 12_000_000


def topic_page(model: Any, corpus: Any, request: Request) -> str:
    title, excerpts, proportions = request.title, request.excerpts, request.proportions
    whole = read(model, corpus)
    request.check_shapes(proportions=(len(whole), len(model.topic_names_)))
    corpus, proportions = _shown(model, whole, proportions)

    axis = Axis(model) if hasattr(model, "periods_") else None
    topics = Topics(model, corpus)
    timeline = Timeline(model, axis, topics) if axis is not None and len(axis) > 1 else None
    bubbles = charts.bubble_map(topics)
    overview = [topic | {"hue": bubbles["bubbles"][topic["number"]]["hue"]} for topic in topics.overview()]
    data = _script_data(model, topics, timeline, proportions, excerpts)
    data["sampled"] = len(corpus) < len(whole) and round(
        np.count_nonzero(np.diff(whole.counts.indptr)) / len(corpus), 3
    )
    how_well = explained(model, corpus, excerpts)

    # The findings come last, since another thread may still be at work on them.
    findings = list(request.findings)
    found = sections_of(model, findings, topics, excerpts)
    styles = ["topics", "charts", *(["time"] if timeline else [])]
    scripts = ["drawing", "topics", "search", "map", "joint", *(["time", "drift"] if timeline else [])]
    styles += dict.fromkeys(name for section in found.values() for name in section.styles)
    scripts += dict.fromkeys(name for section in found.values() for name in section.scripts)
    # Whoever named a topic wants the page's readers to see it.
    data["first"] = next((topic["number"] for topic in overview if topic["number"] in model.given_names_), None)
    data["remarks"] = remarks(model, findings, excerpts)
    data["findings"] = {name: section.data for name, section in found.items() if section.data is not None}
    return render(
        "topic_page.html",
        styles,
        [*scripts, "address"],
        findings=found,
        title=title or "Topics in these documents",
        model=model,
        excerpts=excerpts,
        has_texts=corpus.texts is not None,
        has_embeddings=getattr(topics.model, "word_embeddings_", None) is not None,
        n_documents=whole.n_records,
        topics=overview,
        axis=axis,
        trends=timeline and timeline.shares.overview(),
        background_words=topics.background_words(),
        map=bubbles,
        listed={topic["number"]: topic for topic in overview},
        curve=charts.curves(model.history_),
        diversity=topics.diversity,
        account=provenance.account(whole, excerpts, len(corpus)),
        explained=how_well,
        record=request.record,
        data=data,
    )


def _shown(model: Any, corpus: Corpus, proportions: Any) -> tuple[Corpus, np.ndarray]:
    """Return the documents that the page draws on, which for a large corpus are a sample, and their proportions."""
    n_topics = len(model.topic_names_)
    rows: Any = slice(None)
    if corpus.counts.nnz and sampling.is_large(corpus.counts, n_topics):
        rows = sampling.sample_rows(corpus.counts, n_topics, random := np.random.default_rng(0))
        rows = np.sort(random.permutation(rows)[: max(_MOST_SHARES // n_topics, 1)])
        corpus = corpus[rows]
    return corpus, np.asarray(model.transform(corpus)) if proportions is None else np.asarray(proportions)[rows]


def _script_data(
    model: Any, topics: Topics, timeline: Timeline | None, proportions: np.ndarray, excerpts: bool
) -> dict[str, Any]:
    corpus, left = topics.corpus, _DATA_BUDGET
    languages = corpus.tokenizer.languages if corpus.tokenizer else ()
    data: dict[str, Any] = {
        "unit": "document" if corpus.parents is None else "passage",
        "coherence": round(float(topics.coherence.mean()), 2),
        "language": languages[0].code if len(languages) == 1 else "",
    }

    def add(name: str, part: Any) -> None:
        nonlocal left
        data[name], left = part, left - text.json_size(part)

    add("topics", topics.details(proportions))
    add("maps", charts.word_maps(topics))
    if timeline:
        add("time", timeline.details(proportions, int(_WORDS_FRACTION * left)))
    if excerpts:
        examples = Examples(topics, proportions, model._shown_parts(corpus), timeline.row_labels if timeline else None)
        add("documents", examples.overall(int(_DOCUMENTS_FRACTION * left)))
        if timeline:
            add("datedDocuments", timeline.documents(examples, int(_DOCUMENTS_FRACTION * left)))
    return data | {"search": search_index(topics, left)}
