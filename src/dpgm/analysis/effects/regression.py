"""Weighted least squares of all topics' scores on a design, with errors that allow for unequal and clustered noise."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.em.dynamic.eras import sum_by
from dpgm.parallel import slices

_RANK_TOLERANCE, _SPAN_TOLERANCE = 1e-11, 1e-5
_LEAST_SLACK = 0.1
_LEAST_TOPICAL = 0.05
_BLOCK = 4_000_000


class Estimates(NamedTuple):
    """Questions x topics, and for `freedom` one column. A question that the design cannot answer has NaN."""

    values: np.ndarray
    variances: np.ndarray
    freedom: np.ndarray


class Regression:
    """The expected shares `matrix @ coefficients` in each cell of a design.

    Each document has `scores` (documents x topics), a weight that they are already multiplied by, a cell and a cluster.
    Scores sum to less than the weight by what is in no topic, so a share is a ratio, and its residual is linearised.
    """

    def __init__(
        self, matrix: csr_array, scores: np.ndarray, weights: np.ndarray, cells: np.ndarray, clusters: np.ndarray
    ) -> None:
        n_cells = matrix.shape[0]
        keys, pieces = np.unique(clusters.astype(np.int64) * n_cells + cells, return_inverse=True)
        clusters, cells = np.divmod(keys, n_cells)
        residuals, weights = sum_by(pieces, len(keys), scores), np.bincount(pieces, weights)
        self.matrix, self.cell_weights = matrix, np.bincount(cells, weights, n_cells)

        topical = residuals.sum(axis=1, dtype=np.float64)
        totals, topical_totals = sum_by(cells, n_cells, residuals).astype(float), np.bincount(cells, topical, n_cells)
        self._factorise(self.cell_weights)
        least = _LEAST_TOPICAL * abs(topical.sum()) / weights.sum() + 1e-12
        topicality = np.maximum(matrix @ self._solve(matrix.T @ topical_totals), least)
        self._factorise(self.cell_weights * topicality)
        first = self._solve(matrix.T @ totals)
        self.coefficients = first + self._solve(matrix.T @ (totals - topical_totals[:, None] * (matrix @ first)))
        fitted = (matrix @ self.coefficients).astype(residuals.dtype)
        for rows in slices(len(cells), _BLOCK // scores.shape[1]):
            residuals[rows] -= topical[rows, None].astype(residuals.dtype) * fitted[cells[rows]]
        self._keep_clusters(residuals, weights * topicality[cells], cells, clusters)

    def estimate(self, questions: np.ndarray) -> Estimates:
        """Answer `questions @ coefficients`, where a question is a row of the design, or a sum of such."""
        scaled = questions / self._norms
        beyond = np.linalg.norm(scaled - scaled @ self._span @ self._span.T, axis=1)
        is_open = beyond > _SPAN_TOLERANCE * np.linalg.norm(scaled, axis=1)
        blocks = slices(len(questions), max(1, _BLOCK // self.matrix.shape[0]))
        answers = [self._variances(self.matrix @ self._solve(questions[block].T)) for block in blocks]
        parts = questions @ self.coefficients, *(np.vstack(part) for part in zip(*answers, strict=True))
        return Estimates(*(np.where(is_open[:, None], np.nan, part) for part in parts))

    def _factorise(self, weights: np.ndarray) -> None:
        gram = (self.matrix.T @ (self.matrix * weights[:, None])).toarray()
        self._norms = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
        values, vectors = np.linalg.eigh(gram / np.outer(self._norms, self._norms))
        is_kept = values > _RANK_TOLERANCE * values[-1]
        self._span = vectors[:, is_kept]
        self._whitening = self._span / np.sqrt(values[is_kept]) / self._norms[:, None]

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return self._whitening @ (self._whitening.T @ right)

    def _reach(self, rows: csr_array) -> np.ndarray:
        """Each row's squared length under the inverse of the Gram matrix."""
        blocks = slices(rows.shape[0], _BLOCK // len(self._norms))
        return np.concatenate([[], *(np.square(rows[block] @ self._whitening).sum(axis=1) for block in blocks)])

    def _keep_clusters(self, residuals: np.ndarray, weights: np.ndarray, cells: np.ndarray, owners: np.ndarray) -> None:
        """Clusters within one cell, as single documents are, are summed up once. The others are kept piece by piece."""
        n_cells, owners = self.matrix.shape[0], np.unique(owners, return_inverse=True)[1]
        self.n_clusters = int(owners[-1]) + 1
        members = csr_array((weights, cells, np.append(0, np.bincount(owners).cumsum())), (self.n_clusters, n_cells))
        is_spread = np.diff(members.indptr) > 1
        self._spread, self._spread_residuals = members[is_spread], residuals[is_spread[owners]].astype(float)
        if is_spread.any():
            residuals, weights, cells = (part[~is_spread[owners]] for part in (residuals, weights, cells))

        slack = 1 - weights * self._reach(self.matrix)[cells]
        inflation, unseen, dependence = _allowances(slack)
        squares = np.square(residuals, out=residuals)
        adjusted = csr_array((inflation.astype(squares.dtype), (cells, np.arange(len(cells)))), (n_cells, len(cells)))
        self._squares = (adjusted @ squares).astype(float)
        moments = weights**2, weights**2 * unseen, weights**4 * dependence
        self._moments = np.array([np.bincount(cells, part, n_cells) for part in moments], float)

        # What whole clusters show of a topic's usual noise, and of how heavy its tails are.
        totals, sizes, spread_slack = self._of_spread(np.ones(n_cells))
        sizes, slack = np.append(weights, sizes), np.append(slack, spread_slack).clip(0)
        if slack.sum() < 0.5:
            # The formula fits every cluster exactly, so all that differs between them might be noise.
            squares, sizes, slack = squares[:0], members.sum(axis=1), np.full(self.n_clusters, 1 - 1 / self.n_clusters)
            totals = members @ self.matrix @ self.coefficients
            totals -= np.outer(sizes / sizes.sum(), totals.sum(axis=0))
        second = squares.sum(axis=0, dtype=float) + (totals**2).sum(axis=0)
        fourth = np.einsum("nk,nk->k", squares, squares, dtype=float) + (totals**4).sum(axis=0)
        self._usual = second / (sizes**2 @ slack)
        self._kurtosis = fourth / (second**2 + 1e-300) * (sizes**2).sum() ** 2 / (sizes**4).sum()

    def _of_spread(self, pull: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the clusters that span cells: their summed residuals, their weight, and 1 less their leverage."""
        spread = self._spread
        own = pull[spread.indices]
        summing = csr_array((own, np.arange(spread.nnz), spread.indptr), (spread.shape[0], spread.nnz))
        pulled = csr_array((own * spread.data, spread.indices, spread.indptr), spread.shape)
        leverage = self._reach(pulled @ self.matrix) / (spread @ pull**2 + 1e-300)
        return summing @ self._spread_residuals, spread @ np.abs(pull), 1 - leverage

    def _variances(self, pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`pulls` (cells x questions) is how far a unit of weighted score in a cell moves an answer.

        A cluster's square is divided by 1 less its leverage along the question, and the degrees of freedom follow
        Satterthwaite, much as in Bell and McCaffrey's CR2.
        """
        squared = pulls.T**2
        variances, (size, missed) = squared @ self._squares, self._moments[:2] @ squared.T
        between, unevenness = size.copy(), squared**2 @ self._moments[2]
        for question, pull in enumerate(pulls.T if self._spread.nnz else ()):
            totals, sizes, slack = self._of_spread(pull)
            (inflation, unseen, dependence), balances = _allowances(slack), self._spread @ pull
            variances[question] += inflation @ totals**2
            size[question] += sizes @ sizes
            missed[question] += balances**2 @ unseen
            between[question] += balances @ balances
            unevenness[question] += sizes**4 @ dependence
        freedom = np.maximum(size**2 / (unevenness + 1e-300), 1)[:, None]
        variances += missed[:, None] * self._usual
        # A few documents often lack a rare topic altogether, and would then claim to know its share exactly.
        trust = freedom / (freedom + self._kurtosis)
        return np.maximum(variances, trust * variances + (1 - trust) * between[:, None] * self._usual), freedom


def _allowances(slack: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From 1 less a cluster's leverage: the factor on its square, the share of its noise that it is fitted too closely
    to show, and the factor by which its residual's dependence on the others costs degrees of freedom."""
    inflation = 1 / np.maximum(slack, _LEAST_SLACK)
    return inflation, np.clip(1 - slack / _LEAST_SLACK, 0, 1), np.minimum(inflation, 2)
