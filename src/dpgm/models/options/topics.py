"""The options of the static topic models."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, ClassVar, Literal

from dpgm.models.options import choice, number
from dpgm.models.options.base import ModelOptions, Needs, only_with
from dpgm.models.options.embeddings import EmbeddingOptions
from dpgm.models.options.gradients import RuleOptions


@dataclass(eq=False, repr=False)
class TopicOptions(ModelOptions):
    """The options of every topic model.

    Parameters
    ----------
    n_components
        The number of topics, the background not counted. By default it grows with the corpus, up to 50. "auto"
        chooses it from trial fits.
    random_state
        The seed. The same seed gives the same result on any number of cores.
    max_epochs
        The most passes through the documents. By default 200 or, for a fit in batches, a number that suits the corpus.
    """

    n_components: Any = number(None, Integral, 1, 2000, or_word="auto", flag_type=int | Literal["auto"])

    def unused_options(self) -> set[str]:
        unused = super().unused_options()
        if getattr(self, "seed_words", "") is None:
            unused.add("seed_strength")
        # The embeddings may name an encoder, which is a network however the topics are fitted.
        return unused if getattr(self, "embeddings", None) is None else unused - {"device"}


@dataclass(eq=False, repr=False, kw_only=True)
class DirichletOptions:
    """The options of a fit that shares each document's tokens among the topics.

    Parameters
    ----------
    doc_topic_prior
        A topic's mean pseudo-count in a document; smaller gives a document fewer topics. By default 0.1, or less
        with over 100 topics.
    tol
        Stop once a pass moves less than this share of the tokens between topics.
    """

    doc_topic_prior: float | None = number(None, Real, 1e-4, 1e4)
    tol: float = number(0.0035, Real, 0, 1)


@dataclass(eq=False, repr=False, kw_only=True)
class SteeringOptions:
    """What a fit by EM can be told beside the documents' words.

    Parameters
    ----------
    seed_words
        Lists of words, each of which gets a topic under its name: a file with lines such as "war: army, navy", or one
        such line. Give it as often as you need. In Python also a mapping from names to words.
    seed_strength
        How strongly the seed words draw their topics towards them.
    pool
        A column, such as the author or the thread, by which short documents lend each other evidence during the fit.
    prevalence
        A formula of the columns that make topics more or less likely in a document, as in "party + bs(year, 5)".
    """

    seed_words: Any = field(default=None, metadata={"flag_type": list[str], "is_switch": True})
    seed_strength: float = number(1.0, Real, 0.01, 100)
    pool: str | None = None
    prevalence: str | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class BackgroundOptions(DirichletOptions):
    """The options of an embedded topic model's fit by EM.

    Parameters
    ----------
    background
        Set aside the words that belong to no topic.
    distinctness
        How strongly topics give up to the background the words that other topics use too.
    smoothing
        How strongly a topic is drawn towards the words that lie near it among the embeddings.
    """

    background: bool = True
    distinctness: float = number(0.22, Real, 0, 100)
    smoothing: float = number(0.16, Real, 1e-4, 1e4)


@dataclass(eq=False, repr=False, kw_only=True)
class EncoderOptions(RuleOptions):
    """The options of a network that infers a document's topics from its words.

    Parameters
    ----------
    start
        Where the network's topics start: at those that EM finds, or at random.
    hidden_sizes
        The widths of the encoder's hidden layers. By default they suit the model.
    weight_decay
        The L2 penalty on the encoder's weights.
    sparse_updates
        On the CPU, update the encoder's first layer only at the words of a batch. Without it, Adam visits every word
        in every step, which takes several times the time and memory.
    """

    start: str = choice("em", "random")
    hidden_sizes: tuple[int, ...] | None = None
    weight_decay: float = number(1.2e-6, Real, 0, 1)
    sparse_updates: bool = True


@dataclass(eq=False, repr=False, kw_only=True)
class ETMOptions(SteeringOptions, EncoderOptions, EmbeddingOptions, BackgroundOptions, TopicOptions):
    """The options of the embedded topic model.

    Parameters
    ----------
    inference
        "em" is fast and has a background. "amortized" is the published model, fitted with an encoder network.
    learn_embeddings
        Let the amortized fit move the word embeddings too.
    guidance
        How strongly a document is drawn towards the topics of the documents most like it among the embeddings. By
        default 1, but with spectral embeddings 0, or 0.5 if documents have under 10 different words.
    """

    NEEDS: ClassVar[Needs] = (
        only_with(BackgroundOptions, inference=("em",))
        | only_with(["distinctness"], inference=("em",), background=(True,))
        | only_with(SteeringOptions, inference=("em",))
        | only_with(["guidance"], inference=("em",))
        | only_with(EncoderOptions, inference=("amortized",))
        | only_with(["learn_embeddings"], inference=("amortized",))
    )

    inference: str = choice("em", "amortized")
    learn_embeddings: bool = False
    guidance: float | None = number(None, Real, 0, 100)


@dataclass(eq=False, repr=False, kw_only=True)
class LDAOptions(SteeringOptions, DirichletOptions, TopicOptions):
    """The options of latent Dirichlet allocation.

    Parameters
    ----------
    topic_word_prior
        Each word's pseudo-count in a topic.
    inference
        "em" is leave-one-out EM. "cavi" is variational inference by coordinate ascent, and "svi" its stochastic form.
    start
        Where a variational fit starts: at the topics that EM finds, or at random ones.
    local_steps
        The most updates of a document each time that a variational fit visits it. By default 5 for "cavi", which
        resumes where it left the document, and 30 for "svi".
    batch_size
        The documents in a step of "svi". By default it suits the corpus.
    learning_offset
        The size of step t of "svi" is (offset + t) ** -decay.
    learning_decay
        The decay in that size.
    """

    NEEDS: ClassVar[Needs] = (
        only_with(["tol"], inference=("em", "cavi"))
        | only_with(SteeringOptions, inference=("em",))
        | only_with(["start", "local_steps"], inference=("cavi", "svi"))
        | only_with(["batch_size", "learning_offset", "learning_decay"], inference=("svi",))
    )

    topic_word_prior: float = number(0.02, Real, 1e-6, 1e4)
    inference: str = choice("em", "cavi", "svi")
    start: str = choice("em", "random")
    local_steps: int | None = number(None, Integral, 1, 10**6)
    batch_size: int | None = number(None, Integral, 1)
    learning_offset: float = number(10.0, Real, 0, 1e9)
    learning_decay: float = number(0.85, Real, 0, 1)


@dataclass(eq=False, repr=False, kw_only=True)
class NVDMOptions(EncoderOptions, TopicOptions):
    """The options of the neural variational document model.

    Parameters
    ----------
    simplex
        Make a document's weights proportions, which are positive and sum to 1 (delta-NVDM).
    """

    simplex: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class ProdLDAOptions(EncoderOptions, EmbeddingOptions, TopicOptions):
    """The options of ProdLDA.

    Parameters
    ----------
    embedded
        Make each topic's weights the products of a vector of its own with fixed word embeddings.
    doc_topic_prior
        The pseudo-count of the Dirichlet prior that a Gaussian approximates.
    dropout
        The share of the encoder's last hidden units, and of a document's topics, that each step leaves out.
    """

    NEEDS: ClassVar[Needs] = only_with(EmbeddingOptions, embedded=(True,))

    embedded: bool = False
    doc_topic_prior: float = number(1.0, Real, 1e-4, 1e4)
    dropout: float = number(0.2, Real, 0, 0.9)
