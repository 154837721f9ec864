"""The options of models that read texts in order."""

from dataclasses import dataclass
from numbers import Integral, Real

from dpgm.models.options import choice, number


@dataclass(eq=False, repr=False, kw_only=True)
class SequenceOptions:
    """How texts are read as sequences.

    Parameters
    ----------
    vocabulary_size
        Texts: the most distinct words. Rarer ones are read as one unknown word.
    tokenization
        Texts: "words" sets punctuation apart and uses small letters, and "spaces" takes what stands between spaces as
        it is. "auto" takes "spaces" if the punctuation already stands apart.
    dropout
        Texts: the share of the decoder's inputs and outputs that is dropped in training.
    """

    vocabulary_size: int = number(10_000, Integral, 1, 10**6)
    tokenization: str = choice("auto", "words", "spaces")
    dropout: float = number(0.5, Real, 0, 0.95)
