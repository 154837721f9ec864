"""The last passes of a dynamic fit to a large corpus, which read all the documents after a sample has formed topics."""

import numpy as np

from dpgm.em import runs
from dpgm.em.dynamic.steps import DatedSteps
from dpgm.em.steps import Batch
from dpgm.kernels import lanes
from dpgm.parallel import balanced_rows
from dpgm.training import Step


class WholeSteps(DatedSteps):
    """Takes the place of a sample's `DatedSteps`, with the same pairs. It keeps no tokens for a document.

    Until its first pass, the words' counts are still the sample's.
    """

    LASTING = (*DatedSteps.LASTING, "_sizes", "_era_tokens")

    def __init__(self, sample: DatedSteps, reader: runs.Reader, cells: np.ndarray, cell_eras: np.ndarray) -> None:
        """The `reader` has the documents in order of their `cells`."""
        self._sizes, self._era_tokens = sample.sizes(np.float64), sample.era_tokens()
        vars(self).update(vars(sample))
        del self.counts, self._parts
        self._document_counts, self._is_whole = lanes.zeros(0, self.word_counts.shape[1]), True
        self.tilts = self.own_priors = None
        self._reader, self.census, self.most_prior = reader, reader.census, self.mean_prior
        self._take_cells(cells[reader.order], cell_eras)

    def sizes(self, kind: type = np.float32) -> np.ndarray:
        return self._sizes.astype(kind)

    def era_tokens(self) -> np.ndarray:
        return self._era_tokens.copy()

    def _read_all(self, momentum: float, *, learns: bool) -> Step:
        reader, team, (prior, odds) = self._reader, self.workers.team, self.prior_and_odds(self.sizes())
        team.check_agreement(self.scales)
        blocks = balanced_rows(reader.pointers, team.size * -(-reader.pointers[-1] // (runs.MOST_AT_ONCE * team.size)))
        part, tokens = lanes.zeros(*self.word_counts.shape), np.zeros((len(self.factors) + 1, len(self._sizes)))
        eras, log_likelihood = np.append(self.cell_eras, -1), 0.0
        self.word_counts[:] = 0
        for rows in blocks[team.share(len(blocks))]:
            for batch in self._batches(Batch(rows, self.weights, self.floors, self.scales, prior), part):
                sizes, found = reader.add_up(reader.runs(batch.rows), batch, odds, self, part)
                tokens[eras[self._cells[batch.rows.start]]] += sizes
                log_likelihood += found
            self.word_counts += part
            part[:] = 0
        team.sum(self.word_counts)
        self._sizes, self._era_tokens = team.sum(tokens).sum(axis=0), tokens[:-1]
        return Step(team.total(log_likelihood)[0] / self.census.n_tokens, 1.0)
