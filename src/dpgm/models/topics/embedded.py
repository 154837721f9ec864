"""What the models with word embeddings share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from dpgm.data.corpus import Corpus
from dpgm.data.text import counting
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.data.text.words import lower
from dpgm.embeddings import blending, gathering, placing, sources
from dpgm.embeddings.blending import Embeddings
from dpgm.embeddings.matching import Matcher
from dpgm.errors import InputError
from dpgm.models.options.embeddings import Word2VecOptions
from dpgm.models.topics.documents import as_corpus
from dpgm.models.topics.edited_topics import Rows
from dpgm.models.topics.posteriors import checked
from dpgm.models.topics.topic_model import TopicModel
from dpgm.parallel import Workers, serial_blas


class Embedded(TopicModel):
    """A topic model with `EmbeddingOptions`. This comes first among its bases.

    Attributes
    ----------
    embedding_account_
        Where the word vectors came from, and how many words had one, as (label, value) pairs.
    """

    embeddings: Any
    embedding_size: int
    embedding_weight: float | None
    download: bool
    device: str
    word_embeddings_: Any
    embedding_account_: Sequence[tuple[str, str]] = ()
    _source_name: str | None = None

    def place_words(self, words: str | Iterable[str], *, embeddings: Any = None, texts: Any = None) -> pd.DataFrame:
        """Return each word's shares in the topics, judged by its embedding alone. The word may be new to the model.

        A new word's vector comes from the `texts` that use it, or else from `embeddings`, which takes any source from
        outside the corpus, and is by default the model's own. A word that is in neither gets a row of NaN.
        """
        check_is_fitted(self)
        if getattr(self, "word_embeddings_", None) is None:
            raise InputError("The model has no word embeddings, so it cannot place words.")
        words = [words] if isinstance(words, str) else [str(word) for word in words]
        frequencies = self.topic_shares_ @ self.mean_components_
        known = Matcher.of(self.vocabulary_.tolist(), words)
        known.found = {word: self.word_embeddings_[row] for word, row in known.found.items()}
        vectors = known.matrix(self.word_embeddings_.shape[1])

        source = self.embeddings if embeddings is None else embeddings
        has_source = not sources.method(source)
        if not (vectors.any(axis=1).all() or has_source or texts is not None):
            raise InputError(
                f"{words[vectors.any(axis=1).argmin()]!r} is new to the model, whose vectors come from its own corpus. "
                "Pass texts= that use the word, or embeddings= with a file of vectors or an encoder."
            )
        if texts is not None and len(new := np.flatnonzero(~vectors.any(axis=1))):
            vectors[new] = self._from_texts([words[row] for row in new], texts, frequencies)
        # A saved model may have lost its source, which texts can do without.
        is_wanted = has_source and (texts is None or embeddings is not None)
        if is_wanted and len(new := np.flatnonzero(~vectors.any(axis=1))):
            vectors[new] = self._from_source([words[row] for row in new], source)
        shares = placing.topic_shares(
            vectors, self.word_embeddings_, self.topic_embeddings_, frequencies, self.topic_shares_
        )
        return pd.DataFrame(shares, pd.Index(words, name="word"), self.get_feature_names_out())

    @property
    def topic_embeddings_(self) -> Any:
        if self._edited is None or self._topic_vectors is None:
            return self._topic_vectors
        fitted = Rows(self._distributions, self._shares)
        return self._edited.vectors(self._topic_vectors, self.word_embeddings_, fitted)

    @topic_embeddings_.setter
    def topic_embeddings_(self, vectors: Any) -> None:
        self._topic_vectors = vectors

    def _from_source(self, words: list[str], given: Any) -> np.ndarray:
        source = sources.open_source(given, download=self.download, device=self.device)
        if not source.needs_words:
            raise InputError("An array has no vectors for new words. Pass embeddings= with a mapping, or texts=.")
        with Workers(self.n_jobs) as workers:
            new, known = np.split(source.look_up([*words, *self.vocabulary_], workers), [len(words)])
        if not known.any():
            raise InputError(f"No word of the model has a vector in {source.name}. Check that they share a language.")
        return placing.from_source(new, known, self.word_embeddings_)

    def _from_texts(self, words: list[str], texts: Any, frequencies: np.ndarray) -> np.ndarray:
        corpus = as_corpus([texts] if isinstance(texts, str) else texts, like=self, n_jobs=self.n_jobs)
        if corpus.texts is None:
            raise InputError("texts= must hold texts, not counts.")
        terms, columns = np.unique([lower(word) for word in words], return_inverse=True)
        tokenizer = corpus.tokenizer or Tokenizer()
        uses = counting.count(corpus.texts, tokenizer, terms.tolist(), self.n_jobs).counts[:, columns]
        return placing.from_contexts(uses, corpus.counts, self.word_embeddings_, frequencies)

    def _embed(self, corpus: Corpus, random: np.random.Generator, *, with_documents: bool = True) -> Embeddings | None:
        """Return what the chosen source knows of the corpus, for a `Recipe`; None for the spectral vectors."""
        method = sources.method(self.embeddings)
        if method == "spectral":
            self._source_name, self.embedding_account_ = None, []
            return None
        source = None if method else sources.open_source(self.embeddings, download=self.download, device=self.device)
        with serial_blas, Workers(self.n_jobs) as workers:
            if source is None:
                settings = Word2VecOptions(size=self.embedding_size)
                gathered = gathering.trained(str(method), corpus, settings, random, workers)
            else:
                gathered = gathering.looked_up(source, corpus, workers)
            documents = None
            if with_documents and isinstance(source, sources.EncoderSource):
                documents = gathering.read_documents(source, corpus, random, workers)
        self._source_name, self.embedding_account_ = gathered.name, gathered.account
        return Embeddings(gathered.vectors, self.embedding_weight, documents)

    def _embedding_matrix(self, corpus: Corpus, random: np.random.Generator) -> np.ndarray:
        """Return a vector for every word, for a network."""
        embeddings = self._embed(corpus, random, with_documents=False)
        with serial_blas, Workers(self.n_jobs) as workers:
            return blending.word_vectors(corpus.counts, embeddings, self.embedding_size, random, workers)

    def _stored_options(self) -> dict[str, Any]:
        """A stored model holds neither the source nor its path, and gives no leave to download."""
        source = self.embeddings if sources.method(self.embeddings) and not self._source_name else self._source_name
        return super()._stored_options() | {"embeddings": source, "download": False}

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "word_embeddings": self.word_embeddings_,
            "topic_embeddings": self._topic_vectors,
            "embedding_source": self._source_name,
            "embedding_account": self.embedding_account_,
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        words, topics = self.word_embeddings_, self._topic_vectors = state["word_embeddings"], state["topic_embeddings"]
        if words is not None:
            checked(words, self.n_features_in_, words.shape[1])
            checked(topics, self._n_fitted, words.shape[1])
        self._source_name = state.get("embedding_source")
        self.embedding_account_ = [(str(label), str(value)) for label, value in state.get("embedding_account", [])]
