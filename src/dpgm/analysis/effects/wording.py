"""The words with which one group speaks of a topic more than others do."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr

from dpgm.analysis.effects.intervals import Correction, corrected
from dpgm.analysis.effects.study import Study
from dpgm.data.corpus import Corpus
from dpgm.parallel import slices

# A larger corpus is sampled down to this many stored counts.
_MOST_ENTRIES = 1_500_000
# A token counts only for a topic that is this likely to have produced it.
_LEAST_CHANCE = 0.25
_LEAST_CLUSTERS = 3
_BLOCK = 2_000_000
COLUMNS = ["topic", "group", "word", "rate", "rate_elsewhere", "z", "p_corrected"]


class Wording:
    """Each topic's tokens, by word and by piece: the documents that share a cluster and a cell."""

    def __init__(self, model: Any, corpus: Corpus, study: Study) -> None:
        # A prior that follows the groups would hand them their own topics' words.
        model = model.without_prevalence() if hasattr(model, "without_prevalence") else model
        order = np.random.default_rng(0).permutation(len(study.rows))
        chosen = np.sort(order[np.diff(corpus.counts.indptr)[study.rows[order]].cumsum() <= _MOST_ENTRIES])
        rows = study.rows[chosen]
        self.model, self.study, self._chosen = model, study, chosen
        documents, words, topics, tokens = map(np.concatenate, zip(*_assign(model, corpus, rows), strict=True))
        # Survey weights apply, but a long document has more to say of wording than a short one.
        tokens = tokens * np.bincount(study.records, study.weights)[study.records[chosen]][documents]
        shape = len(rows), corpus.shape[1]
        by_topic = np.split(
            np.argsort(topics, kind="stable"), np.bincount(topics, minlength=model.n_components_).cumsum()[:-1]
        )
        self._tokens = [csr_array((tokens[own], (documents[own], words[own])), shape) for own in by_topic]

    def compare(self, groups: np.ndarray, wanted: list[int], n: int, correction: Correction) -> pd.DataFrame:
        """Set each `wanted` group against all the others. `groups` has a number for each cell, or -1 for none."""
        own, clusters = groups[self.study.cells[self._chosen]], self.study.clusters[self._chosen].astype(np.int64)
        rows, n_groups = np.flatnonzero(own >= 0), groups.max() + 1
        keys, pieces = np.unique(clusters[rows] * n_groups + own[rows], return_inverse=True)
        summing = csr_array((np.ones(len(rows)), (pieces, rows)), (len(keys), len(own)))
        members = csr_array((np.ones(len(keys)), (keys % n_groups, np.arange(len(keys)))), (n_groups, len(keys)))
        found = []
        for topic, tokens in zip(self.model.topic_numbers_, self._tokens, strict=True):
            tokens = summing @ tokens
            words = np.flatnonzero(np.bincount(tokens.indices, minlength=tokens.shape[1]) >= _LEAST_CLUSTERS)
            rates, elsewhere, z = (part[wanted] for part in _contrast(tokens[:, words], tokens.sum(axis=1), members))
            p = corrected(ndtr(-z), correction)
            for place, group in enumerate(wanted):
                best = np.argsort(-z[place], kind="stable")[: min(n, np.count_nonzero(z[place] > 0))]
                columns = self.model.vocabulary_[words[best]], *(part[place, best] for part in (rates, elsewhere, z, p))
                found += [(topic, group, *row) for row in zip(*columns, strict=True)]
        return pd.DataFrame(found, columns=COLUMNS).astype(
            dict.fromkeys(COLUMNS[:2], int) | dict.fromkeys(COLUMNS[3:], float)
        )


def _assign(model: Any, corpus: Corpus, rows: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield the place in `rows`, the word, the topic and the tokens of the counts that likely belong to a topic."""
    for block in model._mixtures(corpus, corpus.counts[rows], rows):
        counts, weights = block.counts.tocoo(), block.weights.astype(np.float32)
        by_word = np.ascontiguousarray(block.topics.distributions.T, np.float32)
        for part in slices(counts.nnz, _BLOCK // weights.shape[1]):
            documents, words = counts.row[part], counts.col[part]
            joint = weights[documents] * by_word[words]
            totals = joint @ np.ones(joint.shape[1], np.float32)
            entries, topics = np.nonzero(joint[:, : model.n_components_] > _LEAST_CHANCE * totals[:, None])
            tokens = counts.data[part][entries] * joint[entries, topics] / totals[entries]
            yield block.rows[documents[entries]], words[entries], topics, tokens


def _contrast(tokens: csr_array, sizes: np.ndarray, members: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each word's rate in each group's text on a topic, its rate in the others', and the difference's z-score.

    The noise is that between pieces, so that one author who repeats a word does not make it the group's.
    """
    counts, totals = (members @ tokens).toarray(), (members @ sizes)[:, None] + 1e-12
    rest, overall = totals.sum() - totals + 1e-12, counts.sum(axis=0) / totals.sum()
    rates, elsewhere = counts / totals, (counts.sum(axis=0) - counts) / rest
    squares = (members @ tokens.power(2)).toarray() - 2 * overall * ((members * sizes) @ tokens).toarray()
    squares = np.maximum(squares + overall**2 * (members @ sizes**2)[:, None], 0)
    own = squares / totals**2 + (squares.sum(axis=0) - squares) / rest**2
    # A small group that happens to lack a word shows no noise of its own.
    pooled = np.maximum(squares.sum(axis=0) / totals.sum(), overall * (1 - overall)) * (1 / totals + 1 / rest)
    return rates, elsewhere, (rates - elsewhere) / np.sqrt(np.maximum(own, pooled) + 1e-300)
