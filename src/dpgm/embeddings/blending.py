"""Vectors from some source, and how they are combined with the corpus's own."""

from typing import NamedTuple

import numpy as np


class Embeddings(NamedTuple):
    """What a source knows of a corpus. A row of zeros stands for a word that it lacks."""

    words: np.ndarray
    weight: float | None = None
