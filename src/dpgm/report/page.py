"""Gather the sections into one file."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from dpgm import __version__
from dpgm.data.corpus import Corpus
from dpgm.errors import InputError
from dpgm.report import charts, provenance, text
from dpgm.report.examples import examples
from dpgm.report.search import search_index
from dpgm.report.topics import Topics
from dpgm.store import StrPath, replacing

_HERE = Path(__file__).parent
_STYLES = ["page.css", "topics.css", "charts.css"]
_SCRIPTS = ["page.js", "topics.js", "search.js", "map.js"]

# In bytes. The search index takes what the topics and documents leave.
_DATA_BUDGET = 8_000_000
_DOCUMENTS_BUDGET = 3_000_000


def write_report(
    model: Any,
    corpus: Corpus,
    path: StrPath,
    *,
    excerpts: bool = True,
    title: str | None = None,
    proportions: np.ndarray | None = None,
) -> Path:
    """Write one HTML page that describes a fitted topic model and opens offline.

    Parameters
    ----------
    model
        A fitted topic model, such as `dpgm.ETM`.
    corpus : Corpus
        The documents to describe; usually those that the model was fitted on.
    path
        The file to write. An earlier one is replaced only once the new one is whole.
    excerpts : bool
        Whether to show each topic's best documents. If false, the file holds no document's text or id.
    title : str, optional
    proportions : (N, K) array, optional
        `model.transform(corpus)`, if you have it already.
    """
    corpus = corpus.aligned(model.vocabulary_, model.tokenizer_)
    proportions = np.asarray(model.transform(corpus) if proportions is None else proportions)
    if proportions.shape != (expected := (len(corpus), len(model.components_))):
        raise InputError(f"The proportions have shape {proportions.shape}, but this corpus and model need {expected}.")

    topics = Topics(model, corpus)
    languages = corpus.tokenizer.languages if corpus.tokenizer else ()
    data: dict[str, Any] = {
        "topics": topics.details(proportions),
        "documents": examples(topics, proportions, _DOCUMENTS_BUDGET) if excerpts else None,
        "unit": "document" if corpus.parents is None else "passage",
        "coherence": round(float(topics.coherence.mean()), 2),
        "language": languages[0].code if len(languages) == 1 else "",
    }
    data["search"] = search_index(topics, _DATA_BUDGET - text.json_size(data))
    page = _render(
        title=text.clip(title or "Topics in these documents", 200),
        model=model,
        excerpts=excerpts,
        has_texts=corpus.texts is not None,
        n_documents=len(corpus.records),
        topics=topics.overview(),
        background_words=topics.background_words(),
        map=charts.bubble_map(topics),
        curve=charts.fit_curve(model.history_),
        diversity=topics.diversity,
        account=provenance.account(corpus, excerpts),
        settings=provenance.settings(model),
        model_name=type(model).__name__,
        version=__version__,
        data=data,
    )
    with replacing(path) as draft:
        draft.write_bytes(text.to_bytes(page))
    return Path(path)


def _render(**context: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=text.percent, counted=text.counted, to_json=text.to_json)
    style, script = _inline(_STYLES), _inline(_SCRIPTS)
    # The browser runs this style and this script alone, and fetches nothing.
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    return environment.get_template("page.html").render(style=style, script=script, policy=policy, **context)


def _inline(names: list[str]) -> Markup:
    return Markup("\n".join((_HERE / "assets" / name).read_text("utf-8") for name in names))


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
