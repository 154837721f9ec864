"""How well the topics explain the documents, judged on a sample so that the page's cost does not grow."""

from typing import Any

import numpy as np

from dpgm.analysis.reading import steadied
from dpgm.data.corpus import Corpus
from dpgm.models.topics.explaining import log_likelihoods
from dpgm.report.provenance import public_ids
from dpgm.report.text import clip

_MOST_ROWS, _MOST_COUNTS = 2000, 200_000
_BARS = 30
_LISTED = 4
_OPENING = 260  # characters


def explained(model: Any, corpus: Corpus, excerpts: bool) -> dict[str, Any] | None:
    """Return the gains as a histogram on a logarithmic scale, and with `excerpts` the documents that gain least."""
    lengths = np.diff(corpus.counts.indptr)
    filled = np.flatnonzero(lengths)
    if not len(filled):
        return None
    n_rows = np.clip(int(_MOST_COUNTS / lengths[filled].mean()), 50, _MOST_ROWS)
    sample = corpus[np.sort(np.random.default_rng(0).choice(filled, min(n_rows, len(filled)), replace=False))]
    totals, tokens = np.subtract(*log_likelihoods(model, sample)).clip(-1e30), sample.counts.sum(axis=1)
    gains = np.maximum(totals / tokens, -10) / np.log(2)
    low, high = min(np.quantile(gains, 0.002), -0.5), max(np.quantile(gains, 0.998), 1.2)
    counts, edges = np.histogram(gains.clip(low, high), _BARS, (low, high))
    powers = np.arange(np.ceil(low), high, 1 + (high - low) // 8)
    worst = np.argsort(steadied(totals, tokens), kind="stable")[: _LISTED * excerpts].tolist()
    worst.sort(key=lambda row: gains[row])
    return {
        "n_rows": len(sample),
        "is_sample": len(sample) < len(filled),
        "median": 2 ** np.median(gains),
        "unexplained": float(np.mean(gains <= 1e-6)),
        "bars": [
            {"height": round(100 * count / counts.max(), 1), "is_gain": end + start > 0}
            for count, start, end in zip(counts, edges, edges[1:], strict=False)
        ],
        "ticks": [(round(100 * (power - low) / (high - low), 1), f"{2**power:.3g}×") for power in powers],
        "worst": [
            {"id": clip(name, 100), "gain": 2 ** gains[row], "opening": _opening(sample, row)}
            for row, name in zip(worst, public_ids([sample.ids[row] for row in worst]), strict=True)
        ],
    }


def _opening(corpus: Corpus, row: int) -> str:
    text = "" if corpus.texts is None else " ".join(corpus.texts[row][: 4 * _OPENING].split())
    return text if len(text) <= _OPENING else text[: text.rfind(" ", _OPENING - 30, _OPENING) % _OPENING] + " …"
