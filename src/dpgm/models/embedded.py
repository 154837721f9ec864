"""What the models with word embeddings share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.embeddings import spectral
from dpgm.embeddings.blending import Embeddings
from dpgm.kernels.sparse import as_kernel_input
from dpgm.models.base import Model
from dpgm.parallel import Workers, serial_blas


class Embedded(Model):
    """A model with `EmbeddingOptions`. It comes first among the model's bases."""

    embedding_size: int
    n_jobs: int | None

    def _embed(self, corpus: Corpus, random: np.random.Generator) -> Embeddings | None:
        self.embedding_account_: list[tuple[str, str]] = []
        return None

    def _embedding_matrix(self, corpus: Corpus, random: np.random.Generator) -> np.ndarray:
        self._embed(corpus, random)
        counts = as_kernel_input(corpus.counts[np.diff(corpus.counts.indptr) > 0])
        with serial_blas, Workers(self.n_jobs) as workers:
            return spectral.decompose(counts, self.embedding_size, random, workers).word_vectors()

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"embedding_account": getattr(self, "embedding_account_", [])}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self.embedding_account_ = [(str(label), str(value)) for label, value in state.get("embedding_account", [])]
