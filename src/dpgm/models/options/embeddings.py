"""The options of word embeddings."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from dpgm.models.options import number
from dpgm.models.options.base import Options


@dataclass(eq=False, repr=False, kw_only=True)
class EmbeddingOptions(Options):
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
        How much the embeddings count beside the corpus's spectral vectors: by default, 0.5. With 1 they are used
        as they are, whatever their size.
    download
        Fetch the encoder that --embeddings names from its hub, if it is not yet on this computer.
    """

    embeddings: Any = field(default=None, metadata={"flag_type": str})
    embedding_size: int = number(192, Integral, 2, 2048)
    embedding_weight: float | None = number(None, Real, 0.01, 1)
    download: bool = False

    def unused_options(self) -> set[str]:
        blends_nothing = self.embeddings is None and self.embedding_weight != 1
        return super().unused_options() | ({"embedding_weight"} if blends_nothing else set())


@dataclass(eq=False, repr=False, kw_only=True)
class Word2VecOptions:
    """The options of skip-gram and CBOW.

    Parameters
    ----------
    size
        The dimensions of a vector.
    window
        The most words on each side that count as a word's context. Uncounted words, such as stop words, are skipped.
    negatives
        The random words that are drawn against each true one.
    epochs
        The passes through the documents. By default 5, or up to 50 for a small corpus.
    subsample
        Words with more than about this share of the tokens are thinned out. 0 keeps them all.
    learning_rate
        The first step size, which then falls to nearly 0. By default 0.025 for skip-gram and 0.05 for CBOW.
    """

    size: int = number(100, Integral, 2, 2048)
    window: int = number(5, Integral, 1, 1000)
    negatives: int = number(5, Integral, 1, 100)
    epochs: int | None = number(None, Integral, 1)
    subsample: float = number(1e-3, Real, 0, 1)
    learning_rate: float | None = number(None, Real, 1e-6, 1)
