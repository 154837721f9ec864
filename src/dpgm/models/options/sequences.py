"""The options of models that read texts in order."""

from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from dpgm.models.options import choice, number
from dpgm.models.options.base import ModelOptions
from dpgm.models.options.gradients import GradientOptions, RuleOptions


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


@dataclass(eq=False, repr=False)
class TopicRNNOptions(RuleOptions, ModelOptions):
    """The options of a language model with topics. A row of a batch is a chunk of a document.

    Parameters
    ----------
    n_components
        The number of topics. By default it grows with the corpus, up to 100.
    context
        The topic vector: "gaussian", or proportions on the "simplex". The baselines are "lda", whose proportions are
        fitted first and then fixed, and "none", the plain language model.
    cell
        The recurrent cell.
    hidden_size
        The units in a recurrent layer, and in a word's embedding.
    n_layers
        The recurrent layers.
    stop_words
        The words that topics do not bias, besides punctuation: a file with one on each line, or the words with commas
        between them. By default, the function words of the texts' languages, numbers and single letters.
    vocabulary_size
        The most distinct words. Rarer ones are read as one unknown word.
    tokenization
        "words" sets punctuation apart and uses small letters. "spaces" takes what stands between spaces as it is, and
        each line as a sentence. "auto" takes "spaces" if the punctuation already stands apart.
    window
        The earlier words from which the topic vector is inferred.
    truncation
        The words in a chunk, through which gradients flow back. By default 32, or fewer for short documents.
    dropout
        The share of each layer's inputs and outputs that is dropped in training. By default, less for more text.
    weight_decay
        How fast the weights shrink, in an epoch at the highest learning rate.
    tie_embeddings
        Whether one vector serves both to read a word and to predict it.
    shared_softmax
        Whether both sides of the stop-word gate range over all words, as in the thesis. It takes twice as long.
    features
        What `transform` gives. "thesis": the topic vector, and the last state. "pooled", which classifies better: the
        topic vector with repeated words damped, and the mean state.
    validation_fraction
        The share of the words, at most 20,000, that is set aside to stop the fit and to choose its best epoch.
    max_epochs
        The most passes through the documents. By default, fewer for more text.
    """

    n_components: int | None = number(None, Integral, 1, 2000)
    _: KW_ONLY
    context: str = choice("gaussian", "simplex", "lda", "none")
    cell: str = choice("gru", "lstm", "rnn")
    hidden_size: int = number(100, Integral, 1, 4096)
    n_layers: int = number(1, Integral, 1, 100)
    stop_words: Any = field(default=None, metadata={"flag_type": str})
    vocabulary_size: int = number(10_000, Integral, 1, 10**6)
    tokenization: str = choice("auto", "words", "spaces")
    window: int = number(200, Integral, 1, 10_000)
    truncation: int | None = number(None, Integral, 1, 10_000)
    dropout: float | None = number(None, Real, 0, 0.95)
    weight_decay: float = number(0.25, Real, 0, 100)
    tie_embeddings: bool = True
    shared_softmax: bool = False
    features: str = choice("thesis", "pooled")
    validation_fraction: float = number(0.1, Real, 0, 0.5)

    def unused_options(self) -> set[str]:
        if self.context in ("gaussian", "simplex"):
            return super().unused_options()
        of_rules = {option.name for option in fields(RuleOptions)} - {option.name for option in fields(GradientOptions)}
        return of_rules | ({"n_components", "window"} if self.context == "none" else set())
