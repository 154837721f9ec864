"""The options of word embeddings."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from dpgm.models.options import number


@dataclass(eq=False, repr=False, kw_only=True)
class EmbeddingOptions:
    """The options of every model with word embeddings.

    Parameters
    ----------
    embeddings
        Where word vectors come from. From the corpus: spectral, skipgram or cbow. From outside: a word2vec, GloVe or
        fastText file, or a pretrained encoder's folder or hub id. In Python also a mapping from words to vectors, or an
        array with a row for each word. By default, spectral.
    embedding_size
        The most dimensions of the word embeddings.
    embedding_weight
        How much the embeddings count beside the corpus's spectral vectors, from 0 to 1. With 1 they are used as they
        are, whatever their size. By default they are combined.
    download
        Fetch the encoder that --embeddings names from its hub, if it is not yet on this computer.
    """

    embeddings: Any = None
    embedding_size: int = number(192, Integral, 2, 2048)
    embedding_weight: float | None = number(None, Real, 0, 1)
    download: bool = False
