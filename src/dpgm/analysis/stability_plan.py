"""How many refits check a model's topics, and how many of those are cheap enough to make unasked.

Costs are estimated from sizes, in seconds on one core of a laptop. A clock would give one seed several results.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.em import sampling
from dpgm.embeddings import sources
from dpgm.models.topics.refits import LEAST_DOCUMENTS, is_by_em

# Refits may always take this long, or else this much of what the rest of `dpgm fit` takes.
_ALWAYS, _OF_THE_REST = 0.9, 1 / 3
_START_UP, _READING_A_COUNT = 1.5, 1.7e-6
# A whole fit runs for longer than a refit, and time adds to it.
_WHOLE, _OVER_TIME = 1.4, 2.0
# A small dynamic fit has a higher fixed cost, and is made twice.
_SMALL_OVER_TIME = 6.0
_PAIRS = (3, 2, 1)
# Samples of less than half must still have this many documents for each topic.
_SMALLER_SHARES, _DOCUMENTS_A_TOPIC = (0.4, 0.3, 0.25, 0.2), 100
# A large corpus is checked on samples of at most this many counts, unless refits beside the model take much memory.
_SHARES_OF_MANY, _MOST_COUNTS, _MOST_WORDS_BY_TOPICS = (0.2, 0.1, 0.05, 0.02, 0.01), 8_000_000, 20_000_000


@dataclass(frozen=True)
class Plan:
    """Refits on samples that each hold a `share` of the documents, and refits on all of them from other seeds.

    With `is_static`, those of a dynamic model stop at the static topics from which its own fit starts. With
    `is_hasty`, all stop a little before they have settled.
    """

    n_refits: int
    n_seeds: int = 0
    share: float = 0.5
    is_static: bool = False
    is_hasty: bool = False


def quick_plan(model: Any, corpus: Corpus) -> Plan | None:
    """Return the best check of a fitted model that takes under a second or a quarter of `dpgm fit`, if there is one."""
    counts, n_topics, is_dynamic = corpus.counts, model.n_components_, hasattr(model, "periods_")
    n_documents = np.count_nonzero(np.diff(counts.indptr))
    is_plain = is_by_em(model) and sources.method(getattr(model, "embeddings", None)) == "spectral"
    if not is_plain or n_topics < 2 or n_documents < max(2 * LEAST_DOCUMENTS, 4 * n_topics):
        return None

    def refit(share: float) -> float:
        return 0.02 + 1e-6 * (share * counts.nnz * (0.45 + 0.009 * n_topics) + counts.shape[1] * (7 + 0.22 * n_topics))

    rest = _START_UP + _READING_A_COUNT * counts.nnz + refit(1) * _WHOLE * (_OVER_TIME if is_dynamic else 1)
    budget = max(_ALWAYS, _OF_THE_REST * rest)
    plans = [Plan(2 * pairs) for pairs in _PAIRS] if is_dynamic else []
    plans += [Plan(2 * pairs, is_static=True) for pairs in _PAIRS]
    plans += [
        Plan(2, share=share, is_static=True)
        for share in _SMALLER_SHARES
        if share * n_documents >= _DOCUMENTS_A_TOPIC * n_topics
    ]
    if sampling.is_large(counts, n_topics):
        most = min(_MOST_COUNTS / counts.nnz, sampling.MOST_CELLS / 2 / n_topics / n_documents)
        shares = [share for share in _SHARES_OF_MANY if _DOCUMENTS_A_TOPIC * n_topics / n_documents <= share <= most]
        has_room = counts.shape[1] * n_topics <= _MOST_WORDS_BY_TOPICS
        plans = [Plan(2, share=share, is_static=True) for share in shares if has_room]
    costs = [plan.n_refits * refit(plan.share) * (1 if plan.is_static else _SMALL_OVER_TIME) for plan in plans]
    return next((replace(plan, is_hasty=True) for plan, cost in zip(plans, costs, strict=True) if cost <= budget), None)
