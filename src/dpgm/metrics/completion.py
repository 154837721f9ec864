"""Document completion: how well half of a document predicts the other half."""

from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from dpgm.data import checks
from dpgm.em import sampling
from dpgm.em.inference import posterior_counts
from dpgm.errors import InputError
from dpgm.kernels.sparse import sampled_product

Average = Literal["token", "document"]


def split_counts(counts: Any, random_state: int = 0) -> tuple[csr_array, csr_array]:
    """Deal each token at random to a seen or an unseen half. Documents with an empty half are left out."""
    return split_rows(counts, random_state)[:2]


def scored_rows(counts: csr_array) -> np.ndarray | None:
    """Return the sample on which a model scores a large corpus, or None if it scores every document."""
    return sampling.sample_rows(counts, 1, np.random.default_rng(0)) if counts.nnz > sampling.MOST_ENTRIES else None


def split_rows(counts: Any, random_state: int = 0) -> tuple[csr_array, csr_array, np.ndarray]:
    """As `split_counts`, and also return the rows that are kept."""
    counts = checks.counts(counts).astype(np.float64)
    random = np.random.default_rng(random_state)
    fractions, wholes = np.modf(counts.data)
    seen = counts.copy()
    seen.data = random.binomial(wholes.astype(np.int64), 0.5) + fractions * random.integers(2, size=counts.nnz)
    unseen = counts - seen
    seen.eliminate_zeros()
    usable = (np.diff(seen.indptr) > 0) & (np.diff(unseen.indptr) > 0)
    if not usable.any():
        raise InputError("No document has enough known words to predict one half from the other. Give longer ones.")
    return seen[usable], unseen[usable], np.flatnonzero(usable)


def fold_in(topics: np.ndarray, counts: Any, prior: float | np.ndarray = 0.1, n_jobs: int | None = None) -> np.ndarray:
    """Infer documents' proportions under any `topics` (topics x words) and a Dirichlet `prior`."""
    counts = checks.counts(counts)
    if counts.shape[1] != topics.shape[1]:
        raise InputError(f"The topics have {topics.shape[1]:,} words, but the counts {counts.shape[1]:,} columns.")
    posterior = posterior_counts(counts, topics, np.broadcast_to(np.asarray(prior, float), len(topics)), n_jobs)
    return posterior / posterior.sum(axis=1, keepdims=True)


def completion_perplexity(
    proportions: np.ndarray, topics: np.ndarray, unseen: Any, average: Average = "token"
) -> float:
    """Return the perplexity of the `unseen` counts, given `proportions` inferred without them.

    The standard average is over all tokens. With "document", each document counts the same whatever its length.
    A word to which the topics give no probability makes the result infinite.
    """
    unseen = checks.counts(unseen)
    if proportions.shape != (unseen.shape[0], len(topics)) or topics.shape[1] != unseen.shape[1]:
        raise InputError(f"Proportions {proportions.shape} and topics {topics.shape} do not fit counts {unseen.shape}.")
    return perplexity(log_likelihoods(proportions, topics, unseen), unseen.sum(axis=1, dtype=np.float64), average)


def log_likelihoods(proportions: np.ndarray, topics: np.ndarray, counts: csr_array) -> np.ndarray:
    """Return the log-probability of each row of `counts` under its mixture of the `topics`."""
    scored = counts.astype(np.float64)
    with np.errstate(divide="ignore"):
        scored.data *= np.log(sampled_product(scored, proportions, topics.T), dtype=np.float64)
    return scored.sum(axis=1)


def perplexity(logs: np.ndarray, lengths: np.ndarray, average: Average) -> float:
    """Return it from each document's log-likelihood and number of tokens."""
    if average not in ("token", "document"):
        raise InputError(f'The average is "token" or "document", not {average!r}.')
    if not lengths.any():
        raise InputError("The unseen halves have no known word to predict.")
    logs, lengths = logs[lengths > 0], lengths[lengths > 0]
    return float(np.exp(-np.average(logs / lengths, weights=lengths if average == "token" else None)))
