"""The topics' tokens in all of a corpus of which only a sample was fitted, added up by runs of documents."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.dynamic.eras import runs, sum_by
from dpgm.em.dynamic.learner import DynamicTopics
from dpgm.em.inference import posterior_counts
from dpgm.parallel import Workers, slices

# Enough to show how a period's documents differ.
_RUNS_PER_PERIOD, _MOST_RUNS = 100, 50_000
_BLOCK_CELLS = 4_000_000


def tokens_by_run(
    counts: csr_array, periods: np.ndarray, eras: np.ndarray, fit: DynamicTopics, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Return each run's tokens in the topics, and its period. `periods` are the documents', `eras` the periods'."""
    n_topics, rows = fit.priors.shape[1], np.flatnonzero(periods >= 0)
    rows = rows[np.argsort(periods[rows], kind="stable")]
    n_runs = int(np.clip(_MOST_RUNS // len(eras), 2, _RUNS_PER_PERIOD))
    keys, groups = np.unique(periods[rows] * n_runs + runs(periods[rows], n_runs), return_inverse=True)
    tokens, row_eras = np.zeros((len(keys), n_topics)), eras[periods[rows]]
    for era, in_topics in enumerate(fit.priors):
        prior = np.append(in_topics, fit.means.document_prior[n_topics:])
        places = np.flatnonzero(row_eras == era)
        places = places[workers.team.share(len(places))]
        distributions = fit.drifting.in_era(era)
        for block in slices(len(places), _BLOCK_CELLS // len(prior)):
            found = posterior_counts(counts[rows[places[block]]], distributions, prior, workers.count) - prior
            tokens += sum_by(groups[places[block]], len(keys), found[:, :n_topics])
    return workers.team.sum(tokens), keys // n_runs
