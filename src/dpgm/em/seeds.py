"""How lists of seed words draw the first topics of a fit, one for each list, towards them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dpgm.embeddings.spectral import rarities

# At a strength of 1: what a seed adds to its topic's prior in a document, and the most that seeds add to a document's
# cosine with their first cluster.
_TOKENS_PER_SEED, _CLUSTER_BONUS = 2.0, 0.3


class Seeds(NamedTuple):
    """`members` is words x lists, with a 1 for each seed."""

    members: csr_array
    strength: float = 1.0

    def for_clusters(self, counts: csr_array) -> np.ndarray:
        """Documents x lists: what is added to a document's cosine with each list's cluster. Rare seeds say more."""
        scores = (counts.log1p() @ (self.members * rarities(counts, power=1)[:, None])).toarray()
        scores /= np.sqrt(np.diff(counts.indptr))[:, None]
        highs = np.array([np.quantile(column[column > 0], 0.9) if column.any() else 1 for column in scores.T])
        return (_CLUSTER_BONUS * min(self.strength, 2) * np.minimum(scores / highs, 1)).astype(np.float32)

    def for_documents(self, counts: csr_array) -> np.ndarray:
        """Documents x lists: pseudo-counts for the topics whose seeds a document uses."""
        return _TOKENS_PER_SEED * self.strength * (counts @ self.members).toarray()

    def for_words(self, frequencies: np.ndarray) -> np.ndarray:
        """Words x lists: pseudo-counts. More than a seed's own frequency would crowd the topic's other words out."""
        shared = frequencies / np.maximum(self.members.sum(axis=1), 1)
        return (self.members * (self.strength / (1 + self.strength) * shared)[:, None]).toarray()
