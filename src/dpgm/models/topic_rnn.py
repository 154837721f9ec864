"""TopicRNN. torch is imported only once it is used."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dpgm.data.language import LanguageVocabulary, as_texts
from dpgm.data.sequences import UNKNOWN
from dpgm.data.text.options import entries
from dpgm.data.text.stream import Stream
from dpgm.errors import DivergenceError, InputError
from dpgm.metrics.words import top_columns
from dpgm.models import options
from dpgm.models.base import Model
from dpgm.models.options.sequences import TopicRNNOptions
from dpgm.neural import require_torch

if TYPE_CHECKING:
    from dpgm.neural.sequences.language_model import LanguageModel

_MOST_SAMPLED_WORDS = 10**7


class TopicRNN(TransformerMixin, Model, TopicRNNOptions):
    """A recurrent language model whose topics bias the words that are not stop words (Dieng et al., 2017).

    >>> TopicRNN(hidden_size=100).fit(texts).perplexity(test_texts)

    Texts are strings, lists of tokens, or a `Corpus` with its texts. `TopicRNNOptions` describes the options.

    Attributes
    ----------
    vocabulary_, stop_words_
        All words, and the first of them that are stop words. The first two are the end mark and the unknown word.
    n_components_, components_
        The number of topics, and each one's distribution over the words that are not stop words (K x V).
    curves_
        For each epoch, in nats a word: the training "bound", its "kl", and the "validation" log-likelihood.
    validation_perplexity_
        That of the words set aside, in the epoch that was kept. None if there were none.
    n_epochs_, history_, converged_
        The epochs run, their bounds, and whether validation ended the fit.
    """

    objective_ = "bound"
    _reads_word_order = True

    def fit(self, X: Any, y: Any = None, *, times: Any = None, validation: Any = None) -> Self:
        """Fit the model. Texts given as `validation` choose the best epoch, in place of a part of `X`."""
        options.check(self)
        require_torch("TopicRNN")
        from dpgm.inference.learner import TOLERANCE
        from dpgm.models.topic_rnn_start import starting_topics
        from dpgm.neural.runtime import choose_device, seeded
        from dpgm.neural.sequences import fitting
        from dpgm.neural.sequences.language_model import LanguageModel

        listed = None if self.stop_words is None else entries(self.stop_words, "--stop-words")
        vocabulary, stream = LanguageVocabulary.of(as_texts(X), self.vocabulary_size, self.tokenization, listed)
        held = None if validation is None else vocabulary.encode(as_texts(validation))
        random, device = self._random(), choose_device(self.device)
        with seeded(int(random.integers(2**63)), self.n_jobs, device):
            if held is None:
                stream, held = fitting.set_aside(stream, vocabulary.n_stop_words, self.validation_fraction)
            topics = () if self.context == "none" else starting_topics(stream, held, vocabulary, self, random)
            network = fitting.first_network(stream, vocabulary, topics, self).to(device)
            learner, failure = fitting.SequenceLearner(network, stream, held, self), None
            try:
                converged = self._train(learner, TOLERANCE, learner.max_epochs)[1]
            except DivergenceError as error:
                converged, failure = False, error
            learner.finish()
        self._keep(LanguageModel(network, vocabulary), learner.curves_by_word(), learner.kept_epoch)
        self._record(self.curves_["bound"], converged)
        self._fitted_options = super()._stored_options() | {"stop_words": listed and tuple(sorted(listed))}
        if failure:
            raise failure
        return self

    def perplexity(self, X: Any) -> float:
        """Return exp(-mean log p(word | earlier words of its document)), over the tokens that `tokenize` gives."""
        return self.evaluate(X)["perplexity"]

    def score(self, X: Any, y: Any = None) -> float:
        """Return the log-likelihood per token."""
        return self.evaluate(X)["log_likelihood"]

    def evaluate(self, X: Any) -> dict[str, float]:
        """Return the perplexity and log-likelihood per token, the tokens counted, and the share of them unknown."""
        stream, scores = self._scored(X)
        mean, unknown = float(scores.mean(dtype=np.float64)), float(np.mean(stream.ids == UNKNOWN))
        return {
            "perplexity": math.exp(-mean),
            "log_likelihood": mean,
            "n_tokens": len(scores),
            "unknown_share": unknown,
        }

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each document's log-probability, in nats."""
        stream, scores = self._scored(X)
        return np.add.reduceat(scores, stream.bounds[:-1], dtype=np.float64)

    def score_tokens(self, X: Any, *, use_topics: bool = True) -> list[np.ndarray]:
        """Return for each document the log-probability of each of its tokens, given those before it.

        Without `use_topics`, the topic vector stays as it is before a document's first word.
        """
        stream, scores = self._scored(X, use_topics)
        return np.split(scores, stream.bounds[1:-1])

    def tokenize(self, X: Any) -> list[list[str]]:
        """Return each document's tokens as the model reads and scores them. The last is always the end mark."""
        stream = self._encoded(X)
        return [words.tolist() for words in np.split(self.vocabulary_[stream.ids], stream.bounds[1:-1])]

    def predict_next(self, X: Any) -> np.ndarray:
        """Return the distribution over `vocabulary_` of the token that follows each of these beginnings of texts."""
        with self._using() as model:
            return model.next_words(model.vocabulary.encode_openings(as_texts(X)))

    def transform(self, X: Any) -> np.ndarray:
        """Return each document's topic vector, from all its words, and then the network's state after its last word."""
        with self._using() as model:
            return model.features(self._encoded(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        sizes = {"topic": self.n_components_, "state": self._model.network.shape.hidden_size}
        return np.array([f"{name}_{number}" for name in sizes for number in range(sizes[name])], object)

    def sample(
        self,
        n_samples: int = 1,
        random_state: Any = None,
        *,
        prompt: Any = "",
        document: Any = None,
        topic: int | None = None,
        length: int = 50,
        temperature: float = 1.0,
        allow_unknown: bool = False,
    ) -> list[str]:
        """Write `n_samples` texts that continue `prompt` by at most `length` tokens.

        The topic vector is that of a `document`, of one `topic`, or else of the words so far. A `temperature` below 1
        favours likely words. The unknown word is drawn only with `allow_unknown`.
        """
        _check_sampling(n_samples, length, temperature)
        if document is not None and topic is not None:
            raise InputError("Give either --document (document) or --topic (topic).")
        with self._using(random_state) as model:
            vector = None
            if topic is not None:
                vector = model.topic_vector(self.topic_index(topic))
            elif document is not None:
                self._require_topics()
                vector = model.document_vector(self._encoded([document]))
            opening = model.vocabulary.encode_openings(as_texts([prompt]))
            drawn = model.write(
                opening, n_samples, length, vector, temperature=temperature, allow_unknown=allow_unknown
            )
        start = prompt if isinstance(prompt, str) else " ".join(prompt)
        return [model.vocabulary.write(ids, after=start) for ids in drawn]

    def top_words(self, n: int = 10) -> list[list[str]]:
        """Return the `n` words that most set each topic apart: by p log(p / the word's usual probability)."""
        self._require_topics()
        if n < 1:
            raise InputError(f"The number of words must be at least 1, not {n}.")
        others, (topics, usual) = self.vocabulary_[len(self.stop_words_) :], self._model.log_topics()
        return others[top_columns(np.exp(topics) * (topics - usual), n)].tolist()

    def topic_index(self, topic: int) -> int:
        """Return the row of `components_` of the topic of that number, or refuse the number."""
        self._require_topics()
        if not isinstance(topic, Integral) or not 0 <= topic < self.n_components_:
            raise InputError(f"There is no topic {topic!r}. They are numbered from 0 to {self.n_components_ - 1}.")
        return int(topic)

    @property
    def components_(self) -> np.ndarray:
        topics = np.exp(self._model.log_topics()[0]) if self.n_components_ else np.empty((0, len(self.vocabulary_)))
        return np.pad(topics, [(0, 0), (len(self.vocabulary_) - topics.shape[1], 0)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _require_topics(self) -> None:
        check_is_fitted(self)
        if not self.n_components_:
            raise InputError('This model has no topics: it was fitted with --context (context) "none".')

    def _encoded(self, X: Any) -> Stream:
        check_is_fitted(self)
        return self._model.vocabulary.encode(as_texts(X))

    def _scored(self, X: Any, use_topics: bool = True) -> tuple[Stream, np.ndarray]:
        with self._using() as model:
            return (stream := self._encoded(X)), model.word_scores(stream, use_topics)

    @contextmanager
    def _using(self, random_state: Any = None) -> Iterator[LanguageModel]:
        check_is_fitted(self)
        from dpgm.neural.runtime import choose_device, seeded

        device = choose_device(self.device)
        with seeded(int(self._random(random_state).integers(2**63)), self.n_jobs, device):
            self._model.network.to(device)
            yield self._model

    def _keep(self, model: LanguageModel, curves: Mapping[str, list[float]], kept_epoch: int) -> None:
        self._model, self._kept_epoch = model, kept_epoch
        self.curves_ = {str(name): [float(value) for value in values] for name, values in curves.items()}
        self.vocabulary_ = np.array(model.vocabulary.spelled(), object)
        self.stop_words_ = self.vocabulary_[: model.vocabulary.n_stop_words]
        self.n_components_ = model.network.shape.n_topics
        scores = self.curves_.get("validation")
        self.validation_perplexity_ = math.exp(-scores[kept_epoch - 1]) if scores and kept_epoch else None

    def _stored_options(self) -> dict[str, Any]:
        return self._fitted_options

    def _state(self) -> dict[str, Any]:
        return self._model.state() | {"curves": self.curves_, "kept_epoch": self._kept_epoch}

    def _restore(self, state: Mapping[str, Any]) -> None:
        require_torch("TopicRNN")
        from dpgm.neural.sequences.language_model import LanguageModel

        super()._restore(state)
        self._keep(LanguageModel.from_state(state), state["curves"], int(state["kept_epoch"]))
        self._fitted_options = super()._stored_options()


def _check_sampling(n: Any, length: Any, temperature: Any) -> None:
    for name, value in [("--count (n_samples)", n), ("--length (length)", length)]:
        if not isinstance(value, Integral) or value < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if n * length > _MOST_SAMPLED_WORDS:
        raise InputError(f"At most {_MOST_SAMPLED_WORDS:,} words are written at once. Lower --count or --length.")
    if not isinstance(temperature, Real) or not 0 <= float(temperature) < math.inf:
        raise InputError(f"--temperature (temperature) must be a number of at least 0, not {temperature!r}.")
