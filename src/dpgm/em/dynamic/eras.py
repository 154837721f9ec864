"""Groups of periods and of documents. An era is a run of periods within which the topics' words stay the same."""

import numpy as np
from scipy.sparse import csr_array

MOST_ERAS = 64
_LEAST_CELLS = 10


def choose_eras(positions: np.ndarray, tokens: np.ndarray, most: int = MOST_ERAS) -> np.ndarray:
    """Return each period's era, given its tokens. Up to `most` periods are an era each.

    Beyond that, neighbours are joined where the least text is moved the least in time, so no era bridges a long gap.
    """
    # Empty periods count a little, so that a long stretch of them has eras of its own.
    weights, centres = np.sqrt(tokens + 0.01 * tokens.mean()), positions.astype(float)
    firsts = np.arange(len(positions))
    while len(firsts) > most:
        left = int(np.argmin(np.diff(centres) ** 2 / (1 / weights[:-1] + 1 / weights[1:])))
        pair = slice(left, left + 2)
        centres[left], weights[left] = np.average(centres[pair], weights=weights[pair]), weights[pair].sum()
        firsts, centres, weights = (np.delete(array, left + 1) for array in (firsts, centres, weights))
    return np.searchsorted(firsts, np.arange(len(positions)), side="right") - 1


def era_positions(eras: np.ndarray, positions: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """The mean time of each era's tokens."""
    weights = tokens + 1e-6 * tokens.mean()
    return np.bincount(eras, weights * positions) / np.bincount(eras, weights)


def choose_cells(
    eras: np.ndarray, periods: np.ndarray, times: np.ndarray, parents: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each era in two cells, the units of evidence that words change. Return the documents' cells and their eras.

    A change is believed if other cells predict it, so the passages of one text must stay together. Without `parents`,
    all documents of one exact time might be one text. Only if that leaves too few cells are they runs of rows.
    Undated documents get the number after the last cell.
    """
    rows = np.flatnonzero(periods >= 0)
    moments = np.unique(times, return_inverse=True)[1]
    for owners in (moments, None) if parents is None else (parents,):
        sources, source_periods = find_sources(rows, periods, owners)
        source_eras = eras[source_periods]
        n_parts = max(2, -(-_LEAST_CELLS // len(np.unique(source_eras))))
        used, source_cells = np.unique(source_eras * n_parts + runs(source_eras, n_parts), return_inverse=True)
        if len(used) >= _LEAST_CELLS:
            break
    cells = np.full(len(periods), len(used))
    cells[rows] = source_cells[sources]
    return cells, used // n_parts


def find_sources(rows: np.ndarray, periods: np.ndarray, parents: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Number the texts that some dated `rows` come from, in order of time. Return each row's, and their periods."""
    owners = rows if parents is None else parents[rows] - parents.min()
    keys, sources = np.unique(periods[rows] * (owners.max() + 1) + owners, return_inverse=True)
    return sources, keys // (owners.max() + 1)


def runs(groups: np.ndarray, n_runs: int) -> np.ndarray:
    """Cut each of the sorted `groups` into runs of about equal length. Return each member's run within its group."""
    return (np.arange(len(groups)) - np.searchsorted(groups, groups)) * n_runs // np.bincount(groups)[groups]


def sum_by(groups: np.ndarray, n_groups: int, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """Add up the rows of `values`, or those in `rows`, by their groups."""
    entries = np.ones(len(groups), values.dtype), (groups, np.arange(len(groups)) if rows is None else rows)
    return csr_array(entries, shape=(n_groups, len(values))) @ values
