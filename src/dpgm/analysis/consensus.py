"""A fit that starts from the topics on which many others agree."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from dpgm.data.corpus import Corpus
from dpgm.em.recipe import Start
from dpgm.errors import InputError, require_count
from dpgm.metrics.recurrence import signatures
from dpgm.metrics.words import top_columns
from dpgm.models.topics import refits
from dpgm.models.topics.documents import capacity, number_of_topics
from dpgm.parallel import serial_blas

_USUAL_FITS = 32
# Each fit has this share of the documents, or as many as hold these counts, but no fewer than these for a topic.
_SHARE, _MOST_COUNTS, _DOCUMENTS_A_TOPIC = 0.8, 3_000_000, 100
# All their topics are compared with each other, by so many words each.
_MOST_POOLED, _WORDS = 10_000, 500
_SWAP_ROUNDS, _REGROUPINGS = 2, 5
# The pooled topics' leading words have followed their company already, and more would fit them to one sample.
_COMPANY_LEFT = 0.4


def consensus(
    model: Any, documents: Any, *, times: Any = None, n_fits: int | None = None, progress: refits.Counter | None = None
) -> Any:
    """Fit a model to many samples of the documents, and then to all of them from the topics that those fits agree on.

    Parameters
    ----------
    model
        An `ETM`, `LDA` or `DynamicETM` with `inference="em"`, whose options all fits take. It is not changed.
    documents, times
        As for its `fit`.
    n_fits
        How many fits are pooled. By default 32, or fewer with over 312 topics.
    progress
        Is called after each of them, with the number done and the number in all.

    Returns
    -------
    An ordinary fitted model of the same class.
    """
    require_em(model)
    final = refits.unfitted(model)
    corpus = refits.documents_for(final, documents, times)
    start = agreed_start(final, corpus, n_fits, progress)
    # The start has the number of topics, which "auto" need not search for again.
    return final.set_params(n_components=None).fit_from(corpus, start).set_params(n_components=model.n_components)


def require_em(model: Any) -> None:
    refits.require_topic_model(model, "A consensus")
    if not refits.is_by_em(model):
        raise InputError("A consensus ends with a fit by EM. Use --model etm, lda or dynamic-etm, with --inference em.")


def agreed_start(
    model: Any, corpus: Corpus, n_fits: int | None = None, progress: refits.Counter | None = None
) -> Start:
    """Return the topics that best stand for those of `n_fits` fits, each with a sample and a seed of its own."""
    model._check_options()
    n_topics, random = number_of_topics(model, corpus), model._random().spawn(2)[1]
    most = _MOST_POOLED // n_topics
    n_fits = min(_USUAL_FITS, most) if n_fits is None else require_count(n_fits, "n_fits", 2)
    if n_fits > most:
        raise InputError(f"A consensus pools at most {_MOST_POOLED:,} topics. Set n_fits to at most {most:,}.")
    sampler = refits.Sampler(corpus, random)
    sampler.require_enough()
    share = min(_SHARE, max(_MOST_COUNTS / corpus.counts.nnz, _DOCUMENTS_A_TOPIC * n_topics / len(sampler.rows)))
    template, pool = refits.hastened(refits.for_refits(model, seed_words=model.seed_words)), _Pool()
    for done in range(1, n_fits + 1):
        sample = corpus[sampler.parts(share)[0]]
        if n_topics > capacity(sample.counts):
            raise InputError(
                f"{share:.0%} of these documents cannot carry {n_topics:,} topics. Ask for fewer --topics."
            )
        pool.add(refits.Refitter(template, sample, random).fit(n_topics))
        if progress:
            progress(done, n_fits)
    return pool.start(n_topics)


class _Pool:
    """The topics of all fits. Their roots are kept in half precision, which is ample for a start."""

    def __init__(self) -> None:
        self._roots: list[np.ndarray] = []
        self._signatures: list[csr_array] = []
        self._shares: list[np.ndarray] = []
        self._background: Any = 0.0
        self._background_shares: list[float] = []
        self._n_seeded = 0

    def add(self, fit: Any) -> None:
        topics = fit.mean_components_
        columns = top_columns(whole := signatures(topics), _WORDS)
        parts = np.take_along_axis(whole, columns, axis=1).ravel(), columns.ravel()
        self._signatures.append(csr_array((*parts, np.arange(0, columns.size + 1, columns.shape[1])), whole.shape))
        self._roots.append(np.sqrt(topics).astype(np.float16))
        self._shares.append(fit.topic_shares_ + 1e-9)
        if fit.background_ is not None:
            self._background = self._background + fit.background_
            self._background_shares.append(fit.background_share_)
        if len(self._roots) == 1:
            self._n_seeded = int(fit.seed_account_["topic"].count()) if fit.seed_words is not None else 0

    def start(self, n_topics: int) -> Start:
        pooled = vstack(self._signatures, format="csr")
        with serial_blas:
            members = group((pooled @ pooled.T).toarray(), n_topics, self._n_seeded)
            weights = (members * np.concatenate(self._shares)).astype(np.float32)
            blocks = zip(np.split(weights, len(self._roots), axis=1), self._roots, strict=True)
            topics = sum(block @ np.square(roots, dtype=np.float32) for block, roots in blocks)
        background: dict[str, Any] = {}
        if self._background_shares:
            background = {"background": self._background, "background_share": float(np.mean(self._background_shares))}
        return Start(
            topics=np.asarray(topics), shares=weights.sum(axis=1), keep_order=False, company=_COMPANY_LEFT, **background
        )


def group(likeness: np.ndarray, n_groups: int, n_fixed: int = 0) -> np.ndarray:
    """Return groups x items, true for members, by spherical k-means on the items' cosines from well-chosen centres.

    The first `n_fixed` items start the first groups.
    """
    members = np.zeros((n_groups, len(likeness)), bool)
    members[np.arange(n_groups), _representatives(likeness, n_groups, n_fixed)] = True
    for _ in range(_REGROUPINGS):
        sums = members @ likeness
        cosines = sums / np.sqrt(np.vecdot(sums, members)).clip(1e-12)[:, None]
        nearest = cosines.argmax(axis=0) == np.arange(n_groups)[:, None]
        members = np.where(nearest.any(axis=1, keepdims=True), nearest, members)
    return members


def _representatives(likeness: np.ndarray, n_chosen: int, n_fixed: int) -> list[int]:
    """Choose items so that every item is as like one of them as can be: greedily, and then by swapping each in turn."""
    chosen, covered = list(range(n_fixed)), np.zeros(len(likeness), likeness.dtype)
    gains = likeness.sum(axis=0, dtype=np.float64)
    for _ in range(1 + _SWAP_ROUNDS):
        for place in range(n_fixed, n_chosen):
            others = chosen[:place] + chosen[place + 1 :]
            now = likeness[others].max(axis=0, initial=0)
            rows = np.flatnonzero(now != covered)
            for level, sign in ((now, 1), (covered, -1)):
                gains += sign * np.maximum(likeness[rows] - level[rows, None], 0).sum(axis=0, dtype=np.float64)
            covered = now
            chosen[place : place + 1] = [int(np.where(np.isin(np.arange(len(gains)), others), -1, gains).argmax())]
    return chosen
