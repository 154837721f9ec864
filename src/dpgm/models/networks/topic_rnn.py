"""TopicRNN."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dpgm.data.language import LanguageVocabulary, as_texts
from dpgm.data.sequences import UNKNOWN
from dpgm.data.text.options import entries
from dpgm.data.text.stream import Stream
from dpgm.errors import InputError, require_count
from dpgm.metrics.words import top_columns
from dpgm.models.networks.neural_model import Curves, NeuralModel
from dpgm.models.options.sequences import TopicRNNOptions

if TYPE_CHECKING:
    from dpgm.neural.sequences.language_model import LanguageModel

_MOST_SAMPLED_WORDS = 10**7


class TopicRNN(NeuralModel["LanguageModel"], TopicRNNOptions):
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
        self._check_options()
        listed = None if self.stop_words is None else entries(self.stop_words, "--stop-words")
        vocabulary, stream = LanguageVocabulary.of(as_texts(X), self.vocabulary_size, self.tokenization, listed)
        held = None if validation is None else vocabulary.encode(as_texts(validation))
        counts = np.bincount(stream.ids, minlength=len(vocabulary))
        with self._running(random := self._random()) as device:
            from dpgm.models.networks.topic_rnn_start import starting_topics
            from dpgm.neural.sequences import fitting
            from dpgm.neural.sequences.language_model import LanguageModel

            if held is None:
                stream, held = fitting.set_aside(stream, vocabulary.n_stop_words, self.validation_fraction)
            topics = () if self.context == "none" else starting_topics(stream, held, vocabulary, self, random)
            model = LanguageModel(fitting.first_network(stream, vocabulary, topics, self).to(device), vocabulary)
            self._warn_of_unused(model)
            learner = fitting.SequenceLearner(model.network, stream, held, counts, self)
            with self._once_trained(learner, learner.max_epochs) as converged:
                learner.finish()
                self._keep(model, learner.curves_by_word(), converged)
                self._kept_epoch = learner.kept_epoch
                self._fitted_options["stop_words"] = listed and tuple(sorted(listed))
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
        """Return each document's topic vector, from all its words, and then its state. See the option `features`."""
        with self._using() as model:
            return model.features(self._encoded(X), pooled=self.features == "pooled")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        sizes = {"topic": self.n_components_, "state": self._coder.network.shape.hidden_size}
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
        require_count(n, "The number of words")
        others, (topics, usual) = self.vocabulary_[len(self.stop_words_) :], self._coder.log_topics()
        return others[top_columns(np.exp(topics) * (topics - usual), n)].tolist()

    def topic_index(self, topic: int) -> int:
        """Return the row of `components_` of the topic of that number, or refuse the number."""
        self._require_topics()
        if not isinstance(topic, Integral) or not 0 <= topic < self.n_components_:
            raise InputError(f"There is no topic {topic!r}. They are numbered from 0 to {self.n_components_ - 1}.")
        return int(topic)

    @property
    def components_(self) -> np.ndarray:
        topics = np.exp(self._coder.log_topics()[0]) if self.n_components_ else np.empty((0, len(self.vocabulary_)))
        return np.pad(topics, [(0, 0), (len(self.vocabulary_) - topics.shape[1], 0)])

    @property
    def validation_perplexity_(self) -> float | None:
        scores = self.curves_.get("validation")
        return math.exp(-scores[self._kept_epoch - 1]) if scores and self._kept_epoch else None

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
        return self._coder.vocabulary.encode(as_texts(X))

    def _scored(self, X: Any, use_topics: bool = True) -> tuple[Stream, np.ndarray]:
        with self._using() as model:
            return (stream := self._encoded(X)), model.word_scores(stream, use_topics)

    def _keep(self, coder: LanguageModel, curves: Curves, converged: bool) -> None:
        super()._keep(coder, curves, converged)
        self.vocabulary_ = np.array(coder.vocabulary.spelled(), object)
        self.stop_words_ = self.vocabulary_[: coder.vocabulary.n_stop_words]
        self.n_components_ = coder.network.shape.n_topics

    def _stored_options(self) -> dict[str, Any]:
        return super()._stored_options() | {"features": self.features}

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"kept_epoch": self._kept_epoch}

    def _rebuild(self, state: Mapping[str, Any]) -> LanguageModel:
        from dpgm.neural.sequences.language_model import LanguageModel

        self._kept_epoch = range(len(state["history"]) + 1).index(state["kept_epoch"])
        return LanguageModel.from_state(state)


def _check_sampling(n: Any, length: Any, temperature: Any) -> None:
    n, length = require_count(n, "The number of samples"), require_count(length, "--length (length)")
    if n * length > _MOST_SAMPLED_WORDS:
        raise InputError(f"At most {_MOST_SAMPLED_WORDS:,} words are written at once. Lower --count or --length.")
    if not isinstance(temperature, Real) or not 0 <= float(temperature) < math.inf:
        raise InputError(f"--temperature (temperature) must be a number of at least 0, not {temperature!r}.")
