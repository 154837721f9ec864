"""The E-step with topics and priors that depend on a document's time."""

from collections.abc import Iterator

import numpy as np

from dpgm.em.dynamic.eras import sum_by
from dpgm.em.steps import Batch, Steps
from dpgm.kernels import lanes
from dpgm.training import Step

# A topic follows a word through time if it has this many tokens of it. At most so many such pairs are followed.
_LEAST_TOKENS = 4.0
MOST_PAIRS = 2**16
# An era's shares are drawn towards those of all time, as if by this many documents.
_PRIOR_DOCUMENTS = 10
_LEAST_PRIOR = 0.02
# Expected counts scatter less than true ones, so they overstate how mixed the documents are.
_CONCENTRATION_KEPT = 0.8
# A sparser prior blurs a few topics of very short documents, whose counts then seem to confirm it.
_LEAST_CONCENTRATION = 1.0
_SAMPLE = 20_000


def period_priors(shares: np.ndarray, mean_prior: float) -> np.ndarray:
    """Each topic's pseudo-count in a document of each period. The floor keeps an absent topic within reach."""
    return mean_prior * (shares * shares.shape[-1] + _LEAST_PRIOR) / (1 + _LEAST_PRIOR)


class DatedSteps(Steps):
    """`Steps` for documents in order of their cells, with the undated last.

    Only the commonest pairs of a topic and a word change here, so a pass costs little more than a static one.

    Attributes
    ----------
    pair_topics, pair_words
        The pairs that are followed, in order of topic.
    factors
        Eras x pairs: a word's probability in a topic, over its mean through time. The caller keeps it up to date.
    pair_counts
        Cells x pairs: the counts of the last pass.
    mean_prior
        A topic's mean pseudo-count in a document. It rises, up to `most_prior`, if documents prove to be more mixed.
    priors
        The pseudo-counts of the topics in each era, in the last pass.
    """

    LASTING = (
        *Steps.LASTING,
        *("pair_topics", "pair_words", "_places", "factors", "pair_counts"),
        *("mean_prior", "priors", "distinctness"),
    )

    def follow(self, cells: np.ndarray, cell_eras: np.ndarray, n_eras: int, most_prior: float) -> None:
        """Take each document's cell and each cell's era, and choose the pairs."""
        self._take_cells(cells, cell_eras)
        self.mean_prior, self.most_prior = self.recipe.document_prior, most_prior
        by_topic = self.word_counts.T.ravel()
        pairs = np.flatnonzero(by_topic >= _LEAST_TOKENS)
        pairs = np.sort(pairs[np.argsort(-by_topic[pairs], kind="stable")[:MOST_PAIRS]])
        self.pair_topics, self.pair_words = np.divmod(pairs, len(self.word_counts))
        self._places = self.pair_words * self.word_counts.shape[1] + self.pair_topics
        self.factors = np.ones((n_eras, len(pairs)), np.float32)
        self.pair_counts = self.priors = np.zeros((0, 0), np.float32)

    def era_tokens(self) -> np.ndarray:
        """Eras x topics, with the background and the spare columns."""
        mine = self._my_rows
        by_cell = self.workers.team.sum(sum_by(self._cells[mine], len(self.cell_eras) + 1, self._document_counts[mine]))
        return sum_by(self.cell_eras, len(self.factors), by_cell[:-1].astype(np.float64))

    def shared_priors(self) -> tuple[np.ndarray, np.ndarray]:
        priors = np.vstack([period_priors(self._era_shares(), self.mean_prior), super().shared_priors()[0]])
        return priors, np.append(self.cell_eras, len(self.factors))[self._cells]

    def expect(self, momentum: float, *, learns: bool = True) -> Step:
        shares = self._era_shares()
        if learns and self.mean_prior < self.most_prior:
            concentration = max(_CONCENTRATION_KEPT * self._concentration(shares), _LEAST_CONCENTRATION)
            self.mean_prior = float(np.clip(concentration / self.n_topics, self.mean_prior, self.most_prior))
        self.priors = period_priors(shares, self.mean_prior)
        self._found: dict[int, tuple[int, np.ndarray]] = {}
        step = self._read_all(momentum, learns=learns)
        self.pair_counts = np.zeros((len(self.cell_eras), len(self._places)), np.float32)
        for first_row in sorted(self._found):
            cell, counts = self._found.pop(first_row)
            self.pair_counts[cell] += counts
        self.workers.team.sum(self.pair_counts)
        return step

    def share_split_by_time(self, least: float) -> float:
        """The share of the tokens in topics that may be one subject in two eras.

        Such are a topic and its nearest in words, if time makes more than `least` of how documents differ between them.
        """
        roots = np.sqrt(self.in_topics() / (self.in_topics().sum(axis=0) + np.float32(1e-9)))
        nearest = (roots.T @ roots - np.eye(self.n_topics)).argmax(axis=1)
        rows = slice(0, self._edges[-2], 1 + self._edges[-2] // _SAMPLE)
        by_document = self.document_counts[rows, : self.n_topics]
        by_era = sum_by(self.cell_eras[self._cells[rows]], len(self.factors), by_document)
        in_all, in_eras, in_documents = (
            (tokens * tokens[:, nearest] / (tokens + tokens[:, nearest] + 1e-9)).sum(axis=0, dtype=np.float64)
            for tokens in (by_era.sum(axis=0, keepdims=True), by_era, by_document)
        )
        split = np.flatnonzero(in_all - in_eras > least * np.maximum(in_all - in_documents, 1))
        return float(by_era[:, np.union1d(split, nearest[split])].sum() / (by_era.sum() + 1e-9))

    def _take_cells(self, cells: np.ndarray, cell_eras: np.ndarray) -> None:
        self._cells, self.cell_eras = cells, cell_eras
        self._edges = np.searchsorted(cells, np.arange(len(cell_eras) + 2))

    def _read_all(self, momentum: float, *, learns: bool) -> Step:
        return super().expect(momentum, learns=learns)

    def _era_shares(self) -> np.ndarray:
        tokens = self.era_tokens()[:, : self.n_topics]
        tokens += _PRIOR_DOCUMENTS * tokens.sum(axis=0) / self._edges[-2] + 1e-20
        return tokens / tokens.sum(axis=1, keepdims=True)

    def _concentration(self, shares: np.ndarray) -> float:
        """The total pseudo-count that would scatter the documents about their eras' `shares` as they are."""
        rows = slice(0, self._edges[-2], 1 + self._edges[-2] // _SAMPLE)
        counts, shares = self.document_counts[rows, : self.n_topics], shares[self.cell_eras[self._cells[rows]]]
        lengths, spread = counts.sum(axis=1, dtype=np.float64), 1 - np.vecdot(shares, shares)
        scatter = np.square(counts - lengths[:, None] * shares).sum(axis=1)
        # The scatter runs from that of tokens drawn one by one to that of documents of one topic.
        weights = 1 / (lengths + lengths.mean()) ** 2
        excess, widest = weights @ (scatter - lengths * spread), weights @ (lengths * (lengths - 1) * spread)
        return float(widest / max(excess, 1e-9) - 1)

    def _batches(self, block: Batch, part: np.ndarray) -> Iterator[Batch]:
        weights, floors = lanes.padded(block.weights), lanes.padded(block.floors)
        mean_weights, mean_floors = weights.take(self._places), floors.take(self._places)
        counted = part.take(self._places)
        for cell in np.unique(self._cells[block.rows]).tolist():
            rows = slice(max(block.rows.start, self._edges[cell]), min(block.rows.stop, self._edges[cell + 1]))
            if cell == len(self.cell_eras):
                yield block._replace(rows=rows)
                return
            era = self.cell_eras[cell]
            weights.ravel()[self._places] = moved = mean_weights * self.factors[era]
            floors.ravel()[self._places] = mean_floors * self.factors[era]
            added = np.bincount(self.pair_topics, moved - mean_weights, weights.shape[1])
            scales = (block.scales / (1 + block.scales * added)).astype(np.float32)
            prior = np.zeros_like(block.prior)
            prior[0, : self.n_topics] = self.priors[era]
            yield Batch(rows, weights, floors, scales, prior)
            before, counted = counted, part.take(self._places)
            self._found[rows.start] = cell, counted - before
