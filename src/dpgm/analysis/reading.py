"""From topics back to documents: the best examples, those like a given one, and how well each is explained.

All go through the corpus in blocks, so none holds documents x topics.
"""

from difflib import get_close_matches
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dpgm.analysis import selection
from dpgm.analysis.documents import Contenders
from dpgm.data.corpus import Corpus
from dpgm.em.words import Census
from dpgm.errors import InputError, require_count
from dpgm.metrics.words import DIVERSITY_WORDS, top_columns
from dpgm.models.topics.explaining import log_likelihoods

# In a ranking, a document is taken to have this many more tokens that are explained as well as usual.
_USUAL_TOKENS = 20
_IDS_COMPARED = 20_000


def representative_documents(
    model: Any, corpus: Any, topic: Any = None, n: int = 10, *, period: Any = None, where: Any = None
) -> pd.DataFrame:
    """Return each topic's `n` best examples, best first, with their texts and the corpus's columns.

    They are chosen as by `best_documents`. A topic has fewer if fewer documents have more of it than usual.

    Parameters
    ----------
    topic
        A topic's number or name, or several. By default, all.
    period
        A year, month, day, decade ("1990s") or period of the model; or a span, as "1990..1999" or (1990, None).
    where
        The groups to keep, as {"party": "Whig"} or {"party": ["Whig", "Federalist"]}; or a mask of the rows.
    """
    corpus = selection.read(model, corpus)
    require_count(n, "The number of documents", 1)
    places = np.array([*map(model.topic_index, model._numbers(model.topic_numbers_ if topic is None else topic))])
    if not len(places):
        raise InputError("Name at least one topic.")
    rows = selection.select(model, corpus, period, where)
    words = top_columns(model.mean_components_[places], DIVERSITY_WORDS)
    if period is not None and hasattr(model, "topics_at"):
        middle = int(np.median(model.period_index(corpus.times[rows])))
        words = np.hstack([words, top_columns(model.topics_at(middle)[places], 10)])
    contenders = Contenders(np.diff(corpus.counts.indptr)[rows], words, n)
    for block, part in selection.blocks(corpus, rows, model.n_components_):
        contenders.add(block, np.asarray(model.transform(part))[:, places], part.counts, model._shown_parts(part))
    chosen, shares = zip(*contenders.best(corpus.counts, corpus.parents, may_repeat_groups=True), strict=True)
    owners = np.repeat(places, [len(own) for own in chosen])
    found = {"topic": model.topic_numbers_[owners], "name": np.array(model.topic_names_, object)[owners]}
    found |= {"rank": np.concatenate([np.arange(len(own)) + 1 for own in chosen]), "share": np.concatenate(shares)}
    return selection.labelled(model, corpus, np.concatenate(chosen), found, passages=True, texts=True)


def similar_documents(
    model: Any,
    corpus: Any,
    id: Any = None,
    n: int = 10,
    *,
    text: str | None = None,
    period: Any = None,
    where: Any = None,
) -> pd.DataFrame:
    """Return the `n` documents that are most like the one with this `id`, or like a new `text`.

    `similarity` is the geometric mean of `topic_similarity`, the overlap of the topics' shares, and `word_similarity`,
    the cosine of the weighted counts. In a corpus of passages, an id finds whole documents and a text finds passages.
    `period` and `where` are those of `representative_documents`.
    """
    corpus = selection.read(model, corpus)
    require_count(n, "The number of documents", 1)
    query, own_rows = _query(model, corpus, id, text)
    passages, weights = text is not None, _rarities(corpus.counts)
    its_topics = np.sqrt(query.roll_up(np.asarray(model.transform(query)))[0])
    its_words = _directions(csr_array(query.counts.sum(axis=0)[None]), weights).toarray()[0]
    best = np.empty((0, 4))
    rows = np.setdiff1d(selection.select(model, corpus, period, where), own_rows, assume_unique=True)
    for block, part in selection.blocks(corpus, rows, model.n_components_):
        firsts, summing = selection.gathering(part, passages)
        shares, counts = np.asarray(model.transform(part)), csr_array(summing @ part.counts)
        topics = np.sqrt(shares if passages else part.roll_up(shares)) @ its_topics
        words = _directions(counts, weights) @ its_words
        # Documents with no word in common are still ranked, by their topics.
        scores = np.column_stack([block[firsts], np.sqrt(topics * np.maximum(words, 1e-6)), topics, words])
        best = np.vstack([best, scores[np.diff(counts.indptr) > 0]])
        best = best[np.argsort(-best[:, 1].round(9), kind="stable")[:n]]
    found = dict(zip(("similarity", "topic_similarity", "word_similarity"), best[:, 1:].clip(max=1).T, strict=True))
    ranked = {"rank": np.arange(len(best)) + 1, **found}
    return selection.labelled(model, corpus, best[:, 0].astype(int), ranked, passages=passages, texts=True)


def document_fit(
    model: Any, corpus: Any, *, passages: bool = False, period: Any = None, where: Any = None
) -> pd.DataFrame:
    """Return a row for each document, or each of its `passages`, that says how well the topics explain it.

    Each half of a document's `tokens` predicts the other, which gives its `perplexity`. `gain` is how many times
    likelier the topics make a token than its overall frequency does: at 1 or less, they explain nothing. `rank` is 1
    for the worst explained, with little weight on a gain from few tokens. `topic` is the largest, with its `share`.
    """
    corpus = selection.read(model, corpus)
    return selection.labelled(model, corpus, *_fit(model, corpus, passages, period, where), passages=passages)


def least_explained(
    model: Any, corpus: Any, n: int = 10, *, passages: bool = False, period: Any = None, where: Any = None
) -> pd.DataFrame:
    """Return the `n` rows of `document_fit` that rank worst, with their texts."""
    corpus = selection.read(model, corpus)
    require_count(n, "The number of documents", 1)
    rows, found = _fit(model, corpus, passages, period, where)
    worst = pd.DataFrame(found).dropna(subset="rank").nsmallest(n, "rank")
    found = dict(worst.reset_index(drop=True))
    return selection.labelled(model, corpus, rows[worst.index], found, passages=passages, texts=True)


def _fit(model: Any, corpus: Corpus, passages: bool, period: Any, where: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """The first row of each document, and the columns of `document_fit`."""
    parts = []
    for block, part in selection.blocks(corpus, selection.select(model, corpus, period, where), model.n_components_):
        firsts, summing = selection.gathering(part, passages)
        shares = np.asarray(model.transform(part))
        shares = shares if passages else part.roll_up(shares)
        sums = summing @ np.column_stack([part.counts.sum(axis=1), *log_likelihoods(model, part)])
        parts.append((block[firsts], *sums.T, shares.argmax(axis=1), shares.max(axis=1)))
    rows, tokens, explained, plain, largest, share = map(np.concatenate, zip(*parts, strict=True))
    counted = np.where(tokens > 0, tokens, np.nan)
    found = {
        "tokens": tokens if (tokens % 1).any() else tokens.astype(np.int64),
        "perplexity": np.exp(-explained / counted),
        "gain": np.exp((explained - plain) / counted),
        "rank": pd.Series(steadied(explained - plain, counted)).rank(method="first").astype("Int64"),
        "topic": pd.Series(model.topic_numbers_[largest], dtype="Int64").where(tokens > 0),
        "share": np.where(tokens > 0, share, np.nan),
    }
    return rows, found


def steadied(gains: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """From documents' gains in log-likelihood to gains a token, drawn towards the usual where the tokens are few."""
    usual = gains.sum() / (np.nansum(tokens) or 1)
    return (gains + _USUAL_TOKENS * usual) / (tokens + _USUAL_TOKENS)


def _query(model: Any, corpus: Corpus, id: Any, text: str | None) -> tuple[Corpus, np.ndarray]:
    """The document to compare the others with, and its own rows in the corpus."""
    if (id is None) == (text is None):
        raise InputError("Give either a document's id (--like), or a new text (--like-text).")
    name = str(id).strip()
    rows = np.array([] if id is None else [row for row, other in enumerate(corpus.ids) if other == name], int)
    if id is not None and not len(rows):
        near = get_close_matches(name[:200], list(dict.fromkeys(islice(corpus.ids, _IDS_COMPARED))), 1, 0)[0]
        raise InputError(f"No document has the id {name[:80]!r}. One id is {near!r}. For a new text, give --like-text.")
    if len(np.unique(rows if corpus.parents is None else corpus.parents[rows])) > 1:
        raise InputError(f"Several documents have the id {name!r}. Give the text of one with --like-text (text=).")
    query = selection.read(model, [text]) if id is None else corpus[rows]
    if not query.counts.nnz:
        raise InputError("That document has no word that the model knows, so nothing is like it.")
    return query, rows


def _rarities(counts: csr_array) -> np.ndarray:
    """Each word's inverse document frequency."""
    return np.log((counts.shape[0] + 1) / (Census.of(counts).holders + 0.5))


def _directions(counts: csr_array, weights: np.ndarray) -> csr_array:
    values = np.log1p(counts.data, dtype=np.float64) * weights[counts.indices]
    weighted = csr_array((values, counts.indices, counts.indptr), shape=counts.shape)
    weighted.data = values / np.repeat(np.sqrt(weighted.power(2).sum(axis=1)), np.diff(counts.indptr))
    return weighted
